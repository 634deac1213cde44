"""Which faint features of a denoised CT slice do not persist across sigma and under a little more noise."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.core.blur import blur
from taskdenoise.ct.grain import is_oversampled
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.ct.padding import AIR_HU, with_air_for_padding
from taskdenoise.denoisers.ct import CtDenoiser

_SIGMAS = (0.0, 2.0, 4.0)
_PERTURBATIONS = 8
_SPOT_PIXELS = 2.0
_VISIBLE_HU, _FAINT_HU = 2.0, 15.0
_LEAST_PERSISTENCE = 2.0


@dataclass(frozen=True)
class Stability:
    contrast: Floats
    """Of each pixel of the result against its surroundings, in HU; zero in padding and air."""
    persistence: Floats
    """That contrast over its spread under perturbation, averaged over sigma."""

    @property
    def distrusted(self) -> Mask:
        size = np.abs(self.contrast)
        # Beside a strong edge, contrast changes sign with sigma, and that is not noise.
        return (size > _VISIBLE_HU) & (self.persistence < _LEAST_PERSISTENCE) & (blur(size > _FAINT_HU, 4.0) < 0.01)


def stability(denoiser: CtDenoiser, stack: Array, pixel_mm: float) -> Stability:
    """Denoise [3, y, x] HU (a slice, then two neighbours) again and again, with more noise each time."""
    check_finite(stack, "The volume")
    stack, padding = with_air_for_padding(stack)
    oversampled, rng = is_oversampled(stack[0], pixel_mm), np.random.default_rng(0)
    denoise = partial(denoiser.denoise_stacks, oversampled=oversampled)
    result = denoise(stack[None])[0]
    level = np.sqrt(blur((stack[0] - result) ** 2, 8).clip(min=0)) * (1 + oversampled)  # halving thins white noise
    sources = [0, 0, 0] if np.array_equal(stack[0], stack[1]) else [0, 1, 2]  # one slice, one noise
    noises = (level * rng.standard_normal(stack.shape, np.float32)[sources] / 2 for _ in range(_PERTURBATIONS))
    perturbed = np.array([denoise((stack + noise)[None])[0] for noise in noises])
    contrast = np.where(padding[0] | (result < AIR_HU + 50), 0, _spots(result, 0))
    scores = []
    for sigma in _SIGMAS:
        spots = _spots(perturbed, sigma)
        spread = np.sqrt(blur(spots.var(0, ddof=1), 12).clip(min=1e-6))
        scores.append(np.sign(contrast) * spots.mean(0) / spread)
    return Stability(contrast.astype(np.float32), np.mean(scores, axis=0, dtype=np.float32))


def _spots(images: Array, sigma: float) -> Floats:
    width = float(np.hypot(sigma, _SPOT_PIXELS))
    return blur(images, width) - blur(images, 2.5 * width)
