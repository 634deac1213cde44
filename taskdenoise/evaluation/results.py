"""The results of an evaluation, in the form that scenes and reports store. Needs no torch."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from taskdenoise import __version__
from taskdenoise.core.errors import InputError
from taskdenoise.evaluation import verdict
from taskdenoise.evaluation.rows import Row as Row

FORMAT_VERSION = 2
"""Version 1 knew only the smooth look at full strength, and its AUC came from d'."""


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
    look: str = "smooth"
    frequencies: list[float] = field(default_factory=list)
    """Cycles a mm, for the two kinds of curve below, which are keyed by method and level."""
    noise_spectra: dict[str, list[float]] = field(default_factory=dict)
    transfer: dict[str, list[float | None]] = field(default_factory=dict)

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
    def noise_note(self) -> str:
        own, simulated = self.facts["scan_noise"], self.facts.get("simulated_noise")
        if simulated is None:
            return f"Noise there: {own:.3g}."
        if "unit" in self.facts:
            return f"Noise there: {own:.3g} in the scan, {simulated:.3g} simulated."
        return f"Noise there: {own:.0f} HU in the scan, {simulated:.0f} HU simulated."


@dataclass
class Evaluation:
    modality: str
    settings: dict[str, Any]
    weights_sha256: dict[str, str]
    lesions: list[LesionResult] = field(default_factory=list)
    is_complete: bool = False
    version: str = __version__

    @property
    def rows(self) -> list[Row]:
        return [row for lesion in self.lesions for row in lesion.rows]

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "Evaluation":
        stored = json.loads(text)
        if (found := stored.pop("format")) not in (1, FORMAT_VERSION):
            raise InputError(f"These results have format {found}. Update TaskDenoise to open them.")
        lesions = [LesionResult(**{**item, "rows": [Row(**row) for row in item["rows"]]}) for item in stored["lesions"]]
        if found == 1:
            stored["settings"] |= {"look": "smooth", "strength": 1.0}
            for lesion in lesions:
                lesion.method = method_of(stored["settings"].get("model", "snacdl"))
        return cls(**{**stored, "lesions": lesions})
