"""The figures of an evaluation. They are as wide as a printed page, and a method has one colour in all of them."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from taskdenoise.evaluation.findings import Threshold
from taskdenoise.evaluation.presentation import OUTCOME_COLOURS, colours_of, dose_word, method_name
from taskdenoise.evaluation.results import Evaluation, LesionResult, Row

WIDTH_INCHES = 8.0
_GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 0.7, "zorder": 0}
_PICTURES_ACROSS, _LEGEND_COLUMNS, _LINE_INCHES = 6, 4, 0.2
_FREQUENCY = "Frequency (cycles/mm)"


def literal(text: str) -> str:
    """Keep matplotlib from reading a user's text as a formula."""
    return text.replace("$", r"\$")


def text_figure(text: str) -> Figure:
    lines = textwrap.wrap(literal(text), 105)
    figure = Figure(figsize=(WIDTH_INCHES, _LINE_INCHES * (len(lines) + 1)))
    figure.text(0.01, 0.45, "\n".join(lines), va="center")
    return figure


def map_figure(evaluation: Evaluation) -> Figure:
    found, colours = evaluation.map, colours_of(evaluation)
    assert found
    figure, (needed, changed) = _plots(2, 3.3)
    for k, method in enumerate(found.methods):
        curve = found.curve(method)
        style: dict[str, Any] = {"color": colours[method], "marker": "o", "markersize": 4}
        sizes, contrasts, *ends = _columns(curve, "diameter_mm", "contrast", "low", "high")
        needed.plot(sizes, contrasts, label=_label(method), **style)
        if method == found.method:
            _band(needed, sizes, ends, colours[method])
        if method != "none":
            apart = sizes * 1.04 ** (k - len(found.methods) / 2)
            ratios, *ends = _columns(curve, "ratio", "ratio_low", "ratio_high") - 1
            changed.plot(apart, ratios, **style)
            changed.vlines(apart, ends[0], ends[1], colours[method])
            _mark_losses(changed, apart, ratios, curve)
    changed.axhline(0, color=colours["none"], linewidth=1)
    changed.yaxis.set_major_formatter(lambda share, _position: f"{share:+.0%}" if abs(share) > 1e-9 else "same")
    changed.set(title="Contrast needed, against no denoising", ylabel="easier  \N{LEFT RIGHT ARROW}  harder")
    needed.set(title="Faintest lesion that can be detected", ylabel=_with_unit("Contrast", evaluation.unit))
    needed.set_yscale("log")
    _plain_log_ticks(needed.yaxis)
    for axes in (needed, changed):
        axes.set(xscale="log", xlabel="Diameter (mm)")
        axes.set_xticks(sizes, [f"{size:g}" for size in sizes])
        axes.set_xticks([], minor=True)
    return _with_legend(figure)


def overview_figure(evaluation: Evaluation) -> Figure:
    """Every lesion's change in d', with its paired interval."""
    lesions, colours = evaluation.lesions, colours_of(evaluation)
    most = max(len(lesion.main_rows) for lesion in lesions)
    figure, (axes,) = _plots(1, min(8.5, 1.1 + len(lesions) * (0.12 + 0.06 * most)))
    for number, lesion in enumerate(lesions):
        rows = [row for row in lesion.main_rows if row.method != "none"]
        for k, row in enumerate(rows):
            place, colour = number + 0.7 * ((k + 0.5) / len(rows) - 0.5), colours[row.method]
            axes.plot([row.gain_low, row.gain_high], [place] * 2, color=colour)
            axes.plot(row.gain, place, "o", color=colour, markersize=4, label=_label(row.method))
    axes.axvline(0, color=colours["none"], linewidth=1)
    names = [_short(lesion.name, 45) for lesion in lesions]
    axes.set_yticks(range(len(lesions)), names, fontsize=min(9, 500 / len(lesions)))
    axes.set(xlabel="d' gained by denoising, and its 95% interval", ylim=(len(lesions) - 0.5, -0.5))
    return _with_legend(figure)


