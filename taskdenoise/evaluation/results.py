"""The results of an evaluation, in the form that scenes and reports store. Needs no torch."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from taskdenoise import __version__
from taskdenoise.core.errors import InputError
from taskdenoise.evaluation import verdict
from taskdenoise.evaluation.findings import ContrastDetail, DoseCurve, Pictures, Threshold
from taskdenoise.evaluation.presentation import method_name
from taskdenoise.evaluation.rows import Row as Row

FORMAT_VERSION = 2
"""Version 1 knew only the smooth look at full strength, and its AUC came from d'."""
_MOST_SPREAD = 1.6  # over the simulated noise's. A few slices of even noise reach this by chance now and then


def method_of(model: str) -> str:
    """Return the name of a model's rows. RED-CNN alone has no sigma, so its curve is that of blurring it."""
    return "redcnn+blur" if model == "redcnn" else model


@dataclass
class LesionResult:
    name: str
    facts: dict[str, Any]
    """Its settings and the noise at its site."""
    realisations: int = 0
    rows: list[Row] = field(default_factory=list)
    best_sigma: float | None = None
    verdict: str = ""
    """For the settings that were evaluated."""
    method: str = ""
    """That of the rows which show what Apply gives."""
    level: float = 0.0
    """The `sigma` of the one among them that does."""
    look: str = "smooth"
    frequencies: list[float] = field(default_factory=list)
    """Cycles a mm, for the two kinds of curve below, which are keyed by method and level."""
    noise_spectra: dict[str, list[float]] = field(default_factory=dict)
    transfer: dict[str, list[float | None]] = field(default_factory=dict)
    compared: list[str] = field(default_factory=list)
    """The other denoisers that the user named."""
    doses: list[DoseCurve] = field(default_factory=list)
    pictures: Pictures | None = None

    @property
    def main_rows(self) -> list[Row]:
        """One row each for no denoising, for what Apply gives and for the compared denoisers, at the scan's noise."""
        groups = ([row for row in self.rows if row.method == name] for name in ("none", self.method, *self.compared))
        return [min(rows, key=lambda row: abs(row.sigma - self.level)) for rows in groups if rows]

    def dose_curve(self, method: str) -> DoseCurve | None:
        return next((curve for curve in self.doses if curve.method == method), None)

    def verdict_at(self, sigma: float) -> str:
        """Return the verdict for another sigma, from the nearest one that was measured."""
        if self.best_sigma is None:
            return self.verdict
        return verdict.verdict(self.rows, self.method, sigma, self.look, has_sigma=True)

    @property
    def best_sigma_warning(self) -> str:
        """What the user must be told when the best sigma is applied; empty unless it is worse than the input."""
        return "" if self.best_sigma is None else verdict.best_sigma_warning(self.rows, self.method, self.look)

    @property
    def comparison_notes(self) -> list[str]:
        """A sentence for each compared denoiser."""
        return [verdict.comparison_note(row) for row in self.main_rows if row.method in self.compared]

    @property
    def dose_notes(self) -> list[str]:
        """A sentence for each denoiser, on the dose at which it matches this scan."""
        word, ctdi = "dose" if "simulated_noise" in self.facts else "scan time", self.facts.get("ctdi_vol_mgy")
        return [verdict.dose_note(each, word, ctdi) for each in self.doses if each.method != "none" and each.saved]

    @property
    def warnings(self) -> list[str]:
        """Empty unless the lesion's place varies between slices far more than the simulated noise does."""
        if (spread := self.facts.get("spread_over_noise", 0)) < _MOST_SPREAD:
            return []
        return [
            f"At this lesion's size, the scan differs from slice to slice {spread:.1f} times as much as the simulated "
            "noise. If that is streaks and not anatomy, every d' here is as many times too high."
        ]

    @property
    def noise_note(self) -> str:
        own, simulated = self.facts["scan_noise"], self.facts.get("simulated_noise")
        if simulated is None:
            return f"Noise there: {own:.3g}."
        if "unit" in self.facts:
            return f"Noise there: {own:.3g} in the scan, {simulated:.3g} simulated."
        digits = int(own < 10)
        return f"Noise there: {own:.{digits}f} HU in the scan, {simulated:.{digits}f} HU simulated."


@dataclass
class Evaluation:
    """What `evaluate` found.

    Attributes:
        modality: "CT" or "MR".
        settings: The options that were used.
        weights_sha256: The hash of each model's weights.
        lesions: For each lesion, its `verdict`, `rows`, `main_rows`, `doses` and `pictures`.
        map: The contrast-detail map, if one was asked for, with its `verdict` and `thresholds`.
        is_complete: False while results are still coming in.
        version: That of TaskDenoise.
    """

    modality: str
    settings: dict[str, Any]
    weights_sha256: dict[str, str]
    lesions: list[LesionResult] = field(default_factory=list)
    map: ContrastDetail | None = None
    is_complete: bool = False
    version: str = __version__

    @property
    def rows(self) -> list[Row]:
        return [row for lesion in self.lesions for row in lesion.rows]

    @property
    def unit(self) -> str:
        """Of contrasts and noise: "HU", or nothing for a scan's own units."""
        return "HU" if self.modality == "CT" and not self.settings.get("not_hu") else ""

    def __str__(self) -> str:
        """The verdicts, a line each."""
        lines = []
        if found := self.map:
            lines.append(f"What survives at voxel {tuple(found.facts['at'][::-1])} (x, y, z): {found.verdict}")
            sizes = (f"{each.diameter_mm:g} mm" for each in found.curve("none"))
            table = {f"Faintest detected{f', in {self.unit}' * bool(self.unit)}": list(sizes)}
            table |= {method_name(m): [f"{each.contrast:.3g}" for each in found.curve(m)] for m in found.methods}
            width = max(map(len, table))
            lines += [f"  {name:{width}}" + "".join(f"{cell:>10}" for cell in cells) for name, cells in table.items()]
        for each in self.lesions:
            lines.append(f"{each.name} ({self.modality}): {each.verdict} {each.noise_note}")
            lines += [f"  {note}" for note in (*each.warnings, *each.comparison_notes, *each.dose_notes)]
        return "\n".join(lines)

    def save(self, path: Path | str) -> None:
        """Write the rows to a .csv, the plots to a .png, a report to a .html, or everything to a .json file."""
        from taskdenoise.evaluation.tables import save

        save(self, Path(path))

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, "version": self.version, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "Evaluation":
        stored = json.loads(text)
        if (found := stored.pop("format")) not in (1, FORMAT_VERSION):
            raise InputError(f"These results have format {found}. Update TaskDenoise to open them.")
        lesions = [_lesion_from(item) for item in stored["lesions"]]
        if found == 1:
            stored["settings"] |= {"look": "smooth", "strength": 1.0}
            for lesion in lesions:
                lesion.method = method_of(stored["settings"].get("model", "snacdl"))
                lesion.level = 0.0 if stored["modality"] == "CT" else lesion.facts["scan_noise"]
        if survives := stored.get("map"):
            thresholds = [Threshold(**each) for each in survives["thresholds"]]
            stored["map"] = ContrastDetail(**survives | {"thresholds": thresholds})
        return cls(**stored | {"lesions": lesions})


def _lesion_from(stored: dict[str, Any]) -> LesionResult:
    parts: dict[str, Any] = {
        "rows": [Row(**row) for row in stored["rows"]],
        "doses": [DoseCurve(**curve) for curve in stored.get("doses", [])],
        "pictures": Pictures(**stored["pictures"]) if stored.get("pictures") else None,
    }
    return LesionResult(**stored | parts)
