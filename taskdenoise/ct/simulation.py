"""Low-dose CT from a normal-dose image: projection, Poisson counts and filtered back-projection."""

from dataclasses import dataclass

import numpy as np

from taskdenoise.arrays import Array, Floats
from taskdenoise.ct.padding import find_padding
from taskdenoise.ct.projection import Filter, parallel_beam
from taskdenoise.errors import InputError

WATER_PER_MM = 0.02


@dataclass(frozen=True)
class Dose:
    """Photons that enter along each ray, and the filter of the reconstruction."""

    photons: float
    filter_name: Filter = "ramp"

    def __post_init__(self) -> None:
        if not 1 <= self.photons <= 1e12:
            raise InputError(f"The dose must be from 1 to 1e12 photons a ray, not {self.photons:g}.")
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


def simulate_low_dose(hu: Array, pixel_mm: float, dose: Dose = CLINICAL_DOSE, seed: int = 0) -> Floats:
    """Return [z, y, x] or [y, x] HU with the noise of a scan at this dose added. Padding stays as it is."""
    rng = np.random.default_rng(seed)
    noisy = np.array(hu, np.float32, order="C")
    for image in noisy.reshape(-1, *noisy.shape[-2:]):
        image += np.where(find_padding(image), 0, SliceScan(image, pixel_mm).noise(dose, rng))
    return noisy
