"""Feeding the training loop. A step's batch depends only on the seed and the step's number."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from taskdenoise.core.arrays import Array
from taskdenoise.runtime.tensors import to_tensor

type Batch = dict[str, Tensor]
type Draw = Callable[[Generator], dict[str, Array]]
"""Makes a batch of square patches. It may run in another process, so it must pickle."""


_REST = 16  # fresh batches between two uses of one


class _Jobs[Item, Made](Dataset[Made]):
    def __init__(self, work: Callable[[Item, Generator], Made], items: Sequence[Item], seed: int, first: int) -> None:
        self._work, self._items, self._seed, self._first = work, items, seed, first

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Made:
        return self._work(self._items[index], np.random.default_rng([self._seed, self._first + index]))


def seeded_map[Item, Made](
    work: Callable[[Item, Generator], Made], items: Sequence[Item], seed: int, workers: int, first: int = 0
) -> Iterator[Made]:
    """Give each item random numbers of its own, so that the number of worker processes changes nothing."""
    jobs = _Jobs(work, items, seed, first)
    return iter(DataLoader(jobs, None, num_workers=workers, collate_fn=_unchanged, generator=torch.Generator()))


def on_device(arrays: dict[str, Array], device: torch.device) -> Batch:
    return {name: to_tensor(array).to(device) for name, array in arrays.items()}


def batches(draw: Draw, steps: range, *, seed: int, reuse: int, workers: int, device: torch.device) -> Iterator[Batch]:
    """Yield a batch a step, counting from 0. Each is used `reuse` times, turned another way, to keep a GPU fed."""
    span = (reuse - 1) * _REST
    first = max(0, steps.start // reuse - span)
    drawn = enumerate(seeded_map(_call, [draw] * ((steps.stop - 1) // reuse + 1 - first), seed, workers, first), first)
    kept: dict[int, Batch] = {}
    for step in steps:
        newest, use = divmod(step, reuse)
        while newest not in kept:
            index, arrays = next(drawn)
            kept[index] = on_device(arrays, device)
            kept.pop(index - span - 1, None)
        yield {name: _turned(values, use) for name, values in kept[(newest - use * _REST) % (newest + 1)].items()}


def _turned(values: Tensor, way: int) -> Tensor:
    if values.ndim < 3:
        return values
    return (values.flip(-1) if way & 4 else values).rot90(way, (-2, -1)).contiguous()


def _call(draw: Draw, rng: Generator) -> dict[str, Array]:
    return draw(rng)


def _unchanged[Made](made: Made) -> Made:
    return made
