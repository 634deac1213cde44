"""Accounting for every file below a cohort's folder."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from taskdenoise.core.volume import DicomFrame
from taskdenoise.io.dicom_frames import choices_among
from taskdenoise.io.dicom_series import survey
from taskdenoise.io.folders import list_below
from taskdenoise.io.raw import is_raw, raw_files
from taskdenoise.io.reading import volume_files_among


@dataclass(frozen=True, eq=False)
class Entry:
    """A scan, or something that is none. Each has a row in the summary."""

    name: Path
    """Below the cohort's folder. A file's suffix stays, so that a.nii and a.nrrd do not share an output."""
    files: tuple[Path, ...]
    frames: tuple[tuple[DicomFrame, ...], ...] = ()
    """For DICOM, the slices of one stack, or of each frame of a series."""
    problem: str = ""
    left_out: str = ""
    """What it is, if not a scan to denoise."""
    study: str = ""
    is_capture: bool = False
    """A secondary capture is a screenshot if its study has scans. Otherwise it may be the scan."""


def list_cohort(folder: Path, out_folder: Path, *, with_raw: bool) -> list[Entry]:
    listing = list_below(folder, skip=out_folder)
    scans, others = volume_files_among(listing.files)
    raw = {file: raw_files(file) for file in others if is_raw(file)}
    entries = [Entry(file.relative_to(folder), tuple(parts)) for file, parts in scans.items()]
    for file, parts in raw.items():
        entries.append(
            Entry(file.relative_to(folder), tuple(parts), left_out="" if with_raw else "an array or raw MRI")
        )
    taken, by_folder = {part for parts in raw.values() for part in parts}, defaultdict(list)
    for file in others:
        if file not in taken:
            by_folder[file.parent].append(file)
    dicom = [entry for files in by_folder.values() for entry in _dicom_entries(files, folder)]
    scanned = {entry.study for entry in dicom if entry.frames and not entry.is_capture}
    entries += [replace(e, left_out="a screenshot") if e.is_capture and e.study in scanned else e for e in dicom]
    entries += [Entry(path.relative_to(folder), (path,), problem=why) for path, why in listing.unreachable.items()]
    entries += [Entry(path.relative_to(folder), (path,), left_out=what) for path, what in listing.passed_over.items()]
    return sorted(entries, key=lambda entry: entry.name.parent)


def _dicom_entries(files: list[Path], folder: Path) -> Iterator[Entry]:
    found = survey(files)
    damaged = dict(found.damaged)
    by_message = {message: file for file, message in damaged.items()}
    for choice in choices_among(found.stacks):
        frames = tuple(tuple(item.frame for item in stack.slices) for stack in choice.frames)
        own, stack = {place.path for frame in frames for place in frame}, choice.frames[0]
        if (lost := by_message.get(choice.problem)) and damaged.pop(lost, None):
            own.add(lost)
        name, study = (
            files[0].parent.relative_to(folder) / f"series-{choice.label}",
            stack.tags.text("StudyInstanceUID"),
        )
        yield Entry(name, tuple(sorted(own)), frames, choice.problem, study=study, is_capture=stack.is_capture)
    yield from (Entry(file.relative_to(folder), (file,), problem=why) for file, why in damaged.items())
    yield from (Entry(file.relative_to(folder), (file,), left_out=what) for file, what in found.left_out.items())
