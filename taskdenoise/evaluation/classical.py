"""Slicer's Median Image Filter and Gradient Anisotropic Diffusion at their defaults, for one slice of a volume."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from taskdenoise.core.arrays import Array, Floats

_ITERATIONS, _TIME_STEP = 5, 0.0625


def median_slice(volume: Array, index: int) -> Floats:
    """Over 3 x 3 x 3 voxels."""
    near = np.pad(volume[np.clip([index - 1, index, index + 1], 0, len(volume) - 1)], [(0, 0), (1, 1), (1, 1)], "edge")
    cubes = sliding_window_view(near, (3, 3, 3)).reshape(*volume.shape[1:], 27)
    return np.asarray(np.sort(cubes)[..., 13], np.float32)


class Diffusion:
    """ITK measures each edge against the mean squared gradient of its whole input, bones and skin included.

    A crop would be smoothed far less than the scan. So those means come from `whole`, some uncropped slices.
    """

    def __init__(self, whole: Array, spacing_mm: tuple[float, ...]) -> None:
        self._scales = [np.float32(1 / step) for step in spacing_mm]
        self._mean_squares: list[float] = []
        volume = whole.astype(np.float32)
        for _ in range(_ITERATIONS):
            padded = np.pad(volume, 1, "edge")
            self._mean_squares.append(sum(float(np.mean(each[1:-1, 1:-1, 1:-1] ** 2)) for each in self._slopes(padded)))
            volume = self._step(padded, self._mean_squares[-1])

    def slice(self, volume: Array, index: int) -> Floats:
        """Each step needs one slice less on either side."""
        for left, mean_square in zip(range(_ITERATIONS - 1, -1, -1), self._mean_squares, strict=True):
            first, last = max(0, index - left), min(len(volume) - 1, index + left)
            read = volume[np.arange(first - 1, last + 2).clip(0, len(volume) - 1)]
            volume, index = self._step(np.pad(read, [(0, 0), (1, 1), (1, 1)], "edge"), mean_square), index - first
        return np.asarray(volume[index], np.float32)

    def _slopes(self, padded: Array) -> list[Array]:
        """Central differences along each axis. They are zero in that axis's own padding."""
        slopes = [np.zeros_like(padded) for _ in range(3)]
        for axis, slope in enumerate(slopes):
            along = padded.swapaxes(0, axis)
            np.multiply(along[2:] - along[:-2], self._scales[axis] / 2, out=slope.swapaxes(0, axis)[1:-1])
        return slopes

    def _step(self, padded: Array, mean_square: float) -> Array:
        slopes, inner = self._slopes(padded), slice(1, -1)
        result = padded[inner, inner, inner].copy()
        for axis in range(3 if mean_square else 0):
            ahead, behind = ((*[inner] * axis, side, *[inner] * (2 - axis)) for side in (np.s_[1:], np.s_[:-1]))
            flux = (padded[ahead] - padded[behind]) * self._scales[axis]
            across = sum(np.square(slopes[k][ahead] + slopes[k][behind]) for k in range(3) if k != axis)
            flux *= np.exp((np.square(flux) + across / 4) * np.float32(-0.5 / mean_square))
            result += np.float32(_TIME_STEP) * np.diff(flux, axis=axis)
        return result
