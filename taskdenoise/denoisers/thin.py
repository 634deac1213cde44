"""`fast` on thin slices, where both its network and the natural look work in three dimensions."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from taskdenoise.core.arrays import Floats, Mask
from taskdenoise.core.planes import Planes
from taskdenoise.ct.fast_network import HIGHEST_HU
from taskdenoise.ct.grain import full_sized, half_sized, is_oversampled
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.ct.masks import with_masks_mirrored
from taskdenoise.ct.thin_network import Voxel
from taskdenoise.ct.thin_stream import noise_along
from taskdenoise.denoisers.interface import Analysis, Maps, Scan
from taskdenoise.denoisers.natural_ct import FaintPart, faint_part
from taskdenoise.denoisers.natural_thin import natural_thin, shared_slices
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.streaming import mirrored, widened

_FINEST_PIXEL_MM = 0.3  # below it, noise can be coarser than any that the network has seen


def may_be_halved(planes: Planes) -> bool:
    return planes.pixel_mm < _FINEST_PIXEL_MM


class _Slice(NamedTuple):
    given: Floats
    padding: Mask
    smooth: Floats


class ThinAnalysis(Analysis):
    def __init__(self, runner: Runner, scan: Scan) -> None:
        self._runner, self._scan = runner, scan
        self._voxel = Voxel(scan.planes.slice_mm, scan.planes.pixel_mm)
        samples = (self._prepared(scan.count * k // 6)[0] for k in range(1, 6))
        self._halved = may_be_halved(scan.planes) and sum(is_oversampled(hu, scan.planes.pixel_mm) for hu in samples) > 2

    def maps(self, indices: range, settings: CtSettings) -> Iterator[Maps]:
        reach, count = shared_slices(self._voxel.step_mm), self._scan.count
        needed = widened(indices, reach, count)
        coming = zip(needed, self._smoothed(needed), strict=True)
        slices: dict[int, _Slice] = {}
        parts: dict[int, FaintPart] = {}
        for index in indices:
            while min(index + reach, count - 1) not in parts:
                k, arrived = next(coming)
                slices[k], parts[k] = arrived, faint_part(arrived.given, arrived.smooth, 8 if self._halved else 4)
            given, padding, smooth = slices.pop(index)
            near = [parts[mirrored(index + lag, count)] for lag in range(-reach, reach + 1)]
            maps = {"smooth": smooth, "natural": natural_thin(given, near, self._voxel)}
            for image in maps.values():
                np.copyto(image, np.nan, where=padding)
            parts.pop(index - reach, None)
            slices.pop(index - reach, None)
            yield maps

    def _prepared(self, index: int) -> tuple[Floats, Mask]:
        hu = self._scan.slices[index : index + 1].astype(np.float32, copy=False)
        check_finite(hu, self._scan.name)
        prepared, padding = with_masks_mirrored(hu)
        return prepared[0], padding[0]

    def _smoothed(self, indices: range) -> Iterator[_Slice]:
        waiting: dict[int, tuple[Floats, Mask]] = {}

        def read(index: int) -> Floats:
            prepared = self._prepared(index)
            if index in indices:
                waiting[index] = prepared
            usual = np.minimum(prepared[0], np.float32(HIGHEST_HU))
            return half_sized(usual) if self._halved else usual

        voxel = Voxel(self._voxel.step_mm, self._voxel.pixel_mm * (1 + self._halved))
        noises = self._runner.stream(partial(noise_along, read, self._scan.count, voxel), indices)
        for index, noise in zip(indices, noises, strict=True):
            given, padding = waiting.pop(index)
            smooth = given - (full_sized(noise, given.shape) if self._halved else noise)
            np.copyto(smooth, given, where=padding)
            yield _Slice(given, padding, smooth)
