"""The part of both panels that measures images from any source: noise, resolution, d' and error."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError, explain
from taskdenoise.evaluation.observers import OBSERVERS
from taskdenoise.measurement.export import kind_of, write_measurement
from taskdenoise.measurement.picture import marked_picture
from taskdenoise.measurement.results import Measurement
from taskdenoise.measurement.summary import headlines, sentences
from taskdenoise.panels import dependencies
from taskdenoise.panels.background import Background
from taskdenoise.panels.controls import Controls
from taskdenoise.panels.labels import image_tag, load_ui, set_available, set_keys, set_note
from taskdenoise.scene import Node, charts, layout, measurements, points
from taskdenoise.scene.lesions import lesion_settings, set_lesion_settings
from taskdenoise.scene.measurement_plot import PLOTS, charts_of
from taskdenoise.scene.measurements import Selection

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel

_OF_A_SCAN = {
    "Images": "imagesSelector",
    "Absent": "absentSelector",
    "Truth": "truthSelector",
    "NoiseSize": "noiseSizeBox",
    "FirstSlice": "firstSliceBox",
    "LastSlice": "lastSliceBox",
    "Reference": "referenceSelector",
    "ErrorMask": "errorMaskSelector",
}
_POINTS = ("Inserts", "Squares")
_PICTURE_PIXELS = 260


class MeasureWidget:
    def __init__(self, section: Any, panel: "DenoisePanel") -> None:
        self._section, self._panel, self.ui = section, panel, load_ui("TaskDenoiseMeasure", section.layout())
        ui = self.ui
        set_keys(ui.measureObserverBox, OBSERVERS)
        set_keys(ui.measurePlotBox, PLOTS)
        widgets = {key: getattr(ui, name) for key, name in _OF_A_SCAN.items()} | dict.fromkeys(_POINTS)
        widgets |= {"MeasureObserver": ui.measureObserverBox, "Plot": ui.measurePlotBox}
        self.controls = Controls(widgets, lambda: panel.parameters, (*_OF_A_SCAN, *_POINTS))
        self.measurement: Measurement | None = None
        """The input's results, if they still describe the images and the settings."""
        self.charts: dict[str, charts.Chart] = {}
        self._job, self._state, self._message = Background(self._on_end), list[object](), ""
        self._listed: list[tuple[int, str]] = []
        ui.insertButton.connect("clicked()", lambda: self._place("Inserts", _("Insert")))
        ui.squareButton.connect("clicked()", lambda: self._place("Squares", _("Noise")))
        ui.insertBox.connect("activated(int)", lambda _index: self._show_inserts())
        ui.insertDiameterBox.connect("valueChanged(double)", self._on_diameter)
        ui.measureButton.connect("clicked()", self._on_measure)
        ui.measureCsvButton.connect("clicked()", lambda: self._on_export("csv"))
        ui.measureReportButton.connect("clicked()", lambda: self._on_export("html"))

    def catch_up(self) -> None:
        """Notice moved points and edited voxels, in any of the images."""
        is_watched = self.measurement or self._job.is_running or not self._section.collapsed
        if is_watched and not slicer.mrmlScene.IsBatchProcessing() and self._now() != self._state:
            self._panel.update()

    def update(self) -> None:
        self.controls.show(Images=list(filter(None, [self._panel.controls["Input"]])))
        if (state := self._now()) != self._state:
            self._state, self._message = state, ""
            if self._job.is_running:
                self._job.stop()
                self._message = _("Stopped: an image, a point or a setting was changed.")
            self._read_results()
        self._show_inserts()
        self._refresh()

    def stop(self) -> None:
        self._job.stop()

    def _selection(self) -> Selection | None:
        ui, chosen = self.ui, self.controls
        if not (source := self._panel.controls["Input"]):
            return None
        ends = [index for key in ("FirstSlice", "LastSlice") if (index := chosen[key]) >= 0]
        return Selection(
            chosen["Images"] or [source],
            chosen["Absent"],
            truth=chosen["Truth"],
            inserts=chosen["Inserts"],
            noise_at=chosen["Squares"],
            reference=chosen["Reference"],
            mask=chosen["ErrorMask"],
            noise_size=None if chosen["NoiseSize"] == ui.noiseSizeBox.minimum else chosen["NoiseSize"],
            slices=(ends[0], ends[-1]) if ends else None,
            observer=chosen["MeasureObserver"],
        )

    def _now(self) -> list[object]:
        selection, table = self._selection(), measurements.find_table(self._panel.controls["Input"])
        try:
            return [selection and selection.state(), table, table and table.GetMTime()]
        except InputError as error:
            return [explain(error)]

    def _read_results(self) -> None:
        selection, table = self._selection(), measurements.find_table(self._panel.controls["Input"])
        self.measurement, picture = None, ""
        try:
            if selection and table and measurements.describes(table, selection):
                self.measurement = measurements.stored_in(table)
            elif table:
                self._message = self._message or _("An image, a point or a setting has changed. Press Measure.")
        except InputError as error:
            self._message = explain(error)
        self.charts = charts_of(self.measurement) if self.measurement else {}
        if self.measurement and self.measurement.picture:
            picture = image_tag(marked_picture(self.measurement, _PICTURE_PIXELS))
        set_note(self.ui.placesLabel, picture)

    def _refresh(self) -> None:
        ui, found, is_running = self.ui, self.measurement, self._job.is_running
        no_input = "" if self._panel.controls["Input"] else _("Choose an input volume first.")
        for name in _OF_A_SCAN.values():
            getattr(ui, name).enabled = not no_input
        ui.measureButton.text = _("Cancel") if is_running else _("Measure")
        set_available(ui.measureButton, _("Measure the ticked images."), no_input)
        set_available(ui.insertButton, _("Then click on an insert. With none placed, they are searched for."), no_input)
        set_available(ui.squareButton, _("Then click in a uniform part. By default they are searched for."), no_input)
        unmeasured = "" if found else _("Press Measure first.")
        set_available(ui.measureCsvButton, _("Save every figure and curve as a table."), unmeasured)
        set_available(ui.measureReportButton, _("Save one HTML file with the plots, tables and methods."), unmeasured)
        ui.measurePlotBox.enabled = bool(found)
        lines = [*headlines(found), *sentences(found)] if found else []
        if found and self.controls["Plot"] in set(PLOTS) - set(self.charts):
            lines.append(_("These results have no such plot."))
        set_note(ui.measureLabel, "\n".join(filter(None, [self._message, *lines])))

    def _show_inserts(self) -> None:
        box, diameter, markups = self.ui.insertBox, self.ui.insertDiameterBox, self.controls["Inserts"]
        listed = [(point, markups.GetNthControlPointLabel(point)) for point in points.placed_points(markups)]
        if listed != self._listed or not box.count:
            chosen, self._listed = box.currentIndex if len(listed) == len(self._listed) else len(listed) - 1, listed
            box.clear()
            box.addItems([name for _point, name in listed] or [_("Auto")])
            box.currentIndex = max(0, chosen)
        box.enabled = diameter.enabled = bool(listed)
        was_blocked = diameter.blockSignals(True)
        diameter.value = lesion_settings(markups, listed[box.currentIndex][0]).get("diameter_mm", 0) if listed else 0
        diameter.blockSignals(was_blocked)

    def _place(self, key: str, name: str) -> None:
        markups: Node = self.controls[key] or points.add_points(self._panel.controls["Input"], name, key.lower())
        self.controls[key] = markups
        markups.SetDisplayVisibility(True)
        points.start_placing(markups)

    def _on_diameter(self, mm: float) -> None:
        if self._listed:
            point = self._listed[self.ui.insertBox.currentIndex][0]
            set_lesion_settings(self.controls["Inserts"], point, **({"diameter_mm": mm} if mm else {}))

    def _on_measure(self) -> None:
        was_running = self._job.is_running
        self._panel.update()
        self._job.stop()
        self._message = _("Cancelled.") if was_running else _("Measuring...")
        if not was_running and (selection := self._selection()):
            self._job.start(selection.steps(self._panel.controls["Input"]))
        self._refresh()

    def _on_end(self, failure: str) -> None:
        self._panel.update()
        self._message = failure
        if self.charts and not failure:
            if self._panel.evaluation.controls["Plot"] not in self.charts:
                self.controls["Plot"] = next(iter(self.charts))
            if self._panel.is_entered and layout.is_showing():
                layout.open_views(layout.WITH_PLOT)
        self._panel.update()

    def _on_export(self, kind: str) -> None:
        offered, kinds = f"measurements.{kind}", f"{kind.upper()} (*.{kind})"
        chosen = qt.QFileDialog.getSaveFileName(self.ui.measureCsvButton, _("Export"), offered, kinds)
        self.catch_up()
        if not (chosen and self.measurement):
            return
        try:
            dependencies.ensure(["matplotlib"] if kind == "html" else [])
            write_measurement(self.measurement, {kind_of(Path(offered)): Path(chosen)})
            self._message = _("Wrote {name}.").format(name=Path(chosen).name)
        except (InputError, OSError) as error:
            self._message = explain(error)
        self._refresh()
