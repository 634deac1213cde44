"""`fast`, the default CT model."""

import numpy as np

from taskdenoise.core.arrays import Floats
from taskdenoise.core.planes import Planes
from taskdenoise.ct.grain import at_half_size
from taskdenoise.denoisers.ct import CtDenoiser

_HIGHEST_HU = 3071.0  # the usual scale ends here, and metal far beyond would keep the noise round it


class FastDenoiser(CtDenoiser):
    def reach(self, planes: Planes) -> int:
        return 2  # at the ends of a volume, both neighbours lie on one side

    def denoise_stacks(self, stacks: Floats, sigma: float = 0.0, *, oversampled: bool = False) -> Floats:
        if stacks.max() > _HIGHEST_HU:
            usual = np.minimum(stacks, np.float32(_HIGHEST_HU))
            return self.denoise_stacks(usual, oversampled=oversampled) + (stacks - usual)[:, 0]
        return at_half_size(self.denoise_stacks, stacks) if oversampled else super().denoise_stacks(stacks)
