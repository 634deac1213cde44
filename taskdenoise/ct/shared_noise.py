"""How much of their noise adjacent slices share. Volume files give no thickness, and this is what matters of it."""

import math
from collections.abc import Container

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from taskdenoise.core.arrays import Array
from taskdenoise.ct.fast_network import halved
from taskdenoise.ct.masks import with_masks_mirrored
from taskdenoise.runtime.tensors import to_tensor

_FALL = 2 * math.log(2)  # for a Gaussian profile, whose width at half its height is the thickness
_CORRELATIONS = (0.01, 0.97)
_TISSUE_HU = (-300, 300)


def correlation_of(thickness_mm: float, step_mm: float) -> float:
    """Return the correlation of the noise in adjacent slices of this thickness."""
    return math.exp(-_FALL * (step_mm / thickness_mm) ** 2)


class Thickness:
    """Reads the thickness of two or more [slice, y, x] from a few of them, by the measure that the network uses."""

    def __init__(self, slices: Array, step_mm: float) -> None:
        self._slices, self._step_mm = slices, step_mm
        self._unread, self._found = {max(1, len(slices) * k // 6) for k in range(1, 6)}, list[float]()

    def among(self, indices: Container[int]) -> float | None:
        """Return it in mm, from those samples that these slices hold and any read before. Blank ones give none."""
        for index in [index for index in self._unread if index in indices]:
            self._unread.remove(index)
            self._found += _correlations(to_tensor(with_masks_mirrored(self._slices[index - 1 : index + 1])[0]))
        if not self._found:
            return None
        correlation = np.clip(np.median(self._found), *_CORRELATIONS)
        return float(f"{self._step_mm * math.sqrt(-_FALL / math.log(correlation)):.3g}")


def _correlations(pair: Tensor) -> list[float]:
    """Return that of [2, y, x] HU, in soft tissue if there is any, or none."""
    if min(pair.shape[1:]) < 8:
        return []
    half = halved(pair[None, :, : pair.shape[1] // 8 * 8, : pair.shape[2] // 8 * 8])
    (unlike, loudest), hu = compared(half), halved(halved(half[:, :1]))
    is_noisy = loudest > 0.5
    in_tissue = is_noisy & (hu > _TISSUE_HU[0]) & (hu < _TISSUE_HU[1])
    chosen = unlike[in_tissue if in_tissue.any() else is_noisy]
    return [1 - float(chosen.median()) ** 2 / 2] if len(chosen) else []


def unlikeness(correlation: float) -> float:
    """Return the size of the difference of two noises that correlate so much, over the size of each."""
    return math.sqrt(2 * (1 - correlation))


def compared(half: Tensor) -> tuple[Tensor, Tensor]:
    """Take [n, slice, y, x] consecutive slices at half their size, and judge their texture at an eighth of it.

    Return the `unlikeness` of each two adjacent ones and then of those that lie two apart, and the most HU.
    """
    rows = half[..., ::2, :] - half[..., 1::2, :]
    detail = rows[..., ::2] - rows[..., 1::2]
    sizes = torch.cat([detail[:, 1:] - detail[:, :-1], detail[:, 2:] - detail[:, :-2], detail], 1).abs_()
    local = halved(sizes.sqrt_()).contiguous(memory_format=torch.channels_last)  # roots, so edges count for little
    for size, rim in (((7, 1), (3, 0)), ((1, 7), (0, 3))):
        local = F.avg_pool2d(local, size, 1, rim, count_include_pad=False)
    differences, own = (local + 0.1).tensor_split([-half.shape[1]], 1)
    return (differences / own.mean(1, keepdim=True)).square(), own.amax(1, keepdim=True).square()
