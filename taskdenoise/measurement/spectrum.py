"""The noise power spectrum of uniform squares, as AAPM TG-233 defines it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array

_LEAST_CORRELATION = 0.05
_MOST_LAGS = 8
_BIASED_RINGS, _FITTED_RINGS = 4, 6
_MOST_PARTS = 10
_TOP = 0.75


@dataclass(frozen=True)
class Spectrum:
    """In the images' unit squared, times mm squared."""

    plane: Array
    """[y, x], in the order of an FFT."""
    tapered_planes: Array
    """The same through a Hann window, which stops leaks between frequencies: of all images, then less each part."""
    pixel_mm: tuple[float, float]
    variance: float

    @property
    def integral(self) -> float:
        return float(self.plane.mean() / np.prod(self.pixel_mm))

    @property
    def frequencies(self) -> Array:
        """Of the rings, in cycles a mm, out to the corners."""
        return np.arange(self._rings.max() + 1) * self._step

    @property
    def radial(self) -> Array:
        return self._over_rings(self.plane)

    @cached_property
    def corrected(self) -> Array:
        """The radial spectrum of each tapered plane, without the method's bias at low frequencies.

        A wide insert's d' is decided there, where the trend takes some power and stronger frequencies leak in. So
        they come from the parabola which, measured in the same way, would give what was found.
        """
        size = len(self.plane)
        bins = np.argwhere((self._rings <= _FITTED_RINGS) & (np.arange(size) < size // 2))
        design, curves = self._responses_to_powers(bins), []
        for plane in self.tapered_planes:
            found, values = plane[*bins.T], self._over_rings(plane)
            rough = design @ np.linalg.lstsq(design, found)[0]
            scatter = np.maximum(rough, 0.1 * found.mean()) + 1e-300  # a periodogram's error grows with its value
            parabola = np.linalg.lstsq(design / scatter[:, None], found / scatter)[0]
            values[:_BIASED_RINGS] = np.polyval(parabola[::-1], range(_BIASED_RINGS)).clip(min=0)
            curves.append(values)
        return np.array(curves)

    def _responses_to_powers(self, bins: Array) -> Array:
        """Return [bin, 3]: what these bins of a tapered plane would hold for the spectra 1, f and f squared."""
        size = len(self.plane)
        waves = np.exp(2j * np.pi * bins[:, :, None] * np.arange(size) / size)
        probes, trends = (
            (waves[:, 0, :, None] * waves[:, 1, None, :]).reshape(len(bins), -1),
            _trends((size, size), True),
        )
        probes = (probes - probes @ trends @ trends.T).reshape(-1, size, size) * _taper(size)
        reach = min(4 * (_FITTED_RINGS + 4), 2 * size)
        fine = np.arange(-reach, reach) / (4 * size)  # cycles a pixel, four to a ring
        transform = np.exp(-2j * np.pi * np.outer(fine, np.arange(size)))
        responses = np.abs(transform @ probes @ transform.T) ** 2 / (4 * size**2) ** 2
        ring = np.hypot(fine[:, None] / self.pixel_mm[0], fine / self.pixel_mm[1]) / self._step
        return np.transpose([(responses * ring**power).sum((1, 2)) for power in range(3)])

    @property
    def mean_frequency(self) -> float:
        """Over the rings up to the Nyquist frequency."""
        whole = len(self.plane) // 2 + 1
        return float(np.average(self.frequencies[:whole], weights=self.radial[:whole]))

    @property
    def peak_frequency(self) -> float:
        """From a parabola through the top, since which ring is highest is a matter of chance."""
        values = self.radial[: len(self.plane) // 2 + 1]
        top = np.flatnonzero(values >= _TOP * values.max())
        if len(top) >= 3 and (curve := np.polyfit(top, values[top], 2))[0] < 0:
            return float(np.clip(-curve[1] / (2 * curve[0]), top[0], top[-1]) * self._step)
        return float(values.argmax() * self._step)

    @property
    def _step(self) -> float:
        return 1 / (len(self.plane) * min(self.pixel_mm))

    @property
    def _rings(self) -> Array:
        rows, columns = (fft.fftfreq(len(self.plane), step) for step in self.pixel_mm)
        return np.asarray(np.rint(np.hypot(rows[:, None], columns) / self._step).astype(int))

    def _over_rings(self, plane: Array) -> Array:
        return np.asarray(np.bincount(self._rings.ravel(), plane.ravel()) / np.bincount(self._rings.ravel()))


def noise_in(patches: Array) -> Array:
    """Take from [scan, slice, y, x] what repeated scans have in common, and each image's second-order trend."""
    if (repeats := len(patches)) > 1:
        patches = (patches - patches.mean(0)) * np.sqrt(repeats / (repeats - 1))
    # Less its first value, a constant leaves exactly nothing.
    return _less_trends(patches - patches[..., :1, :1], is_tapered=False)


@lru_cache(maxsize=8)
def _trends(shape: tuple[int, ...], is_tapered: bool) -> Array:
    """Return an orthonormal basis, [pixel, 6], of second-order polynomials."""
    weights = _taper(shape[0]) if is_tapered else np.ones(shape)
    y, x = (axis.ravel() for axis in np.meshgrid(*(np.linspace(-1, 1, n) for n in weights.shape), indexing="ij"))
    return np.linalg.qr((np.array([np.ones_like(y), y, x, y * y, y * x, x * x]) * weights.ravel()).T)[0]


def _less_trends(images: Array, is_tapered: bool) -> Array:
    trends = _trends(images.shape[-2:], is_tapered)
    flat = (images * _taper(images.shape[-1]) if is_tapered else images).reshape(-1, len(trends))
    return np.asarray((flat - flat @ trends @ trends.T).reshape(images.shape))


def _taper(size: int) -> Array:
    hann = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    return np.asarray(np.outer(hann, hann) / np.mean(hann**2))


def slice_correlations(noise: Array) -> list[float]:
    """Of [scan, slice, y, x] noise, one slice apart, then two, for as long as it lasts."""
    correlations, variance = [], float(np.mean(noise**2)) or 1.0
    for lag in range(1, min(noise.shape[1], _MOST_LAGS + 1)):
        if (found := float(np.mean(noise[:, lag:] * noise[:, :-lag])) / variance) < _LEAST_CORRELATION:
            break
        correlations.append(found)
    return correlations


def measure_spectrum(noises: Sequence[Array], pixel_mm: tuple[float, float]) -> Spectrum:
    """Take one [scan, slice, y, x] array of noise for each square."""
    stacks = [noise.reshape(-1, *noise.shape[2:]) for noise in noises]
    size, parts = stacks[0].shape[-1], min(_MOST_PARTS, *map(len, stacks))
    sums, counts, squares = np.zeros((2, parts, size, size)), np.zeros((parts, 1, 1)), 0.0
    for stack in stacks:
        # Squares overlap and slices share noise, so a part is the same run of images from every square.
        for k, images in enumerate(np.array_split(stack, parts)):
            for total, each in zip(sums, (images, _less_trends(images, is_tapered=True)), strict=True):
                total[k] += (np.abs(fft.fft2(each, norm="ortho")) ** 2).sum(0) * np.prod(pixel_mm)
            counts[k] += len(images)
            squares += images.var((1, 2)).sum()
    plane, tapered = sums.sum(1) / counts.sum()
    less_each: Array | list[Array] = (sums[1].sum(0) - sums[1]) / (counts.sum() - counts) if parts > 1 else []
    return Spectrum(plane, np.array([tapered, *less_each]), pixel_mm, float(squares / counts.sum()))
