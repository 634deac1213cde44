"""The result and residual nodes of an input."""

from collections.abc import Sequence

import numpy as np
import slicer

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.provenance import Provenance
from taskdenoise.scene import Node, sequences
from taskdenoise.scene.volumes import fingerprint, set_voxels, set_window, window_of

ROLES = ("denoised", "residual")
ROLE = "TaskDenoise.Role"
INPUT = "TaskDenoise.Input"
_PHASE, _GIVEN_NAME = "TaskDenoise.Phase", "TaskDenoise.GivenName"
_made_from: dict[object, list[object]] = {}


def find_output(source: Node, role: str, class_name: str = "vtkMRMLScalarVolumeNode") -> Node | None:
    """Return the node that an earlier run made. One that the user has renamed is theirs to keep."""
    for node in slicer.util.getNodesByClass(class_name):
        made_here = node.GetAttribute(ROLE) == role and node.GetAttribute(_GIVEN_NAME) == node.GetName()
        if made_here and node.GetNodeReference(INPUT) is source:
            return node
    return None


def output_node(source: Node, role: str, class_name: str = "vtkMRMLScalarVolumeNode") -> Node:
    """Reuse an earlier run's node, or add one beside the input."""
    if node := find_output(source, role, class_name):
        return node
    node = slicer.mrmlScene.AddNewNodeByClass(
        class_name, slicer.mrmlScene.GenerateUniqueName(f"{source.GetName()} {role}")
    )
    node.SetAttribute(ROLE, role)
    node.SetAttribute(_GIVEN_NAME, node.GetName())
    _place_beside(node, source)
    return node


def is_made_from(output: Node, source: Node, phase: Node | None) -> bool:
    """Whether these are the output's inputs, unedited since it was made or, after loading a scene, first seen."""
    inputs = [source]
    if phase:
        inputs.append((sequences.is_sequence(source) and sequences.sequence_behind(phase)) or phase)
    now: list[object] = [fingerprint(frame) for node in inputs for frame in sequences.frames_of(node)]
    same_nodes = output.GetNodeReference(INPUT) is source and output.GetNodeReference(_PHASE) is phase
    return same_nodes and _made_from.setdefault(fingerprint(sequences.frames_of(output)[0])[:2], now) == now


def check_outputs(source: Node, chosen: tuple[Node | None, Node | None]) -> None:
    nodes = [node for node in chosen if node]
    if source in nodes or len(set(nodes)) < len(nodes):
        raise InputError("The input, the result and the residual must be three different nodes.")
    if any(node.GetClassName() != _output_class(source) for node in nodes):
        kind = "sequences" if sequences.is_sequence(source) else "scalar volumes"
        raise InputError(f"The result and the residual must be {kind}.")


def store_outputs(
    source: Node,
    made: Sequence[tuple[Array, Array]],
    provenance: Provenance,
    chosen: tuple[Node | None, Node | None] = (None, None),
    window_of_residual: tuple[float, float] | None = None,
    *,
    phase: Node | None = None,
) -> tuple[Node, Node]:
    """Put each frame's finished float32 result and residual into the scene, where the input lies."""
    check_outputs(source, chosen)
    (result, residual), shown = made[0], sequences.proxy_of(source) if sequences.is_sequence(source) else source
    sample = result[tuple(slice(None, None, max(1, n // 32)) for n in result.shape)]
    own_window = float(np.ptp(sample)) or 1.0, float(sample.min() + sample.max()) / 2
    windows = (
        (shown and window_of(shown)) or own_window,
        window_of_residual or residual_window(residual[len(residual) // 2]),
    )
    nodes = []
    for role, given, frames, window in zip(ROLES, chosen, zip(*made, strict=True), windows, strict=True):
        node = given or output_node(source, role, _output_class(source))
        with slicer.util.NodeModify(node):
            for stale in [name for name in node.GetAttributeNames() if name.startswith(("TaskDenoise.", "DICOM."))]:
                if stale != _GIVEN_NAME:
                    node.RemoveAttribute(stale)
            for key, value in provenance.fields(role).items():
                node.SetAttribute(key, value)
            if sequences.is_sequence(source):
                _fill_sequence(node, source, frames, role)
            else:
                _show_like(node, source, window)
                _fill_volume(node, source, frames[0], role)
        for browser in sequences.browsers_of(source) if sequences.is_sequence(source) else ():
            browser.AddSynchronizedSequenceNode(node)
            if proxy := browser.GetProxyNode(node):
                _show_like(proxy, shown, window)
        _place_beside(node, source)
        node.SetNodeReferenceID(_PHASE, phase and phase.GetID())
        is_made_from(node, source, phase)  # which notes the inputs as they are now
        nodes.append(node)
    return nodes[0], nodes[1]


def _output_class(source: Node) -> str:
    return sequences.SEQUENCE if sequences.is_sequence(source) else "vtkMRMLScalarVolumeNode"


def _show_like(node: Node, source: Node, window: tuple[float, float]) -> None:
    node.SetAndObserveTransformNodeID(source.GetTransformNodeID())
    set_window(node, *window)


def _fill_volume(node: Node, source: Node, voxels: Array, role: str) -> None:
    node.CopyOrientation(source)
    node.SetVoxelValueQuantity(source.GetVoxelValueQuantity() if role == "denoised" else None)
    node.SetVoxelValueUnits(source.GetVoxelValueUnits())
    set_voxels(node, voxels)


def _fill_sequence(node: Node, source: Node, frames: Sequence[Array], role: str) -> None:
    node.RemoveAllDataNodes()
    node.SetIndexName(source.GetIndexName())
    node.SetIndexUnit(source.GetIndexUnit())
    node.SetIndexType(source.GetIndexType())
    empty = slicer.vtkMRMLScalarVolumeNode()  # filled after the sequence has made its copy
    empty.SetName(node.GetName())
    for k, voxels in enumerate(frames):
        _fill_volume(node.SetDataNodeAtValue(empty, source.GetNthIndexValue(k)), source.GetNthDataNode(k), voxels, role)


def residual_window(residual_slice: Array) -> tuple[float, float]:
    """Centred on zero, and wide enough for nearly all of the noise."""
    return 2 * float(np.quantile(np.abs(residual_slice[::2, ::2]), 0.995)) or 1.0, 0.0


def _place_beside(node: Node, source: Node) -> None:
    node.SetNodeReferenceID(INPUT, source.GetID())
    if sequences.is_sequence(source):  # only their proxies are in the hierarchy
        return
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(source)
    hierarchy.CreateItem(hierarchy.GetItemParent(item) if item else hierarchy.GetSceneItemID(), node)
