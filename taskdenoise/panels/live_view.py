"""A live preview on screen."""

import time

from taskdenoise.core.arrays import Array
from taskdenoise.denoisers.settings import Settings
from taskdenoise.scene import Node, layout
from taskdenoise.scene.outputs import residual_window
from taskdenoise.scene.preview_nodes import PreviewNodes
from taskdenoise.scene.volumes import set_window, window_of
from taskdenoise.worker.preview import Preview

_NEWS_SECONDS = 0.25


class LiveView:
    def __init__(self, source: Node, preview: Preview, settings: Settings) -> None:
        self.preview, self.nodes = preview, PreviewNodes(source, preview.planes, preview.state)
        self._drawn: tuple[int, ...] = ()
        self._told_total, self._told_at, self._was_complete = 0, 0.0, False
        self._in_plane, self._has_window, self._has_loaded = True, False, False
        self.is_lent = False
        """Whether Apply is taking the preview through the frames of a series, so that it fits no frame on screen."""
        self._follow_view()
        self.preview.change(settings)

    @property
    def can_be_shown(self) -> bool:
        """A view across the slices reads all of the memory, which is slow until it has been written once."""
        return not self.is_lent and (self._in_plane or self._has_loaded)

    @property
    def residual_window(self) -> tuple[float, float] | None:
        return window_of(self.nodes.residual) if self._has_window else None

    def change(self, settings: Settings) -> None:
        if settings != self.preview.settings:
            self._follow_view()
            self.preview.change(settings)
            self.nodes.redraw()

    def show_frame(self, number: int) -> None:
        if number != self.preview.frame:
            self.preview.show_frame(number)
            self.nodes.redraw()

    def poll(self) -> bool:
        """Return whether there is something new to tell."""
        self._follow_view()
        self.preview.poll()
        state = self.preview.state
        self._has_loaded |= bool(state.loaded.all())
        index, total = int(state.focus[0]), int(state.finished_for.sum()) + int(state.loaded.all())
        on_screen = (index, int(state.finished_for[index]), 0 if self._in_plane else total)
        is_urgent = on_screen[:2] != self._drawn[:2] or self.preview.is_complete != self._was_complete
        if not is_urgent and (total == self._told_total or time.monotonic() < self._told_at + _NEWS_SECONDS):
            return False
        if self.preview.settings and not self._has_window and state.finished_for[index] and state.input[index].any():
            self._has_window = True
            set_window(self.nodes.residual, *residual_window(state.removed_at_most(index, self.preview.settings)))
        self._told_total, self._told_at, self._was_complete = total, time.monotonic(), self.preview.is_complete
        if on_screen != self._drawn:  # drawing takes time from the worker
            self._drawn = on_screen
            self.nodes.redraw()
        return True

    def on_screen(self) -> tuple[Array, Array] | None:
        """Return a sample of the input and the residual in the slice on screen, once it is ready."""
        state, index = self.preview.state, self.preview.state.focus[0]
        return (state.input[index, ::2, ::2], state.residual[index, ::2, ::2]) if self.preview.focus_is_ready else None

    def has_ready(self, slices: Array) -> bool:
        """Whether these slices of the preview are at the latest settings."""
        is_ready = self.preview.finished
        is_ready[self.preview.state.focus[0]] |= self.preview.focus_is_ready
        return not self.is_lent and bool(is_ready[slices].all())

    def close(self) -> None:
        self.preview.close()
        self.nodes.remove()

    def _follow_view(self) -> None:
        if views := layout.slice_logics():
            index, self._in_plane = self.nodes.slice_in_view(views[0].GetSliceNode())
            if self._in_plane or not self.preview.state.loaded.any():
                self.preview.look_at(index)
