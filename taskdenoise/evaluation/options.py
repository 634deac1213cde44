"""What the user chooses for an evaluation. Needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from taskdenoise.core.errors import InputError
from taskdenoise.denoisers.settings import SETTINGS, CtSettings, Settings
from taskdenoise.evaluation.observers import OBSERVERS
from taskdenoise.evaluation.peers import Compared, named

USUAL_DOSES = (20.0, 50.0, 100.0, 200.0)
FEWEST_REALISATIONS, MOST_REALISATIONS = 24, 2000


@dataclass(frozen=True)
class EvaluationOptions:
    observer: str = "npw"
    realisations: int = 200
    """Of each class."""
    seed: int = 0
    settings: Settings | None = None
    """How the scan is denoised. None takes the defaults."""
    compare: Mapping[str, Compared] | Sequence[Compared] = ()
    """Other denoisers: functions, names in `PEERS`, or "MODULE:FUNCTION"."""
    doses: Sequence[float] = ()
    """As percentages of this scan's."""
    assume_original: bool = False
    """Skips the check for noise that has been through a denoiser."""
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
        if not all(1 <= percent <= 10000 for percent in self.doses) or set(self.doses) == {100}:
            raise InputError("Give doses from 1 to 10000 percent of this scan's, and at least one that is not 100.")
        object.__setattr__(self, "doses", sorted({100.0, *map(float, self.doses)}) if len(self.doses) else [])
        object.__setattr__(self, "compare", named(self.compare))
        for sigma in self.sigmas or [0]:
            CtSettings(sigma=sigma)

    @property
    def compared(self) -> dict[str, Compared]:
        return named(self.compare)

    @classmethod
    def of(cls, modality: str, **keywords: Any) -> "EvaluationOptions":
        """Take this class's keywords together with those of the modality's `Settings`."""
        denoising = {name: keywords.pop(name) for name in SETTINGS[modality].options() if name in keywords}
        if unknown := keywords.keys() - {each.name for each in fields(cls) if each.name != "settings"}:
            raise InputError(f"An evaluation of {modality} has no option {', '.join(sorted(unknown))}.")
        return cls(settings=SETTINGS[modality](**denoising), **keywords)

    def keywords(self) -> dict[str, Any]:
        """The inverse of `of`."""
        own = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "settings"}
        return own | (asdict(self.settings) if self.settings else {})

    def recorded(self, modality: str) -> dict[str, object]:
        """Return what the results store. A path might name a person, so the weights go by their hash instead."""
        own = ("sigmas", "photons", "filter_name") if modality == "CT" else ("noise_factors",)
        denoising = asdict(self.settings or SETTINGS[modality]())
        del denoising["weights"], denoising["device"]
        chosen = {name: getattr(self, name) for name in ("observer", "realisations", "seed", "doses", *own)}
        return chosen | {"compare": list(self.compare), "assume_original": self.assume_original} | denoising
