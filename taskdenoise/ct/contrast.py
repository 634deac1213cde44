"""Giving faint lesions back the contrast that denoising takes from them."""

import numpy as np

from taskdenoise.arrays import Array, Floats
from taskdenoise.blur import blur
from taskdenoise.resampling import resize

# In pixels of the half-size residual.
_COARSE, _FINE, _POOLED, _SURROUNDINGS = 3.0, 0.6, 1.5, 10.0
_EVEN_ODDS = 3.0  # the coarse energy, over that of its surroundings, at which half of the finer detail returns


def lost_signal(residual: Array) -> Floats:
    """Return the part of [..., y, x] residuals that is unlikely to be noise.

    CT noise has little power at coarse scales, and a faint lesion has most of its own there. So the coarse
    part always returns, which also holds the mean, and finer detail returns where the coarse part stands out.
    """
    height, width = residual.shape[-2:]
    half = resize(residual, (-(-height // 2), -(-width // 2)))
    coarse = blur(half, _COARSE)
    usual = np.float32(np.pi / 2) * blur(np.abs(coarse), _SURROUNDINGS) ** 2 + np.float32(1e-4)
    odds = (blur(coarse**2, _POOLED) / (_EVEN_ODDS * usual)) ** 2
    return resize(coarse + odds / (1 + odds) * (blur(half, _FINE) - coarse), (height, width))
