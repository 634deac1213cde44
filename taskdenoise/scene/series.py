"""Turning a 4D file or a diffusion-weighted volume into a sequence, and a result back into such a volume."""

import json
from dataclasses import replace

import numpy as np
import slicer
import vtk

from taskdenoise.core.volume import Volume
from taskdenoise.io.coil_sets import CoilSet
from taskdenoise.scene import Node, sequences
from taskdenoise.scene.dicom_source import FILES
from taskdenoise.scene.freshness import INPUT
from taskdenoise.scene.outputs import fill_like, find_output, output_node
from taskdenoise.scene.volumes import magnitude_window, place, set_voxels, set_window, volume_of

_DIFFUSION = "vtkMRMLDiffusionWeightedVolumeNode"
_PHASE = "TaskDenoise.OwnPhase"


def add_series(found: CoilSet, name: str) -> Node:
    """Return the volume that shows a frame of the new sequence."""
    sequence = slicer.mrmlScene.AddNewNodeByClass(sequences.SEQUENCE, slicer.mrmlScene.GenerateUniqueName(name))
    sequence.SetAttribute(FILES, json.dumps(found.files) if found.files else None)
    series = Volume(found.magnitude, np.array(found.steps), np.array(found.origin), name, has_spacing=found.has_spacing)
    proxy = _fill(sequence, series)
    if found.phase is not None:
        phase = output_node(sequence, "phase", sequences.SEQUENCE)
        fill_like(phase, sequence, list(found.phase), "phase", (2 * np.pi, 0.0))
        sequence.SetNodeReferenceID(_PHASE, phase.GetID())
    return proxy


def own_phase(node: Node | None) -> Node | None:
    """Return the phase that was loaded with a complex series, given the sequence or the volume that shows it."""
    sequence = node if sequences.is_sequence(node) else sequences.sequence_behind(node)
    return sequence and sequences.proxy_of(sequence.GetNodeReference(_PHASE))


def is_diffusion(node: Node | None) -> bool:
    return bool(node and hasattr(node, "IsA") and node.IsA(_DIFFUSION))


def frames_of_diffusion(node: Node) -> Node:
    """Return the sequence of a diffusion-weighted volume's frames, as they are now."""
    volume = volume_of(node, most_components=node.GetNumberOfGradients())
    frames = np.moveaxis(volume.voxels.reshape(*volume.voxels.shape[:3], -1), -1, 0)
    known = find_output(node, "frames", sequences.SEQUENCE)
    if not (known and sequences.proxy_of(known) and _holds(known, replace(volume, voxels=frames))):
        known = output_node(node, "frames", sequences.SEQUENCE)
        _fill(known, replace(volume, voxels=frames.copy()))
    sequences.proxy_of(known).SetAndObserveTransformNodeID(node.GetTransformNodeID())  # type: ignore[union-attr]
    return known


def as_diffusion(output: Node, role: str) -> Node | None:
    """If a result's input came from a diffusion-weighted volume, return it as one, with the same gradients."""
    source = output.GetNodeReference(INPUT).GetNodeReference(INPUT)
    frames = sequences.frames_of(output)
    if not (is_diffusion(source) and source.GetNumberOfGradients() == len(frames)):
        return None
    node, measured_in = output_node(source, role, _DIFFUSION), vtk.vtkMatrix4x4()
    source.GetMeasurementFrameMatrix(measured_in)
    with slicer.util.NodeModify(node):
        for name in output.GetAttributeNames():
            if name.startswith("TaskDenoise.") and name != "TaskDenoise.GivenName":
                node.SetAttribute(name, output.GetAttribute(name))
        node.CopyOrientation(frames[0])
        node.SetAndObserveTransformNodeID(source.GetTransformNodeID())
        node.SetMeasurementFrameMatrix(measured_in)
        node.SetNumberOfGradients(len(frames))
        node.SetDiffusionGradients(source.GetDiffusionGradients())
        node.SetBValues(source.GetBValues())
        set_voxels(node, np.stack([volume_of(frame).voxels for frame in frames], -1))
    node.CreateDefaultDisplayNodes()
    return node


def _holds(sequence: Node, series: Volume) -> bool:
    held = [volume_of(frame) for frame in sequences.frames_of(sequence)]
    return len(held) == len(series.voxels) and all(
        one.lies_on(replace(series, voxels=voxels)) and np.array_equal(one.voxels, voxels)
        for one, voxels in zip(held, series.voxels, strict=True)
    )


def _fill(sequence: Node, series: Volume) -> Node:
    """Take [frame, z, y, x] voxels, and return the volume that shows them."""
    with slicer.util.NodeModify(sequence):
        sequence.RemoveAllDataNodes()
        sequence.SetIndexName("frame")
        sequence.SetIndexUnit("")
        empty = slicer.vtkMRMLScalarVolumeNode()  # filled after the sequence has made its copy
        empty.SetName(sequence.GetName())
        for number, voxels in enumerate(series.voxels):
            place(sequence.SetDataNodeAtValue(empty, str(number)), replace(series, voxels=voxels))
    if not sequences.browsers_of(sequence):
        browser = slicer.mrmlScene.AddNewNodeByClass(sequences.BROWSER, f"{sequence.GetName()} browser")
        browser.AddSynchronizedSequenceNode(sequence)
        if module := getattr(slicer.modules, "sequences", None):
            module.showSequenceBrowser(browser)  # the toolbar that moves through the frames
    proxy = sequences.proxy_of(sequence)
    windows = sorted(map(magnitude_window, series.voxels))
    set_window(proxy, *windows[len(windows) // 2])  # that of a frame without diffusion weighting would hide the rest
    return proxy
