"""Images from spirals and radial lines. Points are [sample, axis], in cells of the image's own k-space."""

import math
from functools import lru_cache

import numpy as np
import sigpy

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError

_KERNEL_WIDTH, _ITERATIONS = 3.1, 10
_MAGNIFIED_CELLS = 10.0
_EDGE_TOLERANCE = 0.1
_LEAST_COVERED = 0.7
_MOST_VOXELS_AT_ONCE = 2**25


def cells_a_unit(reach: Array, shape: tuple[int, ...], field_mm: tuple[float, ...]) -> Array:
    """Files name no unit. Take the usual one that puts a trajectory's `reach` near the edge, or else put it there."""
    half = np.array(shape) / 2
    per_mm = half / field_mm
    edge = min((0.5, np.pi, half, per_mm, 1000 * per_mm), key=lambda edge: abs(np.max(reach / edge) - 1))
    if abs(np.max(reach / edge) - 1) > _EDGE_TOLERANCE:
        edge = reach.max()
    return np.asarray(half / edge, np.float32)


def grid(samples: Array, points: Array, shape: tuple[int, ...]) -> Array:
    """Return [coil, *shape] images of [coil, sample] values, on the scale of an orthonormal transform."""
    weights, images = _weights(points.tobytes(), shape), np.empty((len(samples), *shape), np.complex64)
    step = max(1, _MOST_VOXELS_AT_ONCE // math.prod(shape))
    for first in range(0, len(samples), step):
        weighted = samples[first : first + step] * weights
        images[first : first + step] = sigpy.nufft_adjoint(weighted, points, (len(weighted), *shape), 1.5, width=3)
    return images


@lru_cache(maxsize=1)  # slices and frames mostly share a trajectory
def _weights(packed_points: bytes, shape: tuple[int, ...]) -> Array:
    points = np.frombuffer(packed_points, np.float32).reshape(-1, len(shape))
    return np.asarray(_areas(points) * (np.abs(2 * points) <= shape).all(1))  # what overshoots would wrap round


def check_covered(points: Array, shape: tuple[int, ...], name: str) -> None:
    """Count the cells with a sample, out to half the radius. Radial scans routinely leave gaps beyond."""
    visited = np.zeros(shape, bool)
    visited[*(np.rint(points).astype(int) % shape).T] = True
    radius_squared = sum(frequency**2 for frequency in np.ix_(*map(np.fft.fftfreq, shape)))
    if (covered := visited[radius_squared < 0.25**2].mean()) < _LEAST_COVERED:
        raise InputError(
            f"{name} is undersampled: its trajectory covers only {covered:.0%} of the middle of k-space. "
            "Reconstruct it first (SENSE or compressed sensing), then denoise the images."
        )


def _areas(points: Array) -> Array:
    """Return how many cells each sample stands for, by Pipe and Menon's iteration.

    A kernel wide enough to bridge a spiral's arms blurs the peak of density in the middle, which would lay a haze
    over dark parts. So the middle is magnified, up to twice, while the iteration runs.
    """
    axes = points.shape[1]
    nearness = 1 / (1 + np.linalg.norm(points, axis=1) / _MAGNIFIED_CELLS)
    points = points * (1 + nearness[:, None])
    shape = [2 * math.ceil(reach + _KERNEL_WIDTH) for reach in np.abs(points).max(0)]
    weights, spline = np.ones(len(points), np.float32), {"kernel": "spline", "param": 2, "width": _KERNEL_WIDTH}
    for _ in range(_ITERATIONS):
        weights /= sigpy.interpolate(sigpy.gridding(weights, points, shape, **spline), points, **spline)
    magnified = (1 + nearness) ** (axes - 1) * (1 + nearness**2)
    return np.asarray(weights * (_KERNEL_WIDTH / 3) ** (2 * axes) / magnified)
