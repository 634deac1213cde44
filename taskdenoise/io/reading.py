"""Reading a scan from whatever path the user gives."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from taskdenoise.core.errors import InputError, option
from taskdenoise.core.volume import DicomFrame, Volume
from taskdenoise.io.dicom_files import NOT_DICOM
from taskdenoise.io.dicom_frames import choices_among
from taskdenoise.io.dicom_reader import read_stack, read_stacks
from taskdenoise.io.dicom_series import Survey, stacks_again, survey
from taskdenoise.io.dicom_stacking import Stack, joined
from taskdenoise.io.folders import files_below
from taskdenoise.io.volume_files import SUFFIXES, files_of, is_volume_file, read_volume_file

_MOST_LISTED = 60

type Source = Path | tuple[tuple[DicomFrame, ...], ...]
"""A file, a DICOM folder, or the slices of each DICOM stack in a series."""
type Series = int | str | None
"""Which stack of a DICOM folder to take, counting from 1. Several, as in "1+2", are joined.

"3-19" is the series whose frames are those stacks.
"""


def paths_of(*sources: Source | None) -> list[Path]:
    """Return every file that these inputs are read from, as far as their names and headers tell."""
    paths = [path for path in sources if isinstance(path, Path)]
    return paths + [file for path in paths if path.is_file() and is_volume_file(path) for file in files_of(path)]


def read_volume(path: Path, series: Series = None) -> Volume:
    """As `read_frames`, for a job that takes one volume."""
    first, *others = read_frames(path, series)
    if others:
        raise InputError(f"{first.name} holds {len(others) + 1} volumes. Save the one you want as a file of its own.")
    return first


def read_frames(path: Source, series: Series = None, series_option: str = "series", part: str = "") -> list[Volume]:
    """Read a volume file, or DICOM. Where one series alone is the `part` wanted, such as "phase", it is taken."""
    if not isinstance(path, Path):
        return read_stacks(stacks_again(path), f'"{path[0][0].path.parent.name}"')
    if not path.exists():
        raise InputError(f'"{path}" does not exist.')
    if not (path.is_file() or path.is_dir()):
        raise InputError(f'"{path}" is neither a file nor a folder.')
    if path.is_file() and is_volume_file(path):
        check_one_series(path, series, series_option)
        return read_volume_file(path)
    found = survey(files_below(path))
    if not found.stacks or (series is None and found.damaged and len(choices_among(found.stacks)) == 1):
        raise InputError(next(iter(found.damaged.values()), "") or _why_no_slices(path, found))
    return read_stacks(_chosen(found.stacks, series, path, series_option, part), f'"{path.resolve().name}"')


def check_one_series(path: Path, series: Series, series_option: str) -> None:
    if series not in (None, 1, "1"):
        raise InputError(f'"{path.name}" is one scan, and {option(series_option)} chooses among DICOM. Leave it out.')


def read_all_volumes(folder: Path) -> Iterator[tuple[Path, Volume]]:
    """Yield every volume file and DICOM stack below a folder, each with the path of its (first) file."""
    if not folder.is_dir():
        raise InputError(f'"{folder}" is not a folder.')
    volumes, others = volume_files_among(files_below(folder))
    for file in volumes:
        yield file, read_volume_file(file)[0]
    found = survey(others)
    if found.damaged:
        raise InputError(next(iter(found.damaged.values())))
    for stack in found.stacks:
        file = stack.slices[0].frame.path
        yield file, read_stack(stack, f'The series of "{file.relative_to(folder)}"')


def volume_files_among(files: list[Path]) -> tuple[dict[Path, list[Path]], list[Path]]:
    """Return each volume file with all of its parts, and the files that are left."""
    parts = (files_of(file) for file in files if is_volume_file(file))
    volumes = {found[0]: found for found in parts}
    taken = {file for found in volumes.values() for file in found}
    return volumes, [file for file in files if file not in taken]


def _chosen(stacks: list[Stack], series: Series, path: Path, series_option: str, part: str) -> list[Stack]:
    if re.fullmatch(r"\d{1,9}(\+\d{1,9})*", str(series)):
        numbers = list(map(int, str(series).split("+")))
        if all(1 <= number <= len(stacks) for number in numbers):
            return [joined([stacks[number - 1] for number in numbers]) if len(numbers) > 1 else stacks[numbers[0] - 1]]
    choices = choices_among(stacks)
    if series is None:
        matches = [choice for choice in choices if part and choice.component == part] or choices
    else:
        matches = [choice for choice in choices if choice.label == series]
    if matches and all(choice.problem for choice in matches):
        raise InputError(matches[0].problem)
    if len(matches) == 1:
        return matches[0].frames
    lines = [f"\n  {option(series_option, _as_typed(choice.label))}: {choice}" for choice in choices[:_MOST_LISTED]]
    more = f"\n  and so on, up to {len(stacks)}." * (len(choices) > _MOST_LISTED)
    raise InputError(
        f'"{path}" holds {len(choices)} series or acquisitions. '
        f"Choose one, or join parts of one volume as in {option(series_option, '1+2')}:{''.join(lines)}{more}"
    )


def _as_typed(label: str) -> Series:
    return int(label) if label.isdecimal() else label


def _why_no_slices(path: Path, found: Survey) -> str:
    kinds = Counter(kind for kind in found.left_out.values() if kind != NOT_DICOM)
    if kinds:
        held = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common(4))
        return f'"{path}" holds no DICOM slices with a position, only: {held}. Use the scanner\'s original series.'
    return f'"{path}" holds no DICOM slices, and is not a volume file ({SUFFIXES}, or .hdr with .img).'
