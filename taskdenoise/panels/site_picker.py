"""The controls that spread lesions over a segment or a label."""

from typing import TYPE_CHECKING

from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from taskdenoise.core.errors import InputError, explain
from taskdenoise.panels.labels import set_available, set_note
from taskdenoise.scene import Node, segments
from taskdenoise.scene.lesions import lesion_settings

if TYPE_CHECKING:
    from taskdenoise.panels.evaluation_widget import EvaluationWidget


class SitePicker(VTKObservationMixin):
    def __init__(self, widget: "EvaluationWidget") -> None:
        VTKObservationMixin.__init__(self)
        self._widget, self._ui = widget, widget.ui
        self._node: Node | None = None
        self._listed: dict[str, str] = {}
        self._ui.sitesButton.connect("clicked()", self._on_add)

    def update(self) -> None:
        ui, node = self._ui, self._widget.controls["Segments"]
        if node is not self._node:
            self.removeObservers()
            self._node = node
            for event in segments.events_of(node) if node else ():
                self.addObserver(node, event, self._list)
            self._list()
        ui.segmentsSelector.enabled = bool(self._widget.panel.controls["Input"])
        ui.segmentBox.visible = ui.sitesBox.visible = ui.sitesButton.visible = bool(node)
        obstacle = "" if self._widget.panel.volume else _("Choose an input volume first.")
        set_available(ui.sitesButton, _("Add lesions like the chosen one, at random places in the segment."), obstacle)

    def _list(self, *_event: object) -> None:
        box = self._ui.segmentBox
        set_note(self._ui.sitesLabel, "")
        if (found := segments.segments_in(self._node)) != self._listed:
            self._listed, chosen = found, box.currentData
            box.clear()
            for key, name in found.items():
                box.addItem(name, key)
            box.currentIndex = max(0, box.findData(chosen or ""))

    def _on_add(self) -> None:
        widget, panel, ui = self._widget, self._widget.panel, self._ui
        panel.catch_up()
        if not panel.volume:
            return
        try:
            source, point = panel.controls["Input"], widget.editor.point
            mask = segments.mask_of(self._node, ui.segmentBox.currentData, source)
            kind = {} if point is None else lesion_settings(widget.controls["Lesions"], point)
            markups = widget.editor.markups()
            seed = widget.controls["Seed"] + markups.GetNumberOfControlPoints()  # so that a second press adds others
            segments.add_sites(markups, source, panel.volume, mask, ui.sitesBox.value, [kind], seed)
        except InputError as error:
            set_note(ui.sitesLabel, explain(error))
        else:
            set_note(ui.sitesLabel, "")
