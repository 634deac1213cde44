"""Voxels together with where they are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.planes import Planes, acquired_planes, choose_planes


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
    sequence_index: tuple[str, str] | None = None
    """The type and the values of a Slicer sequence's index."""
    note: str = ""
    """What the reader had to assume, for the user."""

    @property
    def spacing_mm(self) -> tuple[float, ...]:
        return tuple(np.linalg.norm(self.steps, axis=1).tolist())

    @property
    def directions(self) -> Array:
        return np.asarray(self.steps / np.array(self.spacing_mm)[:, None])

    @property
    def planes(self) -> Planes:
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
        return not np.allclose(self.directions @ self.directions.T, np.eye(3), atol=1e-3)

    @property
    def is_evenly_spaced(self) -> bool:
        """Whether `steps` puts every slice where its DICOM source does, to within the rounding of headers."""
        tolerance = max(0.02, 0.03 * self.spacing_mm[0])
        return all(
            np.linalg.norm(self.origin + k * self.steps[0] - frame.position) <= tolerance
            for k, frame in enumerate(self.sources)
        )
