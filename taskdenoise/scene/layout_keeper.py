"""Keeps our layout from outstaying its use: in saved scenes, in the settings, and over a newly loaded scan."""

from functools import cache

import slicer
import vtk
from slicer.util import VTKObservationMixin

from taskdenoise.scene import Node, layout, views

_ON_SCREEN = "TaskDenoise.Layout"
_SETTING = "MainWindow/layout"


@cache
def keep_layout() -> "LayoutKeeper":
    """Start the one keeper, which lives as long as the application."""
    return LayoutKeeper()


class LayoutKeeper(VTKObservationMixin):
    def __init__(self) -> None:
        VTKObservationMixin.__init__(self)
        self._active, self._has_imported = views.active_volume(), False
        self.newcomer: Node | None = None
        """The scan that Slicer last put on screen, until the user turns to a panel again."""
        self._before_removal: list[tuple[Node, list[Node | None], Node | None]] = []
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._on_scene_leaving, priority=5.0)
        self.addObserver(scene, scene.StartImportEvent, self._on_scene_leaving, priority=5.0)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._on_scene_ready, priority=-5.0)
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._on_node_leaving, priority=100.0)
        self.addObserver(scene, scene.NodeRemovedEvent, self._on_node_removed, priority=5.0)
        slicer.app.connect("aboutToQuit()", self._on_quit)
        self._on_scene_ready()
        layout.restore_layout()  # version 0.5.0 could leave ours in the settings

    def _on_layout_changed(self, *_event: object) -> None:
        """A Slicer that does not know a scene's layout shows no views, so ours is saved where only we look."""
        if not self._has_imported:
            node, is_ours = layout.layout_node(), layout.is_showing()
            node.SetSaveWithScene(not is_ours)
            _note_on_screen(node.GetViewArrangement() if is_ours else None)

    def _on_selection_changed(self, *_event: object) -> None:
        """Slicer shows a scan that it has loaded in the user's views, so those come back."""
        before, self._active = self._active, views.active_volume()
        is_new = self._active and self._active is not before and not self._has_imported
        if is_new:
            self.newcomer = self._active
            if not views.belongs_to(self._active, views.shown_volumes()[0]):
                layout.restore_layout()

    @vtk.calldata_type(vtk.VTK_OBJECT)  # type: ignore[untyped-decorator]
    def _on_node_leaving(self, _scene: Node, _event: str, node: Node) -> None:
        if node.IsA("vtkMRMLVolumeNode") and not slicer.mrmlScene.IsClosing():
            self._before_removal.append((node, views.shown_volumes(), views.shown_marks()))

    @vtk.calldata_type(vtk.VTK_OBJECT)  # type: ignore[untyped-decorator]
    def _on_node_removed(self, _scene: Node, _event: str, node: Node) -> None:
        """A slice bar that listed a deleted volume may have moved on to its neighbour, in all three linked views."""
        if not self._before_removal or self._before_removal[-1][0] is not node:
            return
        _node, shown, marks = self._before_removal.pop()
        if node is shown[0]:
            layout.restore_layout()
            views.clear()
        elif not node.GetHideFromEditors():
            views.fill([each if each and each.GetScene() else None for each in shown], views.is_flipped())
            views.show_marks(None if marks is node else marks)

    def _on_scene_leaving(self, *_event: object) -> None:
        layout.restore_layout()
        views.clear()
        self.newcomer, self._has_imported = None, bool(slicer.mrmlScene.IsImporting())

    def _on_scene_ready(self, *_event: object) -> None:
        layout.register_layouts()
        if not (node := layout.layout_node()):
            return
        selection = slicer.app.applicationLogic().GetSelectionNode()
        for observed, handler in ((node, self._on_layout_changed), (selection, self._on_selection_changed)):
            self.removeObservers(handler)
            self.addObserver(observed, vtk.vtkCommand.ModifiedEvent, handler, priority=-1.0)
        if self._has_imported:
            _reopen_saved_views()
        self._active, self._has_imported = views.active_volume(), False
        self._on_layout_changed()

    def _on_quit(self) -> None:
        settings = slicer.app.userSettings()
        if layout.is_showing() and settings.contains(_SETTING):
            settings.setValue(_SETTING, layout.users_layout())


def _note_on_screen(arrangement: int | None) -> None:
    if node := slicer.mrmlScene.GetSingletonNode(layout.VIEWS[0], "vtkMRMLSliceNode"):
        node.SetAttribute(_ON_SCREEN, str(arrangement) if arrangement else None)


def _reopen_saved_views() -> None:
    """A scene that was saved side by side comes back so if its result was saved too, and else shows its input."""
    node = slicer.mrmlScene.GetSingletonNode(layout.VIEWS[0], "vtkMRMLSliceNode")
    saved = layout.layout_node().GetViewArrangement() if layout.is_showing() else node and node.GetAttribute(_ON_SCREEN)
    source, *outputs = views.shown_volumes()
    if saved and all(views.belongs_to(output, source) for output in outputs):
        layout.open_views(int(saved))
        views.set_flipped(False)
        views.fit_to_this_screen()
        return
    layout.restore_layout()
    views.clear()
    if saved and source:
        views.show_in_users_views(source)
