"""Parallel-beam projection and filtered back-projection, by the Fourier slice theorem.

Both directions share one sparse Kaiser-Bessel gridding matrix, so each costs a few FFTs. They model
linear interpolation, aliasing included, and so give the noise texture of a conventional reconstruction.
"""

from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import fft, sparse, special

from taskdenoise.core.arrays import Array, Floats

type Filter = Literal["ramp", "hann"]

_TAPS = 4
_BETA = 9.0  # Beatty et al. 2005, for four taps on a twofold grid


class ParallelBeam:
    """A scanner for square images, with views spread evenly over 180 degrees and one-pixel detectors.

    The axis of rotation is pixel `size // 2`, and falls on detector `detectors // 2`.
    """

    def __init__(self, size: int, views: int) -> None:
        self.size, self.views = size, views
        self.detectors = 2 * fft.next_fast_len(int(np.ceil(size / np.sqrt(2))) + 4, real=True)
        self._grid = fft.next_fast_len(2 * size)
        # Up to twice Nyquist, because interpolating a view repeats its spectrum there.
        self._frequency = np.arange(self.detectors) / self.detectors
        angle = np.arange(views)[:, None] * np.pi / views
        along_y, along_x = -np.sin(angle) * self._frequency, np.cos(angle) * self._frequency
        self._gridding = _gridding_matrix(along_y.ravel(), along_x.ravel(), self._grid)
        self._pixel_response = ((np.sinc(along_y) * np.sinc(along_x)) ** 2).astype(np.float32)
        offsets = np.arange(size) - size // 2
        self._window = np.ix_(offsets % self._grid, offsets % self._grid)
        root = np.sqrt(_BETA**2 - (np.pi * _TAPS * offsets / self._grid) ** 2)
        taper = _TAPS * np.sinh(root) / root / special.i0(_BETA)
        self._taper = np.outer(taper, taper).astype(np.float32)

    def project(self, image: Array) -> Floats:
        """Return the [view, detector] line integrals of a [y, x] image, with lengths in pixels."""
        grid = np.zeros((self._grid, self._grid), np.float32)
        grid[self._window] = image / self._taper
        spectra = _apply(self._gridding, fft.fft2(grid)).reshape(self.views, -1) * self._pixel_response
        spectra[:, 0] /= 2
        sinogram: Floats = fft.fftshift(2 * fft.ifft(spectra).real, axes=-1)
        return sinogram

    def reconstruct(self, sinogram: Array, filter_name: Filter = "ramp") -> Floats:
        """Return the [y, x] filtered back-projection of a [view, detector] sinogram."""
        padded = 2 * self.detectors
        spectra = fft.rfft(sinogram.astype(np.float32), padded) * _filter_response(padded, filter_name)
        filtered = fft.irfft(spectra, padded)[:, : self.detectors]
        weight = np.sinc(self._frequency) ** 2 * 2 * np.pi / (self.views * self.detectors)
        weight[0] /= 2
        spectra = fft.fft(fft.ifftshift(filtered, axes=-1)) * weight.astype(np.float32)
        grid = _apply(self._gridding.T, spectra).reshape(self._grid, self._grid)
        image: Floats = fft.ifft2(grid, norm="forward").real[self._window] / self._taper
        return image


@lru_cache(maxsize=2)
def parallel_beam(size: int, views: int = 720) -> ParallelBeam:
    """Return a shared scanner; building one takes far longer than using it."""
    return ParallelBeam(size, views)


def filter_window(frequency: Array, filter_name: Filter) -> Array:
    """What multiplies the ramp, at up to half a cycle a pixel."""
    return np.cos(np.pi * frequency) ** 2 if filter_name == "hann" else np.ones_like(frequency)


def _filter_response(length: int, filter_name: Filter) -> Floats:
    """Sampled in space rather than in frequency, which keeps the mean (Kak and Slaney, Eq. 3.61)."""
    lag = np.minimum(np.arange(length), length - np.arange(length))
    kernel = np.where(lag % 2 == 1, -1 / (np.pi * np.maximum(lag, 1)) ** 2, 0.0)
    kernel[0] = 0.25
    return np.asarray(fft.rfft(kernel).real * filter_window(fft.rfftfreq(length), filter_name), np.float32)


def _gridding_matrix(along_y: Array, along_x: Array, grid: int) -> sparse.csr_array:
    distances = np.linspace(0, _TAPS / 2, 2048)
    kernel = special.i0(_BETA * np.sqrt(1 - (2 * distances / _TAPS) ** 2)) / special.i0(_BETA)

    def taps(frequency: Array) -> tuple[Array, Array]:
        position = frequency[:, None] * grid
        cells = np.floor(position).astype(np.int32) + np.arange(1 - _TAPS // 2, 1 + _TAPS // 2, dtype=np.int32)
        nearest = np.rint(np.abs(cells - position) / distances[1]).astype(np.int32)
        return cells % grid, kernel.astype(np.float32)[nearest]

    (rows, row_weights), (columns, column_weights) = taps(along_y), taps(along_x)
    indices = (rows[:, :, None] * grid + columns[:, None, :]).ravel()
    weights = (row_weights[:, :, None] * column_weights[:, None, :]).ravel()
    starts = np.arange(len(along_y) + 1, dtype=np.int32) * _TAPS**2
    return sparse.csr_array((weights, indices, starts), shape=(len(along_y), grid * grid))


def _apply(matrix: sparse.sparray, values: Array) -> Array:
    """Multiply complex values as two real columns, so that SciPy does not convert the matrix."""
    pairs = np.ascontiguousarray(values, np.complex64).view(np.float32).reshape(-1, 2)
    product: Array = matrix @ pairs
    return product.view(np.complex64).ravel()
