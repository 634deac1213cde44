"""Coil data in the scene: a vector volume, two components a coil, that the magnitude volume refers to."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.io.coil_sets import CoilSet
from taskdenoise.mri.checks import MOST_COILS, check_coils, check_component, check_image, check_modality
from taskdenoise.scene import Node
from taskdenoise.scene.digests import digest_either_way
from taskdenoise.scene.volumes import add_volume, magnitude_window, set_window, shared_array, volume_of

FORMAT_VERSION = "2"
"""Version 2 has a noise gain. Coils without one are stored as version 1, which every release reads."""
_COILS, _FORMAT, _COVARIANCE = "TaskDenoise.Coils", "TaskDenoise.CoilFormat", "TaskDenoise.NoiseCovariance"
_MAGNITUDE, _GAIN = "TaskDenoise.MagnitudeDigest", "TaskDenoise.NoiseGain"
_WHITENED = "TaskDenoise.Whitened"  # field data, which lives as long as the voxels and is never saved


def add_coil_sets(sets: Sequence[CoilSet], name: str) -> list[Node]:
    """Return the magnitude volume of each."""
    nodes = []
    for number, found in enumerate(sets, start=1):
        label = f"{name} {number}" if len(sets) > 1 else name
        volume = Volume(
            found.magnitude, np.array(found.steps), np.array(found.origin), label, has_spacing=found.has_spacing
        )
        nodes.append(_add_magnitude(volume, label))
        if found.coils is not None:
            components = np.ascontiguousarray(found.coils).view(np.float32)
            coils = _add_vectors(replace(volume, voxels=components), f"{label} coils")
            if found.whitened is not None:
                kept = shared_array(found.whitened.view(np.float32).ravel())
                kept.SetName(_WHITENED)
                kept.Modified()
                coils.GetImageData().GetFieldData().AddArray(kept)
            if found.noise_gain is not None:
                gain = _add_vectors(replace(volume, voxels=np.moveaxis(found.noise_gain, 1, -1)), f"{label} noise gain")
                coils.SetNodeReferenceID(_GAIN, gain.GetID())
            coils.SetAttribute(_FORMAT, "1" if found.noise_gain is None else FORMAT_VERSION)
            coils.SetAttribute(_COVARIANCE, found.covariance and json.dumps(found.covariance))
            _link(nodes[-1], coils)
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
    _link(magnitude, node)
    return magnitude


def coils_behind(node: Node | None) -> Node | None:
    """Return a magnitude's coil data, unless the magnitude was edited: what the user sees is what is denoised."""
    coils = node and node.GetNodeReference(_COILS)
    if not (node and coils and coils.GetImageData() and node.GetImageData()):
        return None
    if not node.GetAttribute(_MAGNITUDE):  # version 0.5.0 stored none
        _link(node, coils)
    same_size = coils.GetImageData().GetDimensions() == node.GetImageData().GetDimensions()
    return coils if same_size and node.GetAttribute(_MAGNITUDE) == digest_either_way(node) else None


def noise_gain_behind(node: Node | None) -> Node | None:
    """Return the volume that says how reconstructing an accelerated scan has changed its noise."""
    return (coils := coils_behind(node)) and coils.GetNodeReference(_GAIN)


def has_left_its_coils(node: Node | None) -> bool:
    return bool(node and node.GetNodeReference(_COILS) and not coils_behind(node))