def pictures_figure(evaluation: Evaluation, lesion: LesionResult) -> Figure:
    assert lesion.pictures
    images, colours = lesion.pictures.images, colours_of(evaluation)
    down = -(-len(images) // _PICTURES_ACROSS)
    across = max(4, -(-len(images) // down))
    figure = Figure(figsize=(WIDTH_INCHES, down * (WIDTH_INCHES / across + 0.3)))
    for k, (method, image) in enumerate(images.items()):
        height = 0.96 * WIDTH_INCHES / across / figure.get_figheight()
        axes = figure.add_axes(((k % across + 0.02) / across, 1 - (k // across + 0.98) / down, 0.96 / across, height))
        axes.imshow(image, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        name = "Without noise" if method == "truth" else method_name(method)
        axes.set_title(_short(name, 130 // across), fontsize=8.5, pad=4)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(color=colours.get(method, "white"), linewidth=2.5)
    return figure


def curves_figure(evaluation: Evaluation, lesion: LesionResult) -> Figure:
    """d' and contrast against sigma or noise, and d' against dose."""
    figure, (detected, kept, *dose) = _plots(2 + bool(lesion.doses), 2.8)
    colours, levels = colours_of(evaluation), sorted({row.sigma for row in lesion.rows})
    shown = [row.method for row in lesion.main_rows]
    for method in dict.fromkeys(row.method for row in lesion.rows):
        rows = [row for row in lesion.rows if row.method == method]
        # A method with no level is drawn across the whole range.
        x, rows = (levels, rows * len(levels)) if len(rows) == 1 else ([row.sigma for row in rows], rows)
        d_prime, share, *ends = _columns(rows, "d_prime", "contrast_kept", "low", "high")
        style: dict[str, Any] = {"color": colours[method], "linestyle": "-" if method in shown else "--"}
        style["linewidth"] = 3 if method == "none" else 1.5  # so that it shows under a method that changes nothing
        detected.plot(x, d_prime, label=_label(method), **style)
        kept.plot(x, share, **style)
        if method == lesion.method:
            _band(detected, x, ends, colours[method])
    for row in lesion.main_rows:
        if row.method == lesion.method or len(levels) == 1:
            style = {"color": colours[row.method], "marker": "o", "zorder": 3}
            detected.plot(row.sigma, row.d_prime, **style)
            kept.plot(row.sigma, *_columns([row], "contrast_kept"), **style)
    detected.set(title="Detectability", xlabel=_level_title(evaluation), ylabel="d'")
    detected.set_ylim(min(0, detected.dataLim.y0), 1.05 * detected.dataLim.y1 + 0.01)
    kept.set(title="Contrast kept", xlabel=_level_title(evaluation), ylim=(0, 1.05 * max(1, kept.dataLim.y1)))
    kept.yaxis.set_major_formatter(PercentFormatter(1, 0))
    for axes in dose:
        _draw_doses(axes, evaluation, lesion)
    return _with_legend(figure)


def physics_figure(evaluation: Evaluation, lesion: LesionResult) -> Figure:
    """The noise spectrum, the lesion's transfer function and the error."""
    figure, (spectra, transfer, errors) = _plots(3, 2.6)
    colours, squared = colours_of(evaluation), evaluation.unit and f"{evaluation.unit}\N{SUPERSCRIPT TWO}"
    for method, key in _curves_near_level(lesion):
        spectra.plot(lesion.frequencies[1:], lesion.noise_spectra[key][1:], color=colours[method], label=_label(method))
        transfer.plot(lesion.frequencies, np.array(lesion.transfer[key], float), color=colours[method])
    power = _with_unit("Power", squared and f"{squared} mm\N{SUPERSCRIPT TWO}")
    spectra.set(title="Noise power spectrum", xlabel=_FREQUENCY, ylabel=power, xlim=(0, None), ylim=0)
    transfer.set(title="Lesion transfer function", xlabel=_FREQUENCY, xlim=(0, None))
    transfer.set_ylim(min(0, transfer.dataLim.y0), 1.05 * max(1, transfer.dataLim.y1))
    rows = [row for row in lesion.rows if row.method == lesion.method]
    parts = {"total_error": ("Total error", "-"), "bias_squared": ("Squared bias", "--"), "variance": ("Variance", ":")}
    for name, (label, line) in parts.items() if rows else ():
        style: dict[str, Any] = {"linestyle": line, "marker": "o" * (len(rows) == 1), "color": colours[lesion.method]}
        errors.plot(*_columns(rows, "sigma", name), label=label * (name != "total_error"), **style)
    errors.set(title="Error", xlabel=_level_title(evaluation), ylabel=_with_unit("Mean square", squared), ylim=0)
    return _with_legend(figure)


def _draw_doses(axes: Axes, evaluation: Evaluation, lesion: LesionResult) -> None:
    colours, ctdi = colours_of(evaluation), lesion.facts.get("ctdi_vol_mgy")
    for curve in lesion.doses:
        axes.plot(curve.percents, curve.d_prime, ".-", color=colours[curve.method])
        if curve.method == lesion.method:
            _band(axes, curve.percents, [curve.low, curve.high], colours[curve.method])
        if curve.method == "none":
            axes.axhline(curve.d_prime[curve.percents.index(100)], **_GUIDE)
    word, whole = dose_word(evaluation), f"{ctdi:.3g} mGy" if ctdi else "this scan's"
    label = f"{word.capitalize()} (% of {whole})"
    axes.set(title=f"Against {word}", xlabel=label, ylabel="d'", xscale="log")
    _plain_log_ticks(axes.xaxis)


def _curves_near_level(lesion: LesionResult) -> Iterator[tuple[str, str]]:
    """Yield each main method, and the key of its stored curves that lies nearest to the level of the verdict."""
    for row in lesion.main_rows:
        parts = {key: key.rpartition(", ") for key in lesion.noise_spectra}
        gaps = {key: abs(float(level) - row.sigma) for key, (name, _, level) in parts.items() if name == row.method}
        if gaps:
            yield row.method, min(gaps, key=gaps.__getitem__)


def _mark_losses(axes: Axes, x: Any, y: Any, curve: Sequence[Threshold]) -> None:
    if any(lost := [each.outcome == "worse" for each in curve]):
        style: dict[str, Any] = {"color": OUTCOME_COLOURS["worse"], "fillstyle": "none", "markersize": 11}
        axes.plot(x[lost], y[lost], "o", label="Harder to detect", **style)


def _plots(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    plots = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in plots:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, plots


def _with_legend(figure: Figure) -> Figure:
    """One for all the plots, below them, where it covers nothing."""
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
    lines = {label: line for label, line in lines.items() if label and not label.startswith("_child")}
    columns = _LEGEND_COLUMNS if max(map(len, lines), default=0) < 25 else 2
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
    figure.set_figheight(figure.get_figheight() + _LINE_INCHES * ((len(lines) - 1) // columns))
    for axes in figure.axes:
        axes.set_title(axes.get_title(), fontsize=10.5, pad=12)
    return figure


def _band(axes: Axes, x: Any, ends: Sequence[Any], colour: str) -> None:
    axes.fill_between(x, *ends, color=colour, alpha=0.13, linewidth=0)


def _plain_log_ticks(axis: Any) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def _columns(items: Iterable[Row | Threshold], *names: str) -> Any:
    return np.array([[getattr(item, name) for name in names] for item in items], float).T


def _label(method: str) -> str:
    return _short(method_name(method), 45)


def _short(text: str, most: int) -> str:
    return literal(text if len(text) <= most else f"{text[: most // 2 - 2]}...{text[1 - most // 2 :]}")


def _with_unit(title: str, unit: str) -> str:
    return f"{title} ({unit})" if unit else title


def _level_title(evaluation: Evaluation) -> str:
    return "Sigma (pixels)" if evaluation.modality == "CT" else "Noise (SD)"
