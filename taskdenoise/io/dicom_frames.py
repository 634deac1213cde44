"""Which stacks are the frames of one MR series: its time points, echoes, phases of the heartbeat or gradients."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from taskdenoise.core.volume import position_tolerance_mm
from taskdenoise.io.dicom_stacking import Stack, share_a_grid
from taskdenoise.io.dicom_traits import COMPONENT, IMAGE_TYPE, PATIENT, SERIES_NUMBER, TIME_POINT, TRIGGER_TIME, UNIT

_ECHO_IN_IMAGE_TYPE = re.compile(r"/TE\d+\b")


@dataclass(frozen=True)
class Choice:
    """One input: a stack, or all the frames of a series in the order of their acquisition."""

    label: str
    """The number of its stack, counting from 1, or those of its first and last, as in "3-19"."""
    frames: list[Stack]
    problem: str = ""

    @property
    def component(self) -> str:
        return str(self.frames[0].slices[0].traits[COMPONENT])

    def __str__(self) -> str:
        if len(self.frames) == 1:
            return str(self.frames[0])
        return f"{len(self.frames)} frames, the first being {self.frames[0]}"


def choices_among(stacks: Sequence[Stack]) -> list[Choice]:
    """Return every stack once. CT stacks stay apart, since nothing is gained by denoising them together."""
    kinds: defaultdict[object, list[list[int]]] = defaultdict(list)
    for number, stack in enumerate(stacks):
        groups = kinds[_kind(stack) if stack.tags.text("Modality") == "MR" else number]
        if group := next((group for group in groups if _coincide(stack, stacks[group[0]])), None):
            group.append(number)
        else:
            groups.append([number])
    choices = {}
    for groups in kinds.values():
        for group in groups:
            frames = sorted((stacks[number] for number in group), key=_turn)
            problem = next(filter(None, (frame.problem for frame in frames)), "")
            if max(map(len, groups)) > 1:
                problem = problem or _missing_slices(frames[0], [stacks[other[0]] for other in groups])
            label = "-".join(str(number + 1) for number in sorted({group[0], group[-1]}))
            choices[group[0]] = Choice(label, frames, problem)
    return [choices[number] for number in sorted(choices)]


def _kind(stack: Stack) -> tuple[object, ...]:
    """The frame of reference is no part of it, since some anonymisers give each image its own."""
    traits = stack.slices[0].traits
    shared = (traits[each] for each in (COMPONENT, UNIT, SERIES_NUMBER, PATIENT))
    return stack.tags.text("SeriesInstanceUID"), _ECHO_IN_IMAGE_TYPE.sub("", str(traits[IMAGE_TYPE])), *shared


def _coincide(one: Stack, other: Stack) -> bool:
    return len(one.slices) == len(other.slices) and _lies_within(one, other)


def _lies_within(part: Stack, whole: Stack) -> bool:
    some, others = (np.array([item.frame.position for item in stack.slices]) for stack in (part, whole))
    tolerance = position_tolerance_mm(min(whole.slices[0].pixel_mm))
    if len(some) == len(others):
        distances = np.linalg.norm(some - others, axis=1)
    else:
        distances = np.linalg.norm(some[:, None] - others, axis=2).min(1)
    return bool(distances.max() <= tolerance) and share_a_grid([part.slices[0], whole.slices[0]])


def _missing_slices(frame: Stack, others: list[Stack]) -> str:
    """Left out in silence, a frame would put every later one out of step with its b-value or its time."""
    for other in others:
        part, whole = sorted((frame, other), key=lambda stack: len(stack.slices))
        if len(part.slices) < len(whole.slices) and _lies_within(part, whole):
            return (
                f'The frame of "{part.slices[0].frame.path.name}" has {len(part.slices)} slices, where others of its '
                f"series have {len(whole.slices)}. Copy the whole series again, or remove that frame's files."
            )
    return ""


def _turn(stack: Stack) -> tuple[object, ...]:
    traits = stack.slices[0].traits
    return traits[TIME_POINT], traits[TRIGGER_TIME], min(item.number for item in stack.slices)
