"""The MRI network for thin slices: a U-Net whose every block also reads the two next slices.

It takes real values in units of white noise: signed ones, stabilised magnitudes, or the part along a known phase.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taskdenoise.runtime.precision import lowered
from taskdenoise.runtime.streaming import Stage, State
from taskdenoise.runtime.thin_blocks import ThinBlock, block_stages, enlarged_and_joined

MODEL = "mri-thin"
_DEPTHS = (1, 1, 2, 1, 2)  # down the three levels, and up again
REACH = 1 + sum(_DEPTHS)
"""In slices each way."""
WIDEST_STEP = 1.95
"""In pixels."""
MULTIPLE = 8
_LARGEST_DETAIL = 24.0


def facts_of(step: float, correlation: float, *, has_floor: bool, is_complex: bool) -> list[float]:
    return [math.log(max(step, 0.5)), 2 * correlation, float(has_floor), float(is_complex)]


class ThinMriNetwork(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.look = nn.ModuleList(nn.Conv2d(16, width, 3, padding=1) for width in widths)
        self.told = nn.ModuleList(nn.Linear(4, width, bias=False) for width in widths)
        self.down = nn.ModuleList([nn.Conv2d(fine, middle, 2, 2), nn.Conv2d(middle, coarse, 2, 2)])
        self.up = nn.ModuleList([nn.ConvTranspose2d(coarse, middle, 2, 2), nn.ConvTranspose2d(middle, fine, 2, 2)])
        self.levels = nn.ModuleList(
            nn.Sequential(*(ThinBlock(width) for _ in range(depth)))
            for width, depth in zip((fine, middle, coarse, middle, fine), _DEPTHS, strict=True)
        )
        self.noise = nn.Conv2d(fine, 12, 3, padding=1)
        with torch.no_grad():
            self.noise.weight *= 0.1

    def stages(self, facts: Tensor, precision: torch.dtype) -> list[Stage]:
        """The first takes [n, 1, y, x] slices, and the last gives their signal. `facts` has rows from `facts_of`."""
        leaving: list[Callable[..., State]] = [
            self._to_middle,
            self._to_coarse,
            *(partial(enlarged_and_joined, layer) for layer in self.up),
            self._finish,
        ]
        levels: Iterable[Any] = zip(self.levels, leaving, strict=True)
        return block_stages(partial(self._begin, facts, precision), levels)

    def _begin(self, facts: Tensor, precision: torch.dtype, state: State, before: Tensor, after: Tensor) -> State:
        """Each level sees the detail of its own scale, in units that keep white noise alike."""
        three, seen = torch.cat([state[0], before, after], 1), []
        for level, (look, told) in enumerate(zip(self.look, self.told, strict=True)):
            folded = F.pixel_unshuffle(three, 2)
            three = folded.unflatten(1, (3, 4)).mean(2)
            mean = three.mean(1, keepdim=True)
            broad = _box(mean)
            # Limited apart, or a strong edge would hide the noise beside it.
            parts = folded - mean, 2 * (mean - broad)
            detail = torch.cat([part.mul(2**level).clamp(-_LARGEST_DETAIL, _LARGEST_DETAIL) for part in parts], 1) / 2
            darkness = facts[:, 2:, None, None] * (2 / (1 + mean.square() / 2))
            shown = torch.cat([detail, darkness, mean.asinh() / 3], 1).contiguous(memory_format=torch.channels_last)
            seen.append(look(shown).add_(told(facts)[..., None, None]).to(precision))
            if not level:
                own = state[0]
                changes = own - F.interpolate(broad, scale_factor=2, mode="bilinear"), own - (before + after) / 2
        return *seen, own, torch.cat(changes, 1).clamp(-_LARGEST_DETAIL, _LARGEST_DETAIL)

    def _to_middle(self, fine: Tensor, middle: Tensor, coarse: Tensor, *kept: Tensor) -> State:
        return self.down[0](fine).add_(middle), coarse, fine, *kept

    def _to_coarse(self, middle: Tensor, coarse: Tensor, *kept: Tensor) -> State:
        return self.down[1](middle).add_(coarse), middle, *kept

    def _finish(self, fine: Tensor, own: Tensor, changes: Tensor) -> State:
        """Shares of the changes spare the features from carrying them."""
        with lowered(fine):
            rest, in_plane, across = F.pixel_shuffle(self.noise(fine).float(), 2).chunk(3, 1)
        return (own - rest - (in_plane + 0.5) * changes[:, :1] - (across + 0.2) * changes[:, 1:],)


def _box(images: Tensor) -> Tensor:
    """The mean of 3 x 3 pixels, several times as fast as torch's pooling."""
    padded = F.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
