"""Coil images of an accelerated scan, and how much that raised their noise."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.core.errors import InputError, option
from taskdenoise.io.raw.cartesian import Images, Slab, transform_into
from taskdenoise.mri.checks import check_no_spikes
from taskdenoise.mri.coils import CoilCombiner
from taskdenoise.mri.covariance import noise_covariance, samples_with, whitening_matrix
from taskdenoise.mri.grappa import Lines, find_calibration, noise_gain, unfold
from taskdenoise.mri.sampling import acceleration, readout_last
from taskdenoise.mri.sources import central, to_images
from taskdenoise.runtime.parallel import for_each_slice
from taskdenoise.runtime.tensors import to_array, to_tensor

_HARMLESS = 1 / 0.9  # an acceleration that a few lost lines give, which can as well stay empty
_WIDEST_CALIBRATION = 64
_NOISE_PLANES = 3
_OTHERWISE = "Reconstruct it first, then denoise the images."


def unfolded(slabs: Sequence[Slab], kept: tuple[int, ...], name: str, noise_scan: Array | None) -> Images | None:
    """Return None for a scan that has lost only a few lines, and cannot be unfolded."""
    orders = {readout_last(slab.sampled) for slab in slabs if slab.has_gaps}
    if len(orders) > 1 or (order := orders.pop()) is None:
        raise InputError(f"{name} is undersampled along every axis, so none can be its readout. {_OTHERWISE}")
    factors = [acceleration(_measured(slab, order)) for slab in slabs]
    try:
        return _Unfolding(slabs, kept, order, name).images(factors, noise_scan)
    except _CannotUnfoldError:
        if max(factors) > _HARMLESS:
            raise
        return None


class _CannotUnfoldError(InputError):
    pass


def _measured(slab: Slab, order: tuple[int, ...]) -> Mask:
    return np.asarray(slab.sampled.transpose(order).any(2))


class _Unfolding:
    """`order` gives the axes of z, y and x that are a, b and the readout."""

    def __init__(self, slabs: Sequence[Slab], kept: tuple[int, ...], order: tuple[int, ...], name: str) -> None:
        self._slabs, self._kept, self._order, self._name = slabs, kept, order, name
        self._back = tuple(np.argsort(order).tolist())
        self._matrix = slabs[0].sampled.shape

    def images(self, factors: list[float], noise_scan: Array | None) -> Images:
        slabs, kept = self._slabs, self._kept
        self._check_coils(max(factors), slabs[0].coil_count)
        middle = min((k for k in range(len(slabs)) if factors[k] > 1), key=lambda k: abs(k - len(slabs) // 2))
        early = {middle: self._lines(slabs[middle])}
        # The unfolded coils share their noise, so the coils' own can only be read before.
        covariance = noise_covariance(_folded_images(early[middle]), noise_scan)
        covariance /= covariance.diagonal().real.max() or 1
        whiten = whitening_matrix(covariance)
        self._check_coils(max(factors), len(whiten))
        noises: dict[int, Tensor] = {}

        def slab_images(index: int) -> Array:
            lines = early.pop(index, None) or self._lines(slabs[index])
            noises[index] = self._fill(lines, slabs[index], whiten).permute(*self._back, 3, 4).contiguous()
            return self._in_place_of(lines.values)

        def work(index: int) -> None:
            target = coils[:, index * kept[0] : (index + 1) * kept[0]]
            np.copyto(target, slab_images(index)) if factors[index] > 1 else transform_into(target, slabs[index])

        if len(slabs) == 1:
            coils = slab_images(0)
        else:
            coils = np.empty((slabs[0].coil_count, len(slabs) * kept[0], *kept[1:]), np.complex64)
            for_each_slice(work, len(slabs))
        gain = self._gain(coils, covariance, noises)
        worst = gain[:, 0].max()
        note = (
            f"{self._name} is accelerated, {max(factors):.2g}-fold with its calibration lines, and was unfolded by "
            f"GRAPPA. Its noise is {np.median(gain[:, 0]):.1f} times that of a full scan, and in places {worst:.1f}."
        )
        return Images(coils, samples_with(covariance) if noise_scan is None else noise_scan, gain, note)

    def _check_coils(self, factor: float, count: int) -> None:
        if factor > count:
            raise _CannotUnfoldError(
                f"{self._name} is undersampled {factor:.2g}-fold, which is too much for its "
                f"{count} working coil{'s' * (count > 1)} to unfold. {_OTHERWISE}"
            )

    def _lines(self, slab: Slab, widest: int | None = None) -> Lines:
        """Transform the readouts, and cut off their oversampling."""
        sampled, (length, kept) = (
            slab.sampled.transpose(self._order),
            (self._matrix[self._order[2]], self._kept[self._order[2]]),
        )
        box = (*(min(n, widest or n) for n in sampled.shape[:2]), sampled.shape[2])
        sampled, kept = central(sampled, box), max(1, round(kept * box[2] / length))
        measured, values = sampled.any(2), np.zeros((slab.coil_count, *box[:2], kept), np.complex64)
        for index, coil in enumerate(values):
            readouts = central(slab.coil(index).transpose(self._order), box)[measured]
            check_no_spikes(readouts, self._name)
            coil[measured] = central(to_images(readouts, (1,)), (kept,))
        return Lines(values, sampled[..., np.arange(kept) * box[2] // kept])

    def _fill(self, lines: Lines, slab: Slab, whiten: Array) -> Tensor:
        others = (
            self._lines(other, _WIDEST_CALIBRATION) for other in ([slab.chosen] if slab.chosen else slab.calibrations())
        )
        for reference in others if slab.chosen else chain([lines], others):
            if calibration := find_calibration(lines, reference):
                return unfold(lines, calibration, whiten)
        factor = acceleration(_measured(slab, self._order))
        raise _CannotUnfoldError(
            f"{self._name} is undersampled {factor:.2g}-fold, and has too few calibration lines side "
            "by side at the centre of k-space. Export it with its reference scan; for an array, give that with "
            f"{option('calibration')}."
        )

    def _in_place_of(self, values: Array) -> Array:
        """Finish the transform. The images take the memory of the lines, which is as large as the scan."""
        coils = values.reshape(-1)[: len(values) * math.prod(self._kept)].reshape(-1, *self._kept)
        for coil, lines in zip(coils, values, strict=True):
            coil[...] = central(to_images(lines, (0, 1)).transpose(self._back), self._kept)
        return coils

    def _gain(self, coils: Array, covariance: Array, noises: dict[int, Tensor]) -> Array:
        combiner, plain, gains = CoilCombiner(coils, covariance), to_tensor(covariance.astype(np.complex64)), {}

        def work(index: int) -> None:
            weights = combiner.coarse_weights(index)
            weights /= np.abs(weights).max()
            slab, depth = divmod(index, self._kept[0])
            places = [
                torch.tensor([depth]),
                *map(torch.linspace, (0, 0), np.subtract(self._kept[1:], 1), weights.shape[2:]),
            ]
            points = [
                (place - n // 2) / whole for place, n, whole in zip(places, self._kept, self._matrix, strict=True)
            ]
            # Along the readout, the kernel was fitted after the oversampling was cut off.
            points[self._order[2]] *= self._matrix[self._order[2]] / self._kept[self._order[2]]
            gains[index] = to_array(
                noise_gain(noises.get(slab, plain[None, None, None]), to_tensor(weights), points, plain)
            )

        for_each_slice(work, coils.shape[1])
        return np.array([gains[index] for index in range(coils.shape[1])])


def _folded_images(lines: Lines) -> Array:
    """Return [coil, plane, y, x] of a few measured planes, whose noise is still that of the coils."""
    if lines.values.shape[3] == 1:
        return to_images(lines.values[:, None, ..., 0], (2, 3))
    counts = lines.sampled.any(2).sum(1)
    rows = np.flatnonzero(2 * counts > counts.max() / 2)
    return to_images(lines.values[:, rows[:: -(-len(rows) // _NOISE_PLANES)]], (2,))