def coil_count(node: Node | None) -> int:
    coils = coils_behind(node)
    return int(coils.GetImageData().GetNumberOfScalarComponents() // 2) if coils else 0


def whitened_combination(node: Node) -> Array | None:
    """Return what was combined on loading, as `MriScan` takes it, unless the coils have changed since."""
    if not (coils := coils_behind(node)) or _runs_backwards(coils, node):
        return None
    image = coils.GetImageData()
    kept = image.GetFieldData().GetArray(_WHITENED)
    if not kept or kept.GetMTime() < image.GetPointData().GetMTime():
        return None
    width, height, depth = image.GetDimensions()
    return np.asarray(vtk_to_numpy(kept).view(np.complex64).reshape(depth, 2, height, width))


def mri_volumes(node: Node) -> tuple[Volume, Volume]:
    """Return the magnitude that the user sees, and the richest data behind it: coils, complex values or itself."""
    shown = volume_of(node, most_components=2)
    check_modality(shown.modality, shown.name)
    check_component(shown.component, shown.name)
    if shown.voxels.ndim == 4:
        data = _complex(shown.voxels)[0]
        shown = replace(shown, voxels=np.abs(data))
    else:
        data = _coils_of(node, shown) if coil_count(node) else shown.voxels
    (check_coils if data.ndim == 4 else check_image)(data, shown.name)
    return shown, replace(shown, voxels=data, modality="MR", noise_scan=_noise_scan(node), noise_gain=_noise_gain(node))


def _coils_of(node: Node, shown: Volume) -> Array:
    source = node.GetNodeReference(_COILS)
    if (found := source.GetAttribute(_FORMAT)) not in (None, "1", FORMAT_VERSION):
        message = _("The coil data of {name} has format {format}. Update TaskDenoise to use it.")
        raise InputError(message.format(name=shown.name, format=found))
    coils = _complex(volume_of(source, most_components=2 * MOST_COILS).voxels)
    if _runs_backwards(source, node):
        coils = coils[:, ::-1]
    return coils if len(coils) > 1 else coils[0]


def _runs_backwards(coils: Node, magnitude: Node) -> bool:
    """Reopening a scene reverses the slices of a left-handed magnitude, and not those of its coils.

    The voxels tell, where the geometry cannot: the user may have moved or mirrored the magnitude since.
    """
    components, shown = (slicer.util.arrayFromVolume(node) for node in (coils, magnitude))
    sample = (slice(None), *(slice(None, None, max(1, n // 32)) for n in shown.shape[1:]))
    lengths = np.linalg.norm(components[sample].astype(float), axis=-1)
    return bool(np.sum(shown[sample] * (lengths[::-1] - lengths)) > 0)


def _complex(components: Array) -> Array:
    return np.moveaxis(components.astype(np.float32, copy=False).view(np.complex64), -1, 0)


def _noise_scan(node: Node) -> Array | None:
    """Only a noise scan's covariance matters and is stored. Return samples that have exactly that."""
    source = coils_behind(node)
    if not (source and (stored := source.GetAttribute(_COVARIANCE))):
        return None
    powers, vectors = np.linalg.eigh(np.array(json.loads(stored)).view(complex))
    waves = np.fft.fft(np.eye(4 * len(powers)))[1 : len(powers) + 1]
    return np.asarray(vectors * np.sqrt(powers.clip(min=0)) @ waves)


def _noise_gain(node: Node) -> Array | None:
    if not (coils := coils_behind(node)) or coils.GetAttribute(_FORMAT) != FORMAT_VERSION:
        return None
    if not (stored := noise_gain_behind(node)):
        message = _('"{name}" was accelerated, and its "noise gain" volume is gone. Load its raw data again.')
        raise InputError(message.format(name=node.GetName()))
    gain = np.moveaxis(volume_of(stored, most_components=2).voxels, -1, 1)
    return gain[::-1] if _runs_backwards(coils, node) else gain


def _add_vectors(volume: Volume, name: str) -> Node:
    """The default storage writes at most four components, and reverses the slices of a left-handed volume."""
    node = add_volume(volume, name, "vtkMRMLVectorVolumeNode")
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLNRRDStorageNode")
    storage.UseCompressionOff()
    node.SetAndObserveStorageNodeID(storage.GetID())
    return node


def _link(magnitude: Node, coils: Node) -> None:
    magnitude.SetNodeReferenceID(_COILS, coils.GetID())
    magnitude.SetAttribute(_MAGNITUDE, digest_either_way(magnitude))


def _add_magnitude(volume: Volume, name: str) -> Node:
    node = add_volume(volume, name)
    set_window(node, *magnitude_window(volume.voxels))
    return node
