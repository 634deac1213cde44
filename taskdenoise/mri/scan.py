"""An MR scan as the networks want it, whatever it was given as: one image a slice, and a model of its noise."""

from dataclasses import replace
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import option
from taskdenoise.mri.checks import check_no_spikes, is_signed
from taskdenoise.mri.coil_scan import CoilScan
from taskdenoise.mri.coils import Combined
from taskdenoise.mri.noise import read_noise, typical_level
from taskdenoise.mri.noise_model import KnownNoise, LazySlices, NoiseModel
from taskdenoise.mri.noise_spectrum import MOST_DOUBT
from taskdenoise.mri.patches import masked, sampled_slices
from taskdenoise.mri.phase import centring, has_measured_phase
from taskdenoise.mri.sources import without_phase
from taskdenoise.runtime.parallel import for_each_slice


class MriScan:
    """Takes [z, y, x] real or complex values, or [coil, z, y, x]. Safe to read from several threads.

    `noise` is that of the image that the user sees. The arguments for coils are those of `CoilScan`.
    """

    def __init__(self, data: Array, name: str, known: KnownNoise | None = None, **for_coils: Any) -> None:
        self._data, self._name, known = data, name, known or KnownNoise()
        self.shape = data.shape[-3:]
        self.dtype = np.complex64 if np.iscomplexobj(data) else np.float32
        self._coils = CoilScan(data, name, **for_coils) if data.ndim == 4 else None
        count, sample = self.shape[0], sampled_slices(self.shape[0])
        if self._coils:
            for_each_slice(lambda k: self._as_given(sample[k]), len(sample))
        if not any(self._as_given(index).image.any() for index in sample):  # all the data lie elsewhere
            sample = [k for k in range(count) if data[..., k, :, :].any()][: len(sample)] or sample
        images = np.stack([self._as_given(index).image for index in sample])
        peak = np.float32(np.abs(images).max() or 1)
        self._centring = centring(images) if np.iscomplexobj(data) else np.ones(1)
        self.has_phase = np.iscomplexobj(data) and has_measured_phase(images[:, ::3] * self._centring[::3] / peak)
        self._darkest = float(np.abs(images).min())
        # Coils' noise is read where it is known to be even, before their shading goes back on.
        even = LazySlices(count, lambda k: self._as_denoised(self._as_given(k).image))
        is_shaded = bool(self._coils) and known.level is None
        self.noise = read_noise(
            even if is_shaded else LazySlices(count, self.image), known, is_signed=is_signed(images)
        )
        if is_shaded:
            read = self.noise.level
            level = LazySlices(count, lambda k: read[k] * np.abs(self._as_given(k).shading))
            typical = typical_level(LazySlices(count, self.shown), level, sample)
            self.noise = replace(self.noise, level=level, typical=typical)
        sizes = np.abs([self.shown(index)[::2, ::2] for index in sample])
        self._tissue = float(sizes[sizes >= sizes.mean()].mean(dtype=np.float64))

    def shown(self, index: int) -> Array:
        """Return a slice as the user sees it."""
        combined = self._as_given(index)
        return np.asarray(combined.image * combined.shading)

    def image(self, index: int) -> Array:
        """Return a slice as it is denoised."""
        return self._as_denoised(self.shown(index))

    def as_shown(self, image: Array, shown: Array) -> Array:
        """The inverse of `image`, given the slice as it is shown."""
        if self.has_phase:
            return np.asarray(image * self._centring.conj())
        return np.asarray(image * np.exp(1j * np.angle(shown))) if np.iscomplexobj(shown) else image

    def _as_denoised(self, image: Array) -> Array:
        """Its k-space is centred, or else it is real, with zero for any padding."""
        if self.has_phase:
            return np.asarray(image * self._centring)
        image = without_phase(image)
        return np.where(masked(image, self._darkest), 0, image)  # a rescale intercept moves padding off zero

    def _as_given(self, index: int) -> Combined:
        if self._coils:
            return self._coils[index]
        check_no_spikes(self._data[index], self._name)
        return Combined(self._data[index].astype(self.dtype), np.ones(1, "f4"))

    def noise_at(self, typical: float) -> NoiseModel:
        """Return the noise with another typical level. Where no level could be read, it is that one."""
        noise, scale = self.noise, np.float32(typical / (self.noise.typical or 1))
        if typical == noise.typical:
            return noise

        def level(index: int) -> Array:
            return noise.level[index] * scale if noise.typical else np.full(self.shape[1:], scale)

        mask = noise.mask if noise.typical else LazySlices(self.shape[0], lambda k: masked(self.image(k)))
        return replace(noise, level=LazySlices(self.shape[0], level), mask=mask, typical=typical)

    @property
    def summary(self) -> dict[str, Any]:
        """`correlation` is the size of the noise correlation between each two coils; empty without coils."""
        return {
            "noise_level": self.noise.typical,
            "snr": self._tissue / self.noise.typical if self.noise.typical else np.inf,
            "noise_doubt": self.noise.doubt,
            "noise_floor": self.noise.floor,
            "slice_correlation": self.noise.slice_correlation,
            "spectrum": self.noise.spectrum.round(3).tolist(),
            "noise_warning": self._warning(),
            "correlation": self._coils.correlation if self._coils else [],
            "has_phase": bool(self.has_phase),
        }

    def _warning(self) -> str:
        ask = f"If you know its level, give it with {option('noise_level')}."
        if not self.noise.typical:
            return f"No noise could be read in {self._name}, so it is left as it is. {ask}" * bool(self._tissue)
        if self.noise.doubt > MOST_DOUBT:
            return f"The noise in {self._name} cannot be told from its detail, so a low level is assumed. {ask}"
        return ""

    def unwhitened_noise_ratio(self, index: int, row: int, column: int) -> float | None:
        """Return how many times noisier a voxel is when its coils are combined unwhitened; None without coils."""
        return self._coils.unwhitened_noise_ratio(index, row, column) if self._coils else None

    def all_shown(self) -> Array:
        images = np.empty(self.shape, self.dtype)
        for_each_slice(lambda index: np.copyto(images[index], self.shown(index)), len(images))
        return images
