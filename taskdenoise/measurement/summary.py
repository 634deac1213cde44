"""A measurement as a few rounded tables and sentences, the same in a shell, a report and a panel."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice

from taskdenoise.measurement.results import InsertResult, Measurement, RegionError

type Table = dict[str, list[str]]
_MOST_LISTED = 6
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933")


def headlines(measurement: Measurement) -> list[str]:
    """Return the main figures, in a sentence for each kind."""

    def of_inserts(quantity: str, form: str, ending: str = "") -> str:
        values = [value for each in measurement.inserts if (value := getattr(each, quantity)) is not None]
        if len(values) > _MOST_LISTED:
            return f"from {min(values):{form}} to {max(values):{form}}{ending}, in {len(values)} inserts"
        return ", ".join(format(value, form) for value in values) + ending * bool(values)

    unit, said = f" {measurement.settings['unit']}".rstrip(), []
    scored = [each for each in measurement.inserts if each.d_prime is not None]
    if len(scored) > _MOST_LISTED:
        said.append(f"d': {of_inserts('d_prime', '.2f')}.")
    else:
        said += [f"{e.name}: d' {e.d_prime:.2f} ({_span(e.low, e.high, '.2f')}), AUC {e.auc:.3f}." for e in scored]
    if found := of_inserts("f50", ".3f", " cycles/mm"):
        said.append(f"Resolution (f50): {found}.")
    if noise := measurement.noise:
        said.append(f"Noise: SD {_figure(noise.sd)}{unit}, mean frequency {noise.mean_frequency:.3f} cycles/mm.")
    for error in measurement.errors[:1]:
        said.append(f"Against the reference: bias {_figure(error.bias)}{unit}, RMS error {_figure(error.rmse)}{unit}.")
    return said


def sentences(measurement: Measurement) -> list[str]:
    """Return what the tables do not say, the most important first."""
    said = []
    for each in (insert for insert in measurement.inserts if insert.fourier_disagrees):
        said.append(
            f"{each.name}: the Fourier d' ({each.fourier_d_prime:.2f}) disagrees with the direct one "
            f"({each.d_prime:.2f}, 95% interval {each.low:.2f} to {each.high:.2f})."
        )
    if said:
        said.append("Trust the direct d'. The Fourier one assumes a linear reconstruction and even noise.")
    elif any(each.fourier_d_prime is not None for each in measurement.inserts):
        said.append("The Fourier d' agrees with the direct one for every insert, within chance or 10%.")
    notes = dict.fromkeys(each.note for each in measurement.inserts if each.note)
    for note in notes:
        names = ", ".join(each.name for each in measurement.inserts if each.note == note)
        said.append(f"{names}: {note[0].lower()}{note[1:]}")
    return said + measurement.notes


def tables(measurement: Measurement) -> dict[str, Table]:
    """Return each table that has rows, under its title."""
    unit = f" ({measurement.settings['unit']})" * bool(measurement.settings["unit"])
    inserts, noise = measurement.inserts, measurement.noise
    place: dict[str, Callable[[InsertResult], str]] = {
        "Insert": lambda each: each.name,
        "x, y, z": lambda each: ", ".join(f"{round(k, 1):g}" for k in each.at[::-1]),
        "Slices": lambda each: "{} to {}".format(*each.slices),
        "Diameter (mm)": lambda each: _text(each.diameter_mm, ".1f"),
        f"Contrast{unit}": lambda each: _figure(each.contrast),
        f"True contrast{unit}": lambda each: _figure(each.true_contrast),
    }
    detection: dict[str, Callable[[InsertResult], str]] = {
        "Insert": lambda each: each.name,
        "d'": lambda each: _text(each.d_prime, ".2f"),
        "95% interval": lambda each: _span(each.low, each.high, ".2f"),
        "AUC": lambda each: _text(each.auc, ".3f"),
        "Fourier d'": lambda each: _text(each.fourier_d_prime, ".2f") + " (disagrees)" * each.fourier_disagrees,
    }
    resolution: dict[str, Callable[[InsertResult], str]] = {
        "Insert": lambda each: each.name,
        "f50 (1/mm)": lambda each: _text(each.f50, ".3f"),
        "95% interval": lambda each: _span(each.f50_low, each.f50_high, ".3f"),
        "f10 (1/mm)": lambda each: _text(each.f10, ".3f"),
        "Total CNR": lambda each: _text(each.total_cnr, ".0f"),
    }
    error: dict[str, Callable[[RegionError], str]] = {
        "Region": lambda each: each.region,
        "Voxels": lambda each: f"{each.voxels:,}",
        f"Bias{unit}": lambda each: _figure(each.bias),
        f"RMS error{unit}": lambda each: _figure(each.rmse),
        f"Mean absolute error{unit}": lambda each: _figure(each.mae),
        f"Noise{unit}": lambda each: _figure(each.noise),
        f"Systematic{unit}": lambda each: _figure(each.systematic),
    }
    found = {
        "Detectability": _table([each for each in inserts if each.d_prime is not None], detection),
        "Resolution": _table([each for each in inserts if each.transfer], resolution),
        "Noise": {}
        if noise is None
        else {
            f"SD{unit}": [_figure(noise.sd)],
            "Peak (1/mm)": [f"{noise.peak_frequency:.3f}"],
            "Mean frequency (1/mm)": [f"{noise.mean_frequency:.3f}"],
            "Slice correlation": [f"{noise.slice_correlation:.2f}"],
            f"Level{unit}": [_figure(noise.mean)],
            "Squares": [f"{noise.images}, {noise.size} pixels wide"],
        },
        "Error against the reference": _table(measurement.errors, error),
        "Inserts": _table(inserts, place),
    }
    return {title: table for title, table in found.items() if table}


def insert_colours(measurement: Measurement) -> list[str]:
    return list(islice(cycle(_COLOURS), len(measurement.inserts)))


def as_text(measurement: Measurement) -> str:
    parts = ["\n".join(sentences(measurement))]
    for title, table in tables(measurement).items():
        columns = [
            [cell.ljust(max(map(len, (name, *cells)))) for cell in (name, *cells)] for name, cells in table.items()
        ]
        parts.append("\n".join([title, *("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))]))
    return "\n\n".join(filter(None, parts))


def _table[Item](items: Sequence[Item], columns: dict[str, Callable[[Item], str]]) -> Table:
    """An empty column is left out."""
    return {title: cells for title, cell in columns.items() if any(cells := [cell(item) for item in items])}


def _text(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _figure(value: float | None) -> str:
    return _text(value, ".0f" if abs(value or 0) >= 100 else ".3g")


def _span(low: float | None, high: float | None, form: str) -> str:
    return "" if low is None else f"{_text(low, form)} to {_text(high, form)}"
