"""Rician noise, in units of the noise of the complex image that the magnitude was taken from."""

from functools import cache

import numpy as np
from scipy import special

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.core.blur import blur

_SIGNALS = np.linspace(0, 12, 241)
_FAINT_REACH = 11.0  # pixels
_CHANCE_EXCESS = 0.045  # over two standard deviations of stabilised air, averaged over that reach


def stabilise(magnitude: Array, floor: float = 1.0) -> Floats:
    """Return values whose noise is nearly the same at every signal level, and whose floor is low.

    `floor` is the noise that the floor comes from. Whatever it is, air comes out with the same mean.
    """
    return np.sqrt(np.maximum(np.square(magnitude, dtype=np.float32) - np.float32(1.58 * floor**2 - 0.58), 0))


def noise_of_magnitude(mean: Array) -> Array:
    """Return the standard deviation of a magnitude with this mean: 0.66 in air, and 1 in bright tissue."""
    return np.asarray(np.interp(mean, *_moments()))


def stabilised_mean(signal: Array) -> Floats:
    return np.asarray(signal + np.interp(signal, _SIGNALS, _stabilised_means() - _SIGNALS), np.float32)


def signal_behind(stabilised_mean: Array) -> Array:
    """The inverse of a stabilised magnitude's mean."""
    means = _stabilised_means()
    return np.asarray(np.maximum(stabilised_mean + np.interp(stabilised_mean, means, _SIGNALS - means), 0))


def with_faint_signal(result: Array, stabilised: Array) -> Floats:
    """Give back the signal of wide, dim parts such as lung, which a network takes for air but their mean shows."""
    dim = 1 / (1 + np.minimum(np.abs(result), 10) ** 6)  # with a filter undone, edges ring far below zero
    expected = np.interp(result, _SIGNALS, _stabilised_means())
    total, share = blur(np.array([dim * (stabilised - expected), dim]), _FAINT_REACH)
    excess = np.maximum(total / share.clip(min=0.1), 1e-6)
    excess *= np.maximum(0, 1 - (_CHANCE_EXCESS**2 / share.clip(min=0.01) / excess**2) ** 2)
    return np.asarray(result + dim * (signal_behind(expected + excess) - signal_behind(expected)), np.float32)


@cache
def _moments() -> tuple[Array, Array]:
    mean = np.sqrt(np.pi / 2) * special.hyp1f1(-0.5, 1, -(_SIGNALS**2) / 2)
    return mean, np.sqrt(_SIGNALS**2 + 2 - mean**2)


@cache
def _stabilised_means() -> Array:
    values = np.linspace(0, 20, 2001)[:, None]
    density = values * np.exp(-((values - _SIGNALS) ** 2) / 2) * special.i0e(values * _SIGNALS)
    return np.asarray((stabilise(values) * density).sum(0) / density.sum(0))
