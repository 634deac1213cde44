"""Rician noise, in units of the noise of the complex image that the magnitude was taken from."""

from functools import cache

import numpy as np
from scipy import special

from taskdenoise.arrays import Array, Floats

_HIGHEST_TABULATED = 12.0


def stabilise(magnitude: Array, floor: float = 1.0) -> Floats:
    """Return values whose noise is nearly the same at every signal level, and whose floor is low.

    `floor` is the noise that the floor comes from. Whatever it is, air comes out with the same mean.
    """
    return np.sqrt(np.maximum(np.square(magnitude, dtype=np.float32) - np.float32(1.58 * floor**2 - 0.58), 0))


def noise_of_magnitude(mean: Array) -> Array:
    """Return the standard deviation of a magnitude with this mean: 0.66 in air, and 1 in bright tissue."""
    return np.asarray(np.interp(mean, *_moments()))


@cache
def _moments() -> tuple[Array, Array]:
    signals = np.linspace(0, _HIGHEST_TABULATED, 241)
    mean = np.sqrt(np.pi / 2) * special.hyp1f1(-0.5, 1, -(signals**2) / 2)
    return mean, np.sqrt(signals**2 + 2 - mean**2)
