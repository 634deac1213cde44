"""An evaluation as a CSV file, a figure or a one-file HTML report. None of them names the scan or the patient."""

from contextlib import ExitStack
from dataclasses import astuple, fields
from pathlib import Path

from taskdenoise.core.errors import InputError
from taskdenoise.core.staging import staged
from taskdenoise.evaluation.results import Evaluation, Row
from taskdenoise.io.tables import write_csv

_COLUMNS = [column.name for column in fields(Row)]


def write_evaluation(
    evaluation: Evaluation, *, table: Path | None = None, figure: Path | None = None, report: Path | None = None
) -> None:
    if not evaluation.is_complete:
        raise InputError("The evaluation did not finish. Compute it again before you export it.")
    with ExitStack() as drafts:
        if table:
            write_csv(drafts.enter_context(staged(table)), _COLUMNS, map(astuple, evaluation.rows))
        if figure or report:
            from taskdenoise.evaluation.report_page import report_page, report_picture  # a CSV needs no matplotlib

            if figure:
                drafts.enter_context(staged(figure)).write_bytes(report_picture(evaluation))
            if report:
                drafts.enter_context(staged(report)).write_text(report_page(evaluation), "utf-8", "backslashreplace")
