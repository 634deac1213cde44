"""Low-dose CT from a normal-dose image: projection, Poisson counts and filtered back-projection."""

from dataclasses import dataclass
from itertools import product
from numbers import Integral, Real

import numpy as np
from scipy import fft, optimize, special

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import MOST_PIXELS_A_SLICE
from taskdenoise.ct.hounsfield import check_finite, check_volume
from taskdenoise.ct.padding import find_padding
from taskdenoise.ct.projection import Filter, filter_window, parallel_beam

WATER_PER_MM = 0.02
_LEAST_CORRELATION = 0.05


@dataclass(frozen=True)
class Dose:
    """The dose of a simulated scan, as `Dose(photons, filter_name="ramp")`.

    Attributes:
        photons: The photons that enter along each ray, from 1 to 1e12.
        filter_name: The filter of the reconstruction, "ramp" or "hann".
    """

    photons: float
    filter_name: Filter = "ramp"

    def __post_init__(self) -> None:
        if not (isinstance(self.photons, Real) and 1 <= self.photons <= 1e12):
            raise InputError(f"The dose must be from 1 to 1e12 photons a ray, not {self.photons!r}.")
        if self.filter_name not in ("ramp", "hann"):
            raise InputError(f'The filter must be "ramp" or "hann", not "{self.filter_name}".')


PAPER_DOSE = Dose(1e4, "ramp")
CLINICAL_DOSE = Dose(2e4, "hann")


class SliceScan:
    """One [y, x] slice in HU, projected once, from which any number of noise images can be drawn."""

    def __init__(self, hu: Array, pixel_mm: float, views: int = 720) -> None:
        size = max(hu.shape)
        self._beam = parallel_beam(size, views)
        self._window = tuple(slice(size // 2 - n // 2, size // 2 - n // 2 + n) for n in hu.shape)
        self._water_per_pixel = WATER_PER_MM * pixel_mm
        attenuation = np.zeros((size, size), np.float32)
        attenuation[self._window] = np.maximum(hu / 1000 + 1, 0) * self._water_per_pixel
        self._line_integrals = self._beam.project(attenuation)

    def noise(self, dose: Dose, rng: np.random.Generator) -> Floats:
        """Return the noise alone, in HU; adding it to the slice keeps the slice's resolution."""
        expected = dose.photons * np.exp(-self._line_integrals)
        counts = np.maximum(rng.poisson(expected), 1).astype(np.float32)
        error = np.log(dose.photons / counts) - self._line_integrals
        noise = self._beam.reconstruct(error, dose.filter_name)[self._window]
        return noise * np.float32(1000 / self._water_per_pixel)

    def local_spectrum(self, dose: Dose, row: int, column: int, size: int) -> Array:
        """Return the noise's power spectrum near a pixel, on a size x size FFT grid. Its mean is the variance."""
        beam = self._beam
        y, x = (k + window.start - beam.size // 2 for k, window in zip((row, column), self._window, strict=True))
        angles = np.arange(beam.views) * np.pi / beam.views
        rays = np.rint(x * np.cos(angles) - y * np.sin(angles)).astype(int)[:, None] + np.arange(-3, 4)
        through = np.take_along_axis(self._line_integrals, (rays + beam.detectors // 2) % beam.detectors, 1)
        by_view = _log_count_variance(dose.photons * np.exp(-through.astype(float)) + 1e-30).mean(1)
        spectrum = np.zeros((size, size))
        for shift_y, shift_x in product((-1, 0, 1), repeat=2):  # what interpolation lets past Nyquist folds back
            along_y, along_x = fft.fftfreq(size)[:, None] + shift_y, fft.fftfreq(size) + shift_x
            radius = np.hypot(along_y, along_x).clip(min=0.4 / size)
            folded = np.abs(radius - np.rint(radius))
            gain = folded * filter_window(folded, dose.filter_name) * np.sinc(radius) ** 2
            spectrum += np.interp(np.arctan2(-along_y, along_x), angles, by_view, period=np.pi) * gain**2 / radius
        return spectrum * np.pi / beam.views * (1000 / self._water_per_pixel) ** 2


def simulate_low_dose(hu: Array, pixel_mm: float, dose: Dose = CLINICAL_DOSE, seed: int = 0) -> Floats:
    """Add the noise of a CT scan at a lower dose. Padding stays as it is.

    Args:
        hu: A [z, y, x] volume or a [y, x] slice, in Hounsfield units.
        pixel_mm: The width of a pixel.
        dose: A `Dose`. The default is 2e4 photons with a Hann filter.
        seed: Fixes the noise.

    Returns:
        A float32 copy with the noise.
    """
    _check_arguments(np.asarray(hu), pixel_mm, dose, seed)
    rng = np.random.default_rng(seed)
    noisy = np.array(hu, np.float32, order="C")
    for image in noisy.reshape(-1, *noisy.shape[-2:]):
        image += np.where(find_padding(image), 0, SliceScan(image, pixel_mm).noise(dose, rng))
    return noisy


def _check_arguments(hu: Array, pixel_mm: object, dose: object, seed: object) -> None:
    check_volume(hu[None] if hu.ndim == 2 else hu, "The volume", assume_hu=True)  # a phantom need hold no air
    if max(hu.shape[-2:]) ** 2 > MOST_PIXELS_A_SLICE:
        raise InputError(f"A slice of {hu.shape[-1]} x {hu.shape[-2]} pixels is too large to project. Crop the volume.")
    check_finite(hu, "The volume")
    if not (isinstance(pixel_mm, Real) and 1e-4 <= float(pixel_mm) <= 100):
        raise InputError(f"pixel_mm must be one size in mm, from 0.0001 to 100, not {pixel_mm!r}.")
    if not isinstance(dose, Dose):
        raise InputError(f'The dose must be a Dose, such as Dose(2e4, "hann"), not {dose!r}.')
    if not (seed is None or (isinstance(seed, Integral) and int(seed) >= 0)):
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")


def slice_profile(correlation: float) -> Floats:
    """Return a slice's shares of itself and its neighbours: the Gaussian that makes its noise correlate so much."""
    if correlation < _LEAST_CORRELATION:
        return np.ones(1, np.float32)

    def taps(width: float) -> Array:
        return np.asarray(np.exp(-0.5 * (np.arange(-4, 5) / width) ** 2))

    def excess(width: float) -> float:
        return float(taps(width)[1:] @ taps(width)[:-1] / (taps(width) @ taps(width)) - correlation)

    profile = taps(optimize.brentq(excess, 0.2, 3))
    profile = profile[profile > 0.01]
    return np.asarray(profile / profile.sum(), np.float32)


def mixed_along_z(slices: Floats, weights: Floats) -> Floats:
    """Filter [..., z, y, x] along z, and keep the slices that have all their neighbours."""
    count = slices.shape[-3] - len(weights) + 1
    return np.asarray(sum(weight * slices[..., k : k + count, :, :] for k, weight in enumerate(weights)))


def _log_count_variance(expected: Array) -> Array:
    """The variance of the logarithm of floored Poisson counts, which peaks at a few photons."""
    means, counts = np.geomspace(1e-3, 200, 120), np.arange(400)[:, None]
    chance, logarithm = np.exp(counts * np.log(means) - means - special.gammaln(counts + 1)), np.log(counts.clip(min=1))
    variance = (chance * logarithm**2).sum(0) - (chance * logarithm).sum(0) ** 2
    return np.asarray(np.interp(np.log(expected), np.log(means), variance * means, right=1) / expected)
