"""The names and colours that the report, its figures and the panels all show. Needs no torch and no matplotlib."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING

from taskdenoise.evaluation.rows import Row

if TYPE_CHECKING:
    from taskdenoise.evaluation.results import Evaluation

# Okabe and Ito's colours, then Tol's, which colour-blind readers can tell apart.
_OURS = "#0072b2"
_METHODS = {
    "none": ("No denoising", "#555555"),
    "blur": ("Plain blur", "#e69f00"),
    "fast": ("TaskDenoise", _OURS),
    "scnn": ("Sigma-CNN", _OURS),
    "redcnn": ("RED-CNN", "#009e73"),
    "redcnn+blur": ("RED-CNN, then blur", "#cc79a7"),
    "snacdl": ("SNAC-DL", _OURS),
    "snacdl-unwhitened": ("SNAC-DL, unwhitened", "#56b4e9"),
    "cdlnet": ("CDLNet", _OURS),
    "cdlnet-unwhitened": ("CDLNet, unwhitened", "#56b4e9"),
    "median": ("Median filter", "#aa4499"),
    "diffusion": ("Anisotropic diffusion", "#999933"),
}
_SUPPLIED_COLOURS = ("#882255", "#332288", "#117733", "#44aa99", "#d55e00", "#6699cc", "#997700", "#000000")
OUTCOME_COLOURS = {"better": "#00704f", "no different": "#555555", "worse": "#c1272d"}
OBSERVER_NAMES = {"npw": "non-prewhitening", "npwe": "non-prewhitening, eye-filtered", "cho": "channelised Hotelling"}
DEFINITIONS = {
    "d'": "is how far a model observer's scores with and without the lesion lie apart, in standard deviations. At 0 it "
    "guesses; at 2.5 it picks the right image of a pair 96 times in 100.",
    "AUC": "is how often an image with the lesion scored higher than one without. Guessing gives 0.5.",
}


def method_name(method: str) -> str:
    """A denoiser that the user supplied keeps the name that they gave it."""
    return _METHODS[method][0] if method in _METHODS else method


def method_colours(methods: Iterable[str]) -> dict[str, str]:
    """Return "#rrggbb" for each method. Supplied ones take theirs in the order given, so pass all of a study's."""
    spare = cycle(_SUPPLIED_COLOURS)
    return {name: _METHODS[name][1] if name in _METHODS else next(spare) for name in dict.fromkeys(methods)}


def colours_of(evaluation: "Evaluation") -> dict[str, str]:
    mapped = evaluation.map.methods if evaluation.map else []
    return method_colours([*mapped, *(row.method for row in evaluation.rows)])


def dose_word(evaluation: "Evaluation") -> str:
    return "dose" if evaluation.modality == "CT" else "scan time"


def rounded(value: float, scale: float | None = None) -> str:
    """To the third digit of `scale`, or of the value itself, with no exponent."""
    size = abs(value if scale is None else scale) or 1
    return f"{value:z.{max(0, 2 - math.floor(math.log10(size)))}f}"


def rgb(colour: str) -> tuple[float, ...]:
    """From 0 to 1, as VTK takes it."""
    return tuple(value / 255 for value in bytes.fromhex(colour[1:]))


@dataclass(frozen=True)
class Column:
    title: str
    form: str = ""
    """A format specification, which rounds."""

    def text(self, value: object) -> str:
        return "" if value is None else format(value, self.form)


COLUMNS = {
    "lesion": Column("Lesion"),
    "method": Column("Method"),
    "sigma": Column("Sigma", ".3g"),
    "d_prime": Column("d'", ".2f"),
    "interval": Column("95% interval"),
    "change": Column("Change in d'", "+z.0%"),
    "change_interval": Column("Its interval"),
    "auc": Column("AUC", ".3f"),
    "contrast_kept": Column("Contrast kept", ".0%"),
}
"""The few that a reader needs. The CSV has every field of `Row`."""


def plain_columns(rows: Iterable[Row], modality: str) -> dict[str, list[str]]:
    """Return the rows as rounded text, under plain titles."""
    cells = [_cells(row) for row in rows]
    titles = {key: column.title for key, column in COLUMNS.items()} | ({} if modality == "CT" else {"sigma": "Noise"})
    return {titles[key]: [column.text(row[key]) for row in cells] for key, column in COLUMNS.items()}


def _cells(row: Row) -> dict[str, object]:
    plain = row.d_prime - row.gain
    has_change = row.method != "none" and plain > 0
    return vars(row) | {
        "method": method_name(row.method),
        "interval": f"{row.low:.2f} to {row.high:.2f}",
        "change": row.gain / plain if has_change else None,
        "change_interval": f"{row.gain_low / plain:+z.0%} to {row.gain_high / plain:+z.0%}" if has_change else None,
    }
