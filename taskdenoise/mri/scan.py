"""An MR scan as the network wants it: one image a slice with uniform noise, whatever it was given as."""

from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.mri.checks import check_no_spikes
from taskdenoise.mri.coil_scan import CoilScan
from taskdenoise.mri.coils import Combined
from taskdenoise.mri.noise import estimate_noise
from taskdenoise.mri.noise_map import is_uniform, noise_map
from taskdenoise.mri.patches import masked, sampled_slices
from taskdenoise.mri.phase import centring, has_measured_phase
from taskdenoise.mri.sources import without_phase
from taskdenoise.runtime.parallel import for_each_slice

_CLEAREST_SNR = 12.0
_REMEMBERED_SLICES = 12


class MriScan:
    """Takes [z, y, x] magnitude or complex values, or [coil, z, y, x]. Safe to read from several threads.

    `whitened` is what `CoilScan.all_combined` gave earlier for the same coils, and saves finding their maps again.
    """

    def __init__(
        self,
        data: Array,
        name: str,
        *,
        whiten: bool = True,
        noise_scan: Array | None = None,
        noise_gain: Array | None = None,
        whitened: Array | None = None,
    ) -> None:
        self._data, self._name = data, name
        self.shape = data.shape[-3:]
        self.dtype = np.complex64 if np.iscomplexobj(data) else np.float32
        known = {"noise_scan": noise_scan, "noise_gain": noise_gain, "whitened": whitened}
        self._coils = CoilScan(data, name, whiten=whiten, **known) if data.ndim == 4 else None
        self._recent: dict[int, Combined] = {}
        sample = sampled_slices(self.shape[0])
        if self._coils:
            for_each_slice(lambda k: self._as_given(sample[k]), len(sample))
        if not any(self._as_given(index).image.any() for index in sample):  # all the data lie elsewhere
            sample = [k for k in range(self.shape[0]) if data[..., k, :, :].any()][: len(sample)] or sample
        images = np.stack([self._as_given(index).image for index in sample])
        peak = np.float32(np.abs(images).max() or 1)
        self._centring = centring(images) if np.iscomplexobj(data) else np.ones(1)
        self.has_phase = np.iscomplexobj(data) and has_measured_phase(images[:, ::3] * self._centring[::3] / peak)
        self._darkest = float(np.abs(images).min())
        images = self.as_denoised(images)
        self.noise = estimate_noise(images / peak)
        self._level = self.noise.level * float(peak)
        self._is_uniform = not self._level or is_uniform(self._unfiltered(images[::4]))
        shading = np.median([np.median(np.abs(self[index].shading)) for index in sample[::4]])
        self._shown_share = float(shading) * self.noise.filtering.noise_passed

    def __getitem__(self, index: int) -> Combined:
        """Return a slice whose `image` has the same noise everywhere. Its `shading` also holds any phase left out."""
        if (found := self._recent.get(index)) is None:  # each slice is also asked for as a neighbour
            found = self._evened(index)
            self._recent = dict([*self._recent.items(), (index, found)][-_REMEMBERED_SLICES:])
        return found

    def _evened(self, index: int) -> Combined:
        given = self._as_given(index)
        image, shading = self.as_denoised(given.image), given.shading
        if np.iscomplexobj(given.image):
            shading = shading * (self._centring.conj() if self.has_phase else np.exp(1j * np.angle(given.image)))
        if self._is_uniform:
            return Combined(image, shading)
        # Texture looks like noise where a filter is undone a little too far, and more so as the SNR rises.
        most = (2.5 if self.noise.filtering.power is None else 1.5) ** min(1, _CLEAREST_SNR / self.noise.snr)
        local = noise_map(self._unfiltered(image), self.shape[1:], most)
        return Combined(image / local, shading * local)

    def as_denoised(self, images: Array) -> Array:
        """Return [..., y, x] images with their k-space centred, or else as magnitudes with zero for any padding."""
        if self.has_phase:
            return np.asarray(images * self._centring)
        images = without_phase(images)
        return np.where(masked(images, self._darkest), 0, images)  # a rescale intercept moves padding off zero

    def _as_given(self, index: int) -> Combined:
        if self._coils:
            return self._coils[index]
        check_no_spikes(self._data[index], self._name)
        return Combined(self._data[index].astype(self.dtype), np.ones(1, "f4"))

    def _unfiltered(self, images: Array) -> Array:
        return self.noise.filtering.undo_masked(images / np.float32(self._level))

    @property
    def noise_level(self) -> float:
        """The estimate for a typical pixel of the image that the user sees."""
        return self._level * self._shown_share

    @property
    def summary(self) -> dict[str, Any]:
        """`correlation` is the size of the noise correlation between each two coils; empty without coils."""
        correlation = self._coils.correlation if self._coils else []
        return {"noise_level": self.noise_level, "snr": self.noise.snr, "correlation": correlation}

    def unwhitened_noise_ratio(self, index: int, row: int, column: int) -> float | None:
        """Return how many times noisier a voxel is when its coils are combined unwhitened; None without coils."""
        return self._coils.unwhitened_noise_ratio(index, row, column) if self._coils else None

    def unit(self, noise_level: float) -> float:
        """Return the noise of the slices' `image` before any filter, given that of the image that the user sees."""
        return noise_level / self._shown_share

    def all_shown(self) -> Array:
        images = np.empty(self.shape, self.dtype)
        for_each_slice(lambda index: np.copyto(images[index], self.shown(index)), len(images))
        return images

    def shown(self, index: int) -> Array:
        combined = self._as_given(index)
        return np.asarray(combined.image * combined.shading)
