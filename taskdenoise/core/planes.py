"""Choosing the plane to denoise in, whatever order and direction the axes are stored in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import MOST_PIXELS_A_SLICE

THICK_SLICES = (2.0, 1.0, 1.0)
"""Stands in for an unknown spacing: slices that may be far apart must not share their faint detail."""
_FARTHEST_NEIGHBOUR_MM = 10.0
_THINNEST_PLANE = 16


@dataclass(frozen=True)
class Planes:
    """A volume seen as a stack of slices."""

    axes: tuple[int, ...]
    """The array's axes in the order slice, row, column."""
    flipped: tuple[int, ...]
    pixel_mm: float
    slice_mm: float
    aspect: float = 1.0
    """The step between rows over the step between columns."""

    def __post_init__(self) -> None:
        for name in ("axes", "flipped"):  # JSON, which carries them to the worker, makes lists of them
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def spacing_mm(self) -> tuple[float, ...]:
        return self.slice_mm, self.pixel_mm * self.aspect**0.5, self.pixel_mm / self.aspect**0.5

    def view(self, volume: Array) -> Array:
        """Return the volume as [slice, row, column], sharing its memory."""
        return np.flip(volume, self.flipped).transpose(self.axes)

    def restore(self, slices: Array) -> Array:
        """The inverse of `view`."""
        return np.flip(slices.transpose(np.argsort(self.axes).tolist()), self.flipped)

    def neighbours(self, index: int, count: int) -> list[int]:
        return nearest_slices(index, count, int(self.slice_mm <= _FARTHEST_NEIGHBOUR_MM))


def nearest_slices(index: int, count: int, step: int) -> list[int]:
    """Return a slice's index, then the two nearest at multiples of `step`. With none, the slice stands in."""
    others = [index + k * step for k in (-1, 1, -2, 2) if step and 0 <= index + k * step < count][:2] or [index]
    return [index, min(others), max(others)]


def acquired_planes(spacing_mm: Sequence[float]) -> Planes:
    """The array's own first axis, as coil data needs."""
    step, row, column = map(float, spacing_mm)
    return Planes((0, 1, 2), (), (row * column) ** 0.5, step, row / column)


def checked_spacing(spacing_mm: Sequence[float]) -> Array:
    try:
        spacing = np.array(spacing_mm, float).reshape(3)
    except (TypeError, ValueError):
        spacing = np.zeros(3)
    if not np.all(np.isfinite(spacing) & (spacing > 0)):
        raise InputError(f"The spacing must be three positive sizes in mm, (z, y, x), not {spacing_mm!r}.")
    return spacing


def choose_planes(shape: Sequence[int], spacing_mm: Sequence[float], directions: Array | None = None) -> Planes:
    """Prefer the axial plane if its pixels are square and fine; else work across the coarsest axis.

    Row k of `directions` points along array axis k in LPS. Without it, the axes are taken to be S, P and L.
    """
    spacing = checked_spacing(spacing_mm)
    towards = np.eye(3) if directions is None else np.asarray(directions, float).T[::-1]
    order = linear_sum_assignment(np.abs(towards), maximize=True)[1].tolist()
    flipped = tuple(axis for k, axis in enumerate(order) if towards[k, axis] < 0)

    def merit(axis: int) -> tuple[int, bool, float]:
        finer, coarser = np.sort(np.delete(spacing, axis))
        square = bool(coarser < 1.15 * finer and coarser < 3 * spacing[axis])
        return min(_THINNEST_PLANE, *np.delete(shape, axis)), square, 0 if square else round(spacing[axis], 3)

    across = max(order, key=merit)
    rows, columns = (axis for axis in order if axis != across)
    if shape[rows] * shape[columns] > MOST_PIXELS_A_SLICE:
        size = f"{shape[columns]} x {shape[rows]}"
        raise InputError(f"A slice has {size} pixels, and the limit is {MOST_PIXELS_A_SLICE:,}. Crop the volume.")
    pixel_mm = float(np.sqrt(spacing[rows] * spacing[columns]))
    return Planes(
        (across, rows, columns), flipped, pixel_mm, float(spacing[across]), float(spacing[rows] / spacing[columns])
    )
