"""A panel's hold on the three linked views."""

from collections.abc import Callable
from typing import Any

import numpy as np
import vtk
from slicer.util import VTKObservationMixin

from taskdenoise.core.volume import Volume
from taskdenoise.scene import Node, layout, points, views
from taskdenoise.scene.volumes import set_window, window_of


class SideBySide(VTKObservationMixin):
    """Opens and closes the layout, and keeps one window on the input and the result."""

    def __init__(self, ui: Any, on_turned: Callable[[], None]) -> None:
        VTKObservationMixin.__init__(self)
        self._box, self._flip = ui.orientationBox, ui.flipButton
        self._shown: tuple[Node | None, ...] = ()
        self._wanted: tuple[Node | None, ...] = ()
        self._box.connect("currentIndexChanged(int)", lambda _index: on_turned())
        self._flip.connect("clicked()", self._on_flip)

    @property
    def is_mine(self) -> bool:
        """Whether the views still show what this panel put there."""
        return bool(self._shown) and views.shown_volumes()[0] is self._shown[0]

    def choose_plane(self, node: Node, volume: Volume) -> None:
        """Turn to the plane that a new input is denoised in; for one on screen already, keep the views' own."""
        across = int(np.argmax(np.abs(volume.directions[volume.planes.axes[0]])))
        is_on_screen = views.shown_volumes()[0] is node
        was_blocked = self._box.blockSignals(True)
        self._box.currentIndex = views.ORIENTATIONS.index(views.current_orientation()) if is_on_screen else 2 - across
        self._box.blockSignals(was_blocked)

    def set_open(self, source: Node | None) -> None:
        """Open on a source, or close on None. Act only on a change, so that the user can pick another layout."""
        if self._wanted != (source,):
            if source:
                points.show_points_of(source)
            if not source:
                layout.restore_layout()
            elif not (layout.is_showing() and views.shown_volumes()[0] is source):
                layout.open_views()
        self._wanted = (source,)
        if source and views.shown_volumes()[0] is not source:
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
        if layout.is_showing():
            views.show_volumes(source, result, residual, views.ORIENTATIONS[self._box.currentIndex])
        elif self.is_mine:
            views.show_volumes(source, result, residual)
        else:  # hidden views cannot be fitted to it, and must not keep the last scan
            views.clear()

    def refresh(self) -> None:
        self._flip.enabled = self._box.enabled = layout.is_showing() and self.is_mine
        self._flip.checked = views.is_flipped()

    def leave(self) -> None:
        """With no result to show, two empty views would be all that the layout offered."""
        views.set_flipped(False)
        if any(self._wanted) and not any(self._shown[1:]):
            layout.restore_layout()
        self._wanted = ()

    def release(self) -> None:
        self.removeObservers()
        self._shown = self._wanted = ()

    def _on_flip(self) -> None:
        views.set_flipped(self._flip.checked)

    def _share_window(self, changed: Node, *_event: object) -> None:
        window = (changed.GetWindow(), changed.GetLevel())
        for node in self._shown[:2]:
            if node and node.GetScene() and window_of(node) not in (window, None):
                set_window(node, *window)
