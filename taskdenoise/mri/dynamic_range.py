"""Keeping a scan of high SNR within the range that the networks were trained on, in units of the noise.

CDLNet rebuilds an image to about 1%. Far above the noise that is the larger error, and it spreads far from an edge.
"""

from collections.abc import Callable

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur

_SMOOTHING = 1.5  # pixels; what is left holds nearly all of the noise
_BRIGHTEST_UNCHANGED = 30.0
_LARGEST_DETAIL = 40.0
_HALF_TRUSTED_DETAIL = 24.0
_LARGEST_CHANGE = 4.5  # noise is hardly ever more, so signal can lose no more


class Compressed:
    """[n, slice, y, x], to be `shown` to a network with the same noise but less contrast."""

    def __init__(self, stacks: Array) -> None:
        smooth = _blur(stacks, _SMOOTHING)
        detail, excess = stacks - smooth, np.maximum(np.abs(smooth) / _BRIGHTEST_UNCHANGED, 1)
        self.shown = smooth * ((1 + np.log(excess)) / excess) + _at_most(detail, _LARGEST_DETAIL)
        self._given, self._detail, self._excess = stacks[:, 0], detail[:, 0], excess[:, 0]

    def changed_like(self, denoised: Array) -> Array:
        """Make the network's change to the first slice."""
        change = denoised - self.shown[:, 0]
        change -= _blur(change, 4.0) * (1 - 1 / self._excess)  # in bright parts, a smooth change is error, not noise
        contrast = np.minimum(blur(np.abs(self._detail), 1.0) / _HALF_TRUSTED_DETAIL, 1e3)
        return np.asarray(self._given + _at_most(change / (1 + contrast**4), _LARGEST_CHANGE))


def within_range(denoise: Callable[[Array], Array], stacks: Array) -> Array:
    compressed = Compressed(stacks)
    return compressed.changed_like(denoise(compressed.shown))


def _blur(images: Array, sigma: float) -> Array:
    return blur(images.real, sigma) + 1j * blur(images.imag, sigma) if np.iscomplexobj(images) else blur(images, sigma)


def _at_most(values: Array, size: float) -> Array:
    return np.asarray(values / np.maximum(1, np.abs(values) / size))
