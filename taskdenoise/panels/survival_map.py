"""What survives here: the buttons for a scan's contrast-detail map, and its verdict."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from taskdenoise.panels.labels import set_available, set_note
from taskdenoise.panels.result_export import ResultExport
from taskdenoise.panels.study_run import StudyRun
from taskdenoise.scene import Node, evaluations, layout, marks, points, spot, views
from taskdenoise.worker.calls import call_with_study
from taskdenoise.worker.client import Message

if TYPE_CHECKING:
    from taskdenoise.panels.evaluation_widget import EvaluationWidget


class SurvivalMap(VTKObservationMixin):
    def __init__(self, widget: "EvaluationWidget") -> None:
        VTKObservationMixin.__init__(self)
        self._widget, self._panel, self._ui = widget, widget.panel, widget.panel.ui
        self.run = StudyRun(self._panel, evaluations.MAP, self._find_spot, widget.chosen)
        self._export = ResultExport(self._panel, self.run, self._ui.mapReportButton, "what survives.html")
        self._spot: Node | None = None
        self._is_picking = False
        self._ui.mapButton.connect("clicked()", self._on_clicked)
        self._ui.spotButton.connect("clicked()", self._on_pick)

    def refresh(self) -> None:
        ui, run, found = self._ui, self.run, self.run.evaluation and self.run.evaluation.map
        self._follow_spot()
        ui.mapButton.text = _("Cancel") if run.is_running else _("What survives here?")
        purpose = _("Find the faintest lesion of each size that can be detected in this slice, before and after.")
        set_available(ui.mapButton, purpose, "" if run.is_running else self._panel.obstacle)
        set_available(ui.spotButton, _("Then click in a view. Drag the cross to try another."), self._panel.obstacle)
        unfinished = "" if run.finished else _("Press What survives here, and let it finish.")
        set_available(ui.mapReportButton, _("Save the map as one HTML file."), unfinished)
        if run.is_running:
            text = _("Simulating lesions at the green cross... {share:.0%}").format(share=run.share_done)
        elif run.is_out_of_date:
            text = _("The scan, the spot or a setting has changed since the last map.")
        else:
            text = found.verdict if found else ""
        set_note(ui.mapLabel, "\n".join(filter(None, (text, run.message))))

    def _find_spot(self) -> Node | None:
        return spot.find_spot(self._panel.controls["Input"])

    def _follow_spot(self) -> None:
        if (node := self._find_spot()) is not self._spot:
            self.removeObservers()
            self._spot, self._is_picking = node, False
            if node:
                self.addObserver(node, node.PointPositionDefinedEvent, self._on_placed)
                self.addObserver(node, node.PointEndInteractionEvent, self._on_dropped)
                for event in (node.PointModifiedEvent, node.PointRemovedEvent):
                    self.addObserver(node, event, self._on_moved)

    def _on_clicked(self) -> None:
        if self.run.is_running:
            self.run.stop(_("Cancelled."))
        else:
            self._start(self._here)

    def _here(self) -> tuple[float, ...] | int | None:
        """The spot, if it lies in the slice on screen; else that slice, in which even tissue is then looked for."""
        source, volume, position = self._panel.controls["Input"], self._panel.volume, spot.position_of(self._spot)
        if not (volume and layout.is_showing() and self._panel.views.is_mine):
            return position
        if position and views.shows(position):
            return position
        return marks.slice_at(source, volume, views.centre())

    def _on_pick(self) -> None:
        self.run.stop()
        (node := spot.spot_of(self._panel.controls["Input"])).RemoveAllControlPoints()
        node.SetDisplayVisibility(True)
        self._follow_spot()
        self._is_picking = True
        points.start_placing(node)

    def _on_placed(self, *_event: object) -> None:
        if self._is_picking:
            self._is_picking = False
            self._on_dropped()

    def _on_dropped(self, *_event: object) -> None:
        if self._panel.is_entered and not (self._panel.obstacle or self.run.evaluation or self.run.is_running):
            self._start(lambda: spot.position_of(self._spot))

    def _on_moved(self, *_event: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self._widget.update()

    def _start(self, place: Callable[[], tuple[float, ...] | int | None]) -> None:
        def job(on_message: Callable[[Message], None]) -> Iterator[object]:
            source, at = self._panel.controls["Input"], place()
            study = spot.map_study(source, self._panel.data(), self._widget.options(), at)
            spot.spot_of(source).SetDisplayVisibility(True)
            if isinstance(at, int) and (position := spot.position_of(spot.find_spot(source))):
                views.go_to(position)
            return call_with_study("evaluate", study, on_message)

        self._widget.controls["Plot"] = "map"
        self.run.start(job)
