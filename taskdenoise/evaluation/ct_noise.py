"""Measuring a CT scan's noise near one point, down to the low frequencies that hide a wide lesion.

The noise is read from the difference of two slices, in patches where their sum is flat. In Gaussian noise the sum and
the difference are independent, so choosing by the one does not favour quiet patches of the other.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.core.planes import Planes
from taskdenoise.evaluation.local_noise import MOST_CORRELATION, LocalNoise, frequencies

REGION = 192
"""Sizes are in pixels, and double where the pixels are much finer than the noise."""
_PATCH, _STRIDE, _GRID = 32, 8, 128
_WIDE, _NEAR = 48.0, 16.0  # how far the spectrum's shape and its level are gathered from
_APART_MM, _MOST_APART, _REACH_MM, _REACHES = 2.5, 6, 6.0, (2, 8)
_COARSE, _FINE = np.s_[1:4], np.s_[4:12]  # rings of a patch's spectrum
_AIR_HU, _MOST_CLIPPED = -950.0, 0.1
_FAINT, _FAINT_HU = 1.5, 8.0  # in standard deviations of the noise, and what a scanner's streaks add
_EVEN_SHARES, _LEAST_EVENNESS = (0.8, 0.97), 0.002
_FLATTEST, _OUTLIER = 0.03, 3.0
_LEAST_ERROR, _GUESS_ERROR = 0.08, 0.5


@dataclass(frozen=True)
class MeasuredNoise:
    noise: LocalNoise
    area_cm2: float
    """Of the tissue that it rests on, over all slices."""
    differences: Floats
    """[n, y, x] patches of noise alone, from the flattest places."""
    uncapped: Array
    """The spectrum with all of the coarse power that was found."""
    slice_differences: Floats
    """[n, y, x] between slices that share no noise, over the root of two. A lone slice has none."""


def slices_measured(planes: Planes) -> int:
    """How many slices each way are read."""
    return int(np.clip(round(_REACH_MM / planes.slice_mm), *_REACHES))


def measure_noise(
    hu: Floats, cleaned: Floats, padding: Mask, middle: int, planes: Planes, grain: int = 1
) -> MeasuredNoise | None:
    """Take [slice, y, x] with the point at the centre of slice `middle`, and the same with the smooth look.

    Return None if no part of it holds noise.
    """
    patches = _Patches(hu, cleaned, padding, grain)
    lag = min(math.ceil(_APART_MM / planes.slice_mm), _MOST_APART, len(hu) - 1)
    steps = [(lag, 0, 0)] * bool(lag) + [(0, 0, _PATCH // _STRIDE)]  # slices may be copies, or lie alone
    pairs = next((each for step in steps if (each := _Pairs(patches, step)).count), None)
    if pairs is None:
        return None
    evenness = pairs.mean_of(patches.evenness)
    weights = _flattest(pairs, pairs.mean_of(patches.nearness(middle, _WIDE * grain, planes)) * evenness)
    summed, power = (np.average(each, 0, weights) for each in (pairs.sums, pairs.differences))
    band = _strongest_rings(power)
    levels = (pairs.differences / power)[:, band].mean(1)
    near = pairs.mean_of(patches.nearness(middle, _NEAR * grain, planes)) * np.sqrt(evenness)
    level = _quantile(levels, near, 0.5) / _quantile(levels, weights, 0.5)

    # Slices that overlap share some noise, which their difference lacks.
    shared = np.median(((summed - power) / (summed + power))[band]).clip(0, MOST_CORRELATION) * bool(pairs.lag)
    power /= 1 - shared
    correlation = np.full(len(power), shared)
    if pairs.lag > 1:
        correlation = 1 - np.average(pairs.next_differences(), 0, weights) / power
        correlation = ndimage.gaussian_filter1d(correlation[1:], 1.0, mode="nearest")[np.r_[0, : len(power) - 1]]
    # With no even tissue, coarse noise is taken to lie between white and the ramp of back-projection.
    measured, rings = float(np.average(evenness, weights=weights)), np.arange(_FINE.start)
    guessed = power[_FINE.start] * np.sqrt(rings / _FINE.start)
    power[rings] = power[rings] ** measured * (guessed + 1e-12) ** (1 - measured)

    independent = weights.sum() ** 2 / (weights**2).sum() / (6 if pairs.lag else 4)  # patches and pairs overlap
    radius = np.hypot(*frequencies(_GRID * grain)) * _PATCH * grain
    # Coarse power beyond a kernel's may be streaks, or faint anatomy. Half of it counts, and the error spans the rest.
    found = _by_frequency(power, radius)
    excess = np.log(found / np.minimum(found, _most_coarse_power(power, radius)))
    scale = level * pairs.anisotropy(weights, band, len(radius))
    noise = LocalNoise(
        scale * found * np.exp(-excess / 2),
        np.interp(radius, range(len(power)), correlation.clip(0, MOST_CORRELATION)),
        _error(independent, measured, radius, excess),
    )
    area_cm2 = float(measured * independent * (_PATCH / 2 * grain * planes.pixel_mm / 10) ** 2)
    flattest = pairs.pixel_differences(np.argsort(-weights)[: 8 + round(independent * 3)])
    apart = (hu[pairs.lag :] - hu[: len(hu) - pairs.lag]) / np.float32(np.sqrt(2 * (1 - shared)))
    return MeasuredNoise(noise, area_cm2, flattest, scale * found, apart if pairs.lag else apart[:0])


def _flattest(pairs: "_Pairs", prior: Array) -> Array:
    """Return a weight for each pair. In a uniform phantom, about half of them count."""
    roughness = pairs.sums[:, _COARSE].mean(1)
    weights = prior / (1 + (roughness / (2 * _quantile(roughness, prior, _FLATTEST))) ** 4)
    coarse = pairs.differences[:, _COARSE].mean(1)
    return np.asarray(weights * (coarse <= _OUTLIER * _quantile(coarse, weights, 0.5)))


class _Patches:
    """Overlapping squares of every slice, as [slice, row, column, ...], with their clear structure blanked out."""

    def __init__(self, hu: Floats, cleaned: Floats, padding: Mask, grain: int) -> None:
        self.size, self._stride, self._width = _PATCH * grain, _STRIDE * grain, hu.shape[-1]
        window, given, smooth = _window(self.size), self._cut(hu), self._cut(cleaned)
        inner = np.s_[..., self._stride : -self._stride : 2 * grain, self._stride : -self._stride : 2 * grain]
        self._tissue = np.median(smooth[inner], (-2, -1))
        limit = _FAINT * np.sqrt(np.square(given[inner] - smooth[inner]).mean((-2, -1), keepdims=True)) + _FAINT_HU
        shown = window * (np.abs(smooth - self._tissue[..., None, None]) < limit)
        totals, share = shown.sum((-2, -1)) + 1e-6, _dot(shown, shown) / (window**2).sum()
        self.evenness = np.interp(share, _EVEN_SHARES, (_LEAST_EVENNESS, 1)) * share + 1e-9
        self.pixels = given - (_dot(shown, given) / totals)[..., None, None]
        shown /= np.sqrt(share + 1e-6)[..., None, None]
        self.spectra = fft.rfft2(np.multiply(shown, self.pixels, out=shown))
        self.sums = given[inner].sum((-2, -1), dtype=float)
        # A constant fill is no quiet tissue, and air that was cut off at the scale's end has lost part of its noise.
        self.usable = (self._share(padding | constant_areas(hu)) == 0) & (self._share(hu == hu.min()) < _MOST_CLIPPED)
        self._is_in_air = cleaned[:, self._width // 2, self._width // 2] < _AIR_HU

    def _cut(self, images: Array, size: int = 0) -> Array:
        squares = sliding_window_view(images, (size or self.size,) * 2, (1, 2))
        return squares if size else squares[:, :: self._stride, :: self._stride]

    def _share(self, mask: Mask) -> Array:
        cells = self._width // self._stride
        by_cell = mask.reshape(len(mask), cells, self._stride, cells, self._stride).mean((2, 4))
        return np.asarray(self._cut(by_cell, _PATCH // _STRIDE).mean((3, 4)))

    def nearness(self, middle: int, reach: float, planes: Planes) -> Array:
        """Weigh by distance from the centre. The air round a body has other noise than its tissue."""
        z, y, x = np.indices(self.usable.shape)
        offset = (self.size - self._width) / 2
        squared = (y * self._stride + offset) ** 2 + (x * self._stride + offset) ** 2
        squared += ((z - middle) * planes.slice_mm / planes.pixel_mm) ** 2
        is_alike = (self._tissue < _AIR_HU) == self._is_in_air[middle]
        return np.asarray(np.where(is_alike, 1, 1e-6) / (1 + squared / (6 * reach**2)) ** 3)


class _Pairs:
    """Every two usable patches that lie `step` apart, with the power of their sum and difference in each ring."""

    def __init__(self, patches: _Patches, step: tuple[int, int, int]) -> None:
        self._patches, self.lag = patches, step[0]
        first = np.argwhere(patches.usable)
        first = first[(first + step < patches.usable.shape).all(1)]
        first = first[patches.usable[*(first + step).T]]
        first = first[patches.sums[*first.T] != patches.sums[*(first + step).T]]
        self._first, self._second, self.count = first.T, (first + step).T, len(first)
        one, other = patches.spectra[*self._first], patches.spectra[*self._second]
        self._power = np.abs(one - other) ** 2
        self.sums, self.differences = self._by_ring(np.abs(one + other) ** 2), self._by_ring(self._power)

    def _by_ring(self, power: Array) -> Array:
        size = self._patches.size
        means = power.reshape(-1, size * (size // 2 + 1)) @ _ring_means(size)
        return np.asarray(means.astype(float) / (2 * (_window(size) ** 2).sum()) + 1e-12)

    def mean_of(self, by_patch: Array) -> Array:
        return np.asarray(np.sqrt(by_patch[*self._first] * by_patch[*self._second]))

    def next_differences(self) -> Array:
        """As `differences`, for each pair's first slice and the very next."""
        (z, y, x), spectra = self._first, self._patches.spectra
        return self._by_ring(np.abs(spectra[z, y, x] - spectra[z + 1, y, x]) ** 2)

    def pixel_differences(self, chosen: Array) -> Floats:
        pixels = self._patches.pixels
        return np.asarray(pixels[*self._first[:, chosen]] - pixels[*self._second[:, chosen]])

    def anisotropy(self, weights: Array, band: Array, size: int) -> Array:
        """Return how the power varies with direction, as noise streaks along a body's longest paths."""
        width = self._patches.size
        y, x = frequencies(width)[..., : width // 2 + 1]
        chosen = np.isin(np.rint(np.hypot(y, x) * width), band) & ((x > 0) | (y > 0))
        power = np.tensordot(weights.astype(np.float32), self._power, 1)[chosen]
        pull = 2 * np.average(np.exp(2j * np.arctan2(y, x))[chosen], weights=power)
        pull -= 2 * np.exp(2j * np.arctan2(y, x))[chosen].mean()
        shape = np.exp((pull * np.exp(-2j * np.arctan2(*frequencies(size)))).real)
        return np.asarray(shape / shape.mean())


def constant_areas(images: Array) -> Mask:
    """Return the insides of the areas of [..., y, x] that hold one value."""
    is_even = (images == np.roll(images, 1, -1)) & (images == np.roll(images, 1, -2))
    return np.asarray(ndimage.minimum_filter(is_even, 5, axes=(-2, -1)))


def _dot(patches: Floats, others: Floats) -> Floats:
    return np.asarray(np.einsum("...yx,...yx->...", patches, others))


def _quantile(values: Array, weights: Array, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def _strongest_rings(power: Array) -> Array:
    """Return the fine rings that hold most noise. A soft kernel leaves only rounding in the finest."""
    rings = np.arange(_FINE.start, len(power) * 2 // 3)
    return np.asarray(rings[power[rings] >= 0.2 * power[rings].max()])


def _by_frequency(power: Array, radius: Array) -> Array:
    """Take the rings' power, and frequencies in rings. The first two rings are blurred, so a power law is fitted."""
    exponents = np.linspace(-1, 1, 41)
    seen = np.array([_first_rings(float(exponent)) for exponent in exponents])
    best = np.abs(np.log(seen[:, 1] / seen[:, 0] * power[1] / power[2])).argmin()
    fitted = power[1] / seen[best, 0] * radius.clip(min=0.5) ** exponents[best]
    sampled = np.exp(np.interp(radius, range(len(power)), np.log(power)))
    return np.asarray(fitted + (sampled - fitted) * np.clip(radius - 1.5, 0, 1))


def _most_coarse_power(power: Array, radius: Array) -> Array:
    """Towards zero frequency, quantum noise rises no faster than the kernel does."""
    rings = np.arange(_FINE.start - 1, _FINE.start + 3)
    slope = min(0.0, float(np.polyfit(rings**2, np.log(power[rings]), 1)[0]))
    at_zero = np.mean(power[rings[:2]] * np.exp(-slope * rings[:2] ** 2))
    return np.where(radius < rings[0], at_zero * np.exp(slope * np.minimum(radius, rings[0]) ** 2), np.inf)


def _error(independent: float, measured: float, radius: Array, excess: Array) -> Array:
    sampling = 1 / np.sqrt(independent * radius.clip(min=1) * 2)
    guessed = np.where(radius < 0.6, 1, np.maximum((1 - measured) * (radius < _FINE.start), excess.clip(max=1)))
    return np.asarray(np.sqrt(sampling**2 + _LEAST_ERROR**2 + (_GUESS_ERROR * guessed) ** 2))


@lru_cache(maxsize=2)
def _window(size: int) -> Floats:
    return np.outer(*[np.hanning(size + 2)[1:-1]] * 2).astype(np.float32)


@lru_cache(maxsize=2)
def _ring_means(size: int) -> Floats:
    """Return the matrix that averages half a spectrum over rings."""
    y, x = frequencies(size)[..., : size // 2 + 1]
    ring = np.rint(np.hypot(y, x) * size).astype(int).ravel()
    members = (ring[:, None] == np.arange(ring.max() + 1)) * np.where(x > 0, 2, 1).reshape(-1, 1)
    return np.asarray(members / members.sum(0), np.float32)


@lru_cache(maxsize=41)
def _first_rings(exponent: float) -> Array:
    """Return what rings 1 and 2 of a windowed patch without its mean show of a power law."""
    return np.tensordot(_ring_kernels(), (np.hypot(*frequencies(_GRID)) * _PATCH).clip(min=0.5) ** exponent)


@lru_cache(maxsize=1)
def _ring_kernels() -> Array:
    window, cycles, kernels = _window(_PATCH), frequencies(_PATCH).reshape(2, -1).T, []
    for ring in (1, 2):
        chosen = cycles[np.rint(np.hypot(*cycles.T) * _PATCH) == ring]
        waves = np.exp(2j * np.pi * np.tensordot(chosen, np.indices(window.shape), 1)) * window
        waves -= waves.sum((1, 2), keepdims=True) * window / window.sum()
        kernels.append((np.abs(fft.fft2(waves, (_GRID, _GRID))) ** 2).mean(0) / (window**2).sum() / _GRID**2)
    return np.array(kernels)
