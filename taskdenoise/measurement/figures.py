"""Plots of a measurement."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taskdenoise.evaluation.figures import WIDTH_INCHES, literal
from taskdenoise.measurement.picture import marked_picture
from taskdenoise.measurement.results import Measurement
from taskdenoise.measurement.summary import insert_colours

_FREQUENCY = "Frequency (cycles/mm)"
_MOST_IN_A_LEGEND = 12


def measurement_figure(measurement: Measurement) -> Figure:
    inserts = measurement.inserts
    parts = {
        _places: bool(measurement.picture),
        _spectrum: bool(measurement.noise),
        _transfer: any(each.transfer for each in inserts),
        _d_primes: any(each.d_prime is not None for each in inserts),
        _errors: bool(measurement.errors),
    }
    chosen = [draw for draw, is_there in parts.items() if is_there]
    rows, columns = -(-len(chosen) // 2), min(2, len(chosen))
    figure = Figure(figsize=(WIDTH_INCHES, 3.3 * rows), layout="constrained")
    for number, draw in enumerate(chosen, start=1):
        draw(figure.add_subplot(rows, columns, number), measurement)
    return figure


def _places(axes: Axes, measurement: Measurement) -> None:
    axes.imshow(marked_picture(measurement, 480))
    axes.set(title="Where it was measured", xticks=[], yticks=[])


def _spectrum(axes: Axes, measurement: Measurement) -> None:
    assert measurement.noise
    whole, unit = measurement.noise.size // 2 + 1, literal(measurement.settings["unit"] or "value")
    axes.plot(measurement.noise.frequencies[1:whole], measurement.noise.spectrum[1:whole], ".-", color="#333333")
    axes.set(title="Noise power spectrum", xlabel=_FREQUENCY, ylabel=f"Power ({unit}² mm²)", xlim=(0, None), ylim=0)


def _transfer(axes: Axes, measurement: Measurement) -> None:
    pairs = zip(measurement.inserts, insert_colours(measurement), strict=True)
    lines = {
        literal(e.name): axes.plot(e.frequencies, e.transfer, color=colour)[0] for e, colour in pairs if e.transfer
    }
    axes.axhline(0.5, color="#999999", linewidth=0.6)
    axes.set(title="Task transfer function", xlabel=_FREQUENCY, xlim=(0, measurement.nyquist), ylim=0)
    if len(lines) <= _MOST_IN_A_LEGEND:
        axes.legend(lines.values(), lines, fontsize="small", frameon=False)


def _d_primes(axes: Axes, measurement: Measurement) -> None:
    for k, (each, colour) in enumerate(zip(measurement.inserts, insert_colours(measurement), strict=True)):
        axes.plot(np.array([each.low, each.high], float), [k, k], color=colour)
        axes.plot(np.array([each.d_prime], float), k, "o", color=colour)
        axes.plot(np.array([each.fourier_d_prime], float), k, "x", color="black")
    axes.set_yticks(range(len(measurement.inserts)), [literal(each.name) for each in measurement.inserts])
    has_fourier = any(each.fourier_d_prime is not None for each in measurement.inserts)
    label = "d' and its 95% interval" + "; crosses: Fourier d'" * has_fourier
    axes.axvline(0, color="#999999", linewidth=0.6)
    axes.set(title="Detectability", xlabel=label, ylim=(len(measurement.inserts) - 0.5, -0.5))
    if max(each.d_prime or 0 for each in measurement.inserts) > 20:
        axes.set_xscale("symlog", linthresh=1)


def _errors(axes: Axes, measurement: Measurement) -> None:
    places, errors = np.arange(len(measurement.errors)), measurement.errors
    axes.barh(places - 0.2, [each.rmse for each in errors], 0.4, color="#555555", label="RMS error")
    axes.barh(places + 0.2, [each.bias for each in errors], 0.4, color="#e69f00", label="Bias")
    axes.set_yticks(places, [each.region for each in errors])
    axes.set(title="Error against the reference", xlabel=literal(measurement.settings["unit"]))
    axes.invert_yaxis()
    axes.legend(fontsize="small", frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
