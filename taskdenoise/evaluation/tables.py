"""An evaluation's numbers as files. None of them names the scan or the patient."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import astuple, fields
from pathlib import Path

from taskdenoise.core.errors import InputError
from taskdenoise.core.staging import staged
from taskdenoise.evaluation.findings import Threshold
from taskdenoise.evaluation.report import write_evaluation
from taskdenoise.evaluation.results import Evaluation
from taskdenoise.io.tables import write_csv

_KINDS = {".csv": "table", ".html": "report", ".png": "figure", ".json": "results"}
_DOSE_COLUMNS = (
    "lesion method dose_percent ctdi_vol_mgy d_prime low high matching_percent matching_low matching_high"
    " is_extrapolated"
)


def save(evaluation: Evaluation, path: Path) -> None:
    """Write what the path's suffix names."""
    if not (kind := _KINDS.get(path.suffix.lower())):
        raise InputError(f'"{path.name}" must end in .csv, .html, .json or .png.')
    write_all(evaluation, {kind: path})


def write_all(evaluation: Evaluation, paths: Mapping[str, Path]) -> None:
    """Write every file or none. An evaluation that holds only a map gives that as its "table"."""
    if not evaluation.is_complete:
        raise InputError("The evaluation did not finish. Compute it again before you export it.")
    writers = {"results": _write_json, "map_table": _write_map, "dose_table": _write_doses}
    writers |= {} if evaluation.lesions else {"table": _write_map}
    with ExitStack() as drafts:
        for kind in paths.keys() & writers:
            writers[kind](evaluation, drafts.enter_context(staged(paths[kind])))
        if others := {kind: paths[kind] for kind in paths.keys() - writers}:
            write_evaluation(evaluation, **others)


def _write_json(evaluation: Evaluation, path: Path) -> None:
    path.write_text(evaluation.to_json(), encoding="utf-8")


def _write_map(evaluation: Evaluation, path: Path) -> None:
    """A row for each size and method."""
    thresholds = evaluation.map.thresholds if evaluation.map else []
    columns = [*(column.name for column in fields(Threshold)), "outcome"]
    write_csv(path, columns, ((*astuple(each), each.outcome) for each in thresholds))


def _write_doses(evaluation: Evaluation, path: Path) -> None:
    """A row for each lesion, method and dose."""
    rows = []
    for lesion in evaluation.lesions:
        ctdi = lesion.facts.get("ctdi_vol_mgy")
        for curve in lesion.doses:
            matching = curve.matching, curve.matching_low, curve.matching_high, curve.is_extrapolated
            for percent, *found in zip(curve.percents, curve.d_prime, curve.low, curve.high, strict=True):
                rows.append((lesion.name, curve.method, percent, ctdi and ctdi * percent / 100, *found, *matching))
    write_csv(path, _DOSE_COLUMNS.split(), rows)
