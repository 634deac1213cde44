"""The layout with input, result and residual side by side. Its views are our own, so the user's stay as they are."""

import slicer
from slicer.i18n import tr as _

from taskdenoise.scene import Node

SIDE_BY_SIDE, WITH_PLOT = 7461, 7462
VIEWS = ("TaskDenoiseInput", "TaskDenoiseResult", "TaskDenoiseResidual")
RESULTS_VIEW = "TaskDenoise"
COLOURS = ((0.55, 0.55, 0.55), (0.31, 0.64, 0.82), (0.82, 0.63, 0.31))
_LABEL_PIXELS = 72
_PREVIOUS = "TaskDenoise.PreviousLayout"


def labels() -> tuple[str, str, str]:
    return _("Input"), _("Result"), _("Residual")


def register_layouts() -> None:
    slices = "".join(
        f'<item><view class="vtkMRMLSliceNode" singletontag="{tag}">'
        '<property name="orientation" action="default">Axial</property>'
        f'<property name="viewgroup" action="default">{SIDE_BY_SIDE}</property></view></item>'
        for tag in VIEWS
    )
    results = "".join(
        f'<item><view class="vtkMRML{kind}ViewNode" singletontag="{RESULTS_VIEW}">'
        '<property name="viewlabel" action="default">d\'</property></view></item>'
        for kind in ("Plot", "Table")
    )
    top, bottom = (f'<layout type="horizontal">{items}</layout>' for items in (slices, results))
    halves = "".join(f'<item splitSize="500">{half}</item>' for half in (top, bottom))
    both = f'<layout type="vertical" split="true">{halves}</layout>'
    if node := layout_node():
        node.AddLayoutDescription(SIDE_BY_SIDE, top)
        node.AddLayoutDescription(WITH_PLOT, both)


def is_showing() -> bool:
    node = layout_node()
    return bool(node) and node.GetViewArrangement() in (SIDE_BY_SIDE, WITH_PLOT)


def open_views(arrangement: int = SIDE_BY_SIDE) -> None:
    """When this returns, the views have their sizes."""
    if not (node := layout_node()):
        return
    if node.GetViewArrangement() == arrangement and not node.GetNumberOfMaximizedViewNodes():
        return
    previous, is_ours = users_layout(), is_showing()
    keeps_zoom = is_ours and not node.GetNumberOfMaximizedViewNodes()
    zooms = [zoom_of(view.GetSliceNode()) for view in slice_logics() if keeps_zoom]
    register_layouts()
    with slicer.util.NodeModify(node):
        node.RemoveAllMaximizedViewNodes()  # a maximised view outlasts a change of layout
        node.SetViewArrangement(arrangement)
    for view in slice_logics()[:1]:
        view.GetSliceNode().SetAttribute(_PREVIOUS, str(previous))
    settle()
    for view, zoom in zip(slice_logics(), zooms, strict=False):  # Slicer zooms out as the views get shorter
        set_zoom(view.GetSliceNode(), zoom)


def settle() -> None:
    """Let the views take their sizes. A new one also has "go to offset 0" waiting, which must not come later."""
    if slice_logics() and (manager := slicer.app.layoutManager()):
        for tag in VIEWS:
            # With their read-outs of the position, three slice bars make the window wider than a laptop's screen.
            bar = manager.sliceWidget(tag).sliceController()
            bar.sliceOffsetSlider().spinBoxVisible = False
            bar.viewLabel().minimumWidth = _LABEL_PIXELS
            # Its selector cannot follow a preview. Renaming the volume that it stayed on would show that in all views.
            selector = bar.findChild("qMRMLNodeComboBox", "BackgroundComboBox")
            selector.blockSignals(True)
            selector.enabled = False
        plot = slicer.mrmlScene.GetSingletonNode(RESULTS_VIEW, "vtkMRMLPlotViewNode")
        if widget := plot and manager.viewWidget(plot):  # beside the curves, which no chart node can ask for
            legend = widget.plotView().chart().GetLegend()
            legend.SetInline(False)
            legend.SetHorizontalAlignment(legend.RIGHT)
            legend.SetVerticalAlignment(legend.CENTER)
        for _round in range(4):  # each nested layout asks its parent for the next
            slicer.app.sendPostedEvents()


def restore_layout() -> None:
    if is_showing():
        with slicer.util.NodeModify(node := layout_node()):
            node.RemoveAllMaximizedViewNodes()
            node.SetViewArrangement(users_layout())


def users_layout() -> int:
    """Return the layout on screen or, if that is ours, the one that it replaced."""
    if not is_showing():
        return int(layout_node().GetViewArrangement())
    node = slicer.mrmlScene.GetSingletonNode(VIEWS[0], "vtkMRMLSliceNode")
    previous = int((node and node.GetAttribute(_PREVIOUS)) or slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    return previous if layout_node().IsLayoutDescription(previous) else slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView


def slice_logics() -> list[Node]:
    """Return the three views' logics from left to right, or none if the application has no such views."""
    logics = [slicer.app.applicationLogic().GetSliceLogicByLayoutName(tag) for tag in VIEWS]
    return logics if all(logics) else []


def zoom_of(slice_node: Node) -> float:
    """In millimetres for each pixel of the screen."""
    return float(slice_node.GetFieldOfView()[0] / slice_node.GetDimensions()[0])


def set_zoom(slice_node: Node, zoom: float) -> None:
    columns, rows, _slices = slice_node.GetDimensions()
    slice_node.SetFieldOfView(zoom * columns, zoom * rows, slice_node.GetFieldOfView()[2])


def layout_node() -> Node:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
