"""Exporting voxels that were denoised elsewhere, such as in Slicer, over the DICOM series that they came from."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.staging import check_destinations, check_new_folder, staged
from taskdenoise.core.volume import Volume, position_tolerance_mm
from taskdenoise.denoisers.settings import MRI_MODELS
from taskdenoise.io.dicom_frames import choices_among
from taskdenoise.io.dicom_reader import read_stacks, stack_layout
from taskdenoise.io.dicom_series import survey
from taskdenoise.io.dicom_stacking import joined
from taskdenoise.io.dicom_writer import new_uid, write_dicom_series


def export_over_source(
    voxels: Array,
    steps: list[list[float]],
    origin: list[float],
    files: list[str],
    fields: dict[str, str],
    folder: str,
    input_sums: Sequence[float] = (),
) -> None:
    """Take [z, y, x] voxels, or the [frame, z, y, x] of a series. `fields` are those of `Provenance`.

    With no source files, the series starts a study of its own. With them, a series needs the sum of each frame's input,
    since Slicer may order its frames otherwise, and each must get its own b-value and time.
    """
    check_destinations([Path(folder)], [])
    check_new_folder(Path(folder))
    provenance, role = Provenance.from_fields(fields)
    modality = "MR" if provenance.model in MRI_MODELS else "CT"
    frames = [
        Volume(frame, np.array(steps), np.array(origin), "The volume", modality)
        for frame in voxels.reshape(-1, *voxels.shape[-3:])
    ]
    if files:
        frames = _over_source(frames, list(map(Path, files)), input_sums)
    if "Air" in provenance.found:
        frames = [replace(frame, unit=frame.unit or "US") for frame in frames]  # which DICOM reads as "unspecified"
    with staged(Path(folder)) as draft:
        write_dicom_series(frames, draft, provenance, role, new_uid())


def _over_source(frames: list[Volume], files: list[Path], input_sums: Sequence[float]) -> list[Volume]:
    found = survey(files)
    stacks = [stack for stack in found.stacks if not stack.problem]
    if len(frames) > 1:
        sources = [choice.frames for choice in choices_among(stacks) if len(choice.frames) == len(frames)]
    elif len(stacks) > 1 and sum(len(stack.slices) for stack in stacks) == len(frames[0].voxels):
        sources = [[joined(stacks)]]  # Slicer loaded several acquisitions as one volume
    else:
        sources = [[stack] for stack in stacks]
    tried = (
        [_in_order_of(stack_layout(stack, "The source"), frame) for stack, frame in zip(source, frames, strict=True)]
        for source in sources
    )
    matches = [(source, list(filter(None, made))) for source, made in zip(sources, tried, strict=True) if all(made)]
    if not matches and found.damaged:
        raise InputError(next(iter(found.damaged.values())))
    if len(matches) != 1:
        raise InputError(
            "The volume does not match one series of its DICOM source; Slicer may have resampled it. "
            "Denoise the source with `taskdenoise ct` or `taskdenoise mri` into a folder instead."
        )
    if len(frames) == 1:
        return matches[0][1]
    source, placed = matches[0]
    sums = [frame.voxels.sum(dtype=float) for frame in read_stacks(source, "The source")]
    order, own = np.argsort(input_sums, kind="stable"), np.argsort(sums, kind="stable")
    if len(order) != len(own) or not np.allclose(np.sort(input_sums), np.sort(sums), rtol=1e-6, atol=0):
        raise InputError("The input's frames are not those of its DICOM source. Load the series again.")
    return [replace(frame, voxels=placed[k].voxels) for frame, k in zip(placed, order[own.argsort()], strict=True)]


def _in_order_of(source: Volume, volume: Volume) -> Volume | None:
    """Return the source with the volume's voxels, if they are the same grid. Readers may flip its axes."""
    if source.voxels.shape != volume.voxels.shape:
        return None
    corners = np.array(list(product(*((0, n - 1) for n in source.voxels.shape))))
    wanted = source.origin + corners @ source.steps
    tolerance = max(0.05, position_tolerance_mm(source.spacing_mm[0]))
    for flips in product((False, True), repeat=3):
        indices = np.where(flips, np.array(source.voxels.shape) - 1 - corners, corners)
        if np.allclose(volume.origin + indices @ volume.steps, wanted, atol=tolerance):
            return replace(
                source, voxels=np.flip(volume.voxels, tuple(np.flatnonzero(flips).tolist())), modality=volume.modality
            )
    return None
