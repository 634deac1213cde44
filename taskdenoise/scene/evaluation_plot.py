"""What each kind of result looks like below the three views."""

from collections.abc import Sequence
from dataclasses import replace

from slicer.i18n import tr as _

from taskdenoise.evaluation.findings import ContrastDetail, Threshold
from taskdenoise.evaluation.presentation import COLUMNS, OUTCOME_COLOURS, colours_of, method_name, plain_columns
from taskdenoise.evaluation.results import Evaluation, LesionResult
from taskdenoise.scene.charts import Chart, Curve

_SUMMARY = ("method", "d_prime", "interval", "change")
"""As many columns as fit beside the plot on a laptop."""


def map_chart(evaluation: Evaluation) -> Chart:
    """The faintest lesion of each size that can be detected. A cross marks each size at which a denoiser loses."""
    found, colours = evaluation.map, colours_of(evaluation)
    assert found
    curves = [
        _of_thresholds(method_name(method), found.curve(method), colours[method], "Solid", "Circle")
        for method in found.methods
    ]
    if losses := [each for each in found.thresholds if each.outcome == "worse"]:
        curves.append(_of_thresholds(_("Harder to detect"), losses, OUTCOME_COLOURS["worse"], "None", "Cross"))
    contrast = _("Contrast (HU)") if evaluation.unit else _("Contrast")
    title = _titled(_("Faintest lesion that can be detected"), evaluation)
    return Chart(title, _("Diameter (mm)"), contrast, curves, _map_summary(found, evaluation.unit), True)


def level_chart(evaluation: Evaluation, lesion: LesionResult, sigma: float | None = None) -> Chart:
    """One lesion's d' against sigma or, in MRI, against the noise. The table is for `sigma`, if one is given."""
    levels, colours, curves = sorted({row.sigma for row in lesion.rows}), colours_of(evaluation), []
    for method in dict.fromkeys(row.method for row in lesion.rows):
        rows = [row for row in lesion.rows if row.method == method]
        if len(rows) == 1:  # a method with no level is drawn across the whole range
            rows = [replace(rows[0], sigma=level) for level in (levels[0], levels[-1])]
        x = [row.sigma for row in rows]
        curves.append(Curve(method_name(method), x, [row.d_prime for row in rows], colours[method]))
        if method == lesion.method:
            curves.append(_interval(x, [row.low for row in rows], [row.high for row in rows], colours[method]))
    shown = lesion if sigma is None else replace(lesion, level=sigma)
    columns = plain_columns(shown.main_rows, evaluation.modality)
    summary = {COLUMNS[key].title: columns[COLUMNS[key].title] for key in _SUMMARY}
    x_title = _("Sigma (pixels)") if evaluation.modality == "CT" else _("Noise level")
    return Chart(_titled(lesion.name, evaluation), x_title, "d'", curves, summary)


def dose_chart(evaluation: Evaluation, lesion: LesionResult) -> Chart:
    """One lesion's d' against dose, in CTDIvol if the scan's is known."""
    colours, curves, ctdi = colours_of(evaluation), [], lesion.facts.get("ctdi_vol_mgy")
    for each in lesion.doses:
        x = [percent * (ctdi or 100) / 100 for percent in each.percents]
        curves.append(Curve(method_name(each.method), x, each.d_prime, colours[each.method], marker="Circle"))
        if each.method == lesion.method:
            curves.append(_interval(x, each.low, each.high, colours[each.method]))
    saved = {each.method: found for each in lesion.doses if each.method != "none" and (found := each.saved)}
    is_ct = evaluation.modality == "CT"
    summary = {
        _("Method"): [method_name(method) for method in saved],
        _("Dose saved") if is_ct else _("Time saved"): [f"{round(middle)}%" for middle, *_ends in saved.values()],
        _("95% interval"): [f"{round(low)}% to {round(high)}%" for _middle, low, high in saved.values()],
    }
    percent = _("Dose (% of this scan's)") if is_ct else _("Scan time (% of this scan's)")
    return Chart(_titled(lesion.name, evaluation), _("CTDIvol (mGy)") if ctdi else percent, "d'", curves, summary)


def scores_chart(evaluation: Evaluation) -> Chart:
    """Each lesion's d' before and after a tool outside Slicer, against its number."""
    colours, rows = colours_of(evaluation), [row for lesion in evaluation.lesions for row in lesion.main_rows]
    numbers = range(1, len(evaluation.lesions) + 1)
    curves = [
        Curve(
            method_name(method),
            numbers,
            [row.d_prime for row in rows if row.method == method],
            colours[method],
            "None",
            "Circle",
        )
        for method in dict.fromkeys(row.method for row in rows)
    ]
    columns = plain_columns(rows, evaluation.modality)
    summary = {COLUMNS[key].title: columns[COLUMNS[key].title] for key in ("lesion", "method", "d_prime", "change")}
    return Chart(_("Scores of another tool"), _("Lesion"), "d'", curves, summary)


def _titled(title: str, evaluation: Evaluation) -> str:
    return title if evaluation.is_complete else _("{name} (so far)").format(name=title)


def _interval(x: Sequence[float], low: Sequence[float], high: Sequence[float], colour: str) -> Curve:
    """One closed line, so that it takes one place in the legend."""
    return Curve(_("95% interval"), [*x, *x[::-1], x[0]], [*low, *high[::-1], low[0]], colour, "Dash")


def _of_thresholds(label: str, thresholds: Sequence[Threshold], colour: str, line: str, marker: str) -> Curve:
    sizes, contrasts = [each.diameter_mm for each in thresholds], [abs(each.contrast) for each in thresholds]
    return Curve(label, sizes, contrasts, colour, line, marker)


def _map_summary(found: ContrastDetail, unit: str) -> dict[str, list[str]]:
    def cell(each: Threshold) -> str:
        contrast = f"{float(f'{each.contrast:.3g}'):g} {unit}".rstrip()
        return f"{contrast}, {words[each.outcome]}" if each.outcome in words else contrast

    words = {"better": _("better"), "worse": _("worse")}
    sizes = [f"{each.diameter_mm:.3g} mm" for each in found.curve("none")]
    return {_("Size"): sizes} | {method_name(name): list(map(cell, found.curve(name))) for name in found.methods}
