"""An evaluation's numbers as files. None of them names the scan or the patient."""

from dataclasses import astuple, fields
from pathlib import Path

from taskdenoise.core.errors import InputError
from taskdenoise.core.staging import staged
from taskdenoise.evaluation.findings import Threshold
from taskdenoise.evaluation.report import write_evaluation
from taskdenoise.evaluation.results import Evaluation
from taskdenoise.io.tables import write_csv

_DOSE_COLUMNS = (
    "lesion method dose_percent ctdi_vol_mgy d_prime low high matching_percent matching_low matching_high"
    " is_extrapolated"
)


def save(evaluation: Evaluation, path: Path) -> None:
    """Write what the path's suffix names. An evaluation that holds only a map gives that as its table."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        with staged(path) as draft:
            draft.write_text(evaluation.to_json(), encoding="utf-8")
    elif suffix == ".csv" and not evaluation.lesions:
        write_map_table(evaluation, path)
    elif kind := {".csv": "table", ".html": "report", ".png": "figure"}.get(suffix):
        write_evaluation(evaluation, **{kind: path})
    else:
        raise InputError(f'"{path.name}" must end in .csv, .html, .json or .png.')


def write_map_table(evaluation: Evaluation, path: Path) -> None:
    """A row for each size and method."""
    thresholds = evaluation.map.thresholds if evaluation.map else []
    with staged(path) as draft:
        columns = [*(column.name for column in fields(Threshold)), "outcome"]
        write_csv(draft, columns, ((*astuple(each), each.outcome) for each in thresholds))


def write_dose_table(evaluation: Evaluation, path: Path) -> None:
    """A row for each lesion, method and dose."""
    rows = []
    for lesion in evaluation.lesions:
        ctdi = lesion.facts.get("ctdi_vol_mgy")
        for curve in lesion.doses:
            matching = curve.matching, curve.matching_low, curve.matching_high, curve.is_extrapolated
            for percent, *found in zip(curve.percents, curve.d_prime, curve.low, curve.high, strict=True):
                rows.append((lesion.name, curve.method, percent, ctdi and ctdi * percent / 100, *found, *matching))
    with staged(path) as draft:
        write_csv(draft, _DOSE_COLUMNS.split(), rows)
