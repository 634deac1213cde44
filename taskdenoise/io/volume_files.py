"""NRRD, NIfTI and MetaImage files. A format's module is loaded only for such a file, since Slicer lacks its library."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume, check_placed
from taskdenoise.io.text_headers import data_file_for

_FORMATS = {
    ".nrrd": "nrrd_files",
    ".nhdr": "nrrd_files",
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".mha": "metaimage",
    ".mhd": "metaimage",
}
SUFFIXES = ", ".join(_FORMATS)
_PAIRS = (".hdr", ".hdr.gz", ".img", ".img.gz")  # read, but not written


class _Format(Protocol):
    def files(self, path: Path) -> list[Path]: ...
    def is_ours(self, path: Path) -> bool: ...
    def read(self, path: Path, name: str) -> list[Volume]: ...
    def write(self, frames: Sequence[Volume], path: Path, keys: Mapping[str, str]) -> None: ...


def volume_suffix(path: Path) -> str:
    """Return the path's suffix in lower case if it names a format that we write, else an empty string."""
    return next((suffix for suffix in _FORMATS if path.name.lower().endswith(suffix)), "")


def is_volume_file(path: Path) -> bool:
    """An .img file alone may be DICOM, and an .hdr file may be BART's."""
    if path.name.lower().endswith(_PAIRS):
        header = _format(path).files(path)[0]
        return header.is_file() and not header.with_suffix(".cfl").exists()
    return bool(volume_suffix(path))


def _format(path: Path) -> _Format:
    try:
        return cast(_Format, import_module(f"taskdenoise.io.{_FORMATS.get(volume_suffix(path), 'nifti')}"))
    except ModuleNotFoundError as error:
        raise InputError(f'"{path.name}" needs some packages: pip install nibabel pynrrd isal') from error


def files_of(path: Path) -> list[Path]:
    """Return a volume file with those that hold its voxels, as far as its header can be read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _format(path).files(path)
    except Exception:  # reading it will say why
        return [path]


def is_our_volume(path: Path) -> bool:
    """Whether the file's header can be read, and says that TaskDenoise wrote it."""
    try:
        return _format(path).is_ours(path)
    except Exception:
        return False


def written_files(path: Path) -> list[Path]:
    """Return the files that writing to this path makes."""
    return [path, data_file_for(path)] if volume_suffix(path) in (".nhdr", ".mhd") else [path]


def read_volume_file(path: Path) -> list[Volume]:
    """Return the file's one volume, or each frame of a 4D file."""
    name, reader = f'"{path.name}"', _format(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of arithmetic on a bad header, which is refused below
        try:
            frames = reader.read(path, name)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each library fails in its own way on a damaged header
            reason = f"its header has the bad value {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise InputError(f"{name} cannot be read: {reason[:200]}. Copy or export it again.") from error
    check_placed(frames[0])
    return frames if 0 < frames[0].time_step < np.inf else [replace(frame, time_step=1.0) for frame in frames]


def check_file_can_hold(volume: Volume, path: Path) -> None:
    """Refuse, before any work is done, a format that would distort the geometry."""
    if not volume.is_evenly_spaced:
        gaps = np.linalg.norm(np.diff([frame.position for frame in volume.sources], axis=0), axis=1)
        raise InputError(
            f"The slices of {volume.name} are from {gaps.min():.3g} to {gaps.max():.3g} mm apart, and a volume "
            "file needs one spacing. Check that no slice is missing, or name a folder as the output to get DICOM."
        )
    was_nifti = type(volume.header).__name__.startswith("Nifti")  # its output is then no worse than it
    if volume.is_sheared and _FORMATS[volume_suffix(path)] == "nifti" and not was_nifti:
        raise InputError(f"{volume.name} has gantry tilt, which NIfTI would distort. Write .nrrd or a DICOM folder.")


def write_volume_file(frames: Sequence[Volume], path: Path, keys: Mapping[str, str] | None = None) -> None:
    """Several frames make a 4D file. In its source's format, it keeps the source's space, units and timing."""
    _format(path).write(frames, path, keys or {})
