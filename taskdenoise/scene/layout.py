"""Input, result and residual in three linked slice views of their own, so that the user's views stay as they are."""

import slicer

from taskdenoise.scene import Node

SIDE_BY_SIDE, WITH_PLOT = 7461, 7462
VIEWS = {"TaskDenoiseInput": "Input", "TaskDenoiseResult": "Result", "TaskDenoiseResidual": "Residual"}
RESULTS_VIEW = "TaskDenoise"
ORIENTATIONS = ("Axial", "Coronal", "Sagittal")
_PREVIOUS = "TaskDenoise.PreviousLayout"
_COLOURS = ("#8c8c8c", "#4fa3d1", "#d1a04f")


def register_layouts() -> None:
    """Saved scenes name these layouts, so they must be known from the start."""
    slices = "".join(
        f'<item><view class="vtkMRMLSliceNode" singletontag="{tag}">'
        '<property name="orientation" action="default">Axial</property>'
        f'<property name="viewlabel" action="default">{label}</property>'
        f'<property name="viewcolor" action="default">{colour}</property>'
        f'<property name="viewgroup" action="default">{SIDE_BY_SIDE}</property></view></item>'
        for (tag, label), colour in zip(VIEWS.items(), _COLOURS, strict=True)
    )
    results = "".join(
        f'<item><view class="vtkMRML{kind}ViewNode" singletontag="{RESULTS_VIEW}">'
        f'<property name="viewlabel" action="default">{kind}</property></view></item>'
        for kind in ("Plot", "Table")
    )
    top, bottom = (f'<layout type="horizontal">{items}</layout>' for items in (slices, results))
    halves = "".join(f'<item splitSize="500">{half}</item>' for half in (top, bottom))
    both = f'<layout type="vertical" split="true">{halves}</layout>'
    if node := _layout_node():
        node.AddLayoutDescription(SIDE_BY_SIDE, top)
        node.AddLayoutDescription(WITH_PLOT, both)


def is_showing() -> bool:
    node = _layout_node()
    return bool(node) and node.GetViewArrangement() in (SIDE_BY_SIDE, WITH_PLOT)


def open_views(arrangement: int = SIDE_BY_SIDE) -> None:
    if not (node := _layout_node()):
        return
    previous = None if is_showing() else node.GetViewArrangement()
    widths = [view.GetSliceNode().GetFieldOfView()[0] for view in slice_logics() if is_showing()]
    register_layouts()
    node.SetViewArrangement(arrangement)
    for view, width in zip(slice_logics(), widths, strict=False):  # Slicer would zoom out as the views get shorter
        _set_width(view.GetSliceNode(), width)
    if previous is not None and (views := slice_logics()):
        views[0].GetSliceNode().SetAttribute(_PREVIOUS, str(previous))


def restore_layout() -> None:
    if is_showing():
        previous = next((view.GetSliceNode().GetAttribute(_PREVIOUS) for view in slice_logics()), None)
        _layout_node().SetViewArrangement(int(previous or slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView))


def slice_logics() -> list[Node]:
    """Return the three views' logics, or none if the application has no such views."""
    logics = [slicer.app.applicationLogic().GetSliceLogicByLayoutName(tag) for tag in VIEWS]
    return logics if all(logics) else []


def show_volumes(source: Node, result: Node | None, residual: Node | None, orientation: str | None = None) -> None:
    """Fill the views. They keep their place unless the input or the orientation changes."""
    views = slice_logics()
    if not views:
        return
    is_new = views[0].GetSliceCompositeNode().GetBackgroundVolumeID() != source.GetID()
    for view, node in zip(views, (source, result, residual), strict=True):
        composite = view.GetSliceCompositeNode()
        composite.SetBackgroundVolumeID(node.GetID() if node else None)
        composite.SetDoPropagateVolumeSelection(False)
        composite.SetLinkedControl(True)
        composite.SetHotLinkedControl(True)
    marks = views[1].GetLabelLayer().GetVolumeNode()
    if marks and marks.GetNodeReference("TaskDenoise.Input") is not source:
        show_marks(None)
    first = views[0].GetSliceNode()
    if is_new or (orientation and orientation != current_orientation()):
        orientation = orientation or current_orientation()
        first.SetOrientation(orientation)
        first.SetAttribute("TaskDenoise.Orientation", orientation)
        first.RotateToVolumePlane(source, False)
        views[0].FitSliceToAll()
        views[0].SnapSliceOffsetToIJK()
        for view in views[1:]:
            other = view.GetSliceNode()
            other.GetSliceToRAS().DeepCopy(first.GetSliceToRAS())
            other.SetXYZOrigin(*first.GetXYZOrigin())
            _set_width(other, first.GetFieldOfView()[0])
            other.UpdateMatrices()


def show_marks(labels: Node | None) -> None:
    for view in slice_logics()[1:2]:
        view.GetSliceCompositeNode().SetLabelVolumeID(labels.GetID() if labels else None)


def shows_marks() -> bool:
    return any(view.GetLabelLayer().GetVolumeNode() for view in slice_logics()[1:2])


def current_orientation() -> str:
    return (
        next((view.GetSliceNode().GetAttribute("TaskDenoise.Orientation") for view in slice_logics()), None) or "Axial"
    )


def _set_width(slice_node: Node, width_mm: float) -> None:
    columns, rows, _ = slice_node.GetDimensions()
    slice_node.SetFieldOfView(width_mm, width_mm * rows / columns, slice_node.GetFieldOfView()[2])


def _layout_node() -> Node:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
