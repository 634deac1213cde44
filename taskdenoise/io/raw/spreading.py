"""Between scattered points and a periodic grid, by a kernel three cells wide."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from taskdenoise.core.arrays import Array

WIDTH = 3
_STEPS = 4096  # of the kernel's table, in a cell


class Spreader:
    """Points are [sample, axis], in cells from the grid's first. `kernel` takes distances in cells.

    A sparse matrix holds the kernel along all axes but the first, which keeps it to a third of the size.
    """

    def __init__(self, points: Array, shape: Sequence[int], kernel: Callable[[Array], Array]) -> None:
        self.shape, count, taps = tuple(shape), len(points), np.arange(WIDTH, dtype=np.int32) - 1
        table = kernel(np.linspace(-0.5, 0.5, _STEPS + 1)[:, None] - taps).astype(np.float32)
        nearest = np.rint(points).astype(np.int32)
        steps = ((points - nearest.astype(np.float32) + 0.5) * _STEPS + 0.5).astype(np.int32)
        self._along_first = table.T.take(steps[:, 0], 1)[..., None]
        cells, weights = nearest[:, :1] % shape[0], np.ones((count, 1), np.float32)
        for axis, length in enumerate(shape[1:], start=1):
            neighbours = (np.arange(length, dtype=np.int32)[:, None] + taps) % length
            cells = (cells[..., None] * length + neighbours.take(nearest[:, axis, None], 0, mode="wrap")).reshape(
                count, -1
            )
            weights = (weights[..., None] * table.take(steps[:, axis, None], 0)).reshape(count, -1)
        starts = np.arange(0, cells.size + 1, cells.shape[1], dtype=np.int32)
        self._matrix = sparse.csr_array((weights.ravel(), cells.ravel(), starts), (count, math.prod(shape)))

    def spread(self, values: Array) -> Array:
        """Take float32 [sample, channel]. Return [*shape, channel]."""
        before, total, after = (
            (self._matrix.T @ (values * weights)).reshape(*self.shape, -1) for weights in self._along_first
        )
        total[:-1] += before[1:]
        total[-1] += before[0]
        total[1:] += after[:-1]
        total[0] += after[-1]
        return np.asarray(total)

    def gather(self, grid: Array) -> Array:
        """The adjoint of `spread`."""
        shifted = (np.roll(grid, 1 - tap, 0).reshape(-1, grid.shape[-1]) for tap in range(WIDTH))
        return np.asarray(sum(w * (self._matrix @ cells) for w, cells in zip(self._along_first, shifted, strict=True)))
