"""What the user asks to have measured, checked and turned into stacks of slices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.evaluation.observers import OBSERVERS
from taskdenoise.measurement.scans import Scans, Window

NOISE_SIZES = (64, 48, 32)
"""The default is the largest that fits."""
MOST_INSERTS = 100
_SMALLEST_SQUARE, _SMALLEST_IMAGE = 16, 8


@dataclass(frozen=True)
class Insert:
    """A round insert in a phantom.

    Attributes:
        at: A point in it, as an array index (z, y, x) or (y, x). Give the centre of one that is too faint to fit.
        diameter_mm: Needed only for one that is too faint to fit.
        contrast: Its true contrast, for the Fourier d'. By default, that which is measured.
        name: What to call it.
    """

    at: Sequence[float]
    diameter_mm: float | None = None
    contrast: float | None = None
    name: str = ""

    def __post_init__(self) -> None:
        if not (self.diameter_mm is None or 0 < self.diameter_mm < math.inf) or not math.isfinite(self.contrast or 0):
            raise InputError("An insert needs a positive diameter and a finite contrast.")


@dataclass(frozen=True)
class Request:
    """The fields are the arguments of `measure`. Volumes are [z, y, x], and `axis` is the one across their slices."""

    images: Sequence[Array]
    spacing_mm: Sequence[float]
    absent: Sequence[Array] = ()
    truth: Array | None = None
    reference: Array | None = None
    mask: Array | None = None
    inserts: Sequence[Insert] = ()
    noise_at: Sequence[Sequence[float]] = ()
    noise_size: int | None = None
    slices: Sequence[int] | None = None
    observer: str = "npw"
    lcd_ct: bool = False
    unit: str = "HU"
    axis: int = 0

    def __post_init__(self) -> None:
        if np.shape(self.spacing_mm) != (3,) or not all(0 < step < math.inf for step in self.spacing_mm):
            raise InputError(f"The spacing must be three positive sizes in mm, (z, y, x), not {self.spacing_mm!r}.")
        if self.observer not in OBSERVERS:
            raise InputError(f"The observer must be one of {', '.join(OBSERVERS)}, not {self.observer!r}.")
        self._check_volumes()
        count, *plane = self.view(self.images[0]).shape
        if min(plane) < _SMALLEST_IMAGE:
            raise InputError(
                f"A slice has {plane[1]} x {plane[0]} pixels, and must be at least {_SMALLEST_IMAGE} wide."
            )
        if self.slices is not None and not (len(self.slices) == 2 and 0 <= self.slices[0] <= self.slices[1] < count):
            raise InputError(f"{option('slices')} takes a first and a last slice from 0 to {count - 1}.")
        if self.noise_size is not None and not _SMALLEST_SQUARE <= self.noise_size <= min(plane):
            raise InputError(
                f"{option('noise_size')} must be from {_SMALLEST_SQUARE} pixels to the slice's {min(plane)}."
            )
        if self.lcd_ct and not self.absent:
            raise InputError(f"{option('lcd_ct', True)} needs scans without the inserts: give {option('absent')}.")
        if self.mask is not None and self.reference is None:
            raise InputError(f"{option('mask')} limits the error against a reference: give {option('reference')} too.")
        if len(self.inserts) > MOST_INSERTS:
            raise InputError(f"There are {len(self.inserts)} inserts, and the limit is {MOST_INSERTS}.")
        for point in (*(insert.at for insert in self.inserts), *self.noise_at):
            self.place(point)

    def _check_volumes(self) -> None:
        if not self.images:
            raise InputError("Give at least one scan to measure.")
        shape = self.view(self.images[0]).shape
        others = {"truth": self.truth, "reference": self.reference, "mask": self.mask}
        groups = {"scans": self.images, "scans without inserts": self.absent}
        for name, volumes in (groups | {key: [each] for key, each in others.items() if each is not None}).items():
            for volume in volumes:
                count = {"scans without inserts": len(self.view(volumes[0])), "truth": 1}.get(name, shape[0])
                if self.view(volume).shape not in (shape, (count, *shape[1:])) or volume.shape != volumes[0].shape:
                    raise InputError(
                        f"The {name} must lie on one grid with the first scan, of {_size(self.images[0])} voxels, "
                        f"not {_size(volume)}."
                    )
                if volume.dtype.kind not in "biuf" or (volume.dtype.kind == "f" and not np.isfinite(volume).all()):
                    raise InputError(
                        f"The {name} must hold finite real numbers. Of complex images, give the magnitude."
                    )

    def view(self, volume: Array) -> Array:
        """Return a volume as [slice, row, column]."""
        return np.moveaxis(volume, self.axis, 0)

    @cached_property
    def present(self) -> Scans:
        return Scans([self.view(each) for each in self.images], self.pixel_mm)

    @cached_property
    def without(self) -> Scans | None:
        return Scans([self.view(each) for each in self.absent], self.pixel_mm) if self.absent else None

    def slices_for(self, scans: Scans, seed: int, window: Window) -> range:
        """Scans with another number of slices cannot share the user's choice, and start from their own middle."""
        if scans.shape != self.present.shape:
            return scans.slices_like(scans.shape[0] // 2, window)
        return self.chosen_slices or scans.slices_like(seed, window)

    def absent_slices(self, slices: range, window: Window) -> range:
        """Return those that go with these slices of an insert."""
        assert self.without
        return slices if self.without.shape == self.present.shape else self.slices_for(self.without, 0, window)

    @property
    def pixel_mm(self) -> tuple[float, float]:
        rows, columns = np.delete(self.spacing_mm, self.axis).tolist()
        return rows, columns

    @property
    def chosen_slices(self) -> range | None:
        return None if self.slices is None else range(self.slices[0], self.slices[1] + 1)

    @property
    def middle_slice(self) -> int:
        slices = self.chosen_slices or range(self.images[0].shape[self.axis])
        return slices[len(slices) // 2]

    @property
    def true_slice(self) -> Array | None:
        truth = None if self.truth is None else self.view(self.truth)
        return None if truth is None else truth[min(self.middle_slice, len(truth) - 1)]

    def place(self, at: Sequence[float]) -> tuple[int, tuple[float, float]]:
        """Return the slice, and the (row, column), of an array index."""
        shape, index = self.images[0].shape, list(map(float, at))
        if len(index) == 2:
            index.insert(self.axis, self.middle_slice)
        if len(index) != 3 or not all(-0.5 <= k < n - 0.5 for k, n in zip(index, shape, strict=True)):
            shown = ", ".join(f"{k:g}" for k in index[::-1])
            raise InputError(f"The point at x, y, z = {shown} is outside the scan ({_size(self.images[0])}). Move it.")
        seed = round(index.pop(self.axis))
        return seed, (index[0], index[1])

    def index(self, slices: range, centre: Sequence[float]) -> list[float]:
        """The inverse of `place`, in the middle of some slices."""
        return list(np.insert(np.array(centre, float), self.axis, slices[len(slices) // 2]).tolist())

    def recorded(self) -> dict[str, Any]:
        chosen = {name: getattr(self, name) for name in ("unit", "observer", "lcd_ct", "axis")}
        counts = {"scans": len(self.images), "absent_scans": len(self.absent)}
        chosen["slice_shape"] = list(self.view(self.images[0]).shape[1:])
        return {"spacing_mm": list(map(float, self.spacing_mm)), **counts, **chosen}


def _size(volume: Array) -> str:
    return " x ".join(map(str, volume.shape[::-1]))
