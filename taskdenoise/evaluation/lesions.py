"""Simulated lesions, and the region of a scan round one. Needs no torch."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import Planes
from taskdenoise.ct.simulation import mixed_along_z

KINDS = ("low-contrast", "calcification", "disc", "sphere")
DEFAULT_CONTRAST_HU = {"low-contrast": 10.0, "calcification": 60.0, "disc": 10.0, "sphere": 10.0}
DEFAULT_CONTRAST_IN_NOISE = {"low-contrast": 0.5, "calcification": 2.0, "disc": 0.5, "sphere": 0.5}
_GAUSSIAN_PIXELS = {"low-contrast": 4.0, "calcification": 1.0}
_LARGEST_RADIUS_PIXELS = 48
_SUBSLICES = (np.arange(15) - 7) / 15


@dataclass(frozen=True)
class Lesion:
    """A lesion to simulate, as `Lesion("liver", (40, 250, 160), "sphere", contrast=-15, diameter_mm=6)`.

    Attributes:
        name: What the results call it.
        at: The voxel, as an array index (z, y, x).
        kind: "low-contrast", "calcification", "disc" or "sphere".
        contrast: At its centre, in the image's units. None takes a default for the kind and the modality.
        diameter_mm: Of a disc or sphere.
        contrast_in_noise: For MRI, whose units are arbitrary: the contrast in standard deviations of the scan's noise.
    """

    name: str
    at: tuple[int, ...]
    kind: str = "low-contrast"
    contrast: float | None = None
    diameter_mm: float = 8.0
    contrast_in_noise: float | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"The lesion's kind must be one of {', '.join(KINDS)}, not {self.kind!r}.")
        try:  # plain numbers, which JSON can carry
            object.__setattr__(self, "at", tuple(map(operator.index, self.at)))
            for name in ("contrast", "diameter_mm", "contrast_in_noise"):
                object.__setattr__(self, name, None if (value := getattr(self, name)) is None else float(value))
        except (TypeError, ValueError):
            raise InputError(f'"{self.name}" needs whole voxel indices (z, y, x), and numbers for the rest.') from None
        if not (0 < self.diameter_mm < math.inf and abs(self.contrast or self.contrast_in_noise or 0) < 1e30):
            raise InputError(f'"{self.name}" needs a positive diameter and a finite contrast.')

    @property
    def description(self) -> str:
        """The same for all lesions that differ only in name and place."""
        size = f" of {self.diameter_mm:g} mm" * (self.kind not in _GAUSSIAN_PIXELS)
        if self.contrast is None and self.contrast_in_noise is not None:
            return f"{self.kind}{size} at {self.contrast_in_noise:g} times the noise"
        return f"{self.kind}{size}" + ("" if self.contrast is None else f" at {self.contrast:g}")


@dataclass(frozen=True)
class Site:
    """A lesion in a stack of [slice, row, column]."""

    lesion: Lesion
    index: tuple[int, ...]
    spacing_mm: tuple[float, ...]

    @property
    def radius(self) -> int:
        """In pixels, out to where the lesion has faded."""
        if self.lesion.kind in _GAUSSIAN_PIXELS:
            return math.ceil(3 * _GAUSSIAN_PIXELS[self.lesion.kind])
        return math.ceil(self.lesion.diameter_mm / 2 / min(self.spacing_mm[1:]))

    def shape(self, size: int, slices: Sequence[int]) -> Floats:
        """Return the lesion at unit contrast in each of these slices, centred on pixel `size // 2`."""
        y, x = np.mgrid[:size, :size] - size // 2
        offsets = np.array(slices) - self.index[0]
        if self.lesion.kind in _GAUSSIAN_PIXELS:
            image = np.exp(-(y**2 + x**2) / (2 * _GAUSSIAN_PIXELS[self.lesion.kind] ** 2))
            return np.asarray((offsets == 0)[:, None, None] * image, np.float32)
        radius, in_plane = self.lesion.diameter_mm / 2, np.hypot(y * self.spacing_mm[1], x * self.spacing_mm[2])
        if self.lesion.kind == "disc":
            radii = np.where(offsets == 0, radius, 0)[:, None]
        else:  # averaged through each slice's thickness
            radii = np.sqrt((radius**2 - ((offsets[:, None] + _SUBSLICES) * self.spacing_mm[0]) ** 2).clip(min=0))
        radii = radii[..., None, None]
        covered = np.clip((radii - in_plane) / min(self.spacing_mm[1:]) + 0.5, 0, 1) * (radii > 0)
        return np.asarray(covered.mean(1), np.float32)

    def as_scanned(self, size: int, slices: range, profile: Floats) -> Floats:
        """As `shape`, in three dimensions, seen by slices that take these shares of each other.

        A sphere loses contrast to a thick slice. The other kinds have their contrast in their middle slice.
        """
        reach, middle = len(profile) // 2, self.index[0]
        wider = range(slices.start - reach, slices.stop + reach)
        solid = self.shape(size, wider)
        if self.lesion.kind in _GAUSSIAN_PIXELS:
            width_mm = _GAUSSIAN_PIXELS[self.lesion.kind] * min(self.spacing_mm[1:])
            faces_mm = (np.arange(wider.start, wider.stop + 1) - middle - 0.5) * self.spacing_mm[0]
            solid = (
                np.diff(special.ndtr(faces_mm / width_mm)).astype(np.float32)[:, None, None]
                * solid[wider.index(middle)]
            )
        seen = mixed_along_z(solid, profile)
        return seen if self.lesion.kind == "sphere" else seen / seen[slices.index(middle)].max()


def locate(lesion: Lesion, shape: Sequence[int], planes: Planes, spacing_mm: Sequence[float]) -> Site:
    """Find the lesion in `planes.view` of a volume, and refuse one that does not lie wholly inside."""
    if len(lesion.at) != len(shape):
        raise InputError(f'"{lesion.name}" needs three indices, (z, y, x), not {lesion.at}.')
    if not all(0 <= k < n for k, n in zip(lesion.at, shape, strict=True)):
        size = " x ".join(map(str, shape[::-1]))
        raise InputError(f'"{lesion.name}" is at voxel {tuple(lesion.at[::-1])}, outside the volume ({size}). Move it.')
    index = tuple(shape[a] - 1 - lesion.at[a] if a in planes.flipped else lesion.at[a] for a in planes.axes)
    site = Site(lesion, index, tuple(spacing_mm[axis] for axis in planes.axes))
    if site.radius > _LARGEST_RADIUS_PIXELS:
        raise InputError(f'"{lesion.name}" is over {2 * _LARGEST_RADIUS_PIXELS} pixels wide. Make it smaller.')
    if not all(
        site.radius <= k < shape[axis] - site.radius for k, axis in zip(index[1:], planes.axes[1:], strict=True)
    ):
        raise InputError(f'"{lesion.name}" crosses the edge of the image. Move it {site.radius} pixels from the edge.')
    return site


def region(images: Array, centre: Sequence[int], size: int) -> Array:
    """Return the square round a (row, column) of the last two axes, mirrored where it passes an edge."""
    rows, columns = (
        np.pad(np.arange(n), size, mode="symmetric")[k + size - size // 2 :][:size]
        for k, n in zip(centre, images.shape[-2:], strict=True)
    )
    return images[..., rows[:, None], columns]
