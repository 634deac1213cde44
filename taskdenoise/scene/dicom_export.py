"""Writing an output node as a derived DICOM series."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.io.dicom_export import export_over_source
from taskdenoise.io.folders import files_below
from taskdenoise.scene import Node
from taskdenoise.scene.dicom_source import source_files
from taskdenoise.scene.freshness import INPUT
from taskdenoise.scene.outputs import ROLE, ROLES
from taskdenoise.scene.volumes import volume_of


def export_dicom(node: Node, folder: Path, source: Path | None) -> None:
    voxels, arguments = export_arguments(node, folder, source)
    export_over_source(voxels, **arguments)


def export_arguments(node: Node, folder: Path, source: Path | None = None) -> tuple[Array, dict[str, Any]]:
    """Return the voxels, and the rest of `export_over_source`'s arguments as plain values."""
    volume = volume_of(node)
    if node.GetAttribute(ROLE) not in ROLES or not node.GetAttribute("TaskDenoise.Model"):
        raise InputError(_("{name} is not a result or a residual of TaskDenoise.").format(name=volume.name))
    files = [str(file) for file in files_below(source)] if source else _files_in_database(node.GetNodeReference(INPUT))
    if source and not files:
        raise InputError(f'"{source}" holds no files.')
    fields = {name: node.GetAttribute(name) for name in node.GetAttributeNames()}
    geometry = {"steps": volume.steps.tolist(), "origin": volume.origin.tolist()}
    return volume.voxels, {**geometry, "files": files, "fields": fields, "folder": str(folder)}


def _files_in_database(source: Node | None) -> list[str]:
    files = source_files(source)
    if not all(files):
        raise InputError(_("The input's DICOM files are no longer in Slicer's database. Import them again."))
    return files
