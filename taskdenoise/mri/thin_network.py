"""The network that joins thin slices, once each has been denoised with its two neighbours.

It averages the errors that differ from slice to slice, which show as bands in reformats, and gives back faint
structure that only several slices together can show. Values are in units of white noise.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taskdenoise.runtime.blocks import Block

MODEL = "mri-thin"
REACH = 2
"""In slices each way."""
WIDEST_STEP = 1.95
"""In pixels."""
_LARGEST_DETAIL = 12.0  # the network sees no more contrast than this, so no SNR is new to it


class ThinMriNetwork(nn.Module):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.look = nn.Conv2d(4 * (4 * REACH + 2) + 2, width, 3, padding=1)
        self.told = nn.Linear(2, width)
        self.fine = Block(width)
        self.down, self.up = nn.Conv2d(width, width, 2, 2), nn.ConvTranspose2d(width, width, 2, 2)
        self.coarse = nn.Sequential(*(Block(width) for _ in range(blocks)))
        self.change = nn.Conv2d(width, 4 * 5, 1)
        with torch.no_grad():
            self.change.weight *= 0.1

    def forward(self, first: Tensor, removed: Tensor, facts: Tensor) -> Tensor:
        """Return the [n, y, x] change to the middle of [n, 5, y, x] first results, given what was removed from each.

        `facts` has a row from `facts_of` for each.
        """
        own = first[:, REACH : REACH + 1]
        near, far = (_limited(first[:, [REACH - lag, REACH + lag]] - own) for lag in (1, 2))
        coarse = F.avg_pool2d(own, 2)
        detail = _limited(own - F.interpolate(coarse, scale_factor=2, mode="bilinear"))
        removed = _limited(removed)
        shown = F.pixel_unshuffle(torch.cat([near, far, detail, removed], 1).asinh(), 2)
        darkness = facts[:, 2:, None, None] / (1 + coarse.square() / 2)
        seen = self.look(torch.cat([shown, darkness], 1).contiguous(memory_format=torch.channels_last))
        seen = self.fine(seen.add_(self.told(facts[:, :2])[..., None, None]))
        seen = self.up(self.coarse(self.down(seen))).add_(seen)
        rest, *shares = F.pixel_shuffle(self.change(seen), 2).unbind(1)
        # Shares of these spare the features from carrying them.
        parts = near.mean(1), far.mean(1), removed[:, REACH], removed[:, REACH - 1 : REACH + 2 : 2].mean(1)
        return rest + sum(share * part for share, part in zip(shares, parts, strict=True))


def facts_of(step: float, correlation: float, *, has_floor: bool, is_complex: bool) -> list[float]:
    return [math.log(max(step, 0.5)), 2 * correlation, float(has_floor), float(is_complex)]


def _limited(values: Tensor) -> Tensor:
    return values.clamp(-_LARGEST_DETAIL, _LARGEST_DETAIL)
