"""What the user chooses for a CT denoising, and the light steps that follow the network. Needs no torch."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.core.blur import blur_known
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_strength
from taskdenoise.core.provenance import Provenance

MODELS = ("fast", "scnn", "redcnn")
MAX_SIGMA = 8.0


@dataclass(frozen=True)
class CtSettings:
    sigma: float = 0.0
    strength: float = 1.0
    model: str = "fast"

    def __post_init__(self) -> None:
        if not (isinstance(self.sigma, Real) and 0 <= self.sigma <= MAX_SIGMA):
            raise InputError(f"Sigma must be from 0 to {MAX_SIGMA:g} pixels, not {self.sigma!r}.")
        check_strength(self.strength)
        if self.model not in MODELS:
            raise InputError(f"The model must be one of {', '.join(MODELS)}, not {self.model!r}.")

    @property
    def network_sigma(self) -> float:
        """Only `scnn` takes sigma in. The others run once, and sigma blurs what they give."""
        return float(self.sigma) if self.model == "scnn" else 0.0

    @property
    def network_key(self) -> object:
        """Settings with equal keys share the network's output."""
        return self.network_sigma

    def provenance(self, weights_sha256: str) -> Provenance:
        return Provenance(self.model, weights_sha256, {"Sigma": float(self.sigma), "Strength": float(self.strength)})

    def finish(self, hu: Array, network_output: Floats) -> Floats:
        """Return the result for a [y, x] slice, given the network's output with NaN in the padding."""
        change = blur_known(network_output, float(self.sigma) - self.network_sigma) - hu.astype(np.float32, copy=False)
        np.copyto(change, 0, where=np.isnan(change))
        change *= np.float32(self.strength)
        return np.add(change, hu, out=change, casting="unsafe")
