"""Raw MR data in the form that a Slicer scene keeps it."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints
from taskdenoise.mri.checks import check_no_spikes
from taskdenoise.mri.sources import without_phase


@dataclass(frozen=True)
class CoilSet:
    ARRAYS: ClassVar = ("magnitude", "coils", "whitened", "noise_gain")

    magnitude: Array
    """[z, y, x], which the user sees."""
    coils: Array | None
    """Complex [z, y, x, coil], in any order in memory; None if the file held only magnitudes."""
    whitened: Array | None
    """See `CoilScan.all_combined`; None without coils."""
    steps: list[list[float]]
    origin: list[float]
    covariance: list[list[float]] | None
    """From a noise scan, with real and imaginary parts in turn along each row."""
    note: str
    noise_gain: Array | None = None
    """See `CoilScan`; None unless the scan was accelerated."""


def read_coil_sets(path: Path | None, hints: ArrayHints) -> list[CoilSet]:
    """Return each frame of a file, or the sample scan if there is no path."""
    from taskdenoise.io.mri_reading import read_mri
    from taskdenoise.io.samples import low_field_abdomen

    return [_coil_set(frame) for frame in (read_mri(path, hints) if path else [low_field_abdomen()])]


def _coil_set(volume: Volume) -> CoilSet:
    from taskdenoise.mri.coil_scan import CoilScan
    from taskdenoise.mri.covariance import sample_covariance

    voxels, whitened = volume.voxels, None
    if voxels.ndim == 4:
        scan = CoilScan(voxels, volume.name, noise_scan=volume.noise_scan, noise_gain=volume.noise_gain)
        whitened = scan.all_combined()
        shown = whitened[:, 0] * whitened[:, 1].real
    else:
        check_no_spikes(voxels, volume.name)
        shown = voxels
    coils = voxels.reshape(-1, *shown.shape).transpose(1, 2, 3, 0) if np.iscomplexobj(voxels) else None
    covariance = None if volume.noise_scan is None else sample_covariance(volume.noise_scan).view(float).tolist()
    return CoilSet(
        without_phase(shown).astype(np.float32),
        None if coils is None else coils.astype(np.complex64, copy=False),
        whitened,
        volume.steps.tolist(),
        volume.origin.tolist(),
        covariance,
        volume.note,
        volume.noise_gain,
    )
