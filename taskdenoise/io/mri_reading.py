"""Reading an MR scan, raw or reconstructed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from taskdenoise.core.blas import one_blas_thread
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints, is_raw, read_raw
from taskdenoise.io.reading import Series, Source, check_one_series, read_frames
from taskdenoise.mri.checks import check_coils, check_component, check_image, check_modality, check_partners
from taskdenoise.mri.sources import with_imaginary, with_phase


@one_blas_thread()
def read_mri(
    path: Source,
    hints: ArrayHints = ArrayHints(),  # noqa: B008 - frozen
    *,
    series: Series = None,
    phase: Path | None = None,
    phase_series: Series = None,
    imaginary: Path | None = None,
    imaginary_series: Series = None,
) -> list[Volume]:
    """Return each frame, checked, as [coil, z, y, x] or as magnitude or complex [z, y, x]."""
    if phase and imaginary:
        raise InputError(
            f"{option('phase')} goes with a magnitude, and {option('imaginary')} with a real part. Give one."
        )
    frames = read_raw_or_volume(path, hints, series, part="real" if imaginary else "magnitude" if phase else "")
    if other := phase or imaginary:
        part, chosen = ("phase", phase_series) if phase else ("imaginary", imaginary_series)
        others = read_raw_or_volume(other, hints, chosen, f"{part}_series", part)
        check_partners(checked_mri(frames[0]), others[0], part)
        if len(others) != len(frames):
            raise InputError(f"{frames[0].name} has {len(frames)} frames, and {others[0].name} has {len(others)}.")
        first, second = (np.stack([frame.voxels for frame in each]) for each in (frames, others))
        joined = (with_phase if phase else with_imaginary)(first, second, frames[0].name)
        frames = [replace(one, voxels=voxels, component="") for one, voxels in zip(frames, joined, strict=True)]
    return [checked_mri(frame) for frame in frames]


def checked_mri(volume: Volume) -> Volume:
    check_modality(volume.modality, volume.name)
    check_component(volume.component, volume.name)
    (check_coils if volume.voxels.ndim == 4 else check_image)(volume.voxels, volume.name)
    return replace(volume, modality="MR")


def read_raw_or_volume(
    path: Source, hints: ArrayHints, series: Series, series_option: str = "series", part: str = ""
) -> list[Volume]:
    if isinstance(path, Path) and (path.suffix.lower() == ".hdr" or not path.exists()):  # BART names a pair by its stem
        path = bart if (bart := Path(f"{path}".removesuffix(".hdr") + ".cfl")).exists() else path
    if isinstance(path, Path) and path.is_file() and is_raw(path):
        check_one_series(path, series, series_option)
        return read_raw(path, hints)
    frames = read_frames(path, series, series_option, part)
    unused = ("axes", "variable") if hints.domain == "image" else ("axes", "domain", "variable")
    hints.refuse(
        path if isinstance(path, Path) else path[0][0].path.parent, *unused, "spacing", "calibration", "zero_fill"
    )
    return frames
