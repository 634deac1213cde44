"""The natural look: a smooth result, with as much of the input put back as keeps faint lesions detectable.

A network removes whatever is probably noise, and a lesion near the threshold of detection probably is. So faint
detail takes a linear path instead, through a gain at each frequency. Only clear structure keeps all its contrast.
This file holds what CT and MRI share: a slice's spectrum in rings of frequency.
"""

from functools import lru_cache

import numpy as np
import torch

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.runtime.tensors import to_array, to_tensor

FREQUENCIES = (np.arange(46) + 0.5) / 64
"""The middle of each ring, in cycles a pixel, out to the corners of the spectrum."""
_WHITENING = 0.35


class RingSpectrum:
    """The spectrum of a real [y, x] image of noise."""

    def __init__(self, noise: torch.Tensor) -> None:
        self.shape = tuple(noise.shape)
        self.values = torch.fft.rfft2(noise)

    def power(self) -> Array:
        """Return the mean power in each ring, up to a constant."""
        rings = _rings(self.shape)
        step = 1 + len(rings) // 200  # a few thousand values are plenty
        values, sampled = to_array(self.values)[::step, ::step].ravel(), rings[::step, ::step].ravel()
        counts, sums = np.bincount(sampled), np.bincount(sampled, np.abs(values).astype(float) ** 2)
        known = np.flatnonzero(counts)
        return np.asarray(np.interp(np.arange(len(FREQUENCIES)), known, sums[known] / counts[known]) + 1e-30)

    def filtered(self, gain: Floats) -> torch.Tensor:
        """Return the image with a gain in each ring."""
        image: torch.Tensor = torch.fft.irfft2(self.values * on_grid(gain, self.shape), self.shape)
        return image


def on_grid(by_ring: Floats, shape: tuple[int, ...]) -> torch.Tensor:
    """Give each frequency in the spectrum of an image of this shape the value of its ring."""
    return to_tensor(by_ring.take(_rings(shape)))


def variance_shares(power: Array) -> Array:
    """Return the share of the noise's variance that lies in each ring."""
    variance = power * _ring_areas()
    return np.asarray(variance / variance.sum())


def put_back_gain(power: Array, emphasis: Array, noise_left: float) -> Floats:
    """Return the gain of faint detail in each ring: at most one, and such that `noise_left` of the noise remains.

    It follows `emphasis`, and rises where the noise has little power, since that is where a lesion shows best.
    """
    gain, shares = emphasis * (power / power.max()) ** -_WHITENING, variance_shares(power)
    scale = noise_left / gain[shares.argmax()]
    for _ in range(6):
        scale *= noise_left / np.sqrt(shares @ np.minimum(scale * gain, 1) ** 2)
    return np.asarray(np.minimum(scale * gain, 1), np.float32)


def falling_envelope(values: Array) -> Array:
    """Raise each ring to the highest value at or beyond it."""
    return np.maximum.accumulate(values[::-1])[::-1]


@lru_cache(maxsize=4)
def _rings(shape: tuple[int, ...]) -> Array:
    radius = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    return np.asarray(radius / (2 * FREQUENCIES[0]), np.intp)


@lru_cache(maxsize=1)
def _ring_areas() -> Array:
    return np.bincount(_rings((512, 512)).ravel())
