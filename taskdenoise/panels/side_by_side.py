"""A panel's hold on the three linked views."""

from collections.abc import Callable
from typing import Any

import numpy as np
import vtk
from slicer.util import VTKObservationMixin

from taskdenoise.core.volume import Volume
from taskdenoise.scene import Node, layout
from taskdenoise.scene.volumes import set_window, window_of


class SideBySide(VTKObservationMixin):
    """Opens and closes the layout, and keeps one window on the input and the result."""

    def __init__(self, orientation_box: Any, on_turned: Callable[[], None]) -> None:
        VTKObservationMixin.__init__(self)
        self._box = orientation_box
        self._shown: tuple[Node | None, ...] = ()
        self._wanted: bool | None = None
        orientation_box.connect("currentIndexChanged(int)", lambda _index: on_turned())

    @property
    def is_mine(self) -> bool:
        """Whether the views still show what this panel put there."""
        views = layout.slice_logics()
        source = self._shown[0] if self._shown else None
        return bool(source and views and views[0].GetSliceCompositeNode().GetBackgroundVolumeID() == source.GetID())

    def choose_plane(self, node: Node, volume: Volume) -> None:
        """Turn to the plane that a new input is denoised in; for one on screen already, keep the views' own."""
        views = layout.slice_logics()
        on_screen = views and views[0].GetSliceCompositeNode().GetBackgroundVolumeID() == node.GetID()
        across = np.argmax(np.abs(volume.directions[volume.planes.axes[0]]))
        was_blocked = self._box.blockSignals(True)
        self._box.currentText = layout.current_orientation() if on_screen else layout.ORIENTATIONS[2 - across]
        self._box.blockSignals(was_blocked)

    def set_open(self, wanted: bool, source: Node | None) -> None:
        """Act only on a change, so that the user can pick any other layout meanwhile."""
        if wanted and not self._wanted and not layout.is_showing():
            layout.open_views()
        elif not wanted and self._wanted is not False:
            layout.restore_layout()
        self._wanted = wanted
        if wanted and not (self.is_mine and self._shown[0] is source):
            self.show(source, None, None)

    def show(self, source: Node, result: Node | None, residual: Node | None) -> None:
        if not source.GetDisplayNode():
            source.CreateDefaultDisplayNodes()
        if (source, result, residual) != self._shown:
            self.removeObservers()
            self._shown = (source, result, residual)
            if result and result.GetDisplayNode():
                self._share_window(source.GetDisplayNode())
                for node in (source, result):
                    self.addObserver(node.GetDisplayNode(), vtk.vtkCommand.ModifiedEvent, self._share_window)
        layout.show_volumes(source, result, residual, self._box.currentText)

    def leave(self) -> None:
        """With no result to show, two empty views would be all that the layout offered."""
        if self._wanted and not any(self._shown[1:]):
            layout.restore_layout()
        self._wanted = None

    def release(self) -> None:
        self.removeObservers()
        self._shown, self._wanted = (), None

    def _share_window(self, changed: Node, *_: object) -> None:
        window = (changed.GetWindow(), changed.GetLevel())
        for node in self._shown[:2]:
            if node and node.GetScene() and window_of(node) not in (window, None):
                set_window(node, *window)
