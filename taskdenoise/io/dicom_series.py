"""Sorting files into stacks of DICOM slices, from their headers, with an account of every file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import DicomFrame
from taskdenoise.io.dicom_files import NOT_DICOM, Contents, contents_of
from taskdenoise.io.dicom_stacking import Stack, stacks_of
from taskdenoise.io.dicom_tags import quietly

_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")
_SAME_SERIES = ("PatientID", "StudyDate", "SeriesNumber", "SeriesDescription", "Modality")


@dataclass
class Survey:
    stacks: list[Stack] = field(default_factory=list)
    """One that may have lost a slice to a damaged file has a `problem`."""
    damaged: dict[Path, str] = field(default_factory=dict)
    """A message for each damaged file."""
    left_out: dict[Path, str] = field(default_factory=dict)
    """What each other file is that no stack uses."""


def stacks_in(files: Sequence[Path]) -> list[Stack]:
    return survey(files).stacks


def stacks_again(stacks: Sequence[Sequence[DicomFrame]]) -> list[Stack]:
    """Return again the stacks that a survey found, perhaps in another process."""
    frames = [frame for stack in stacks for frame in stack]
    with quietly():
        found = {item.frame: item for path in {frame.path for frame in frames} for item in contents_of(path).slices}
    if changed := [frame.path.name for frame in frames if frame not in found]:
        raise InputError(f'"{changed[0]}" has changed since the folder was listed. Run again.')
    return [Stack([found[frame] for frame in stack]) for stack in stacks]


def survey(files: Sequence[Path]) -> Survey:
    with quietly():
        found = _with_lost_slices_marked([contents_of(file) for file in files])
        stacks = [stack for series in _series(found) for stack in stacks_of(s for one in series for s in one.slices)]
        scans = [stack for stack in stacks if not stack.is_capture] or stacks
        result = Survey()
        blame: dict[object, str] = {}
        for one in found:
            if one.damage:
                result.damaged[one.path] = f'"{one.path.name}" {one.damage}. {one.way_out}'
                blame.setdefault(one.series_uid or one.path.parent, result.damaged[one.path])
                blame.setdefault(_description(one), result.damaged[one.path])
        blame.pop((), None)
        by_path = {one.path: one for one in found}
        for stack in scans:
            members = [by_path[item.frame.path] for item in stack.slices] if blame else []
            keys: list[object] = [key for one in members for key in (one.series_uid, one.path.parent)]
            if len({one.series_uid for one in members}) > 1:  # each slice has a series UID of its own
                keys.append(_description(members[0]))
            result.stacks.append(replace(stack, problem=next(filter(None, map(blame.get, keys)), stack.problem)))
    used, stacked = ({item.frame.path for stack in some for item in stack.slices} for some in (scans, stacks))
    for one in found:
        if one.path not in used and not one.damage:
            result.left_out[one.path] = one.other or ("a screenshot" if one.path in stacked else "a copy of a slice")
    return result


def _with_lost_slices_marked(found: list[Contents]) -> list[Contents]:
    """A slice can be too damaged to look like one. It is then known by its name, or by its series."""
    patterns = {_name_pattern(one.path) for one in found if one.slices}
    kinds = {_kind(one) for one in found if one.slices}

    def marked(one: Contents) -> Contents:
        if one.lacks and _kind(one) in kinds:
            return replace(one, damage=f"lacks the tag {one.lacks}, which the rest of its series has")
        is_named_so = one.path.suffix.lower() in _SUFFIXES or _name_pattern(one.path) in patterns
        if one.other == NOT_DICOM and is_named_so:
            return replace(
                one, damage="is named like a slice, but is " + ("not DICOM" if one.path.stat().st_size else "empty")
            )
        return one

    return [marked(one) for one in found]


def _name_pattern(path: Path) -> tuple[Path, str]:
    return path.parent, re.sub(r"[\da-fA-F.-]*\d[\da-fA-F]*", "0", path.name)


def _kind(one: Contents) -> tuple[str, ...]:
    keywords = ("SeriesInstanceUID", "SOPClassUID", "Rows", "Columns", "PhotometricInterpretation", "ImageType")
    return tuple(map(one.tags.text, keywords)) if one.tags else ()


def _description(one: Contents) -> tuple[object, ...]:
    return (one.path.parent, *map(one.tags.text, _SAME_SERIES)) if one.tags else ()


def _series(found: Iterable[Contents]) -> list[list[Contents]]:
    """Some anonymisers give each slice UIDs of its own. Such slices are one series if all else agrees."""
    by_uid = defaultdict(list)
    series: defaultdict[tuple[float, str], list[Contents]] = defaultdict(list)
    for one in found:
        if one.slices:
            by_uid[one.series_uid or _description(one)].append(one)
    for members in by_uid.values():
        first = members[0]
        is_lone = len(members) == len(first.slices) == 1 or not first.series_uid
        number = first.slices[0].tags.number("SeriesNumber") or 0
        series[number, repr(_description(first)) if is_lone else first.series_uid] += members
    return [series[key] for key in sorted(series)]
