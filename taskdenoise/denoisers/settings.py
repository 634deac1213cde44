"""The table of models and options. Every interface reads it, so it imports nothing that is slow to load."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, Literal

from taskdenoise.core.errors import InputError, option
from taskdenoise.core.provenance import Provenance


@dataclass(frozen=True)
class Model:
    modality: str
    denoiser: str
    """Its `Denoiser`, as module:class below `taskdenoise.denoisers`. Its weights are `weights/NAME.safetensors`."""
    takes_sigma: bool = False
    """Whether the network itself reads sigma. The others run once, and sigma blurs what they give."""


MODELS = {
    "fast": Model("CT", "fast:FastDenoiser"),
    "scnn": Model("CT", "paper:PaperDenoiser", takes_sigma=True),
    "redcnn": Model("CT", "paper:PaperDenoiser"),
    "snacdl": Model("MR", "snacdl:SnacDenoiser"),
    "cdlnet": Model("MR", "snacdl:SnacDenoiser"),
}
CT_MODELS, MRI_MODELS = (tuple(name for name in MODELS if MODELS[name].modality == kind) for kind in ("CT", "MR"))
LOOKS = ("natural", "smooth")
SMOOTH_COST = "The smooth look can halve a small lesion's detectability. Use it to segment or render, not to read."
MAX_SIGMA = 8.0
FARTHEST_CT_REACH = 14  # in slices each way, of the shipped networks and the natural look together

type Stage = Literal["load", "analyse", "network", "finish"]
_STAGES = ("load", "analyse", "network", "finish")


@dataclass(frozen=True)
class Option:
    stage: Stage
    """The first step that a change of this option makes it necessary to redo."""
    kind: Any
    """The type of its value, or its choices."""
    help: str
    recorded_as: str = ""
    """Its key in the provenance of an output, if it has one."""


def _option(default: object, stage: Stage, kind: type | tuple[str, ...], help: str, recorded_as: str = "") -> Any:
    return field(default=default, metadata={"option": Option(stage, kind, help, recorded_as)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that the user chooses for one denoising. Each field is a keyword in Python and an option in the shell."""

    modality: ClassVar[str]
    maps: ClassVar[tuple[str, ...]]
    """What the heavy step gives for each slice, and `finish` reads."""

    model: str = ""
    look: str = _option(
        "natural", "finish", LOOKS, f"natural keeps lesions and the noise's grain. {SMOOTH_COST}", "Look"
    )
    strength: float = _option(1.0, "finish", float, "Blend from the input (0) to the full result (1).", "Strength")
    weights: Path | str | None = _option(None, "load", Path, "Your own weights for the model.")  # noqa: RUF009
    device: str = _option("auto", "load", ("auto", "cpu", "cuda"), "auto takes a GPU when it works.")

    def __post_init__(self) -> None:
        for name, described in self.options().items():
            if isinstance(described.kind, tuple) and (value := getattr(self, name)) not in described.kind:
                raise InputError(f"The {name} must be one of {', '.join(described.kind)}, not {value!r}.")
        if not (isinstance(self.strength, Real) and 0 <= self.strength <= 1):
            raise InputError(f"Strength must be from 0 (the input) to 1 (the full result), not {self.strength!r}.")
        for name, described in self.options().items():  # plain values, which JSON can carry to the worker
            plain = {Path: str, float: float, bool: bool}.get(described.kind)
            if plain and (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, plain(value))

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {each.name: each.metadata["option"] for each in fields(cls)}

    def key(self, stage: Stage) -> tuple[object, ...]:
        """Settings with equal keys share all the work up to and including that stage."""
        stages = _STAGES[: _STAGES.index(stage) + 1]
        return tuple(getattr(self, name) for name, described in self.options().items() if described.stage in stages)

    @property
    def network_key(self) -> object:
        return self.key("network")

    def provenance(
        self, weights_sha256: str, found: Mapping[str, object] | None = None, *, has_coils: bool = False
    ) -> Provenance:
        """`found` is what the denoiser adds of its own: see `Analysis.found`."""
        chosen = {
            described.recorded_as: "auto" if (value := getattr(self, name)) is None else value
            for name, described in self.options().items()
            if described.recorded_as and (has_coils or name != "whiten")
        }
        return Provenance(self.model, weights_sha256, chosen, dict(found or {}))


@dataclass(frozen=True, kw_only=True)
class CtSettings(Settings):
    modality: ClassVar = "CT"
    maps: ClassVar = LOOKS

    model: str = _option("fast", "load", CT_MODELS, "The network.")
    sigma: float = _option(0.0, "finish", float, "Resolution to give up for less noise, in pixels, 0 to 8.", "Sigma")
    assume_hu: bool = _option(False, "analyse", bool, "Take the values as HU, as for a crop with no air or fat.")
    not_hu: bool = _option(False, "load", bool, "The CT is not in HU, as in cone-beam or micro-CT. It keeps its units.")
    air: float | None = _option(None, "load", float, "CT that is not in HU: the value of air, instead of the estimate.")
    water: float | None = _option(None, "load", float, "Likewise, the value of water or soft tissue.")
    slice_thickness_mm: float | None = _option(None, "analyse", float, "Of thin slices, instead of the estimate.")

    def __post_init__(self) -> None:
        given = [value for value in (self.air, self.water) if value is not None]
        if not all(isinstance(value, Real) and math.isfinite(value) for value in given) or given != sorted(set(given)):
            raise InputError(f"Air and water must be numbers, with air the lower, not {self.air!r} and {self.water!r}.")
        object.__setattr__(self, "not_hu", self.not_hu or bool(given))
        if self.not_hu and self.assume_hu:
            raise InputError(
                f"{option('assume_hu', True)} and {option('not_hu', True)} contradict each other. Give one."
            )
        if not (isinstance(self.sigma, Real) and 0 <= self.sigma <= MAX_SIGMA):
            raise InputError(f"Sigma must be from 0 to {MAX_SIGMA:g} pixels, not {self.sigma!r}.")
        thickness = self.slice_thickness_mm
        if not (thickness is None or (isinstance(thickness, Real) and 1e-4 <= thickness <= 100)):
            raise InputError(f"The slice thickness must be from 0.0001 to 100 mm, not {thickness!r}.")
        super().__post_init__()

    @property
    def network_sigma(self) -> float:
        return self.sigma if MODELS[self.model].takes_sigma else 0.0

    @property
    def network_key(self) -> object:
        return self.key("network"), self.network_sigma


@dataclass(frozen=True, kw_only=True)
class MriSettings(Settings):
    modality: ClassVar = "MR"
    maps: ClassVar = (*LOOKS, "input")

    model: str = _option("snacdl", "load", MRI_MODELS, "The network.")
    whiten: bool = _option(True, "analyse", bool, "Whiten the coils' noise before combining them.", "Whiten")
    joint: bool = _option(True, "analyse", bool, "Denoise the frames of a series together, with one noise model.")
    noise_level: float | None = _option(
        None, "network", float, "A pixel's noise, as a standard deviation, instead of the estimate.", "NoiseLevel"
    )
    noise_factor: float = _option(1.0, "network", float, "Multiplies the noise level, given or not.", "NoiseFactor")

    def __post_init__(self) -> None:
        levels: Sequence[object] = (1.0 if self.noise_level is None else self.noise_level, self.noise_factor)
        for level in levels:
            if not (isinstance(level, Real) and 0 < float(level) < math.inf):
                raise InputError(f"The noise level must be a positive number, not {level!r}.")
        super().__post_init__()


SETTINGS: dict[str, type[Settings]] = {"CT": CtSettings, "MR": MriSettings}
