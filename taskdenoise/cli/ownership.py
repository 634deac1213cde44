"""Telling an earlier output, which may be replaced, from a file of the user's, which may not."""

import re
from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.io.reading import read_volume
from taskdenoise.io.volume_files import files_of, is_our_volume, volume_suffix, written_files

_FIRST_BYTES = 4096
_MARKS = {
    # 0.5.0 did not sign its figures. They are matplotlib's, 1575 or 1260 pixels wide.
    "figure": rb"\x89PNG.*Software\0TaskDenoise|\x89PNG.{8}IHDR\0\0(\x06\x27|\x04\xec).*Software\0Matplotlib",
    "table": rb"lesion,[^\n]*d_prime,low,high|item,quantity,value,|diameter_mm,method,contrast,",
    "report": rb'<!doctype html><html lang="en"><meta charset="utf-8"><title>(Lesion detectability|Image measurements)',
    "summary": rb"scan,outcome,output,",
    "record": rb'\{"format": \d+, "version": ',
}


def check_replaceable(path: Path, kind: str) -> None:
    """Refuse to write a figure, table, report, summary or record over anything but an earlier one."""
    if volume_suffix(path) or path.is_dir():
        raise InputError(
            f'"{path}" names a {"folder" if path.is_dir() else "scan"}, not a {kind}. Choose another name.'
        )
    if _holds_data(path):
        with path.open("rb") as file:
            if not re.match(_MARKS[kind], file.read(_FIRST_BYTES), re.DOTALL):
                raise _foreign(path)


def check_volume_replaceable(path: Path) -> None:
    if _holds_data(path) and not is_our_volume(path):
        raise _foreign(path)
    for data in written_files(path)[1:]:
        if path.is_symlink():
            raise InputError(f'"{path}" is a link, which would part the header from its voxels. Name the file itself.')
        if data.is_dir() or (_holds_data(data) and data not in files_of(path)):
            raise InputError(
                f'The voxels of "{path}" would go to "{data.name}", which TaskDenoise did not write for it. '
                "Choose another name."
            )


def check_companion_replaceable(companion: Path, volume: Path) -> None:
    """A file that bears no mark is taken for ours if the volume beside it is."""
    if companion.is_dir() or (_holds_data(companion) and not is_our_volume(volume)):
        raise _foreign(companion)


def check_sample_replaceable(path: Path, sample: Array) -> None:
    """The demo's inputs bear no mark, so an earlier one is known by its values."""
    if not _holds_data(path):
        return
    try:
        found = read_volume(path).voxels if volume_suffix(path) else np.load(path, mmap_mode="r")
        if found.shape == sample.shape and np.corrcoef(np.abs([found.ravel(), sample.ravel()]))[0, 1] > 0.9:
            return
    except (ValueError, TypeError, EOFError):
        pass
    raise _foreign(path)


def _holds_data(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _foreign(path: Path) -> InputError:
    return InputError(f'"{path}" is a file that TaskDenoise did not write. Remove it, or choose another name.')
