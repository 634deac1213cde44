"""The noise near one point, as stationary Gaussian noise. Drawing it costs a tiny share of simulating a scanner."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array, Floats

MOST_CORRELATION = 0.85
_LAGS = np.arange(-3, 4)
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class LocalNoise:
    """Its arrays lie on the grid of an FFT of any size, and a single value holds for every frequency."""

    spectrum: Array
    """Its mean is the variance."""
    slice_correlation: Array | float = 0.0
    """With the next slice. In helical CT, coarse noise has more of it than fine noise."""
    error: Array | float = 0.0
    """The standard deviation of the spectrum's estimate, as a share of it."""

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.spectrum.mean()))

    @property
    def overall_slice_correlation(self) -> float:
        return float(np.average(on_grid(self.slice_correlation, len(self.spectrum)), weights=self.spectrum))

    def draw(self, slices: int, size: int, rng: Generator) -> Floats:
        """Return [slice, size, size]."""
        gains = _gains(self, size)
        white = fft.rfft2(rng.standard_normal((slices + len(gains) - 1, size, size), np.float32))
        noise: Floats = fft.irfft2(sum(gain * white[k : k + slices] for k, gain in enumerate(gains)), (size, size))
        return noise

    def uncertainty(self, lesion: Array) -> float:
        """Return the relative standard deviation that `error` gives the d' of a square [y, x] lesion."""
        hiding = np.abs(fft.fft2(lesion)) ** 2 * on_grid(self.spectrum, len(lesion))
        return float(np.average(on_grid(self.error, len(lesion)), weights=hiding) / 2)


def frequencies(size: int) -> Array:
    """Return [2, size, size] cycles a pixel, along y and along x."""
    return np.array(np.meshgrid(fft.fftfreq(size), fft.fftfreq(size), indexing="ij"))


def on_grid(values: Array | float, size: int) -> Array:
    """Resample a function of frequency for an FFT of another size."""
    known = np.atleast_2d(values).astype(float)
    return np.asarray(ndimage.map_coordinates(known, frequencies(size) * len(known), order=1, mode="grid-wrap"))


@lru_cache(maxsize=4)
def _gains(noise: LocalNoise, size: int) -> Floats:
    """Return [lag, y, x]: a Gaussian along z for each frequency, as wide as its correlation needs."""
    profiles = np.exp(-0.5 * (_LAGS[:, None] / np.linspace(0.2, 2, 60)) ** 2)
    profiles /= np.linalg.norm(profiles, axis=0)
    correlations, half = (profiles[1:] * profiles[:-1]).sum(0), np.s_[:, : size // 2 + 1]
    wanted = on_grid(noise.slice_correlation, size)[half]
    taps = np.array([np.interp(wanted, correlations, by_width) for by_width in profiles])
    taps = taps[taps.max((1, 2)) > _LEAST_WEIGHT]
    return np.asarray(taps * np.sqrt(on_grid(noise.spectrum, size)[half] / (taps**2).sum(0)), np.float32)
