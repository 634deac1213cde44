"""Training targets: normal-dose slices with their own noise taken out.

A network trained towards the slices as they are learns to keep real scanner noise. The cleaner is
classical, so training does not depend on earlier weights: Wiener shrinkage of overlapping 3D DCT blocks,
with each frequency's noise read from the scan's flattest soft tissue.
"""

import numpy as np
import torch
from scipy import fft
from torch import Tensor
from torch.nn import functional as F

from taskdenoise.core.arrays import Floats
from taskdenoise.core.blur import blur
from taskdenoise.runtime.tensors import to_array, to_tensor

_BLOCK = 8
_SOFT_TISSUE_HU = (-200, 250)
_FEWEST_FLAT_BLOCKS = 50
# Noise is lower in lung than where it was measured, and lung and bone have real texture that looks like it.
_SHARE_OUTSIDE_SOFT_TISSUE = 0.4


def clean_slab(hu: Floats) -> Floats:
    """Return any number of [z, y, x] slices, cleaned in runs that overlap by half and fade into each other."""
    total, weight = np.zeros_like(hu), np.zeros((len(hu), 1, 1), np.float32)
    last = max(0, len(hu) - _BLOCK)
    for turn, start in enumerate([*range(0, last, _BLOCK // 2), last]):
        run, shift = slice(start, start + _BLOCK), 2 * (turn % 2)  # sparser blocks do, if each run's lie elsewhere
        shifted = np.pad(hu[run], ((0, 0), (shift, 0), (shift, 0)), mode="reflect")
        fade = np.hanning(len(shifted) + 2)[1:-1, None, None].astype(np.float32)
        total[run] += fade * clean_run(shifted, stride=4)[:, shift:, shift:]
        weight[run] += fade
    return total / weight


def clean_run(hu: Floats, stride: int = 2) -> Floats:
    """Return a few consecutive [z, y, x] slices, cleaned. With no soft tissue to measure, they are unchanged."""
    height, width = hu.shape[1:]
    padded = np.pad(
        hu, ((0, 0), (_BLOCK, _BLOCK + -height % stride), (_BLOCK, _BLOCK + -width % stride)), mode="reflect"
    )
    flat = _flat_blocks(to_tensor(blur(padded, 2.0)), stride)
    if flat.sum() < _FEWEST_FLAT_BLOCKS:
        return hu
    spectra = _analyse(to_tensor(padded), stride)
    noise = spectra[:, :, flat].abs().median(-1).values[..., None, None] / 0.6745 + 1e-3
    noise[0, 0] = 1e-3  # a block's mean is signal
    pilot = _analyse(_synthesise(spectra, (spectra.abs() > 2.7 * noise).float(), stride), stride).square()
    cleaned = to_array(_synthesise(spectra, pilot / (pilot + noise**2), stride))
    cleaned = cleaned[:, _BLOCK : _BLOCK + height, _BLOCK : _BLOCK + width]
    soft = blur((cleaned > _SOFT_TISSUE_HU[0]) & (cleaned < _SOFT_TISSUE_HU[1]), 1.0)
    share = _SHARE_OUTSIDE_SOFT_TISSUE + (1 - _SHARE_OUTSIDE_SOFT_TISSUE) * soft
    return np.asarray(hu + share * (cleaned - hu), np.float32)


def _flat_blocks(smooth: Tensor, stride: int) -> Tensor:
    highest = F.max_pool2d(smooth, _BLOCK, stride).amax(0)
    lowest = -F.max_pool2d(-smooth, _BLOCK, stride).amax(0)
    soft = (lowest > _SOFT_TISSUE_HU[0]) & (highest < _SOFT_TISSUE_HU[1])
    spread = highest - lowest
    return soft & (spread <= spread[soft].quantile(0.3)) if soft.any() else soft


def _dct(length: int) -> Tensor:
    return to_tensor(fft.dct(np.eye(length, dtype=np.float32), axis=0, norm="ortho"))


def _block_basis() -> Tensor:
    return torch.einsum("uy,vx->uvyx", _dct(_BLOCK), _dct(_BLOCK)).reshape(-1, 1, _BLOCK, _BLOCK)


def _analyse(slices: Tensor, stride: int) -> Tensor:
    return F.conv2d(torch.tensordot(_dct(len(slices)), slices, 1)[:, None], _block_basis(), stride=stride)


def _synthesise(spectra: Tensor, gains: Tensor, stride: int) -> Tensor:
    """Average the overlapping blocks, trusting most those that kept least noise."""
    trust = 1 / gains.square().sum((0, 1), keepdim=True).clamp(min=1)
    total = F.conv_transpose2d(spectra * gains * trust, _block_basis(), stride=stride)
    weight = F.conv_transpose2d(trust, torch.ones(1, 1, _BLOCK, _BLOCK), stride=stride)
    return torch.tensordot(_dct(len(spectra)).T, (total / weight)[:, 0], 1)
