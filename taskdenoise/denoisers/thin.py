"""`fast` on thin slices, where both its network and the natural look work in three dimensions."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.core.planes import Planes
from taskdenoise.ct.fast_network import HIGHEST_HU
from taskdenoise.ct.grain import full_sized, half_sized, is_oversampled
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.ct.masks import with_masks_mirrored
from taskdenoise.ct.thin_network import Voxel
from taskdenoise.ct.thin_stream import noise_along
from taskdenoise.denoisers.ct import without_noise_in_padding
from taskdenoise.denoisers.interface import Analysis, Maps
from taskdenoise.denoisers.natural_ct import FaintPart, faint_part
from taskdenoise.denoisers.natural_thin import natural_thin, shared_slices
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.streaming import mirrored, widened

_FINEST_PIXEL_MM = 0.3  # below it, noise can be coarser than any that the network has seen


def may_be_halved(planes: Planes) -> bool:
    return planes.pixel_mm < _FINEST_PIXEL_MM


class _Slices(NamedTuple):
    """The same slice of each volume, as [n, y, x]."""

    given: Floats
    padding: Mask
    smooth: Floats


class ThinAnalysis(Analysis):
    def __init__(self, runner: Runner, volumes: Array, planes: Planes, name: str) -> None:
        """Take [n, slice, y, x]: one scan, or the many small volumes of an evaluation."""
        self._runner, self._volumes, self._name, self._count = runner, volumes, name, volumes.shape[1]
        self._voxel = Voxel(planes.slice_mm, planes.pixel_mm)
        samples = (self._prepared(self._count * k // 6)[0][0] for k in range(1, 6))
        self._halved = may_be_halved(planes) and sum(is_oversampled(hu, planes.pixel_mm) for hu in samples) > 2

    def maps(self, indices: range, settings: CtSettings) -> Iterator[Maps]:
        return ({name: images[0] for name, images in maps.items()} for maps in self.maps_of_all(indices))

    def maps_of_all(self, indices: range) -> Iterator[Maps]:
        reach, cell = shared_slices(self._voxel.step_mm), 8 if self._halved else 4
        needed = widened(indices, reach, self._count)
        coming = zip(needed, self._smoothed(needed), strict=True)
        slices: dict[int, _Slices] = {}
        parts: dict[int, list[FaintPart]] = {}
        for index in indices:
            while min(index + reach, self._count - 1) not in parts:
                k, slices[k] = next(coming)
                parts[k] = [faint_part(given, smooth, cell) for given, _, smooth in zip(*slices[k], strict=True)]
            given, padding, smooth = slices.pop(index)
            near = zip(*(parts[mirrored(index + lag, self._count)] for lag in range(-reach, reach + 1)), strict=True)
            natural = np.array([natural_thin(*each, self._voxel) for each in zip(given, near, strict=True)])
            for images in (smooth, natural):
                np.copyto(images, np.nan, where=padding)
            parts.pop(index - reach, None)
            slices.pop(index - reach, None)
            yield {"smooth": smooth, "natural": natural}

    def _prepared(self, index: int) -> tuple[Floats, Mask]:
        hu = self._volumes[:, index].astype(np.float32, copy=False)
        check_finite(hu, self._name)
        return with_masks_mirrored(hu)

    def _smoothed(self, indices: range) -> Iterator[_Slices]:
        waiting: dict[int, tuple[Floats, Mask]] = {}

        def read(index: int) -> Floats:
            prepared = self._prepared(index)
            if index in indices:
                waiting[index] = prepared
            usual = np.minimum(prepared[0], np.float32(HIGHEST_HU))
            return half_sized(usual) if self._halved else usual

        voxel = Voxel(self._voxel.step_mm, self._voxel.pixel_mm * (1 + self._halved))
        noises = self._runner.stream(partial(noise_along, read, self._count, voxel), indices)
        for index, noise in zip(indices, noises, strict=True):
            given, padding = waiting.pop(index)
            smooth = given - (full_sized(noise, given.shape[1:]) if self._halved else noise)
            yield _Slices(given, padding, without_noise_in_padding(given, smooth, padding))
