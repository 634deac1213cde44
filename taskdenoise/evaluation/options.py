"""What the user chooses for an evaluation. Needs no torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from taskdenoise.core.errors import InputError
from taskdenoise.denoisers.settings import SETTINGS, CtSettings, Settings
from taskdenoise.evaluation.observers import OBSERVERS

FEWEST_REALISATIONS, MOST_REALISATIONS = 24, 2000


@dataclass(frozen=True)
class EvaluationOptions:
    observer: str = "npw"
    realisations: int = 200
    """Scored, of each class. The template comes from others."""
    seed: int = 0
    settings: Settings | None = None
    """How the scan is denoised. None takes the defaults."""
    # CT
    sigmas: Sequence[float] | None = None
    """None takes 17, up to 4 for a calcification and up to 8 for the rest."""
    photons: float | None = None
    """None takes the scan's own noise."""
    filter_name: str = "ramp"
    redcnn: bool = True
    # MRI
    noise_factors: Sequence[float] = (0.5, 1.0, 2.0, 3.0)

    def __post_init__(self) -> None:
        if self.observer not in OBSERVERS:
            raise InputError(f"The observer must be one of {', '.join(OBSERVERS)}, not {self.observer!r}.")
        if not FEWEST_REALISATIONS <= self.realisations <= MOST_REALISATIONS:
            limits = f"{FEWEST_REALISATIONS} to {MOST_REALISATIONS}"
            raise InputError(f"The realisations must number from {limits}, not {self.realisations}.")
        if self.seed < 0:
            raise InputError("The seed must not be negative.")
        if not (len(self.noise_factors) and all(0 < factor <= 100 for factor in self.noise_factors)):
            raise InputError("Give at least one noise factor, each above 0 and at most 100.")
        for sigma in self.sigmas or [0]:
            CtSettings(sigma=sigma)

    @classmethod
    def of(cls, modality: str, **keywords: Any) -> "EvaluationOptions":
        """Take this class's keywords together with those of the modality's `Settings`."""
        denoising = {name: keywords.pop(name) for name in SETTINGS[modality].options() if name in keywords}
        return cls(settings=SETTINGS[modality](**denoising), **keywords)

    def keywords(self) -> dict[str, Any]:
        """The inverse of `of`."""
        own = asdict(self)
        denoising = own.pop("settings") or {}
        return {**own, **denoising}

    def recorded(self, modality: str) -> dict[str, object]:
        """Return what the results store. A path might name a person, so the weights go by their hash instead."""
        own = ("sigmas", "photons", "filter_name") if modality == "CT" else ("noise_factors",)
        denoising = asdict(self.settings or SETTINGS[modality]())
        del denoising["weights"], denoising["device"]
        return {name: getattr(self, name) for name in ("observer", "realisations", "seed", *own)} | denoising
