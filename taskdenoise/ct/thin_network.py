"""The `fast` model's network for thin slices: the same U-Net, whose every block also reads the two next slices."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taskdenoise.ct.fast_network import FastNetwork, halved, local_noise_level, pixel_shuffled, tissue_and_noise
from taskdenoise.ct.shared_noise import compared, unlikeness
from taskdenoise.runtime.blocks import Pointwise
from taskdenoise.runtime.precision import lowered
from taskdenoise.runtime.streaming import Stage, State, all_at_once
from taskdenoise.runtime.thin_blocks import ThinBlock, block_stages, enlarged_and_joined

THICKEST_STEP_MM, FINEST_PIXEL_MM = 2.6, 0.3
_TRAINED_MM = {"step": (0.4, THICKEST_STEP_MM), "pixel": (0.25, 1.2)}
_USUAL_MM = {"step": 1.0, "pixel": 0.7}
_IDENTICAL = 0.1


class Voxel(NamedTuple):
    step_mm: float
    pixel_mm: float
    shared_noise: float | None = None
    """The correlation of the noise in adjacent slices, where it is not to be measured."""

    def encoded(self) -> list[float]:
        """Return what the network is told. The sizes are logarithms, kept within those that it has seen."""
        sizes, shared = {"step": self.step_mm, "pixel": self.pixel_mm}, self.shared_noise or 0
        told = [math.log(min(max(sizes[k], low), high) / _USUAL_MM[k]) for k, (low, high) in _TRAINED_MM.items()]
        return [*told, float(self.shared_noise is not None), *map(unlikeness, (shared, shared, shared**4))]


def network_reach(depths: Sequence[int]) -> int:
    """How many slices each way: one for the first filters, and one for each block."""
    return 2 + sum(depths)


class ThinNetwork(FastNetwork):
    """Its new layers start at zero, so it can go on from the weights of the network for single slices.

    It is a chain of stages, each of which reaches one slice further. So a slice's features are computed once.
    """

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__(widths, depths, ThinBlock)
        self.middle_setting, self.coarse_setting = (Pointwise(7, width, bias=False) for width in widths[1:])
        for layer in (self.middle_setting, self.coarse_setting):
            nn.init.zeros_(layer.weight)

    def stages(self, voxels: Tensor, precision: torch.dtype) -> list[Stage]:
        """The first takes [n, 1, y, x] HU, and the last gives their noise. `voxels` holds `Voxel.encoded` rows."""
        levels: list[tuple[Iterable[Any], Callable[..., State]]] = [
            ([self.encode_middle], self._down),
            (self.coarse, partial(enlarged_and_joined, self.up_to_middle)),
            (self.decode_middle, partial(enlarged_and_joined, self.up_to_fine)),
            (self.decode_fine, self._finish),
        ]
        return block_stages(partial(self._begin, voxels, precision), levels)

    def volumes(self, hu: Tensor, voxels: Tensor, precision: torch.dtype) -> Tensor:
        """Denoise [z, n, y, x] HU at once, as training does. Beyond each end lies the mirror image."""
        return hu - all_at_once(self.stages(voxels.repeat(len(hu), 1), precision), hu[:, :, None]).view_as(hu)

    def _begin(self, voxels: Tensor, precision: torch.dtype, state: State, before: Tensor, after: Tensor) -> State:
        centre = state[0]
        hu = torch.cat([centre, before, after], 1)
        half = halved(hu)
        quarter = halved(half)
        unlike, loudest = compared(half[:, [2, 0, 1]])
        # Features pass between slices, so a blank slice must not measure its neighbours in a tiny unit.
        unit_coarse = torch.maximum(local_noise_level(centre), 0.4 * loudest)
        unit_middle = F.interpolate(unit_coarse, scale_factor=2, mode="bilinear")
        unit_fine = F.interpolate(unit_middle, scale_factor=2, mode="bilinear")
        context = tissue_and_noise(quarter, unit_coarse)
        sizes, is_told, told = voxels[:, :, None, None].split([2, 1, 3], 1)
        # Whatever the thickness, a slice's two neighbours are one and the same at the ends of a scan.
        unlike = unlike.lerp(told, is_told * (unlike > _IDENTICAL))
        setting = torch.cat([context, sizes.expand_as(context), unlike * 2 - 3], 1)
        # These filters subtract large, nearly equal numbers, which bfloat16 cannot.
        fine = self.look[0](hu).div_(unit_fine).to(precision)
        middle = self.look[1](half).div_(unit_middle).to(precision)
        coarse = self.look[2](quarter).div_(unit_coarse).add_(self.context(context)).add_(self.coarse_setting(setting))
        with lowered(fine):
            middle = self.down_to_middle(fine).add_(middle)
            middle = middle.add_(F.interpolate(self.middle_setting(setting), scale_factor=2))
        return middle, coarse.to(precision), fine, unit_fine

    def _down(self, middle: Tensor, coarse: Tensor, *kept: Tensor) -> State:
        return self.down_to_coarse(middle).add_(coarse), middle, *kept

    def _finish(self, fine: Tensor, unit: Tensor) -> State:
        return (pixel_shuffled(self.noise(fine).float().mul_(unit)),)
