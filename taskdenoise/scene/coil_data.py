"""Coil data in the scene: a vector volume, two components a coil, that the magnitude volume refers to."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.io.coil_sets import CoilSet
from taskdenoise.mri.checks import MOST_COILS, check_coils, check_image, check_modality
from taskdenoise.scene import Node
from taskdenoise.scene.volumes import add_volume, set_window, volume_of

FORMAT_VERSION = "1"
_COILS, _FORMAT, _COVARIANCE = "TaskDenoise.Coils", "TaskDenoise.CoilFormat", "TaskDenoise.NoiseCovariance"
_WHITENED = "TaskDenoise.Whitened"  # field data, which lives as long as the voxels and is never saved


def add_coil_sets(sets: Sequence[CoilSet], path: Path | None) -> list[Node]:
    """Return the magnitude volume of each frame of a file, or of the sample."""
    nodes, name = [], path.stem if path else "Low-field abdomen"
    for number, found in enumerate(sets, start=1):
        label = f"{name} {number}" if len(sets) > 1 else name
        volume = Volume(found.magnitude, np.array(found.steps), np.array(found.origin), label)
        nodes.append(_add_magnitude(volume, label))
        if found.coils is not None:
            components = np.ascontiguousarray(found.coils).view(np.float32)
            coils = add_volume(replace(volume, voxels=components), f"{label} coils", "vtkMRMLVectorVolumeNode")
            if found.whitened is not None:
                kept = numpy_to_vtk(found.whitened.view(np.float32).ravel(), deep=False)
                kept.SetName(_WHITENED)
                kept.Modified()
                coils.GetImageData().GetFieldData().AddArray(kept)
            # The default storage writes at most four components, and would make saving the scene fail.
            storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLNRRDStorageNode")
            storage.UseCompressionOff()
            coils.SetAndObserveStorageNodeID(storage.GetID())
            coils.SetAttribute(_FORMAT, FORMAT_VERSION)
            coils.SetAttribute(_COVARIANCE, found.covariance and json.dumps(found.covariance))
            nodes[-1].SetNodeReferenceID(_COILS, coils.GetID())
    return nodes


def viewable(node: Node) -> Node:
    """Return the magnitude volume that stands for a complex one, adding it if need be; any other node as it is."""
    for magnitude in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if magnitude.GetNodeReference(_COILS) is node:
            return magnitude
    if not node.GetImageData() or node.GetImageData().GetNumberOfScalarComponents() != 2:
        return node
    magnitude = _add_magnitude(mri_volumes(node)[0], f"{node.GetName()} magnitude")
    magnitude.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    magnitude.SetNodeReferenceID(_COILS, node.GetID())
    return magnitude


def coil_count(node: Node | None) -> int:
    coils = node and node.GetNodeReference(_COILS)
    return int(coils.GetImageData().GetNumberOfScalarComponents() // 2) if coils and coils.GetImageData() else 0


def whitened_combination(node: Node) -> Array | None:
    """Return what was combined on loading, as `MriScan` takes it, unless the coils have changed since."""
    if not coil_count(node):
        return None
    image = node.GetNodeReference(_COILS).GetImageData()
    kept = image.GetFieldData().GetArray(_WHITENED)
    if not kept or kept.GetMTime() < image.GetPointData().GetMTime():
        return None
    width, height, depth = image.GetDimensions()
    return np.asarray(vtk_to_numpy(kept).view(np.complex64).reshape(depth, 2, height, width))


def mri_volumes(node: Node) -> tuple[Volume, Volume]:
    """Return the magnitude that the user sees, and the richest data behind it: coils, complex values or itself."""
    shown = volume_of(node, most_components=2)
    check_modality(shown.modality, shown.name)
    if shown.voxels.ndim == 4:
        data = _complex(shown.voxels)[0]
        shown = replace(shown, voxels=np.abs(data))
    else:
        data = _coils_of(node, shown) if coil_count(node) else shown.voxels
    (check_coils if data.ndim == 4 else check_image)(data, shown.name)
    return shown, replace(shown, voxels=data, modality="MR", noise_scan=_noise_scan(node))


def _coils_of(node: Node, shown: Volume) -> Array:
    source = node.GetNodeReference(_COILS)
    if (found := source.GetAttribute(_FORMAT)) not in (None, FORMAT_VERSION):
        raise InputError(f"The coil data of {shown.name} has format {found}. Update TaskDenoise to use it.")
    coils = _complex(volume_of(source, most_components=2 * MOST_COILS).voxels)
    if coils.shape[1:] != shown.voxels.shape:
        raise InputError(f"{shown.name} no longer matches its coil data. Load the raw data again, or delete the coils.")
    return coils if len(coils) > 1 else coils[0]


def _complex(components: Array) -> Array:
    return np.moveaxis(components.astype(np.float32, copy=False).view(np.complex64), -1, 0)


def _noise_scan(node: Node) -> Array | None:
    """Only a noise scan's covariance matters and is stored. Return samples that have exactly that."""
    source = node.GetNodeReference(_COILS)
    if not (source and (stored := source.GetAttribute(_COVARIANCE))):
        return None
    powers, vectors = np.linalg.eigh(np.array(json.loads(stored)).view(complex))
    waves = np.fft.fft(np.eye(4 * len(powers)))[1 : len(powers) + 1]
    return np.asarray(vectors * np.sqrt(powers.clip(min=0)) @ waves)


def _add_magnitude(volume: Volume, name: str) -> Node:
    node = add_volume(volume, name)
    top = float(np.quantile(volume.voxels[len(volume.voxels) // 2], 0.997)) or 1.0
    set_window(node, top, top / 2)
    return node
