"""Running a local filter over a large slice piece by piece, with the result that one pass would give."""

from collections.abc import Callable
from itertools import product

import numpy as np

from taskdenoise.core.arrays import Array

_LARGEST_WHOLE = 768
_TILE = 512


def tiled(apply: Callable[[Array], Array], images: Array, *, reach: int, multiple: int) -> Array:
    """Apply a filter that looks `reach` pixels to each side, and needs sizes that `multiple` divides.

    It takes [n, channel, y, x] and gives [n, y, x].
    """
    height, width = images.shape[-2:]
    if height % multiple or width % multiple:
        images = np.pad(images, ((0, 0), (0, 0), (0, -height % multiple), (0, -width % multiple)), mode="symmetric")
    result = None
    for (rows, kept_rows), (columns, kept_columns) in product(*(_spans(n, reach) for n in images.shape[-2:])):
        piece = apply(images[..., rows, columns])
        if result is None:
            result = np.empty((len(images), *images.shape[-2:]), piece.dtype)
        result[:, rows, columns][:, kept_rows, kept_columns] = piece[:, kept_rows, kept_columns]
    assert result is not None
    return result[:, :height, :width]


def _spans(length: int, reach: int) -> list[tuple[slice, slice]]:
    """Return each piece's range, and the range inside the piece that is kept."""
    if length <= _LARGEST_WHOLE:
        return [(slice(None), slice(None))]
    starts = [(start, max(0, start - reach)) for start in range(0, length, _TILE)]
    return [(slice(low, start + _TILE + reach), slice(start - low, start - low + _TILE)) for start, low in starts]
