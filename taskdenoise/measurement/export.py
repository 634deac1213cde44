"""A measurement as a CSV file, as JSON, as a figure or as a one-file report. None of them names the scan."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from taskdenoise.core.errors import InputError
from taskdenoise.core.staging import staged
from taskdenoise.evaluation import page
from taskdenoise.evaluation.presentation import DEFINITIONS, OBSERVER_NAMES, OUTCOME_COLOURS
from taskdenoise.io.tables import write_csv
from taskdenoise.measurement.picture import CAPTION
from taskdenoise.measurement.results import Measurement, Number
from taskdenoise.measurement.summary import headlines, sentences, tables

_KINDS = {".csv": "table", ".json": "record", ".png": "figure", ".html": "report"}
_TERMS = {
    "Detectability": {
        **{term: DEFINITIONS[term] for term in ("d'", "AUC")},
        "Fourier d'": "is predicted from the transfer function and the noise spectrum, as if the system were linear.",
    },
    "Resolution": {
        "f50 and f10": "are the frequencies at which half and a tenth of an insert's contrast is left.",
        "Total CNR": "is an insert's contrast over the noise in the mean of its images.",
    },
    "Noise": {"The noise power spectrum": "shows how the noise's variance is shared among spatial frequencies."},
    "Error against the reference": {
        "Bias": "is the mean of the images less the reference. The RMS error includes the reference's own noise."
    },
}


def kind_of(path: Path) -> str:
    if path.suffix.lower() not in _KINDS:
        raise InputError(f'"{path.name}" must end in .csv, .html, .json or .png.')
    return _KINDS[path.suffix.lower()]


def write_measurement(measurement: Measurement, paths: Mapping[str, Path]) -> None:
    """Write all of these kinds of file, or none."""
    with ExitStack() as drafts:
        for kind, path in paths.items():
            draft = drafts.enter_context(staged(path))
            if kind == "table":
                write_csv(draft, Number._fields, measurement.numbers())
            elif kind == "figure":
                from taskdenoise.measurement.figures import measurement_figure  # numbers need no matplotlib

                draft.write_bytes(page.png(measurement_figure(measurement)))
            else:
                text = (
                    measurement.to_json() if kind == "record" else page.page("Image measurements", _parts(measurement))
                )
                draft.write_text(text, "utf-8", "backslashreplace")


def _parts(measurement: Measurement) -> Iterator[str]:
    from taskdenoise.measurement.figures import measurement_figure

    yield page.aside(f"TaskDenoise {measurement.version}. For research, not for diagnosis.")
    if said := [*headlines(measurement), *sentences(measurement)]:
        disagrees = any(each.fourier_disagrees for each in measurement.inserts)
        yield page.verdict("", said, OUTCOME_COLOURS["worse" if disagrees else "no different"])
    yield page.figure(measurement_figure(measurement), CAPTION if measurement.picture else "")
    found = tables(measurement)
    for title, table in found.items():
        yield from (page.heading(title), page.table(table))
    yield page.heading("Definitions")
    yield page.definitions({term: text for title in found for term, text in _TERMS.get(title, {}).items()})
    yield from (page.heading("Methods"), page.paragraph(" ".join(_methods(measurement, set(found)))))


def _methods(measurement: Measurement, titles: set[str]) -> Iterator[str]:
    settings = measurement.settings
    spacing = " x ".join(f"{step:.3g}" for step in settings["spacing_mm"][::-1])
    yield f"Scans measured: {settings['scans']}, with voxels of {spacing} mm."
    if "Detectability" in titles:
        yield f"Scans without the inserts: {settings['absent_scans']}."
        yield f"Every slice of every scan was scored by a {OBSERVER_NAMES[settings['observer']]} observer."
        if settings["lcd_ct"]:
            yield "As in the FDA's LCD_CT, it was trained on the first half of the images, and scored on the rest."
        else:
            yield "Its template was the known insert. Intervals allow for noise that neighbouring slices share."
    if "Resolution" in titles:
        yield "Transfer functions follow the circular-edge method of AAPM TG-233, with bins of a tenth of a pixel."
        yield "The interval of f50 is from a jackknife over sectors of the edge."
    if measurement.noise:
        removed = "their mean over the scans and " * ((settings["absent_scans"] or settings["scans"]) > 1)
        yield f"The noise spectrum follows TG-233, from squares less {removed}a second-order trend."
    if measurement.errors:
        yield "Errors are taken voxel by voxel, without registration."
