"""What a measurement looks like below the three views."""

import numpy as np
from slicer.i18n import tr as _

from taskdenoise.measurement.results import Measurement
from taskdenoise.measurement.summary import insert_colours, tables
from taskdenoise.scene.charts import Chart, Curve

PLOTS = ("spectrum", "transfer", "inserts", "error")
_GREY, _ORANGE = "#555555", "#e69f00"


def charts_of(measurement: Measurement) -> dict[str, Chart]:
    """Return those of `PLOTS` that there are results for, the most wanted first."""
    found, shown, unit = {}, tables(measurement), measurement.settings["unit"] or _("value")
    inserts, frequency = list(zip(measurement.inserts, insert_colours(measurement), strict=True)), _("Cycles/mm")
    if table := shown.get("Detectability"):
        scored = [(number, *pair) for number, pair in enumerate(inserts, 1) if pair[0].d_prime is not None]
        curves = [
            Curve(
                each.name,
                [number] * 3,
                np.array([each.low, each.d_prime, each.high], float).tolist(),
                colour,
                marker="Circle",
            )
            for number, each, colour in scored
        ]
        if predicted := {number: each.fourier_d_prime for number, each, _colour in scored if each.fourier_d_prime}:
            curves.append(Curve(_("Fourier d'"), list(predicted), list(predicted.values()), _GREY, "None", "Cross"))
        found["inserts"] = Chart(
            _("d' and its 95% interval"), _("Insert"), "d'", curves, table, x_range=(0, len(inserts) + 1)
        )
    if table := shown.get("Resolution"):
        curves = [
            Curve(each.name, each.frequencies, each.transfer, colour) for each, colour in inserts if each.transfer
        ]
        found["transfer"] = Chart(
            _("Task transfer function"), frequency, _("Contrast kept"), curves, table, x_range=(0, measurement.nyquist)
        )
    if noise := measurement.noise:
        rings, table = np.s_[1 : noise.size // 2 + 1], shown["Noise"]
        curves = [Curve(_("Noise"), noise.frequencies[rings], noise.spectrum[rings], _GREY, marker="Circle")]
        upright = {_("Noise"): list(table), _("Value"): [value for (value,) in table.values()]}
        found["spectrum"] = Chart(_("Noise power spectrum"), frequency, f"{unit}² mm²", curves, upright)
    if errors := measurement.errors:
        numbers, table = range(1, len(errors) + 1), shown["Error against the reference"]
        curves = [
            Curve(_("RMS error"), numbers, [each.rmse for each in errors], _GREY, "None", "Circle"),
            Curve(_("Bias"), numbers, [each.bias for each in errors], _ORANGE, "None", "Circle"),
        ]
        regions = "   ".join(f"{number}: {each.region}" for number, each in zip(numbers, errors, strict=True))
        found["error"] = Chart(
            _("Error against the reference"), regions, unit, curves, table, x_range=(0, len(errors) + 1)
        )
    return found
