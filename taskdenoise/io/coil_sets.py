"""Raw MR data, and series, in the form that a Slicer scene keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints, is_raw
from taskdenoise.mri.checks import check_no_spikes
from taskdenoise.mri.sources import without_phase

if TYPE_CHECKING:
    from taskdenoise.io.reading import Source


@dataclass(frozen=True)
class CoilSet:
    ARRAYS: ClassVar = ("magnitude", "coils", "whitened", "noise_gain", "phase")

    magnitude: Array
    """[z, y, x], which the user sees, or the [frame, z, y, x] of a series without coils."""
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
    phase: Array | None = None
    """Of a complex series."""
    files: Sequence[str] = ()
    """Of a DICOM series."""
    has_spacing: bool = True


def read_coil_sets(path: Path | None, hints: ArrayHints) -> list[CoilSet]:
    """Return a file's series as one, or else each of its frames. With no path, return the sample scan."""
    from taskdenoise.io.mri_reading import read_mri
    from taskdenoise.io.samples import low_field_abdomen

    frames = read_mri(_source(path), hints) if path else [low_field_abdomen()]
    if len(frames) > 1 and all(frame.voxels.ndim == 3 and frame.lies_on(frames[0]) for frame in frames):
        return [_series(frames)]
    return [_coil_set(frame) for frame in frames]


def _source(path: Path) -> "Source":
    """One DICOM file stands for the series that it belongs to."""
    from taskdenoise.io.dicom_frames import choices_among
    from taskdenoise.io.dicom_series import stacks_in
    from taskdenoise.io.volume_files import is_volume_file

    if not path.is_file() or is_raw(path) or is_volume_file(path):
        return path
    for choice in choices_among(stacks_in(sorted(file for file in path.parent.iterdir() if file.is_file()))):
        stacks = tuple(tuple(each.frame for each in stack.slices) for stack in choice.frames)
        if any(frame.path == path for stack in stacks for frame in stack):
            if problem := choice.problem or next((stack.problem for stack in choice.frames if stack.problem), ""):
                raise InputError(problem)
            if len(stacks) == 1:
                raise InputError(f'"{path.name}" is part of a single volume. Load it in Slicer\'s DICOM module.')
            return stacks
    return path


def _series(frames: list[Volume]) -> CoilSet:
    voxels, first = np.stack([frame.voxels for frame in frames]), frames[0]
    files = list(dict.fromkeys(str(each.path.resolve()) for frame in frames for each in frame.sources))
    phase = np.angle(voxels) if np.iscomplexobj(voxels) else None
    steps, origin = first.steps.tolist(), first.origin.tolist()
    more = {"phase": phase, "files": files, "has_spacing": first.has_spacing}
    return CoilSet(without_phase(voxels), None, None, steps, origin, None, first.note, **more)  # type: ignore[arg-type]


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
        has_spacing=volume.has_spacing,
    )
