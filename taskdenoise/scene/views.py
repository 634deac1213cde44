"""What the three views show."""

import slicer
from slicer.i18n import tr as _

from taskdenoise.scene import Node, layout, sequences

ORIENTATIONS = ("Axial", "Coronal", "Sagittal")
NOISE_MAP = "noise map"
"""The role of a volume that may take the residual's view."""
_MARGIN = 1.04  # the views get a little narrower when the panel gets a scroll bar
_ORIENTATION, _FLIPPED = "TaskDenoise.Orientation", "TaskDenoise.Flipped"


def shown_volumes() -> list[Node | None]:
    """Return the input, result and residual on screen, in that order even when the first two are flipped."""
    identifiers = [view.GetSliceCompositeNode().GetBackgroundVolumeID() for view in _views_by_role()]
    return [slicer.mrmlScene.GetNodeByID(identifier or "") for identifier in identifiers] or [None] * 3


def show_volumes(source: Node, result: Node | None, residual: Node | None, orientation: str | None = None) -> None:
    """Fill the views. They keep their place unless the input or the orientation changes."""
    if not layout.slice_logics():
        return
    is_new = shown_volumes()[0] is not source
    fill([source, result, residual], is_flipped() and not is_new)
    marks = shown_marks()
    if marks and marks.GetNodeReference("TaskDenoise.Input") is not source:
        show_marks(None)
    if is_new or (orientation and orientation != current_orientation()):
        _fit(source, orientation or current_orientation())


def fit_to_this_screen() -> None:
    """Fit the views anew, and stay on their slice."""
    if source := shown_volumes()[0]:
        offset = layout.slice_logics()[0].GetSliceOffset()
        _fit(source, current_orientation())
        for view in layout.slice_logics():
            view.SetSliceOffset(offset)


def clear() -> None:
    fill([None] * 3, False)
    show_marks(None)


def is_flipped() -> bool:
    return any(view.GetSliceNode().GetAttribute(_FLIPPED) for view in layout.slice_logics()[:1])


def set_flipped(flipped: bool) -> None:
    """Let the input and the result trade views, so that the eye can stay on one spot."""
    fill(shown_volumes(), flipped)


def show_marks(labels: Node | None) -> None:
    for view, node in zip(layout.slice_logics(), (None, labels, None), strict=False):
        view.GetSliceCompositeNode().SetLabelVolumeID(node.GetID() if node else None)


def shown_marks() -> Node | None:
    return next((view.GetLabelLayer().GetVolumeNode() for view in layout.slice_logics()[1:2]), None)


def centre() -> tuple[float, ...]:
    """Return the world point in the middle of the views."""
    node = layout.slice_logics()[0].GetSliceNode()
    width, height, _slices = node.GetDimensions()
    return tuple(node.GetXYToRAS().MultiplyPoint([width / 2, height / 2, 0, 1])[:3])


def shows(position: tuple[float, ...]) -> bool:
    """Whether a world point lies in the slice on screen."""
    view = layout.slice_logics()[0]
    normal = slicer.util.arrayFromVTKMatrix(view.GetSliceNode().GetSliceToRAS())[:3, 2]
    return bool(abs(normal @ position - view.GetSliceOffset()) <= view.GetLowestVolumeSliceSpacing()[2] / 2)


def go_to(position: tuple[float, ...]) -> None:
    """Scroll to the slice through a world point."""
    for view in layout.slice_logics():
        view.GetSliceNode().JumpSliceByOffsetting(*position)


def current_orientation() -> str:
    return next((view.GetSliceNode().GetAttribute(_ORIENTATION) for view in layout.slice_logics()), None) or "Axial"


def active_volume() -> Node | None:
    """Return the volume that Slicer last loaded or was asked to show."""
    return slicer.mrmlScene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID() or "")


def belongs_to(node: Node | None, source: Node | None) -> bool:
    """Whether a volume is the source, or was made from it."""
    if not (node and source):
        return False
    made_from = (sequences.sequence_behind(node) or node).GetNodeReference("TaskDenoise.Input")
    return node is source or (bool(made_from) and made_from in (source, sequences.sequence_behind(source)))


def show_in_users_views(node: Node) -> None:
    """As loading a file does."""
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetActiveVolumeID(node.GetID())
    logic.PropagateBackgroundVolumeSelection()


def _views_by_role() -> list[Node]:
    views = layout.slice_logics()
    return [views[1], views[0], views[2]] if is_flipped() else views


def fill(nodes: list[Node | None], flipped: bool) -> None:
    for view in layout.slice_logics()[:1]:
        view.GetSliceNode().SetAttribute(_FLIPPED, "1" if flipped else None)
    labels = list(layout.labels())
    if nodes[2] and nodes[2].GetAttribute("TaskDenoise.Role") == NOISE_MAP:
        labels[2] = _("Noise")
    for view, node, label, colour in zip(_views_by_role(), nodes, labels, layout.COLOURS, strict=False):
        view.GetSliceNode().SetLayoutLabel(label)
        view.GetSliceNode().SetLayoutColor(*colour)
        with slicer.util.NodeModify(composite := view.GetSliceCompositeNode()):
            composite.SetBackgroundVolumeID(node.GetID() if node else None)
            composite.SetDoPropagateVolumeSelection(False)
            composite.SetLinkedControl(True)
            composite.SetHotLinkedControl(True)
            # In another scene, the ID of an unsaved preview may be another patient's.
            composite.SetSaveWithScene(not node or node.GetSaveWithScene())


def _fit(source: Node, orientation: str) -> None:
    if layout.is_showing():  # a hidden view has no size to be fitted to
        layout.open_views(layout.layout_node().GetViewArrangement())
    lead, *others = _views_by_role()
    first = lead.GetSliceNode()
    layout.slice_logics()[0].GetSliceNode().SetAttribute(_ORIENTATION, orientation)
    with slicer.util.NodeModify(first):
        first.SetOrientation(orientation)
        first.RotateToVolumePlane(source, False)
    lead.FitSliceToAll()
    lead.SnapSliceOffsetToIJK()
    layout.set_zoom(first, _MARGIN * layout.zoom_of(first))
    for view in others:
        with slicer.util.NodeModify(other := view.GetSliceNode()):
            other.GetSliceToRAS().DeepCopy(first.GetSliceToRAS())
            other.SetXYZOrigin(*first.GetXYZOrigin())
            layout.set_zoom(other, layout.zoom_of(first))
            other.UpdateMatrices()
