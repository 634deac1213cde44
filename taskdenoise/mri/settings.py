"""What the user chooses for an MRI denoising, and the light step that follows the network. Needs no torch."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_strength
from taskdenoise.core.provenance import Provenance

MODEL = "snacdl"


@dataclass(frozen=True)
class MriSettings:
    whiten: bool = True
    strength: float = 1.0
    noise_level: float | None = None
    """Overrides the estimate; in the image's units."""
    noise_factor: float = 1.0
    """Multiplies the level, estimated or given."""

    def __post_init__(self) -> None:
        check_strength(self.strength)
        for level in (1.0 if self.noise_level is None else self.noise_level, self.noise_factor):
            if not (isinstance(level, Real) and 0 < level < math.inf):
                raise InputError(f"The noise level must be a positive number, not {level!r}.")

    @property
    def network_key(self) -> object:
        return self.whiten, self.noise_level, self.noise_factor

    def provenance(self, weights_sha256: str, *, has_coils: bool) -> Provenance:
        settings: dict[str, object] = {"Whiten": self.whiten} if has_coils else {}
        settings |= {
            "Strength": float(self.strength),
            "NoiseLevel": self.noise_level or "auto",
            "NoiseFactor": self.noise_factor,
        }
        return Provenance(MODEL, weights_sha256, settings)

    def finish(self, image: Array, network_output: Array) -> Array:
        strength = np.float32(self.strength)
        return np.asarray(strength * network_output + (1 - strength) * image, network_output.dtype)
