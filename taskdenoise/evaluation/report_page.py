"""The report of an evaluation: the verdict, then the evidence for it, then how it was found."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from taskdenoise.evaluation import figures, page, report_methods
from taskdenoise.evaluation.findings import ContrastDetail, Threshold
from taskdenoise.evaluation.presentation import (
    COLUMNS,
    DEFINITIONS,
    OUTCOME_COLOURS,
    colours_of,
    dose_word,
    method_name,
    plain_columns,
    rounded,
)
from taskdenoise.evaluation.results import Evaluation, LesionResult

MOST_WITH_CURVES = 10
"""Beyond this many lesions, each gets only its pictures and its table."""
_OF_A_LESION = ("method", "d_prime", "interval", "change", "change_interval", "auc", "contrast_kept")


def report_page(evaluation: Evaluation) -> str:
    return page.page(f"Lesion detectability in {evaluation.modality}", _parts(evaluation))


def report_picture(evaluation: Evaluation) -> bytes:
    """Return the verdicts and the figures as one PNG."""
    return page.png(*_figures(evaluation))


def _figures(evaluation: Evaluation) -> Iterator[Figure]:
    lesions = evaluation.lesions
    if evaluation.map:
        yield from (figures.text_figure(evaluation.map.verdict), figures.map_figure(evaluation))
    if len(lesions) > 1:
        yield from (figures.text_figure(_overall_verdict(lesions)), figures.overview_figure(evaluation))
    for lesion in lesions if len(lesions) <= MOST_WITH_CURVES else ():
        yield figures.text_figure(f"{lesion.name}. {lesion.verdict}")
        if lesion.pictures:
            yield figures.pictures_figure(evaluation, lesion)
        yield from (figure for figure, _caption in _curves(evaluation, lesion))


def _parts(evaluation: Evaluation) -> Iterator[str]:
    lesions, found = evaluation.lesions, evaluation.map
    yield page.aside(f"{report_methods.subject(evaluation)} For research, not for diagnosis.")
    if found:
        yield _verdict(found.verdict)
    if lesions:
        yield _verdict(_overall_verdict(lesions)) if len(lesions) > 1 else _lesion_verdict(lesions[0])
    if found:
        yield from _map_parts(evaluation, found)
    if len(lesions) > 1:
        yield page.figure(
            figures.overview_figure(evaluation), "Left of the line, denoising makes a lesion harder to detect."
        )
    for lesion in lesions:
        yield from _lesion_parts(evaluation, lesion)
    yield from (page.heading("Definitions"), page.definitions(_terms(evaluation)))
    yield from (page.heading("Methods"), *map(page.paragraph, report_methods.paragraphs(evaluation)))
    yield from map(page.aside, report_methods.provenance(evaluation))


def _outcome(verdict: str) -> str:
    """The verdicts of 0.5.0 do not start with one."""
    return first if (first := verdict.partition(":")[0].lower()) in OUTCOME_COLOURS else ""


def _verdict(text: str, *notes: str) -> str:
    lead, colon, rest = text.partition(":") if (outcome := _outcome(text)) else ("", "", text)
    return page.verdict(lead + colon, [rest.strip(), *notes], OUTCOME_COLOURS[outcome or "no different"])


def _lesion_verdict(lesion: LesionResult) -> str:
    """The doses of the compared denoisers are left to a table."""
    own = replace(lesion, doses=[curve for curve in lesion.doses if curve.method == lesion.method])
    return _verdict(lesion.verdict, *lesion.warnings, *own.dose_notes, *lesion.comparison_notes)


def _overall_verdict(lesions: list[LesionResult]) -> str:
    counts = Counter(_outcome(lesion.verdict) for lesion in lesions)
    if counts[""]:
        return f"{len(lesions)} lesions were evaluated, and each has its verdict below."
    first = next(outcome for outcome in ("worse", "better", "no different") if counts[outcome])
    words = {"worse": "harder to detect", "better": "easier to detect", "no different": "not clearly changed"}
    parts = [f"{counts[k]} {'is' if counts[k] == 1 else 'are'} {word}" for k, word in words.items() if counts[k]]
    parts += [] if counts["worse"] else ["none is clearly harder to detect"]
    lost = [lesion.name for lesion in lesions if _outcome(lesion.verdict) == "worse"]
    names = f" See {'; '.join(lost)}." * (0 < len(lost) < min(len(lesions), MOST_WITH_CURVES))
    listed = f"{', '.join(parts[:-1])} and " * (len(parts) > 1) + parts[-1]
    return f"{first.capitalize()}: of {len(lesions)} lesions after denoising, {listed}.{names}"


def _map_parts(evaluation: Evaluation, found: ContrastDetail) -> Iterator[str]:
    def cell(each: Threshold) -> str:
        change = "" if each.method == "none" else f" ({each.ratio - 1:+.0%}{', worse' * (each.outcome == 'worse')})"
        return f"{rounded(each.contrast)}{'*' * each.is_extrapolated}{change}"

    yield from (page.heading("What survives here"), page.aside(_place(found.facts, evaluation.unit)))
    caption = "A lesion above a curve can be detected with that method. Bars and shading are 95% intervals."
    yield page.figure(figures.map_figure(evaluation), caption)
    columns = {"Diameter (mm)": [f"{each.diameter_mm:g}" for each in found.curve("none")]}
    yield page.table(columns | {method_name(name): list(map(cell, found.curve(name))) for name in found.methods})
    beyond = " * marks one beyond the contrasts that were simulated." * any(t.is_extrapolated for t in found.thresholds)
    unit = evaluation.unit or "the scan's units"
    yield page.aside(f"The faintest contrast that can be detected, in {unit}, and its change. Lower is better.{beyond}")


def _lesion_parts(evaluation: Evaluation, lesion: LesionResult) -> Iterator[str]:
    unit, rows, colours = evaluation.unit, lesion.main_rows, colours_of(evaluation)
    opening = [page.heading(lesion.name), page.aside(f"{_kind(lesion, unit)} {_place(lesion.facts, unit)}")]
    if len(evaluation.lesions) > 1:
        opening.append(_lesion_verdict(lesion))
    if pictures := lesion.pictures:
        width = len(pictures.images["none"]) * pictures.pixel_mm
        low, high = (rounded(value, pictures.window[1] - pictures.window[0]) for value in pictures.window)
        caption = (
            f"One simulated scan, with the lesion at its centre. Each picture is {rounded(width, 10 * width)} mm wide, "
            f"and grey runs from {low} to {high}{unit and f' {unit}'}."
        )
        opening.append(page.figure(figures.pictures_figure(evaluation, lesion), caption))
    yield page.together(opening)
    columns = plain_columns(rows, evaluation.modality)
    shown = {COLUMNS[key].title: columns[COLUMNS[key].title] for key in _OF_A_LESION}
    yield page.table(shown, [colours[row.method] for row in rows])
    yield from _dose_table(evaluation, lesion)
    if len(evaluation.lesions) <= MOST_WITH_CURVES:
        yield from (page.figure(*each) for each in _curves(evaluation, lesion))


def _dose_table(evaluation: Evaluation, lesion: LesionResult) -> Iterator[str]:
    curves = [curve for curve in lesion.doses if curve.method != "none" and curve.saved]
    word, ctdi, colours = dose_word(evaluation), lesion.facts.get("ctdi_vol_mgy"), colours_of(evaluation)
    columns = {
        "Method": [method_name(each.method) for each in curves],
        f"Matching {word}": [f"{each.matching:.0f}%{' (extrapolated)' * each.is_extrapolated}" for each in curves],
        "95% interval": [f"{each.matching_low:.0f}% to {each.matching_high:.0f}%" for each in curves],
    }
    if ctdi:
        columns["CTDIvol (mGy)"] = [rounded(ctdi * (each.matching or 0) / 100) for each in curves]
    if curves:
        yield page.table(columns, [colours[each.method] for each in curves])


def _curves(evaluation: Evaluation, lesion: LesionResult) -> Iterator[tuple[Figure, str]]:
    if len({row.sigma for row in lesion.rows}) > 1 or lesion.doses:
        caption = "The dot marks the settings of the verdict, and shading is the 95% interval."
        caption += " Dashed lines are controls." * (len({row.method for row in lesion.rows}) > len(lesion.main_rows))
        caption += f" The thin line is this scan's d' at its own {dose_word(evaluation)}." * bool(lesion.doses)
        yield figures.curves_figure(evaluation, lesion), caption
    if lesion.noise_spectra:
        caption = f"Noise and blur round the lesion, and the error of {method_name(lesion.method)} with its two parts."
        yield figures.physics_figure(evaluation, lesion), caption


def _kind(lesion: LesionResult, unit: str) -> str:
    kind, size = lesion.facts["kind"], lesion.facts["diameter_mm"]
    name = f"{kind} of {size:g} mm" if kind in ("disc", "sphere") else kind + " lesion" * (kind == "low-contrast")
    return f"A {name}, with a contrast of {rounded(lesion.facts['contrast'])}{unit and f' {unit}'}."


def _place(facts: dict[str, Any], unit: str) -> str:
    noise, simulated = facts["scan_noise"], facts.get("simulated_noise", facts["scan_noise"])
    text = f"At voxel {', '.join(map(str, facts['at'][::-1]))} (x, y, z), where the noise's SD is {rounded(noise)}"
    text += unit and f" {unit}"
    if (correlation := facts.get("slice_correlation", 0)) >= 0.005:
        text += f" and its correlation between slices {correlation:.2f}"
    return text + "." + f" An SD of {rounded(simulated)} was simulated." * (rounded(simulated) != rounded(noise))


def _terms(evaluation: Evaluation) -> dict[str, str]:
    lesions, has_sigma = evaluation.lesions, any(lesion.best_sigma is not None for lesion in evaluation.lesions)
    terms = {"d'": DEFINITIONS["d'"]}
    terms["Better or worse"] = "means a change of at least 3% whose 95% interval excludes zero."
    if evaluation.map:
        terms["Can be detected"] = f"means a d' of at least {evaluation.map.d_prime:g}."
    if lesions:
        terms["AUC"] = DEFINITIONS["AUC"]
        terms["Contrast kept"] = "is the share of the lesion that is left in the mean of all the images."
    if has_sigma:
        terms["Sigma"] = "is the width of the blur that the user may ask for along with the denoising."
    if any(lesion.doses for lesion in lesions):
        word = dose_word(evaluation)
        terms[f"The matching {word}"] = (
            f"is that at which a denoised scan has the d' of this scan undenoised. It holds for this lesion and "
            f"observer only, and is no advice on the {word} of a protocol."
        )
    return terms
