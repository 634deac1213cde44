"""An evaluation as a CSV file, a figure or a one-file HTML report. None of them names the scan or the patient."""

import base64
import io
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import astuple, fields
from html import escape
from pathlib import Path

from taskdenoise.core.errors import InputError
from taskdenoise.core.staging import staged
from taskdenoise.evaluation.results import FORMAT_VERSION, Evaluation, Row
from taskdenoise.io.tables import write_csv

_COLUMNS = [column.name for column in fields(Row)]
_STYLE = """body{font:15px sans-serif;margin:2em auto;max-width:80em;padding:0 1em} img{max-width:100%}
table{border-collapse:collapse;font-size:12px;margin:1em 0}
td,th{border:1px solid #ccc;padding:2px 5px;text-align:left;white-space:nowrap} div{overflow-x:auto}"""


def write_evaluation(
    evaluation: Evaluation, *, table: Path | None = None, figure: Path | None = None, report: Path | None = None
) -> None:
    if not evaluation.is_complete:
        raise InputError("The evaluation did not finish. Compute it again before you export it.")
    with ExitStack() as drafts:
        if table:
            write_csv(drafts.enter_context(staged(table)), _COLUMNS, map(astuple, evaluation.rows))
        picture = _png(evaluation) if figure or report else b""
        if figure:
            drafts.enter_context(staged(figure)).write_bytes(picture)
        if report:
            drafts.enter_context(staged(report)).write_text(_page(evaluation, picture), encoding="utf-8")


def _png(evaluation: Evaluation) -> bytes:
    from taskdenoise.evaluation.figures import evaluation_figure  # a CSV needs no matplotlib

    buffer = io.BytesIO()
    evaluation_figure(evaluation).savefig(buffer, format="png", metadata={"Software": "TaskDenoise"})
    return buffer.getvalue()


def _cells(tag: str, values: Iterable[object]) -> str:
    shown = ("" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value) for value in values)
    return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in shown) + "</tr>"


def _facts(facts: Mapping[str, object]) -> str:
    return "<table>" + "".join(_cells("td", item) for item in facts.items() if item[1] is not None) + "</table>"


def _page(evaluation: Evaluation, picture: bytes) -> str:
    hashes = {f"weights of {name} (SHA-256)": digest for name, digest in evaluation.weights_sha256.items()}
    about = {"TaskDenoise": evaluation.version, "report format": FORMAT_VERSION, **evaluation.settings, **hashes}
    parts = [f"<h1>Lesion detectability in {escape(evaluation.modality)}</h1><p>For research, not for diagnosis.</p>"]
    for lesion in evaluation.lesions:
        unused = ("name", "at") if lesion.facts["kind"] in ("disc", "sphere") else ("name", "at", "diameter_mm")
        facts = {key: value for key, value in lesion.facts.items() if key not in unused}
        facts["voxel (x, y, z)"] = tuple(lesion.facts["at"][::-1])
        parts += [f"<h2>{escape(lesion.name)}</h2><p>{escape(lesion.verdict)}</p>", _facts(facts)]
    parts += [f'<img alt="Plots of the table below" src="data:image/png;base64,{base64.b64encode(picture).decode()}">']
    columns = [name for name in _COLUMNS if any(getattr(row, name) is not None for row in evaluation.rows)]
    parts += ["<h2>Settings</h2>", _facts(about), "<h2>All results</h2><div><table>", _cells("th", columns)]
    parts += [*(_cells("td", (getattr(row, name) for name in columns)) for row in evaluation.rows), "</table></div>"]
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>Lesion detectability</title>'
    return "\n".join([head, f"<style>{_STYLE}</style>", *parts, "</html>"])
