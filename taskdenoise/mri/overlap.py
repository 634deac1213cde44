"""Anatomy that wraps round and overlaps. The coils see two things in one pixel there, and one map would hide one."""

import numpy as np
import torch
from torch import Tensor

from taskdenoise.core.blur import blur
from taskdenoise.mri.espirit import Sensitivities, length
from taskdenoise.runtime.tensors import to_array, to_tensor

_REACH = 1.5  # pixels
_CHANCE = 2.0  # times the power of noise, which its mean over that reach seldom passes


def following_both(images: Tensor, found: Sensitivities, reference: Tensor) -> Tensor:
    """Return maps of whitened [coil, y, x] images that, where two things overlap, point along their sum."""
    maps = found.maps
    if found.pairs is None:
        return maps
    explained = maps * (maps.conj() * images).sum(0)
    left = images - explained
    rows, columns = (
        torch.linspace(0, coarse - 1, fine).round().long()
        for coarse, fine in zip(found.pairs.shape[:2], images.shape[1:], strict=True)
    )
    y, x = found.pairs.flatten(2).any(2)[rows][:, columns].nonzero().T
    pairs = found.pairs[rows[y], columns[x]]
    hidden = torch.zeros_like(images)
    hidden[:, y, x] = (pairs * (pairs.conj() * left[:, y, x].T[..., None]).sum(1, keepdim=True)).sum(2).T
    hidden_power, left_power = blur(np.array([to_array(_power(part)) for part in (hidden, left)]), _REACH)
    noise = np.quantile(left_power[left_power >= 1e-6 * left_power.max()], 0.3) / (len(left) - 1)  # not in a mask
    chance = float(_CHANCE * noise) + 1e-30
    share = to_tensor(1 - (chance / hidden_power.clip(min=chance)) ** 2)
    y, x = ((share > 1e-3) & (_power(hidden) > 0)).nonzero().T
    both = explained[:, y, x] + share[y, x] * hidden[:, y, x]
    maps[:, y, x] = both / _power(both).sqrt() * torch.exp(-1j * (reference.conj() @ both).angle())
    return maps


def _power(coils: Tensor) -> Tensor:
    return length(coils).square()
