"""Writing an output node as a derived DICOM series."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.denoisers.settings import MRI_MODELS
from taskdenoise.io.dicom_export import export_over_source
from taskdenoise.io.folders import files_below
from taskdenoise.scene import Node, sequences
from taskdenoise.scene.dicom_source import FILES, source_files
from taskdenoise.scene.freshness import INPUT
from taskdenoise.scene.outputs import ROLE, ROLES
from taskdenoise.scene.volumes import volume_of


def export_dicom(node: Node, folder: Path, source: Path | None) -> None:
    voxels, arguments = export_arguments(node, folder, source)
    export_over_source(voxels, **arguments)


def export_arguments(node: Node, folder: Path, source: Path | None = None) -> tuple[Array, dict[str, Any]]:
    """Return the voxels, and the rest of `export_over_source`'s arguments as plain values."""
    frames = [volume_of(frame) for frame in sequences.frames_of(node)]
    volume, made_from = frames[0], node.GetNodeReference(INPUT)
    if node.GetAttribute(ROLE) not in ROLES or not node.GetAttribute("TaskDenoise.Model"):
        raise InputError(_("{name} is not a result or a residual of TaskDenoise.").format(name=volume.name))
    files = [str(file) for file in files_below(source)] if source else _source_files(made_from)
    if source and not files:
        raise InputError(f'"{source}" holds no files.')
    fields = {name: node.GetAttribute(name) for name in node.GetAttributeNames()}
    geometry = {"steps": volume.steps.tolist(), "origin": volume.origin.tolist()}
    arguments = {**geometry, "files": files, "fields": fields, "folder": str(folder)}
    if len(frames) == 1:
        return volume.voxels, arguments
    if node.GetAttribute("TaskDenoise.Model") not in MRI_MODELS or not all(map(volume.lies_on, frames)):
        raise InputError(_("Only an MR series whose frames lie in one place can be exported whole. Export one frame."))
    given = sequences.frames_of(made_from) if made_from else []
    sums = [float(volume_of(frame).voxels.sum(dtype=float)) for frame in given]
    return np.stack([frame.voxels for frame in frames]), {**arguments, "input_sums": sums}


def _source_files(source: Node | None) -> list[str]:
    if source and (noted := source.GetAttribute(FILES)):
        if lost := next((Path(file) for file in json.loads(noted) if not Path(file).is_file()), None):
            raise InputError(_('The input\'s DICOM file "{file}" is gone. Load the series again.').format(file=lost))
        return list(json.loads(noted))
    frames = sequences.frames_of(source) if source else []
    files = list(dict.fromkeys(file for frame in frames for file in source_files(frame)))
    if not all(files):
        raise InputError(_("The input's DICOM files are no longer in Slicer's database. Import them again."))
    return files
