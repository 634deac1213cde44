"""Reading an MR scan, raw or reconstructed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints, is_raw, read_raw
from taskdenoise.io.reading import Series, Source, check_one_series, read_frames
from taskdenoise.mri.checks import check_coils, check_component, check_image, check_modality
from taskdenoise.mri.sources import with_phase


def read_mri(
    path: Source,
    hints: ArrayHints = ArrayHints(),  # noqa: B008 - frozen
    *,
    series: Series = None,
    phase: Path | None = None,
    phase_series: Series = None,
) -> list[Volume]:
    """Return each frame, checked, as [coil, z, y, x] or as magnitude or complex [z, y, x]."""
    frames = read_raw_or_volume(path, hints, series)
    if phase:
        phases = read_raw_or_volume(phase, hints, phase_series, "phase_series")
        if phases[0].component not in ("", "phase"):
            raise InputError(f"{phases[0].name} is a {phases[0].component} image, not a phase. Give the phase series.")
        checked_mri(frames[0])
        if len(phases) != len(frames) or not frames[0].lies_on(phases[0]):
            raise InputError(f"{phases[0].name} does not cover the same voxels as {frames[0].name}.")
        magnitudes, angles = (np.stack([frame.voxels for frame in part]) for part in (frames, phases))
        joined = with_phase(magnitudes, angles, frames[0].name)
        frames = [replace(frame, voxels=voxels) for frame, voxels in zip(frames, joined, strict=True)]
    return [checked_mri(frame) for frame in frames]


def checked_mri(volume: Volume) -> Volume:
    check_modality(volume.modality, volume.name)
    check_component(volume.component, volume.name)
    (check_coils if volume.voxels.ndim == 4 else check_image)(volume.voxels, volume.name)
    return replace(volume, modality="MR")


def read_raw_or_volume(path: Source, hints: ArrayHints, series: Series, series_option: str = "series") -> list[Volume]:
    if isinstance(path, Path) and (path.suffix.lower() == ".hdr" or not path.exists()):  # BART names a pair by its stem
        path = bart if (bart := Path(f"{path}".removesuffix(".hdr") + ".cfl")).exists() else path
    if isinstance(path, Path) and path.is_file() and is_raw(path):
        check_one_series(path, series, series_option)
        return read_raw(path, hints)
    frames = read_frames(path, series, series_option)
    unused = ("axes", "variable") if hints.domain == "image" else ("axes", "domain", "variable")
    hints.refuse(path if isinstance(path, Path) else path[0].path.parent, *unused)
    return frames
