"""The button that marks unstable spots in the CT slice on screen."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from slicer.i18n import tr as _

from taskdenoise.panels.background import Background
from taskdenoise.panels.labels import set_available
from taskdenoise.scene import marks, views
from taskdenoise.worker.calls import call
from taskdenoise.worker.client import Message

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel


class MarksButton:
    def __init__(self, panel: "DenoisePanel") -> None:
        self._panel, self._button, self._marking = panel, panel.evaluation.ui.marksButton, Background(panel.say)
        self._button.connect("clicked()", self._on_clicked)

    def refresh(self) -> None:
        panel, is_shown = self._panel, views.shown_marks()
        if not panel.live:
            self._marking.stop()
        obstacle = panel.obstacle or ("" if panel.live else _("This works on a preview. Turn on Live side by side."))
        obstacle = obstacle or ("" if panel.controls["Model"] == "fast" else _("This works with the model fast."))
        obstacle = obstacle or ("" if panel.unit else _("This works on scans in HU."))
        self._button.text = _("Hide the marks") if is_shown else _("Mark unstable spots")
        purpose = _("Mark the faint spots of this slice that noise may have made. It is a hint, and misses many.")
        set_available(self._button, purpose, "" if is_shown else obstacle)

    def _on_clicked(self) -> None:
        if views.shown_marks():
            views.show_marks(None)
            self.refresh()
        else:
            self._marking.start(self._mark())
            self._panel.say(_("Testing this slice..."))

    def _mark(self) -> Iterator[object]:
        panel, live, volume = self._panel, self._panel.live, self._panel.volume
        assert live and volume
        index = int(live.preview.state.focus[0])
        found: Message = {}
        arguments = {"device": panel.device, "pixel_mm": volume.planes.pixel_mm}
        yield from call("stability", arguments, found.update, {"stack": marks.stack_at(volume, index)})
        if panel.live is live:
            marks.store_marks(panel.controls["Input"], volume, index, np.array(found["marked"], int))
