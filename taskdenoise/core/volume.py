"""Voxels together with where they are."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import THICK_SLICES, Planes, acquired_planes, choose_planes

if TYPE_CHECKING:
    from taskdenoise.mri.noise_model import KnownNoise

_SMALLEST_MM, _LARGEST_MM = 1e-9, 1e9
_LEAST_TILT = 0.008  # half a degree, the finest step of a gantry
_ROUNDING_MM = 0.18  # of two positions, each to a tenth of a millimetre along every axis


def position_tolerance_mm(slice_mm: float) -> float:
    """Return how far the rounding of headers can move a slice. A missing slice moves some by a third of the step."""
    return min(0.25 * slice_mm, max(_ROUNDING_MM, 0.03 * slice_mm))


@dataclass(frozen=True)
class DicomFrame:
    """The source of one slice."""

    path: Path
    index: int
    position: tuple[float, ...]


@dataclass(frozen=True)
class Volume:
    voxels: Array
    """[z, y, x], or [coil, z, y, x]."""
    steps: Array
    """Row k is the step in LPS mm along z, y or x. Under gantry tilt the rows are not at right angles."""
    origin: Array
    name: str
    modality: str = ""
    patient: str = ""
    sources: tuple[DicomFrame, ...] = ()
    noise_scan: Array | None = None
    time_step: float = 1.0
    """In seconds, between the frames of a 4D file."""
    note: str = ""
    """What the reader had to assume, for the user."""
    unit: str = ""
    """Of the values, where the file states one that is not HU."""
    component: str = ""
    """Of MR, where the file states it: magnitude, phase, real, imaginary, or a map such as that of ADC."""
    diffusion: tuple[float, ...] = ()
    """The b-value in s/mm2 and the gradient's direction in LPS, where DICOM gives them."""
    header: object = None
    """What a volume file's reader keeps, so that an output in that format has the same space, units and timing."""
    noise_gain: Array | None = None
    """Of coils whose noise was mixed by unfolding, or by completing partial Fourier: see `CoilScan`."""
    known_noise: "KnownNoise | None" = None
    """What the user says of an MR scan's noise. Its volumes lie as `slices` do."""
    has_spacing: bool = True
    """False for a bare array, whose `steps` only stand in."""

    @property
    def spacing_mm(self) -> tuple[float, ...]:
        return tuple(np.linalg.norm(self.steps, axis=1).tolist())

    @property
    def directions(self) -> Array:
        return np.asarray(self.steps / np.array(self.spacing_mm)[:, None])

    @property
    def planes(self) -> Planes:
        if not self.has_spacing:
            is_reversed = self.voxels.ndim == 3 and self.steps[0, 2] < 0  # as Slicer may reopen it
            return replace(acquired_planes(THICK_SLICES), flipped=(0,) if is_reversed else ())
        if self.voxels.ndim == 4:
            return acquired_planes(self.spacing_mm)
        return choose_planes(self.voxels.shape, self.spacing_mm, self.directions)

    @property
    def slices(self) -> Array:
        """The voxels as `planes` sees them."""
        return self.voxels if self.voxels.ndim == 4 else self.planes.view(self.voxels)

    def lies_on(self, other: "Volume") -> bool:
        same_grid = np.allclose(self.steps, other.steps, atol=1e-3) and np.allclose(
            self.origin, other.origin, atol=0.05
        )
        return self.voxels.shape == other.voxels.shape and same_grid

    @property
    def is_sheared(self) -> bool:
        return not np.allclose(self.directions @ self.directions.T, np.eye(3), atol=_LEAST_TILT)

    @property
    def is_evenly_spaced(self) -> bool:
        """Whether `steps` puts every slice where its DICOM source does, to within the rounding of headers."""
        tolerance = position_tolerance_mm(self.spacing_mm[0])
        return all(
            np.linalg.norm(self.origin + k * self.steps[0] - frame.position) <= tolerance
            for k, frame in enumerate(self.sources)
        )


def check_placed(volume: Volume) -> None:
    """Refuse the geometry of a damaged header."""
    with np.errstate(all="ignore"):
        sizes = volume.spacing_mm[::-1]
        is_sized = all(_SMALLEST_MM < size < _LARGEST_MM for size in sizes)
        if is_sized and abs(np.linalg.det(volume.directions)) > 0.01 and np.abs(volume.origin).max() < _LARGEST_MM:
            return
    shown = " x ".join(f"{size:g}" for size in sizes)
    raise InputError(f"The header of {volume.name} gives its voxels of {shown} mm no place in space. Export it again.")
