"""Parting the slices of one DICOM series into volumes."""

import filecmp
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from pydicom.uid import SecondaryCaptureImageStorage

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.io.dicom_files import Slice
from taskdenoise.io.dicom_pixels import stored_values
from taskdenoise.io.dicom_tags import Tags
from taskdenoise.io.dicom_traits import ACQUISITION, COMPONENT, ECHO_TIME, TRAITS, TRIGGER_TIME, Parts, Trait

_SAME_POSITION_PIXELS = 0.05
_SAME_COSINE = 0.011  # some headers round to two decimals
_SAME_PIXEL_SIZE = 0.002
_WIDEST_JOINT = 1.5  # slices
_FEWEST_TABLE_STEPS = 3


@dataclass(frozen=True)
class Stack:
    """Parallel slices of one volume, in order, with no position twice."""

    slices: list[Slice]
    told_by: tuple[Trait, ...] = ()
    """What sets it apart from the rest of its series."""
    problem: str = ""
    """Why it cannot be read."""

    @property
    def tags(self) -> Tags:
        return self.slices[0].tags

    @property
    def is_capture(self) -> bool:
        return self.tags.text("SOPClassUID") == SecondaryCaptureImageStorage

    def __str__(self) -> str:
        first, count = self.slices[0], len(self.slices)
        traits = dict.fromkeys((COMPONENT, ECHO_TIME, *self.told_by))
        start = min(item.number for item in self.slices)
        facts = [
            f"{first.tags.text('Modality')} series {first.tags.text('SeriesNumber')}",
            repr(first.tags.text("SeriesDescription")),
            *(trait.describe(first.traits[trait]) for trait in traits),
            f"{count} slice{'s' * (count > 1)} of {first.shape[1]} x {first.shape[0]} from image {start}",
        ]
        return "".join(letter for letter in ", ".join(filter(None, facts)) if letter.isprintable())


def stacks_of(series: Iterable[Slice]) -> list[Stack]:
    stacks = [Stack(_in_order(slices)) for slices in _by_grid(_without_copies(series))]
    for trait in TRAITS:
        stacks = [part for stack in stacks for part in _parted(stack, trait)]
    return [part for stack in stacks for part in _without_repeats(stack)]


def joined(stacks: Sequence[Stack]) -> Stack:
    """Return several stacks as one, as the user asks."""
    slices = _in_order([item for stack in stacks for item in stack.slices])
    if not share_a_grid(slices) or _levels(slices)[-1] + 1 < len(slices):
        raise InputError("Those series make no single volume: they share positions, or differ in size or direction.")
    return Stack(slices, problem=next((stack.problem for stack in stacks if stack.problem), ""))


def share_a_grid(slices: list[Slice]) -> bool:
    return len(_by_grid(slices)) == 1


def _without_copies(slices: Iterable[Slice]) -> list[Slice]:
    """A copy of a file is not a second acquisition. Some anonymisers give every image one UID, so pixels decide."""
    first_seen: dict[object, Slice] = {}
    kept = []
    for item in slices:
        twin = first_seen.setdefault((item.tags.text("SOPInstanceUID"), item.frame.position, item.frame.index), item)
        if twin is item or not _is_copy(item, twin):
            kept.append(item)
    return kept


def _is_copy(one: Slice, other: Slice) -> bool:
    try:
        paths = one.frame.path, other.frame.path
        return one.traits == other.traits and (
            filecmp.cmp(*paths, shallow=False) or np.array_equal(stored_values(paths[0]), stored_values(paths[1]))
        )
    except InputError:
        return False


def _by_grid(slices: list[Slice]) -> list[list[Slice]]:
    by_shape = defaultdict(list)
    for item in slices:
        by_shape[item.shape].append(item)
    groups = []
    for rest in by_shape.values():
        measures = [
            (*np.divide(one.orientation, _SAME_COSINE), *np.log(one.pixel_mm) / _SAME_PIXEL_SIZE) for one in rest
        ]
        groups += _alike(rest, measures, 1)
    return groups


def _alike(slices: list[Slice], values: Sequence[tuple[float, ...]], tolerance: float) -> list[list[Slice]]:
    """Group slices, in their order, wherever the values leave a gap. Unlike rounding, this has no edges to straddle."""
    labels = np.zeros(len(slices), int)
    for column in np.array(values).T:
        order = np.lexsort((column, labels))
        gaps = (np.diff(labels[order]) > 0) | (np.diff(column[order]) > tolerance)
        labels[order] = np.concatenate([[0], np.cumsum(gaps)])
    return _grouped(slices, labels.tolist())


def _grouped(slices: list[Slice], labels: Sequence[Any]) -> list[list[Slice]]:
    groups = defaultdict(list)
    for item, label in zip(slices, labels, strict=True):
        groups[label].append(item)
    return [groups[label] for label in sorted(groups)]


def _heights(slices: list[Slice], like: Slice | None = None) -> Array:
    return np.asarray(np.array([item.frame.position for item in slices]) @ (like or slices[0]).normal)


