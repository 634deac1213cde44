"""Which parts of Cartesian k-space were measured, and which were skipped. Needs no torch."""

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Mask


def readout_last(sampled: Mask) -> tuple[int, ...] | None:
    """Return an order of the axes whose last has no gaps, or None. An array need not have its readout along x."""
    for axis in sorted((2, 1, 0), key=lambda axis: sampled.shape[axis] == 1):
        if np.count_nonzero(sampled) > 0.9 * np.count_nonzero(_between_first_and_last(sampled, axis)):
            return (*(other for other in range(3) if other != axis), axis)
    return None


def gaps(lines: Mask) -> tuple[int, ...]:
    """Return how many lines are skipped in a row along each axis of [a, b], in all but the widest tenth of gaps."""
    found = []
    for along in (lines.T, lines):
        row, place = np.nonzero(along)
        widths = (np.diff(place) - 1)[np.diff(row) == 0]
        found.append(int(np.quantile(widths[widths > 0], 0.9, method="higher")) if widths.any() else 0)
    return tuple(found)


def skipped(lines: Mask) -> Mask:
    """Return the lines of [a, b] that lie among measured ones. Empty borders, as of partial Fourier, do not."""
    enclosed = lines
    for _ in range(2):  # where both axes are accelerated, some rows and columns are wholly empty
        enclosed = _between_first_and_last(enclosed, 0) | _between_first_and_last(enclosed, 1)
    at_edges = ndimage.grey_closing(lines, np.add(gaps(lines), 1), mode="wrap")
    return np.asarray((enclosed | at_edges) & ~lines)


def acceleration(lines: Mask) -> float:
    return 1 + int(np.count_nonzero(skipped(lines))) / max(1, int(np.count_nonzero(lines)))


def _between_first_and_last(mask: Mask, axis: int) -> Mask:
    before = np.logical_or.accumulate(mask, axis)
    return np.asarray(before & np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis))
