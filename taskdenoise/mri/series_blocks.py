"""Filtering a series in small blocks that hold every frame."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from taskdenoise.core.arrays import Array, Floats, Progress
from taskdenoise.core.progress import part_of
from taskdenoise.runtime.parallel import for_each_slice
from taskdenoise.runtime.tensors import to_array, to_tensor

type Block = tuple[int, int, int]
type Rule = Callable[..., tuple[Tensor, Tensor]]
"""Takes each series as [voxel, block, frame], and returns the filtered blocks and the weight of each."""

SHIFTS = ((0, 0, 0), (1, 1, 3), (2, 2, 2), (3, 3, 1))  # in quarters of a block
_VALUES_A_TASK = 1 << 18  # which stay in the processor's cache


@cache
def cosines(block: Sequence[int]) -> Floats:
    """Return the orthonormal DCT of a flattened block, as [frequency, voxel]."""
    along = [fft.dct(np.eye(length), axis=0, norm="ortho") for length in block]
    return flattened_product(along)


def as_blocks(series: Tensor, block: Block) -> Tensor:
    """View [z, y, x, frame], which holds whole blocks, as [blocks along z, y, x, then the block's z, y, x, frame]."""
    for axis in (2, 1, 0):
        series = series.unflatten(axis, (-1, block[axis]))
    return series.permute(0, 2, 4, 1, 3, 5, 6)


def filter_blocks(
    rule: Rule, series: Sequence[Floats], block: Block, shifts: Sequence[Block], progress: Progress | None = None
) -> Floats:
    """Apply a rule to shifted tilings of some [z, y, x, frame] series, and return the weighted mean of its results."""
    *shape, frames = series[0].shape
    margins = [(size - 1, size - 1) for size in block]
    padded = [to_tensor(np.pad(each, (*margins, (0, 0)), "symmetric")) for each in series]
    total, weights = torch.zeros_like(padded[0]), torch.zeros_like(padded[0][..., :1])
    tapers = [np.sin(np.pi * (np.arange(size) + 0.5) / size) for size in block]
    window = to_tensor(flattened_product(tapers))[:, None, None]

    def work(parts: list[tuple[slice, ...]], index: int) -> None:
        tilings = (as_blocks(each[parts[index]], block) for each in (total, weights, *padded))
        sums, counts, *given = (each.permute(3, 4, 5, 0, 1, 2, 6) for each in tilings)
        made, weight = rule(*(each.reshape(len(window), -1, frames) for each in given))
        weight = (weight[:, None] * window).view(counts.shape)
        sums.addcmul_(made.view(sums.shape), weight)
        counts += weight

    count = len(shifts)
    for turn, shift in enumerate(shifts):  # the parts of one tiling never overlap, so threads can share the sums
        parts = _parts(shape, frames, block, shift)
        for_each_slice(partial(work, parts), len(parts), part_of(progress, turn / count, (turn + 1) / count))
    inner = tuple(slice(size - 1, size - 1 + length) for size, length in zip(block, shape, strict=True))
    return np.divide(to_array(total)[inner], to_array(weights)[inner])


def flattened_product(factors: Sequence[Array]) -> Floats:
    """A loop, since mypy is very slow over `reduce(np.kron, ...)`."""
    result = factors[0]
    for factor in factors[1:]:
        result = np.kron(result, factor)
    return result.astype(np.float32)


def _parts(shape: Sequence[int], frames: int, block: Block, shift: Sequence[int]) -> list[tuple[slice, ...]]:
    """Cut one tiling of the padded series into boxes of whole blocks."""
    room, cuts = _VALUES_A_TASK // (math.prod(block) * frames), []
    for length, size, quarters in zip(shape[::-1], block[::-1], shift[::-1], strict=True):
        before = size * quarters // 4 if size >= 4 else quarters % size
        count = -(-(length + before) // size)
        pieces = -(-count // max(1, room))
        edges = [size - 1 - before + size * (count * k // pieces) for k in range(pieces + 1)]
        cuts.append(list(map(slice, edges, edges[1:])))
        room //= count
    return list(product(*cuts[::-1]))
