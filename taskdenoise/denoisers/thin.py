"""`fast` on thin slices, where both its network and the natural look work in three dimensions."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.core.planes import Planes
from taskdenoise.ct.fast_network import HIGHEST_HU
from taskdenoise.ct.grain import full_sized, half_sized, is_oversampled
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.ct.masks import with_masks_mirrored
from taskdenoise.ct.networks import FastNetworks
from taskdenoise.ct.shared_noise import Thickness, correlation_of
from taskdenoise.ct.thin_network import FINEST_PIXEL_MM, Voxel
from taskdenoise.ct.thin_stream import noise_along
from taskdenoise.denoisers.ct import with_padding_marked, without_noise_in_padding
from taskdenoise.denoisers.interface import Analysis, Maps
from taskdenoise.denoisers.natural_ct import look_device
from taskdenoise.denoisers.natural_thin import natural_stages
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.streaming import State, slab_length, streamed
from taskdenoise.runtime.tensors import to_array, to_tensor


def may_be_halved(planes: Planes) -> bool:
    """With finer pixels, noise can be coarser than any that the network has seen."""
    return planes.pixel_mm < FINEST_PIXEL_MM


class ThinAnalysis(Analysis):
    def __init__(self, runner: Runner, volumes: Array, planes: Planes, name: str, settings: CtSettings) -> None:
        """Take [n, slice, y, x]: one scan, or the many small volumes of an evaluation."""
        self._runner, self._volumes, self._name, self._count = runner, volumes, name, volumes.shape[1]
        self._thickness_mm = settings.slice_thickness_mm
        shared = correlation_of(self._thickness_mm, planes.slice_mm) if self._thickness_mm else None
        self._voxel = Voxel(planes.slice_mm, planes.pixel_mm, shared)
        samples = (self._prepared(self._count * k // 6)[0][0] for k in range(1, 6))
        self._halved = may_be_halved(planes) and sum(is_oversampled(hu, planes.pixel_mm) for hu in samples) > 2
        self._read_thickness, self._done = Thickness(volumes[0], planes.slice_mm), set[int]()

    def maps(self, indices: range, settings: CtSettings) -> Iterator[Maps]:
        for index, maps in zip(indices, self.maps_of_all(indices), strict=True):
            self._done.add(index)
            yield {name: images[0] for name, images in maps.items()}

    def maps_of_all(self, indices: range) -> Iterator[Maps]:
        return ({"natural": both[0], "smooth": both[1]} for both in self._runner.stream(self._looks, indices))

    def found(self, settings: CtSettings) -> dict[str, object]:
        return {"SliceThickness": self._thickness_mm} if self._thickness_mm else {}

    def summary(self) -> dict[str, Any]:
        """A preview's slices arrive one by one, so the thickness is read from those that are done."""
        return {"slice_thickness_mm": self._thickness_mm or self._read_thickness.among(self._done)}

    def _prepared(self, index: int) -> tuple[Floats, Mask]:
        hu = self._volumes[:, index]
        check_finite(hu, self._name)
        return with_masks_mirrored(hu)

    def _looks(self, networks: FastNetworks, device: torch.device, indices: range) -> Iterator[Tensor]:
        stages, slab = natural_stages(self._voxel, 8 if self._halved else 4), slab_length(look_device(device))
        smoothed = partial(self._smoothed, networks, device)
        for natural, _, smooth, padding in streamed(stages, smoothed, indices, self._count, slab):
            yield with_padding_marked(natural, smooth, padding)

    def _smoothed(self, networks: FastNetworks, device: torch.device, indices: range) -> Iterator[State]:
        """Yield each slice as the network takes it, its smooth result and its padding."""
        assert networks.thin
        waiting: dict[int, list[Tensor]] = {}

        def read(index: int) -> Tensor:
            prepared = [to_tensor(each).to(look_device(device)).float() for each in self._prepared(index)]
            if index in indices:
                waiting[index] = prepared
            usual = prepared[0].clip(max=HIGHEST_HU)
            return (to_tensor(half_sized(to_array(usual))) if self._halved else usual).to(device)

        voxel = self._voxel._replace(pixel_mm=self._voxel.pixel_mm * (1 + self._halved))
        noises = noise_along(networks.thin, read, self._count, voxel, device, indices)
        for index, found in zip(indices, noises, strict=True):
            given, padding = waiting.pop(index)
            noise = to_tensor(full_sized(to_array(found), given.shape[1:])) if self._halved else found
            yield given, without_noise_in_padding(given, given - noise.to(given.device), padding), padding
