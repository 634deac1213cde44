"""A scan with several coils, as one image a slice whose noise is even throughout the volume."""

import threading

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.mri.checks import check_no_spikes
from taskdenoise.mri.coils import CoilCombiner, Combined
from taskdenoise.mri.covariance import noise_covariance
from taskdenoise.mri.espirit import enlarged
from taskdenoise.runtime.parallel import for_each_slice
from taskdenoise.runtime.tensors import to_array, to_tensor


class CoilScan:
    """Takes [coil, z, y, x] images, and combines each slice once, when it is asked for. Safe to read from threads.

    `noise_gain` is how many times unfolding raised the noise, as [z, whitened or not, y, x] on the grid of the maps.
    `whitened` is what `all_combined` gave earlier for the same coils, and saves finding their maps again.
    """

    def __init__(
        self,
        coils: Array,
        name: str,
        *,
        whiten: bool = True,
        noise_scan: Array | None = None,
        noise_gain: Array | None = None,
        whitened: Array | None = None,
    ) -> None:
        self._coils, self._name, self._whiten, self._gain = coils, name, whiten, noise_gain
        self.shape = coils.shape[1:]
        self.covariance = noise_covariance(coils, noise_scan)
        self._combiner = CoilCombiner(coils, self.covariance)
        self._combined: dict[int, Combined] = {}
        if whiten and whitened is not None:
            self._combined = {k: Combined(image, shading.real) for k, (image, shading) in enumerate(whitened)}
        self._locks = {index: threading.Lock() for index in range(self.shape[0])}

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, index: int) -> Combined:
        """Return a slice. Its `image` is in units of its own, the same for every slice."""
        with self._locks[index]:
            if index not in self._combined:
                check_no_spikes(self._coils[:, index], self._name)
                found = self._combiner.combine(index, whiten=self._whiten)
                gain = self._noise_gain(index, whiten=self._whiten)
                self._combined[index] = Combined(found.image / gain, found.shading * gain)
            return self._combined[index]

    @property
    def correlation(self) -> list[list[float]]:
        """The size of the noise correlation between each two coils."""
        scale = np.sqrt(self.covariance.diagonal().real).clip(min=1e-100)
        return (np.abs(self.covariance) / np.outer(scale, scale)).round(2).tolist()

    def unwhitened_noise_ratio(self, index: int, row: int, column: int) -> float:
        """Return how many times noisier a voxel is when its coils are combined unwhitened."""
        gains = self._noise_gain(index, whiten=False) / self._noise_gain(index, whiten=True)
        return max(1.0, float((self._combiner.unwhitened_noise_ratio(index) * gains)[row, column]))

    def all_combined(self) -> Array:
        """Return each slice's image and shading, as complex [z, 2, y, x]."""
        for_each_slice(self.__getitem__, len(self))
        return np.array([(self[k].image, self[k].shading) for k in range(len(self))], np.complex64)

    def _noise_gain(self, index: int, *, whiten: bool) -> Array:
        if self._gain is None:
            return np.ones(1, np.float32)
        coarse = self._gain[index, 0 if whiten else 1].astype(np.complex64)
        return to_array(enlarged(to_tensor(coarse), self.shape[1:]).real)
