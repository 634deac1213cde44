"""Exporting voxels that were denoised elsewhere, such as in Slicer, over the DICOM series that they came from."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.staging import check_destinations, check_new_folder, staged
from taskdenoise.core.volume import Volume, position_tolerance_mm
from taskdenoise.io.dicom_reader import stack_layout
from taskdenoise.io.dicom_series import survey
from taskdenoise.io.dicom_stacking import joined
from taskdenoise.io.dicom_writer import new_uid, write_dicom_series


def export_over_source(
    voxels: Array, steps: list[list[float]], origin: list[float], files: list[str], fields: dict[str, str], folder: str
) -> None:
    """`fields` are those of `Provenance`. With no source files, the series starts a study of its own."""
    check_destinations([Path(folder)], [])
    check_new_folder(Path(folder))
    provenance, role = Provenance.from_fields(fields)
    volume = Volume(
        voxels, np.array(steps), np.array(origin), "The volume", "MR" if provenance.model == "snacdl" else "CT"
    )
    if files:
        found = survey(list(map(Path, files)))
        stacks = [stack for stack in found.stacks if not stack.problem]
        if len(stacks) > 1 and sum(len(stack.slices) for stack in stacks) == len(voxels):
            stacks = [joined(stacks)]  # Slicer loaded several acquisitions as one volume
        matches = list(filter(None, (_in_order_of(stack_layout(stack, "The source"), volume) for stack in stacks)))
        if not matches and found.damaged:
            raise InputError(next(iter(found.damaged.values())))
        if len(matches) != 1:
            raise InputError(
                "The volume does not match one series of its DICOM source; Slicer may have resampled it. "
                "Denoise the source with `taskdenoise ct` or `taskdenoise mri` into a folder instead."
            )
        volume = matches[0]
    if "Air" in provenance.found:
        volume = replace(volume, unit=volume.unit or "US")  # which DICOM reads as "unspecified"
    with staged(Path(folder)) as draft:
        write_dicom_series([volume], draft, provenance, role, new_uid())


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
