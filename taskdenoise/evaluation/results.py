"""The results of an evaluation, in the form that scenes and reports store. Needs no torch."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from taskdenoise import __version__
from taskdenoise.core.errors import InputError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Row:
    """One lesion, method and level. For MRI, `sigma` is the noise's standard deviation. Intervals are 95%."""

    lesion: str
    method: str
    sigma: float
    d_prime: float
    low: float
    high: float
    auc: float
    gain: float
    """d' less that with no denoising; its interval is paired."""
    gain_low: float
    gain_high: float
    relative_to_redcnn: float | None
    over_redcnn_low: float | None
    """The paired interval of d' less RED-CNN's."""
    over_redcnn_high: float | None
    bias_squared: float
    variance: float
    total_error: float
    contrast_kept: float | None


@dataclass
class LesionResult:
    name: str
    facts: dict[str, Any]
    """Its settings and the noise at its site."""
    realisations: int = 0
    rows: list[Row] = field(default_factory=list)
    best_sigma: float | None = None
    verdict: str = ""
    frequencies: list[float] = field(default_factory=list)
    """Cycles a mm, for the two kinds of curve below, which are keyed by method and level."""
    noise_spectra: dict[str, list[float]] = field(default_factory=dict)
    transfer: dict[str, list[float | None]] = field(default_factory=dict)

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
        if (found := stored.pop("format")) != FORMAT_VERSION:
            raise InputError(f"These results have format {found}. Update TaskDenoise to open them.")
        lesions = [LesionResult(**{**item, "rows": [Row(**row) for row in item["rows"]]}) for item in stored["lesions"]]
        return cls(**{**stored, "lesions": lesions})
