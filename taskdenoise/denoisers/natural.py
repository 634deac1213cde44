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
    """The spectra of real [..., y, x] images of noise. Real and imaginary parts alternate along the last axis."""

    def __init__(self, values: torch.Tensor, shape: tuple[int, ...] | None = None) -> None:
        """Take the images, or else their `values` and their [y, x] shape."""
        self.shape = shape or tuple(values.shape[-2:])
        self.values = values if shape else torch.view_as_real(torch.fft.rfft2(values)).flatten(-2)

    def power(self) -> Array:
        """Return the mean power in each ring, up to a constant."""
        places, rings, means = _ring_samples(self.shape, self.values.device)
        squares = self.values.flatten(-2).gather(-1, places.expand(*self.values.shape[:-2], -1)).square_()
        sums = squares.new_zeros(*squares.shape[:-1], len(means)).scatter_add_(-1, rings.expand_as(squares), squares)
        return np.asarray(to_array(sums) @ means + 1e-30)

    def times(self, gain: Floats) -> torch.Tensor:
        """Return the values with a gain in each ring."""
        return on_grid(gain, self.shape, self.values.device).mul_(self.values)

    def filtered(self, gain: Floats) -> torch.Tensor:
        """Return the images with a gain in each ring."""
        return images_of(self.times(gain), self.shape)


def images_of(values: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    images: torch.Tensor = torch.fft.irfft2(torch.view_as_complex(values.unflatten(-1, (-1, 2))), shape)
    return images


def on_grid(by_ring: Floats, shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """Give each of the `RingSpectrum.values` of an image of this shape the value of its ring."""
    rows = to_tensor(by_ring).to(device)
    places = _ring_of_each_value(shape, device).expand(*rows.shape[:-1], -1)
    return rows.gather(-1, places).unflatten(-1, (shape[0], -1))


def variance_shares(power: Array) -> Array:
    """Return the share of the noise's variance that lies in each ring."""
    variance = power * _ring_areas()
    return np.asarray(variance / variance.sum(-1, keepdims=True))


def noise_passed(shares: Array, gain: Array) -> Array:
    return np.asarray(np.sqrt((shares * gain**2).sum(-1, keepdims=True)))


def put_back_gain(power: Array, emphasis: Array, noise_left: Array | float) -> Floats:
    """Return the gain of faint detail in each ring: at most one, and such that `noise_left` of the noise remains.

    It follows `emphasis`, and rises where the noise has little power, since that is where a lesion shows best.
    """
    gain, shares = emphasis * (power / power.max(-1, keepdims=True)) ** -_WHITENING, variance_shares(power)
    scale = noise_left / np.take_along_axis(gain, shares.argmax(-1, keepdims=True), -1)
    for _ in range(6):
        scale *= noise_left / noise_passed(shares, np.minimum(scale * gain, 1))
    return np.asarray(np.minimum(scale * gain, 1), np.float32)


def falling_envelope(values: Array) -> Array:
    """Raise each ring to the highest value at or beyond it."""
    return np.maximum.accumulate(values[..., ::-1], -1)[..., ::-1]


def _rings(shape: tuple[int, ...]) -> Array:
    radius = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    return np.asarray(radius / (2 * FREQUENCIES[0]), np.int64)


@lru_cache(maxsize=4)
def _ring_of_each_value(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    return to_tensor(_rings(shape).repeat(2)).to(device)


@lru_cache(maxsize=4)
def _ring_samples(shape: tuple[int, ...], device: torch.device) -> tuple[torch.Tensor, torch.Tensor, Array]:
    """Return a few thousand places among the values, the sum that each joins, and each sum's share in each ring."""
    rings = _rings(shape)
    sampled = np.arange(rings.size).reshape(rings.shape)[:: 1 + shape[0] // 200, :: 1 + shape[1] // 200].ravel()
    known, which, counts = np.unique(rings.take(sampled), return_inverse=True, return_counts=True)
    means = np.array([np.interp(np.arange(len(FREQUENCIES)), known, row) for row in np.diag(1 / counts)])
    places = (2 * sampled[:, None] + [0, 1]).ravel()
    return to_tensor(places).to(device), to_tensor(which.repeat(2)).to(device), means


@lru_cache(maxsize=1)
def _ring_areas() -> Array:
    return np.bincount(_rings((512, 512)).ravel())
