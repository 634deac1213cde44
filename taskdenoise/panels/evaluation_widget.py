"""The part of both panels that places lesions and measures their detectability."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError, explain
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.results import Evaluation, LesionResult
from taskdenoise.evaluation.study import Study
from taskdenoise.panels import dependencies
from taskdenoise.panels.background import Background
from taskdenoise.panels.controls import Controls
from taskdenoise.panels.labels import load_ui, set_available, set_keys, set_note
from taskdenoise.panels.lesion_editor import LesionEditor
from taskdenoise.panels.lesion_example import LesionExample
from taskdenoise.scene import Node, evaluations, layout
from taskdenoise.scene.digests import digest_in_steps
from taskdenoise.scene.evaluation_basis import Basis
from taskdenoise.scene.evaluation_plot import find_chart, plot, show_results
from taskdenoise.scene.freshness import volumes_read
from taskdenoise.scene.lesions import study_of
from taskdenoise.scene.points import placed_points
from taskdenoise.scene.volumes import fingerprint
from taskdenoise.worker.calls import call, call_with_study
from taskdenoise.worker.client import Message

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel

_OBSERVERS = {"Non-prewhitening": "npw", "With eye filter (NPWE)": "npwe", "Channelised Hotelling": "cho"}


class EvaluationWidget:
    def __init__(self, layout: Any, panel: "DenoisePanel") -> None:
        self._panel, self.ui = panel, load_ui("TaskDenoiseEvaluation", layout)
        ui, is_ct = self.ui, panel.modality == "CT"
        set_keys(ui.observerBox, list(_OBSERVERS))
        widgets = {"Lesions": ui.lesionsSelector, "Observer": ui.observerBox, "Realisations": ui.realisationsBox}
        widgets |= {"Seed": ui.seedBox, "Photons": ui.photonsBox, "RedCnn": ui.redcnnBox}
        self.controls = Controls(widgets, lambda: panel.parameters, panel.of_a_scan)
        self.editor = LesionEditor(ui, self.controls, panel, self.update)
        self._example = LesionExample(ui, lambda: self._study(only=self.editor.point))
        self._computing, self._exporting = Background(self._on_compute_end), Background(self._on_export_end)
        self.evaluation: Evaluation | None = None
        """The input's results, if they still describe it, its lesions and the settings."""
        self._stored: tuple[tuple[object, ...], Evaluation | None] = ((), None)
        self._run: tuple[Node, Basis, EvaluationOptions] | None = None
        self._earlier: tuple[Evaluation, Basis] | None = None
        self._message, self._warning = "", (0.0, "")
        for control in (ui.photonsBoxCaption, ui.photonsBox, ui.redcnnBox, ui.bestButton, ui.marksButton):
            control.visible = is_ct
        ui.computeButton.connect("clicked()", self._on_compute)
        ui.bestButton.connect("clicked()", self._on_best)
        ui.csvButton.connect("clicked()", lambda: self._on_export("table", "CSV (*.csv)", ".csv"))
        ui.reportButton.connect("clicked()", lambda: self._on_export("report", "HTML (*.html)", ".html"))

    def update(self) -> None:
        panel, source = self._panel, self._panel.controls["Input"]
        state: tuple[object, ...] = ()
        try:
            self.editor.update()
            if self._run and not self._describes_now(self._run[1], self._run[2].recorded(panel.modality)):
                self.stop(_("Stopped: a lesion or a setting was changed."))
            self.evaluation = self._current(evaluations.find_table(source))
            if source and self.editor.point is not None and panel.is_entered and not panel.obstacle:
                state = (fingerprint(source), self.editor.state(), self.controls["Photons"], panel.settings())
        except InputError as error:
            self.evaluation, self._message = None, explain(error)
        if panel.is_entered:
            result = self._result()
            if self.evaluation and result and (self.editor.take_new_choice() or not find_chart(source)):
                plot(source, self.evaluation, result)
            show_results(*((evaluations.find_table(source), find_chart(source)) if result else (None, None)))
        self._example.follow(state)
        self._refresh()

    def stop(self, message: str = "") -> None:
        self._example.follow(())
        self._message = ""
        if self._computing.is_running:
            self._computing.stop()
            self._on_compute_end(message)

    def _current(self, table: Node | None) -> Evaluation | None:
        if (state := (table, table and table.GetMTime())) != self._stored[0]:
            self._stored = (state, None)  # in case it cannot be read
            self._stored = (state, evaluations.stored_in(table))
        if not (table and (evaluation := self._stored[1]) and self._panel.volume):
            return None
        if not (basis := Basis.stored_in(table)):  # version 0.5.0 stored none
            (basis := self._basis()).store_in(table)
        same_lesions = len(basis.lesions) == len(evaluation.lesions)
        same_weights = self._panel.has_weights(evaluation.weights_sha256.values(), evaluation.version)
        return evaluation if same_lesions and same_weights and self._describes_now(basis, evaluation.settings) else None

    def _describes_now(self, basis: Basis, then: dict[str, Any]) -> bool:
        """The results cover every sigma, and more realisations or another seed would only measure the same again."""
        panel = self._panel
        if not panel.controls["Input"]:
            return False
        now = self._options().recorded(panel.modality)
        keys = {"observer", "photons", *panel.settings().options()} - {"sigma"}
        keys -= {key for key in ("air", "water") if now.get(key) is None}  # the results hold the estimates
        return all(then[key] == now[key] for key in keys & then.keys() & now.keys()) and basis.is_same(self._basis())

    def _basis(self) -> Basis:
        return Basis.of(self._panel.controls["Input"], self._panel.companions, self.controls["Lesions"])

    def _refresh(self) -> None:
        ui, running, result = self.ui, self._computing.is_running, self._result()
        no_lesion = "" if placed_points(self.controls["Lesions"]) else _("Place a lesion first.")
        ui.computeButton.text = _("Cancel") if running else _("Compute")
        obstacle = "" if running else self._panel.obstacle or no_lesion
        set_available(ui.computeButton, _("Measure d' for every lesion."), obstacle)
        unfinished = "" if self.evaluation and self.evaluation.is_complete else _("Press Compute, and let it finish.")
        set_available(ui.bestButton, _("Move the slider to this lesion's best sigma."), "" if result else unfinished)
        set_available(ui.csvButton, _("Save every result as a table."), unfinished)
        set_available(ui.reportButton, _("Save one HTML file with the figures, settings and weights hash."), unfinished)
        verdict = ""
        if result:
            verdict = f"{result.verdict_at(self._sigma())}\n{result.name}: {result.noise_note}"
            if unfinished:
                verdict += " " + _("So far, from {count} realisations.").format(count=result.realisations)
        elif not running:
            ui.evaluationProgressBar.value = 0
            if self._stored[1]:
                verdict = _("The scan, a lesion or a setting has changed since the last verdict. Press Compute.")
        if not result or self._warning != (self._sigma(), result.best_sigma_warning):
            self._warning = (0.0, "")
        set_note(ui.verdictLabel, "\n".join(filter(None, (verdict, self._warning[1], self._message))))

    def _result(self) -> LesionResult | None:
        lesions, index = self.evaluation.lesions if self.evaluation else [], self.ui.lesionBox.currentIndex
        return next((lesion for lesion in (*lesions[index : index + 1], *lesions) if lesion.rows), None)

    def _options(self) -> EvaluationOptions:
        return EvaluationOptions(
            _OBSERVERS.get(self.controls["Observer"], "npw"),
            self.controls["Realisations"],
            self.controls["Seed"],
            self._panel.settings(),
            photons=self.controls["Photons"] or None,
            redcnn=self.controls["RedCnn"],
        )

    def _study(self, only: int | None = None) -> Study:
        panel, points = self._panel, None if only is None else [only]
        return study_of(panel.controls["Input"], panel.data(), self.controls["Lesions"], self._options(), points)

    def _on_compute(self) -> None:
        if self._computing.is_running:
            self.stop(_("Cancelled."))
        else:
            self._panel.catch_up()
            self._message, self.ui.evaluationProgressBar.value = "", 0
            self._computing.start(self._compute())
        self.update()

    def _compute(self) -> Iterator[object]:
        def on_message(message: Message) -> None:
            if "done" in message:
                self.ui.evaluationProgressBar.value = 100 * message["done"] // message["total"]
            if "evaluation" in message:
                latest.append(message["evaluation"])

        latest: list[str] = []
        source, is_first = self._panel.controls["Input"], True
        yield from digest_in_steps(volumes_read(source, self._panel.companions))
        study, basis, table = self._study(), self._basis(), evaluations.find_table(source)
        self._run, earlier = (source, basis, study.options), self._stored[1]
        self._earlier = (earlier, found) if earlier and table and (found := Basis.stored_in(table)) else None
        for step in call_with_study("evaluate", study, on_message):
            if latest:
                self._present(source, Evaluation.from_json(latest[-1]), basis)
                latest.clear()
                if is_first and self._panel.is_entered and layout.is_showing():
                    layout.open_views(layout.WITH_PLOT)
                is_first = False
                self.update()
            yield step

    def _present(self, source: Node, evaluation: Evaluation, basis: Basis) -> None:
        self.evaluation = evaluation
        evaluations.store(source, evaluation, basis)
        if result := self._result():
            plot(source, evaluation, result)

    def _on_compute_end(self, failure: str) -> None:
        """Unfinished results give way to the last finished ones."""
        self._message, run, self._run = failure, self._run, None
        if run and run[0].GetScene() and not slicer.mrmlScene.IsClosing():
            stored = evaluations.stored_in(evaluations.find_table(run[0]))
            if stored and not stored.is_complete and self._earlier:
                self._present(run[0], *self._earlier)
            elif stored and not stored.is_complete:
                evaluations.discard(run[0])
        if not slicer.mrmlScene.IsBatchProcessing():
            self.update()

    def _on_best(self) -> None:
        if (result := self._result()) and result.best_sigma is not None:
            self._panel.controls["Sigma"] = result.best_sigma
            self._warning = (result.best_sigma, result.best_sigma_warning)
            self._refresh()

    def _sigma(self) -> float:
        return float(self._panel.controls["Sigma"]) if self._panel.modality == "CT" else 0.0

    def _on_export(self, kind: str, file_filter: str, suffix: str) -> None:
        chosen = qt.QFileDialog.getSaveFileName(self.ui.csvButton, _("Export"), f"detectability{suffix}", file_filter)
        self._panel.catch_up()
        if not (chosen and self.evaluation):
            return
        arguments = {"evaluation": self.evaluation.to_json(), "kind": kind, "path": chosen}
        try:
            dependencies.ensure(["matplotlib"] if kind == "report" else [])
        except InputError as error:
            self._on_export_end(explain(error))
            return
        self._exported = Path(chosen)
        self._exporting.start(call("export", arguments, lambda _message: None))

    def _on_export_end(self, failure: str) -> None:
        self._message = failure or _("Wrote {name}.").format(name=self._exported.name)
        self._refresh()
