"""The part of both panels that places lesions and measures their detectability."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import qt
import slicer

from taskdenoise.core.errors import InputError
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.results import Evaluation, LesionResult
from taskdenoise.evaluation.study import Study
from taskdenoise.panels import dependencies
from taskdenoise.panels.background import Background
from taskdenoise.panels.controls import Controls, load_ui, picture, set_available
from taskdenoise.panels.lesion_editor import LesionEditor
from taskdenoise.scene import Node, evaluations
from taskdenoise.scene.lesions import placed_points, study_of
from taskdenoise.worker.calls import call, call_with_study
from taskdenoise.worker.client import Message
from taskdenoise.worker.steps import WAIT

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel

_OBSERVERS = {"Non-prewhitening": "npw", "With eye filter (NPWE)": "npwe", "Channelised Hotelling": "cho"}
_SETTLING_SECONDS = 0.3


class EvaluationWidget:
    def __init__(self, layout: Any, panel: "DenoisePanel") -> None:
        self._panel, self.ui = panel, load_ui("TaskDenoiseEvaluation", layout)
        ui, is_ct = self.ui, panel.modality == "CT"
        widgets = {"Lesions": ui.lesionsSelector, "Observer": ui.observerBox, "Realisations": ui.realisationsBox}
        widgets |= {"Seed": ui.seedBox, "Photons": ui.photonsBox, "RedCnn": ui.redcnnBox}
        self.controls = Controls(widgets, lambda: panel.parameters)
        self.editor = LesionEditor(ui, self.controls, self.update, "contrast" if is_ct else "contrast_in_noise")
        self._computing, self._exporting = Background(self._on_compute_end), Background(self._on_export_end)
        self._illustrating = Background(self._on_example_end)
        self.evaluation: Evaluation | None = None
        self._earlier: Evaluation | None = None
        self._source: Node | None = None
        self._shown: tuple[object, ...] = ()
        self._illustrated: tuple[object, ...] = ()
        self._message = ""
        for control in (ui.photonsLabel, ui.photonsBox, ui.redcnnBox, ui.bestButton):
            control.visible = is_ct
        ui.contrastBox.suffix = " HU" if is_ct else " x noise"
        ui.computeButton.connect("clicked()", self._on_compute)
        ui.bestButton.connect("clicked()", self._on_best)
        ui.csvButton.connect("clicked()", lambda: self._on_export("table", "CSV (*.csv)", ".csv"))
        ui.reportButton.connect("clicked()", lambda: self._on_export("report", "HTML (*.html)", ".html"))

    def update(self) -> None:
        self.controls.show()
        self.editor.update()
        source = self._panel.controls["Input"]
        table = evaluations.find_table(source)
        if not self._computing.is_running and (state := (table, table and table.GetMTime())) != self._shown:
            self._shown = state
            try:
                self.evaluation = evaluations.stored_in(table)
            except InputError as error:
                self.evaluation, self._message = None, str(error)
        if self.evaluation and (result := self._result()) and self._panel.is_entered and self.editor.take_new_choice():
            evaluations.plot(source, self.evaluation, result)
        self._illustrate()
        self._refresh()

    def stop(self, message: str = "") -> None:
        self._illustrating.stop()
        self._illustrated, self._message = (), ""
        if self._computing.is_running:
            self._computing.stop()
            self._on_compute_end(message)

    def _refresh(self) -> None:
        ui, running, result = self.ui, self._computing.is_running, self._result()
        no_lesion = "" if placed_points(self.controls["Lesions"]) else "Place a lesion first."
        no_input = "" if self._panel.volume else "Choose an input volume first."
        set_available(ui.placeButton, "Then click in a slice view. Drag a lesion to move it.", no_input)
        ui.computeButton.text = "Cancel" if running else "Compute"
        set_available(
            ui.computeButton, "Measure d' for every lesion.", "" if running else self._panel.obstacle or no_lesion
        )
        set_available(
            ui.bestButton, "Move the slider to this lesion's best sigma.", "" if result else "Press Compute first."
        )
        unfinished = "" if self.evaluation and self.evaluation.is_complete else "Finish a computation first."
        set_available(ui.csvButton, "Save every result as a table.", unfinished)
        set_available(
            ui.reportButton, "Save one HTML file with the figures, settings, seed and weights hash.", unfinished
        )
        verdict = f"{result.name}: {result.verdict} {result.noise_note}" if result else ""
        if result and unfinished:
            verdict += f" So far, from {result.realisations} realisations."
        ui.verdictLabel.text = "\n".join(filter(None, (verdict, self._message)))

    def _result(self) -> LesionResult | None:
        done = [lesion for lesion in self.evaluation.lesions if lesion.rows] if self.evaluation else []
        return next(
            (lesion for lesion in done if lesion.name == self.ui.lesionBox.currentText), done[0] if done else None
        )

    def _study(self, points: list[int] | None = None) -> Study:
        volume, own = self._panel.evaluation_inputs()
        options = EvaluationOptions(
            _OBSERVERS.get(self.controls["Observer"], "npw"),
            self.controls["Realisations"],
            self.controls["Seed"],
            photons=self.controls["Photons"] or None,
            redcnn=self.controls["RedCnn"],
            **own,
        )
        return study_of(self._panel.controls["Input"], volume, self.controls["Lesions"], options, points)

    def _on_compute(self) -> None:
        if self._computing.is_running:
            self.stop("Cancelled.")
        else:
            self._message, self._source, self.ui.evaluationProgressBar.value = "", self._panel.controls["Input"], 0
            self._computing.start(self._compute())
        self._refresh()

    def _compute(self) -> Iterator[object]:
        def on_message(message: Message) -> None:
            if "done" in message:
                self.ui.evaluationProgressBar.value = 100 * message["done"] // message["total"]
            if "evaluation" in message:
                latest.append(message["evaluation"])

        latest: list[str] = []
        self._earlier = self.evaluation
        for step in call_with_study("evaluate", self._study(), on_message):
            if latest:
                self._present(Evaluation.from_json(latest[-1]))
                latest.clear()
            yield step

    def _present(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        table, result = evaluations.store(self._source, evaluation), self._result()
        assert result
        evaluations.show(table, evaluations.plot(self._source, evaluation, result))
        self._refresh()

    def _on_compute_end(self, failure: str) -> None:
        """Unfinished results give way to the last finished ones."""
        self._message = failure
        if self._source and self.evaluation and not self.evaluation.is_complete:
            self.evaluation = None
            if self._earlier and self._source.GetScene() and not slicer.mrmlScene.IsClosing():
                self._present(self._earlier)
            else:
                evaluations.discard(self._source)
        self._refresh()

    def _illustrate(self) -> None:
        sigma = self._panel.controls["Sigma"] if self._panel.modality == "CT" else 0.0
        wanted = self.editor.point is not None and self._panel.is_entered and not self._panel.obstacle
        state = (self.editor.state(), sigma, self.controls["Photons"], self._panel.controls["Model"]) if wanted else ()
        if state != self._illustrated:
            self._illustrated = state
            self._illustrating.stop()
            if state:
                self._illustrating.start(self._example(sigma))
        if not state:
            self.ui.exampleLabel.text = self.ui.exampleNoteLabel.text = ""

    def _example(self, sigma: float) -> Iterator[object]:
        def on_message(message: Message) -> None:
            if "images" in message:
                images, facts = np.array(message["images"]), message["facts"]
                middle = images[1, len(images[1]) // 2, len(images[1]) // 2]
                reach = max(3 * facts.get("simulated_noise", facts["scan_noise"]), 1.5 * abs(facts["contrast"]))
                self.ui.exampleLabel.text = " ".join(
                    picture(image, middle - reach, middle + reach, 112) for image in images
                )
                note = LesionResult("", facts).noise_note
                self.ui.exampleNoteLabel.text = f"Noisy and denoised, at contrast {facts['contrast']:.3g}. {note}"

        settled = time.monotonic() + _SETTLING_SECONDS
        while time.monotonic() < settled:
            yield WAIT
        assert self.editor.point is not None
        study = self._study([self.editor.point])
        yield from call_with_study(
            "example", replace(study, options=replace(study.options, redcnn=False)), on_message, sigma=sigma
        )

    def _on_example_end(self, failure: str) -> None:
        if failure:
            self.ui.exampleLabel.text, self.ui.exampleNoteLabel.text = "", failure

    def _on_best(self) -> None:
        if (result := self._result()) and result.best_sigma is not None:
            self._panel.controls["Sigma"] = result.best_sigma

    def _on_export(self, kind: str, file_filter: str, suffix: str) -> None:
        chosen = qt.QFileDialog.getSaveFileName(self.ui.csvButton, "Export", f"detectability{suffix}", file_filter)
        if not (chosen and self.evaluation):
            return
        try:
            dependencies.ensure(["matplotlib"] if kind == "report" else [])
        except InputError as error:
            self._on_export_end(str(error))
            return
        self._exported = Path(chosen)
        arguments = {"evaluation": self.evaluation.to_json(), "kind": kind, "path": chosen}
        self._exporting.start(call("export", arguments, lambda _message: None))

    def _on_export_end(self, failure: str) -> None:
        self._message = failure or f"Wrote {self._exported.name}."
        self._refresh()
