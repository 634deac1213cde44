"""Whitening and combining coils."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.mri.checks import check_coils, check_finite
from taskdenoise.mri.covariance import whitening_matrix
from taskdenoise.mri.espirit import Sensitivities, calibration_region, espirit, length
from taskdenoise.mri.overlap import following_both
from taskdenoise.mri.patches import sampled_slices
from taskdenoise.mri.phase import echo_position
from taskdenoise.runtime.parallel import for_each_slice
from taskdenoise.runtime.tensors import to_array, to_tensor


@dataclass(frozen=True)
class Combined:
    """One slice. `image * shading` has the scale and shading of the coils' root sum of squares."""

    image: Array
    shading: Array


class CoilCombiner:
    """Combines the slices of one [coil, slice, y, x] scan alike. With no covariance, it does not whiten."""

    def __init__(self, coils: Array, covariance: Array | None) -> None:
        self._coils = coils
        slices = sampled_slices(coils.shape[1])
        sample = coils[:, slices[:: 1 + len(slices) // 6], ::2, ::2].reshape(len(coils), -1).astype(np.complex128)
        reference = np.linalg.eigh(sample @ sample.conj().T)[1][:, -1]
        reference *= np.exp(-1j * np.angle(reference[np.argmax(np.abs(reference))]))
        virtual = [np.einsum("c,cyx->yx", reference.conj().astype(coils.dtype), coils[:, k]) for k in slices]
        self._echo = echo_position(np.array(virtual)).tolist()
        whiten = np.eye(len(coils)) if covariance is None else whitening_matrix(covariance)
        whiten = whiten / (np.abs(whiten @ sample).max() or 1)  # so that float32 holds any scanner's units
        restore = np.linalg.pinv(whiten)
        self._restore_scale = float(np.linalg.norm(restore))
        restore /= self._restore_scale
        self._whiten, self._restore, self._reference = (
            to_tensor(matrix.astype(np.complex64)) for matrix in (whiten, restore, restore.conj().T @ reference)
        )

    def whitened(self, index: int) -> tuple[Tensor, Sensitivities]:
        """Return a slice's whitened [coil, y, x] images and their maps."""
        images = torch.tensordot(self._whiten, to_tensor(self._coils[:, index].astype(np.complex64, copy=False)), 1)
        return images, espirit(calibration_region(images, self._echo), self._reference, images.shape[1:])

    def combine(self, index: int, *, whiten: bool = True) -> Combined:
        images, found = self.whitened(index)
        maps = following_both(images, found, self._reference)
        if whiten:
            weights, shading = maps, length(self._unwhitened(maps))
        else:
            weights, shading = self._plain_weights(maps)
        image = torch.zeros_like(images[0])
        for weight, coil in zip(weights, images, strict=True):  # in turn, which keeps them in the cache
            image.addcmul_(weight.conj(), coil)
        return Combined(to_array(image), to_array(shading) * np.float32(self._restore_scale))

    def coarse_weights(self, index: int) -> Array:
        """Return what `combine` multiplies the given coils by, as [whitened or not, coil, y, x] on the maps' grid."""
        maps = self.whitened(index)[1].coarse
        return np.array(
            [to_array(torch.tensordot(self._whiten.T, w.conj(), 1)) for w in (maps, self._plain_weights(maps)[0])]
        )

    def unwhitened_noise_ratio(self, index: int) -> Array:
        """Return how many times noisier each pixel is when the coils are combined as if their noise were alike."""
        maps = self.whitened(index)[1].maps
        return to_array(self._plain_weights(maps)[1] / length(self._unwhitened(maps)))

    def maps(self, index: int) -> Array:
        """Return unit-norm maps of the coils as they were given."""
        found = self.whitened(index)[1]
        maps = self._unwhitened(found.coarse)
        return to_array(replace(found, coarse=maps / length(maps)).maps)

    def _unwhitened(self, maps: Tensor) -> Tensor:
        return torch.tensordot(self._restore, maps, 1)

    def _plain_weights(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Return the unit weights of the whitened coils that amount to combining the given ones, and their shading."""
        given = self._unwhitened(maps)
        weights = torch.tensordot(self._restore.mH, given, 1)
        size = length(weights).clamp(min=1e-18)
        return weights / size, size / length(given).clamp(min=1e-18)


def sensitivity_maps(coil_images: ArrayLike) -> Array:
    """Estimate each coil's sensitivity by ESPIRiT.

    Args:
        coil_images: Complex [coil, z, y, x] images.

    Returns:
        complex64 maps of the same shape, of unit norm across the coils at every voxel.
    """
    coils = np.asarray(coil_images)
    check_coils(coils, "The coil data")
    combiner, maps = CoilCombiner(coils, None), np.empty(coils.shape, np.complex64)

    def work(index: int) -> None:
        check_finite(coils[:, index], "The coil data")
        maps[:, index] = combiner.maps(index)

    for_each_slice(work, coils.shape[1])
    return maps
