"""Reading a stack of DICOM slices as a volume."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom.pixels.processing import apply_modality_lut

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import MOST_PIXELS_A_SLICE, check_size
from taskdenoise.core.volume import Volume, position_tolerance_mm
from taskdenoise.io.dicom_contrast import acquired_at
from taskdenoise.io.dicom_files import Slice
from taskdenoise.io.dicom_mosaic import tiles_of
from taskdenoise.io.dicom_pixels import stored_values
from taskdenoise.io.dicom_stacking import Stack
from taskdenoise.io.dicom_tags import Tags, quietly, read_header
from taskdenoise.io.dicom_traits import ACQUISITION, B_VALUE, COMPONENT, GRADIENT, TRIGGER_TIME, UNIT

_MOST_THREADS = 8
_LARGEST_RESCALE = 1e20


def read_stack(stack: Stack, name: str) -> Volume:
    """Return rescaled values (HU for CT), with the slices' own positions."""
    return read_stacks([stack], name)[0]


def read_stacks(stacks: Sequence[Stack], name: str) -> list[Volume]:
    """As `read_stack`, for the frames of a series. A file that holds several is decoded once."""
    with quietly():
        volumes, by_file = [stack_layout(stack, name) for stack in stacks], defaultdict(list)
        shape, time_step = volumes[0].voxels.shape, _time_step(stacks)
        check_size((len(stacks), *shape), name)
        voxels = np.empty((len(stacks), *shape), np.float32)
        for frame, stack in zip(voxels, stacks, strict=True):
            _check_kind(stack, name)
            for target, item in zip(frame, stack.slices, strict=True):
                by_file[item.frame.path].append((target, item.frame.index, rescale_of(item.tags, item.frame.path)))
        has_table = bool(stacks[0].tags.words("ModalityLUTSequence"))

        def fill(path: Path) -> None:
            stored = stored_values(path)
            if stored.shape[1:] != shape[1:]:
                stored = tiles_of(stored[0], shape[1:])
            for target, index, (slope, intercept) in by_file[path]:
                if has_table:
                    target[...] = _looked_up(stored[index], path)
                else:
                    np.add(stored[index] if slope == 1 else stored[index] * slope, intercept, target, dtype=float)

        if stacks[0].slices[0].is_compressed:
            with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
                list(pool.map(fill, by_file))
        else:
            list(map(fill, by_file))
    return [replace(volume, voxels=frame, time_step=time_step) for volume, frame in zip(volumes, voxels, strict=True)]


def stack_layout(stack: Stack, name: str) -> Volume:
    """Return the stack's shape and geometry, with zeros for voxels."""
    if stack.problem:
        raise InputError(stack.problem)
    first, tags = stack.slices[0], stack.tags
    check_size((len(stack.slices), *first.shape), name)
    if first.shape[0] * first.shape[1] > MOST_PIXELS_A_SLICE:
        size = f"{first.shape[1]} x {first.shape[0]}"
        raise InputError(f"A slice of {name} has {size} pixels, and the limit is {MOST_PIXELS_A_SLICE:,}.")
    acquisitions = len({item.traits[ACQUISITION] for item in stack.slices} - {()})
    return Volume(
        np.broadcast_to(np.float32(0), (len(stack.slices), *first.shape)),
        _steps(stack.slices),
        np.array(first.frame.position),
        name,
        tags.text("Modality"),
        tags.text("PatientID"),
        tuple(item.frame for item in stack.slices),
        note=f"Joined the {acquisitions} acquisitions of {name}, which lie end to end." * (acquisitions > 1),
        unit=str(first.traits[UNIT]),
        component=str(first.traits[COMPONENT]),
        diffusion=tuple(map(float, (*first.traits[B_VALUE], *first.traits[GRADIENT]))) if first.traits[B_VALUE] else (),
    )


def rescale_of(tags: Tags, path: Path) -> tuple[float, float]:
    """Return the slope and the intercept."""
    for keyword in ("RescaleSlope", "RescaleIntercept"):
        value = tags.number(keyword)
        if tags.words(keyword) and (value is None or abs(value) > _LARGEST_RESCALE):
            raise InputError(f'"{path.name}" has a bad value in its tag {keyword}: {tags.text(keyword)[:80]!r}.')
    return tags.number("RescaleSlope") or 1.0, tags.number("RescaleIntercept") or 0.0


def _time_step(stacks: Sequence[Stack]) -> float:
    """Return the usual seconds from one frame to the next, or 1 where they are not apart in time, as for echoes."""
    firsts = [stack.slices[0] for stack in stacks]
    triggers = [float(time) / 1000 for item in firsts for time in item.traits[TRIGGER_TIME][:1]]
    moments = list(filter(None, (acquired_at(item.tags) for item in firsts)))
    for times in (triggers, [(moment - moments[0]).total_seconds() for moment in moments]):
        if len(times) > 1 and (step := float(np.median(np.diff(times)))) > 0:
            return step
    return 1.0


def _steps(slices: list[Slice]) -> Array:
    """Headers round their numbers, which must not leave the axes askew."""
    first = slices[0]
    left, _, right = np.linalg.svd(np.mean([item.orientation for item in slices], 0).reshape(2, 3), False)
    along, down = left @ right
    normal = np.cross(along, down)
    if len(slices) > 1:
        span = np.subtract(slices[-1].frame.position, first.frame.position)
        across = span / (len(slices) - 1)
        step = float(across @ normal)
        if np.linalg.norm(np.cross(span, normal)) < min(first.pixel_mm[0] / 4, position_tolerance_mm(step)):
            across = normal * step
    else:
        sizes = (abs(first.tags.number(keyword) or 0) for keyword in ("SliceThickness", "SpacingBetweenSlices"))
        across = normal * next((size for size in sizes if 1e-6 < size < 1e6), 1.0)
    return np.array([across, down * first.pixel_mm[0], along * first.pixel_mm[1]])


def _check_kind(stack: Stack, name: str) -> None:
    colour = stack.tags.text("PhotometricInterpretation")
    if colour != "MONOCHROME2":
        raise InputError(f"{name} is a colour or inverted image ({colour[:20]!r}). Use the scanner's original series.")
    is_whole = stack.slices[0].shape[0] == stack.tags.number("Rows")
    if {"MOSAIC", "VFRAME"} & set(stack.tags.words("ImageType")) and is_whole:
        raise InputError(
            f"{name} is a mosaic without the Siemens private header that places its slices. "
            "Export it again with its private tags, or convert it with dcm2niix."
        )
    lacking = [item for item in stack.slices if not item.tags.words("RescaleIntercept")]
    if 0 < len(lacking) < len(stack.slices) and any(item.tags.number("RescaleIntercept") for item in stack.slices):
        raise InputError(
            f'"{lacking[0].frame.path.name}" lacks the tag RescaleIntercept, which the rest of its series has. '
            "Copy it again."
        )


def _looked_up(stored: Array, path: Path) -> Array:
    try:
        return np.asarray(apply_modality_lut(stored, read_header(path, stop_before_pixels=True)))
    except Exception as error:
        raise InputError(f'"{path.name}" has a bad ModalityLUTSequence. Copy it again.') from error
