"""Images from spirals and radial lines. Points are [sample, axis], in cells of the image's own k-space."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft, special

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.io.raw.spreading import WIDTH, Spreader

_OVERSAMPLING = 1.5
_BETA = math.pi * math.sqrt((WIDTH * (1 - 0.5 / _OVERSAMPLING)) ** 2 - 0.8)  # Beatty et al. 2005
_SPLINE_STRETCH, _ITERATIONS = 1.1, 10
_MAGNIFIED_CELLS = 10.0
_EDGE_TOLERANCE = 0.1
_LEAST_COVERED = 0.7
_MOST_VOXELS_AT_ONCE = 2**21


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
    spreader, weights = _plan(points.astype(np.float32, copy=False).tobytes(), shape)
    images, step = np.empty((len(samples), *shape), np.complex64), max(1, _MOST_VOXELS_AT_ONCE // math.prod(shape))
    places = [np.arange(n) - n // 2 for n in shape]
    shading = math.prod(np.ix_(*(_shading(x / n) for x, n in zip(places, spreader.shape, strict=True))))
    for first in range(0, len(samples), step):
        weighted = np.multiply(samples[first : first + step].T, weights, dtype=np.complex64, order="C")
        values = spreader.spread(weighted.view(np.float32)).view(np.complex64)
        for axis, kept in enumerate(places):
            values = fft.ifft(values, axis=axis, norm="forward", overwrite_x=True, workers=-1).take(kept, axis)
        np.divide(np.moveaxis(values, -1, 0), shading, out=images[first : first + step])
    return images


@lru_cache(maxsize=1)  # slices and frames mostly share a trajectory
def _plan(packed_points: bytes, shape: tuple[int, ...]) -> tuple[Spreader, Array]:
    points = np.frombuffer(packed_points, np.float32).reshape(-1, len(shape))
    weights = _areas(points) * (np.abs(2 * points) <= shape).all(1)  # what overshoots would wrap round
    finer = [fft.next_fast_len(math.ceil(_OVERSAMPLING * n)) for n in shape]
    spreader = Spreader(points * np.divide(finer, shape, dtype=np.float32), finer, _kaiser_bessel)
    return spreader, weights[:, None] / math.sqrt(math.prod(shape))


def forget_trajectory() -> None:
    """Free what `grid` keeps for the next slice, which in 3D is as large as the scan."""
    _plan.cache_clear()


def _kaiser_bessel(distance: Array) -> Array:
    return np.asarray(special.i0(_BETA * np.sqrt((1 - (2 * distance / WIDTH) ** 2).clip(min=0))))


def _shading(place: Array) -> Array:
    """The transform of `_kaiser_bessel`, at shares of the finer grid's field of view."""
    root = np.sqrt(_BETA**2 - (np.pi * WIDTH * place) ** 2)
    return np.asarray(WIDTH * np.sinh(root) / root, np.float32)


def _spline(distance: Array) -> Array:
    """The quadratic B-spline."""
    return np.where(np.abs(distance) < 0.5, 0.75 - distance**2, (1.5 - np.abs(distance)) ** 2 / 2)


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
    points = points * ((1 + nearness[:, None]) / _SPLINE_STRETCH)
    spreader = Spreader(points, [2 * math.ceil(np.abs(along).max() + WIDTH) for along in points.T], _spline)
    weights = np.ones((len(points), 1), np.float32)
    for _ in range(_ITERATIONS):
        weights /= spreader.gather(spreader.spread(weights))
    magnified = (1 + nearness) ** (axes - 1) * (1 + nearness**2)
    return np.asarray(weights[:, 0] * _SPLINE_STRETCH**axes / magnified)
