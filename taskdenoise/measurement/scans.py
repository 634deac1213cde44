"""Repeated scans of one object, and the slices in which a part of it looks the same."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array

type Window = tuple[slice, slice]
WHOLE: Window = (slice(None), slice(None))

_BLOCK = 4
_NOISE_BLOCKS = 15
_MEDIAN_TO_SD = 1.4826
_MOST_SDS = 6.0
_MOST_SHIFT_PIXELS = 0.5


@dataclass(frozen=True)
class Scans:
    volumes: Sequence[Array]
    """Each is [slice, row, column], of one shape."""
    pixel_mm: tuple[float, float]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.volumes[0].shape)

    def patches(self, window: Window, slices: range) -> Array:
        """Return [scan, slice, row, column]."""
        return np.array([volume[slices.start : slices.stop, *window] for volume in self.volumes], np.float64)

    def mean(self, window: Window, slices: range) -> Array:
        sums = (volume[slices.start : slices.stop, *window].mean(0, dtype=np.float64) for volume in self.volumes)
        return np.asarray(sum(sums)) / len(self.volumes)

    def window(self, centre: Sequence[float], reach_mm: float) -> Window:
        """Return the rectangle round a (row, column), cut off at the image's edges."""
        rows, columns = (
            slice(max(0, round(k - reach_mm / step)), min(size, round(k + reach_mm / step) + 1))
            for k, step, size in zip(centre, self.pixel_mm, self.shape[1:], strict=True)
        )
        return rows, columns

    def offsets_mm(self, window: Window, centre: Sequence[float]) -> Array:
        """Return [2, row, column]: where each pixel of a window lies from a (row, column)."""
        return np.asarray((np.mgrid[window] - np.reshape(centre, (2, 1, 1))) * np.reshape(self.pixel_mm, (2, 1, 1)))

    def slices_like(self, seed: int, window: Window) -> range:
        """Return the run of slices that differ from `seed` only by noise, or by half a pixel's shift."""
        image = self.mean(WHOLE, range(seed, seed + 1))
        first = _block_means(image[window])
        if min(first.shape) < 2:
            return range(self.shape[0])
        # The noise is read from further round, since edges can fill most of a small window.
        before = [min(_NOISE_BLOCKS // 2, (part.start or 0) // _BLOCK) for part in window]
        top, left = ((part.start or 0) - _BLOCK * count for part, count in zip(window, before, strict=True))
        rows, columns = (
            (count + size + _NOISE_BLOCKS // 2) * _BLOCK for count, size in zip(before, first.shape, strict=True)
        )
        wider = _block_means(image[top : top + rows, left : left + columns])
        usual = ndimage.median_filter(np.abs(np.diff(wider, axis=1, append=wider[:, -2:-1])), _NOISE_BLOCKS)
        noise = ndimage.maximum_filter(usual, _NOISE_BLOCKS // 2)[before[0] :, before[1] :][
            : len(first), : first.shape[1]
        ]
        slope = ndimage.morphological_gradient(first, 3) / _BLOCK
        allowed = _MOST_SDS * _MEDIAN_TO_SD * noise + _MOST_SHIFT_PIXELS * slope

        def is_alike(index: int) -> bool:
            return bool((np.abs(_block_means(self.mean(window, range(index, index + 1))) - first) <= allowed).all())

        start = next((k + 1 for k in range(seed - 1, -1, -1) if not is_alike(k)), 0)
        return range(start, next((k for k in range(seed + 1, self.shape[0]) if not is_alike(k)), self.shape[0]))


def _block_means(image: Array) -> Array:
    rows, columns = (size // _BLOCK for size in image.shape)
    return np.asarray(image[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).mean((1, 3)))
