"""Plots of an evaluation."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taskdenoise.evaluation.results import Evaluation, LesionResult, Row


def evaluation_figure(evaluation: Evaluation) -> Figure:
    """Two rows of plots for each lesion."""
    is_ct = evaluation.modality == "CT"
    level, unit = ("Sigma (pixels)", "HU") if is_ct else ("Noise level", "intensity")
    figure = Figure(figsize=(14, 7.5 * len(evaluation.lesions)), dpi=90, layout="constrained")
    parts = figure.subfigures(len(evaluation.lesions), squeeze=False)[:, 0]
    for part, lesion in zip(parts, evaluation.lesions, strict=True):
        part.suptitle(textwrap.fill(f"{lesion.name}: {lesion.verdict}", 140), parse_math=False)
        absolute, relative, kept, errors, spectra, transfer = part.subplots(2, 3).flat
        _against_level(absolute, lesion, "d_prime", ("low", "high"), xlabel=level, ylabel="d' (95% interval)")
        if any(row.relative_to_redcnn for row in lesion.rows):
            _against_level(relative, lesion, "relative_to_redcnn", xlabel=level, ylabel="d' relative to RED-CNN")
        else:
            title = "d' gained by denoising (95% interval)"
            _against_level(relative, lesion, "gain", ("gain_low", "gain_high"), xlabel=level, ylabel=title)
        _against_level(kept, lesion, "contrast_kept", xlabel=level, ylabel="Share of the lesion's contrast kept")
        model = lesion.method
        rows = [row for row in lesion.rows if row.method == model]
        for column in ("total_error", "bias_squared", "variance"):
            errors.plot(_column(rows, "sigma"), _column(rows, column), label=column.replace("_", " "))
        errors.set(xlabel=level, ylabel=f"Error of {model} ({unit}\N{SUPERSCRIPT TWO})", yscale="log")
        for label, spectrum in lesion.noise_spectra.items():
            spectra.semilogy(lesion.frequencies[1:], spectrum[1:], label=label)
            transfer.plot(lesion.frequencies, np.array(lesion.transfer[label], float))
        spectra.set(xlabel="Cycles a mm", ylabel=f"Noise power ({unit}\N{SUPERSCRIPT TWO} mm\N{SUPERSCRIPT TWO})")
        spectra.set_ylim(bottom=spectra.get_ylim()[1] * 1e-5)
        transfer.set(xlabel="Cycles a mm", ylabel="Lesion transfer function (colours as at left)")
        for axes in (absolute, errors, spectra):
            axes.legend(fontsize="small")
    return figure


def _column(rows: list[Row], name: str) -> list[float]:
    return [np.nan if (value := getattr(row, name)) is None else value for row in rows]


def _against_level(axes: Axes, lesion: LesionResult, name: str, band: tuple[str, ...] = (), **labels: str) -> None:
    span = [min(_column(lesion.rows, "sigma")), max(_column(lesion.rows, "sigma"))]
    for method in dict.fromkeys(row.method for row in lesion.rows):
        rows = [row for row in lesion.rows if row.method == method]
        flat = len(rows) == 1  # a method with no level is drawn across the whole range
        levels, rows = (span, rows * 2) if flat else (_column(rows, "sigma"), rows)
        (line,) = axes.plot(levels, _column(rows, name), ":" if flat else "-", label=method)
        if band:
            low, high = (_column(rows, edge) for edge in band)
            axes.fill_between(levels, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
    axes.set(**labels)


WIDTH_INCHES = 8.0


def literal(text: str) -> str:
    """Keep matplotlib from reading a user's text as a formula."""
    return text.replace("$", r"\$")