def _in_order(slices: list[Slice]) -> list[Slice]:
    return [slices[k] for k in np.argsort(_heights(slices), kind="stable")]


def _levels(slices: list[Slice]) -> list[int]:
    """Number the positions of slices that are in order."""
    gaps = np.diff(_heights(slices)) > _SAME_POSITION_PIXELS * min(slices[0].pixel_mm)
    return [0, *np.cumsum(gaps).tolist()]


def _parted(stack: Stack, trait: Trait) -> list[Stack]:
    slices = stack.slices
    values = [item.traits[trait] for item in slices]
    if len(set(values)) == 1:
        return [stack]
    visits = np.bincount(_levels(slices)).max()
    if visits == 1 and len(set(filter(None, values))) == 1 and sum(not value for value in values) == 1:
        return [stack]  # one slice has lost a tag that all others agree on
    if isinstance(values[0], str):
        parts = _grouped(slices, list(map(str, values)))
        parts.sort(key=lambda part: part[0].traits[COMPONENT] != "magnitude")
    else:
        width = max(map(len, values))
        parts = _alike(
            slices, [(*map(float, value), *[-1e30] * (width - len(value))) for value in values], trait.tolerance
        )
    if trait.parts is not Parts.ALWAYS and len(parts) == len(slices) > 2 and visits < len(slices):
        return [stack]  # it labels slices, not volumes
    if trait.parts is Parts.IF_WHOLE_VOLUMES:
        if len(parts) != visits if visits > 1 else len(parts) > min(map(len, parts)):
            return [stack]
    elif trait.parts in (Parts.UNLESS_END_TO_END, Parts.UNLESS_TABLE_STEPS):
        parts = _end_to_end(
            parts, _FEWEST_TABLE_STEPS if trait.parts is Parts.UNLESS_TABLE_STEPS else 2, bool(visits > 1)
        )
    return [Stack(part, (*stack.told_by, trait)) for part in parts] if len(parts) > 1 else [stack]


def _end_to_end(parts: list[list[Slice]], fewest: int, has_repeats: bool) -> list[list[Slice]]:
    """Join each run of at least `fewest` parts that go on where the one before stopped."""
    like = parts[0][0]
    ordered = parts if has_repeats else sorted(parts, key=lambda part: _heights(part, like)[0])
    runs, heading = [[ordered[0]]], 0
    for before, after in pairwise(ordered):
        step = _continuation(before, after)
        if step and step != -heading:
            runs[-1].append(after)
            heading = step
        else:
            runs.append([after])
            heading = 0
    whole = [run for run in runs if len(run) >= fewest or max(map(len, run)) == 1]
    if not whole:
        return parts
    return [
        part for run in runs for part in ([_in_order([item for part in run for item in part])] if run in whole else run)
    ]


def _continuation(before: list[Slice], after: list[Slice]) -> int:
    """Return 1 if `after` begins just above `before`, -1 if it ends just below, and otherwise 0."""
    old, new = _heights(before), _heights(after, before[0])
    thickness = [part[0].tags.number("SliceThickness") or 0 for part in (before, after)]
    widest = _WIDEST_JOINT * max(*thickness, *np.diff(old), *np.diff(new)) if len(old) + len(new) > 2 else np.inf
    same = _SAME_POSITION_PIXELS * min(before[0].pixel_mm)
    return int(same < new[0] - old[-1] <= widest) - int(same < old[0] - new[-1] <= widest)


def _without_repeats(stack: Stack) -> list[Stack]:
    """Nothing names these passes, so go by the order of acquisition."""
    levels = _levels(stack.slices)
    visits = _grouped(stack.slices, levels)
    if (most := max(map(len, visits))) == 1:
        return [stack]
    if most == min(map(len, visits)):
        passes = zip(*(sorted(items, key=_turn) for items in visits), strict=True)
        return [replace(stack, slices=list(slices)) for slices in passes]
    level_of = dict(zip(stack.slices, levels, strict=True))
    by_number = sorted(stack.slices, key=lambda item: item.number)
    moves = np.diff([level_of[item] for item in by_number])
    sweeps = _grouped(by_number, [0, *np.cumsum(moves * np.median(np.sign(moves)) <= 0).tolist()])
    if len(sweeps) == most:
        return [replace(stack, slices=_in_order(slices)) for slices in sweeps]
    odd = max(visits, key=lambda items: abs(len(items) - np.median(list(map(len, visits)))))
    problem = (
        f'The position of "{odd[0].frame.path.name}" has {len(odd)} images, unlike the rest of its series, and nothing '
        "tells which belong together. Copy the whole series again, or put one pass in a folder of its own."
    )
    return [replace(stack, problem=problem)]


def _turn(item: Slice) -> tuple[object, ...]:
    order = item.tags.numbers("DimensionIndexValues")
    return item.traits[ACQUISITION], item.traits[TRIGGER_TIME], order, item.number, item.tags.text("AcquisitionTime")
