"""The result and residual nodes of an input."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.provenance import Provenance
from taskdenoise.scene import Node, sequences
from taskdenoise.scene.freshness import INPUT, Companions, note_inputs
from taskdenoise.scene.volumes import set_voxels, set_window, window_of

ROLES = ("denoised", "residual")
ROLE = "TaskDenoise.Role"
_GIVEN_NAME = "TaskDenoise.GivenName"


def find_output(source: Node, role: str, class_name: str = "vtkMRMLScalarVolumeNode") -> Node | None:
    """Return the node that an earlier run made. One that the user has renamed is theirs to keep."""
    for node in slicer.util.getNodesByClass(class_name):
        made_here = node.GetAttribute(ROLE) == role and node.GetAttribute(_GIVEN_NAME) == node.GetName()
        if made_here and node.GetNodeReference(INPUT) is source:
            return node
    return None


def output_node(source: Node, role: str, class_name: str = "vtkMRMLScalarVolumeNode", *, listed: bool = True) -> Node:
    """Reuse an earlier run's node, or add one: beside the input, if it is to be listed in the Data module."""
    if node := find_output(source, role, class_name):
        return node
    node = slicer.mrmlScene.CreateNodeByClass(class_name)
    node.UnRegister(None)  # it comes with a reference for C++ callers
    node.SetName(slicer.mrmlScene.GenerateUniqueName(f"{source.GetName()} {role}"))
    node.SetAttribute(ROLE, role)
    node.SetAttribute(_GIVEN_NAME, node.GetName())
    if not listed:
        node.SetAttribute(
            slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName(), "1"
        )
    slicer.mrmlScene.AddNode(node)
    node.SetNodeReferenceID(INPUT, source.GetID())
    if listed:
        _place_beside(node, source)
    return node


def keep(node: Node) -> None:
    """Let no later run reuse an output, as renaming it does."""
    node.RemoveAttribute(_GIVEN_NAME)


def holds_another_scan(node: Node, source: Node | None) -> bool:
    """Whether the node was filled from some other input, which may be gone by now."""
    return bool(node.GetAttribute("TaskDenoise.Model")) and not (source and node.GetNodeReference(INPUT) is source)


def check_outputs(source: Node, chosen: tuple[Node | None, Node | None]) -> None:
    nodes = [node for node in chosen if node]
    if source in nodes or len(set(nodes)) < len(nodes):
        raise InputError(_("The input, the result and the residual must be three different nodes."))
    if any(node.GetClassName() != output_class(source) for node in nodes):
        if sequences.is_sequence(source):
            raise InputError(_("The result and the residual must be sequences."))
        raise InputError(_("The result and the residual must be scalar volumes."))
    for node in nodes:  # a script may refill a node of its own, but not one that we named after a scan
        if holds_another_scan(node, source) and node.GetAttribute(_GIVEN_NAME) == node.GetName():
            message = _('"{name}" holds the result of another scan. Give a new node, or none.')
            raise InputError(message.format(name=node.GetName()))


def noting(provenance: Provenance, given: Mapping[str, object]) -> Provenance:
    """Add those of the values that are not None."""
    return replace(provenance, found=provenance.found | {key: each for key, each in given.items() if each is not None})


def has_noted(node: Node, given: Mapping[str, object]) -> bool:
    return all(str(node.GetAttribute(f"TaskDenoise.{key}")) == str(each) for key, each in given.items())


def store_outputs(
    source: Node,
    made: Sequence[tuple[Array, Array]],
    provenance: Provenance,
    chosen: tuple[Node | None, Node | None] = (None, None),
    window_of_residual: tuple[float, float] | None = None,
    *,
    companions: Companions | None = None,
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
        node = given or output_node(source, role, output_class(source))
        with slicer.util.NodeModify(node):
            for stale in [name for name in node.GetAttributeNames() if name.startswith(("TaskDenoise.", "DICOM."))]:
                if stale != _GIVEN_NAME:
                    node.RemoveAttribute(stale)
            for key, value in provenance.fields(role).items():
                node.SetAttribute(key, value)
        fill_like(node, source, frames, role, window)
        note_inputs(node, source, companions or {})
        nodes.append(node)
    return nodes[0], nodes[1]


def fill_like(node: Node, source: Node, frames: Sequence[Array], role: str, window: tuple[float, float]) -> None:
    """Give a volume or a sequence these voxels, in the source's place and in step with its frames."""
    with slicer.util.NodeModify(node):
        if sequences.is_sequence(source):
            _fill_sequence(node, source, frames, role)
        else:
            _show_like(node, source, window)
            _fill_volume(node, source, frames[0], role)
    for browser in sequences.browsers_of(source) if sequences.is_sequence(source) else ():
        browser.AddSynchronizedSequenceNode(node)
        if proxy := browser.GetProxyNode(node):
            _show_like(proxy, sequences.proxy_of(source), window)
    _place_beside(node, source)


def output_class(source: Node) -> str:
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
    if sequences.is_sequence(source) or sequences.is_sequence(node):  # only their proxies are in the hierarchy
        return
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(source)
    hierarchy.CreateItem(hierarchy.GetItemParent(item) if item else hierarchy.GetSceneItemID(), node)
