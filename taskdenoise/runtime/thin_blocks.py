"""What the 3D networks share: blocks that also read the two next slices, chained into stages."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taskdenoise.runtime.blocks import Block
from taskdenoise.runtime.precision import lowered
from taskdenoise.runtime.streaming import Stage, State


class ThinBlock(Block):
    """First mixes each pixel's features with those of the same place in the next slices."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.before, self.own, self.after = (nn.Parameter(torch.zeros(width, width, 1, 1)) for _ in range(3))

    def among(self, features: Tensor, before: Tensor, after: Tensor) -> Tensor:
        """It works on rows of pixels, where products are summed in place and nothing is copied."""
        # What is taken from the neighbours is given up by the slice, so that a mean is easy to learn.
        rest = (self.own - self.before - self.after).flatten(1) + torch.eye(len(self.own), device=self.own.device)
        mixed = _rows(features) @ _matrix(rest, features)
        mixed.addmm_(_rows(before), _matrix(self.before, mixed)).addmm_(_rows(after), _matrix(self.after, mixed))
        seen = self.look(_images(mixed, features)).relu_()
        keep = _rows(F.conv2d(seen, self.keep.weight, self.keep.bias).sigmoid_())
        kept = keep * mixed if torch.is_grad_enabled() else mixed.mul_(keep)
        return _images(kept.addmm_(_rows(seen), _matrix(self.add.weight, seen)), features)


def block_stages(
    begin: Callable[..., State], levels: Iterable[tuple[Iterable[Any], Callable[..., State]]]
) -> list[Stage]:
    """Each level holds blocks, and then the step that leads from it to the next."""
    runs = [begin]
    for (*inner, last), leave in levels:
        runs += [*(partial(_block_stage, block, None) for block in inner), partial(_block_stage, last, leave)]
    return [Stage(run, 1) for run in runs]


def enlarged_and_joined(layer: nn.Module, features: Tensor, skipped: Tensor, *kept: Tensor) -> State:
    return layer(features).add_(skipped), *kept


def _block_stage(
    block: ThinBlock, following: Callable[..., State] | None, state: State, before: Tensor, after: Tensor
) -> State:
    with lowered(before):
        state = (block.among(state[0], before, after), *state[1:])
        return following(*state) if following else state


def _rows(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(0, 2)


def _images(rows: Tensor, like: Tensor) -> Tensor:
    return rows.view(len(like), *like.shape[2:], -1).permute(0, 3, 1, 2)


def _matrix(weight: Tensor, like: Tensor) -> Tensor:
    return weight.flatten(1).to(like.dtype).T
