"""The result and residual nodes of an input."""

import numpy as np
import slicer

from taskdenoise.arrays import Array
from taskdenoise.errors import InputError
from taskdenoise.provenance import Provenance
from taskdenoise.scene import Node
from taskdenoise.scene.volumes import set_voxels, set_window, window_of

ROLES = ("denoised", "residual")
ROLE = "TaskDenoise.Role"
INPUT = "TaskDenoise.Input"
_GIVEN_NAME = "TaskDenoise.GivenName"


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


def check_outputs(source: Node, chosen: tuple[Node | None, Node | None]) -> None:
    nodes = [node for node in chosen if node]
    if source in nodes or len(set(nodes)) < len(nodes):
        raise InputError("The input, the result and the residual must be three different volumes.")
    if any(node.GetClassName() != "vtkMRMLScalarVolumeNode" for node in nodes):
        raise InputError("The result and the residual must be scalar volumes.")


def store_outputs(
    source: Node,
    result: Array,
    residual: Array,
    provenance: Provenance,
    chosen: tuple[Node | None, Node | None] = (None, None),
) -> tuple[Node, Node]:
    """Put finished float32 volumes into the scene, with the input's geometry and parent transform."""
    check_outputs(source, chosen)
    sample = result[tuple(slice(None, None, max(1, n // 32)) for n in result.shape)]
    own_window = float(np.ptp(sample)) or 1.0, float(sample.min() + sample.max()) / 2
    windows = window_of(source) or own_window, residual_window(residual[len(residual) // 2])
    nodes = []
    for role, given, voxels, window in zip(ROLES, chosen, (result, residual), windows, strict=True):
        node = given or output_node(source, role)
        with slicer.util.NodeModify(node):
            for stale in [name for name in node.GetAttributeNames() if name.startswith(("TaskDenoise.", "DICOM."))]:
                if stale != _GIVEN_NAME:
                    node.RemoveAttribute(stale)
            for key, value in provenance.fields(role).items():
                node.SetAttribute(key, value)
            node.CopyOrientation(source)
            node.SetAndObserveTransformNodeID(source.GetTransformNodeID())
            node.SetVoxelValueQuantity(source.GetVoxelValueQuantity() if role == "denoised" else None)
            node.SetVoxelValueUnits(source.GetVoxelValueUnits())
            set_window(node, *window)
            set_voxels(node, voxels)
        _place_beside(node, source)
        nodes.append(node)
    return nodes[0], nodes[1]


def residual_window(residual_slice: Array) -> tuple[float, float]:
    """Centred on zero, and wide enough for nearly all of the noise."""
    return 2 * float(np.quantile(np.abs(residual_slice[::2, ::2]), 0.995)) or 1.0, 0.0


def _place_beside(node: Node, source: Node) -> None:
    node.SetNodeReferenceID(INPUT, source.GetID())
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(source)
    hierarchy.CreateItem(hierarchy.GetItemParent(item) if item else hierarchy.GetSceneItemID(), node)
