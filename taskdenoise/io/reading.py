"""Reading a scan from whatever path the user gives."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.io.dicom_reader import read_stack
from taskdenoise.io.dicom_series import files_below, stacks_in
from taskdenoise.io.volume_files import SUFFIXES, read_volume_file, volume_suffix

Source: TypeAlias = Path | tuple[Path, ...]
"""A file, a DICOM folder, or the files of one DICOM stack."""


def paths_of(*sources: Source | None) -> list[Path]:
    return [path for source in sources if source for path in ([source] if isinstance(source, Path) else source)]


def read_volume(path: Path, series: int | None = None) -> Volume:
    """As `read_frames`, for a job that takes one volume."""
    first, *others = read_frames(path, series)
    if others:
        raise InputError(f"{first.name} holds {len(others) + 1} volumes. Save the one you want as a file of its own.")
    return first


def read_frames(path: Source, series: int | None = None) -> list[Volume]:
    """Read a volume file, or DICOM. Where there are several stacks, `series` picks one, counting from 1."""
    if not isinstance(path, Path):
        return [read_stack(stacks_in(path)[0], f'"{path[0].parent.name}"')]
    if not path.exists():
        raise InputError(f'"{path}" does not exist.')
    if path.is_file() and volume_suffix(path):
        return read_volume_file(path)
    stacks = stacks_in(files_below(path))
    if not stacks:
        raise InputError(f'"{path}" holds no DICOM slices with a position, and is not a volume file ({SUFFIXES}).')
    if series is None and len(stacks) == 1:
        series = 1
    if series is None or not 1 <= series <= len(stacks):
        choices = "".join(f"\n  --series {k}: {stack}" for k, stack in enumerate(stacks, start=1))
        raise InputError(f'"{path}" holds {len(stacks)} series or acquisitions. Choose one:{choices}')
    return [read_stack(stacks[series - 1], f'"{path.resolve().name}"')]


def read_all_volumes(folder: Path) -> Iterator[tuple[Path, Volume]]:
    """Yield every volume file and DICOM stack below a folder, each with the path of its (first) file."""
    if not folder.is_dir():
        raise InputError(f'"{folder}" is not a folder.')
    for file in sorted(folder.rglob("*")):
        if file.is_file() and volume_suffix(file) and not file.name.startswith("."):
            yield file, read_volume_file(file)[0]
    for stack in stacks_in(files_below(folder)):
        file = stack.slices[0].frame.path
        yield file, read_stack(stack, f'The series of "{file.relative_to(folder)}"')
