"""The part of both panels that measures detectability: the map, the lesions, and the plot that shows either."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError, explain
from taskdenoise.evaluation.options import USUAL_DOSES, EvaluationOptions
from taskdenoise.evaluation.results import Evaluation, LesionResult
from taskdenoise.evaluation.study import Study
from taskdenoise.panels.controls import Controls
from taskdenoise.panels.labels import load_ui, set_available, set_keys, set_note, set_progress
from taskdenoise.panels.lesion_editor import LesionEditor
from taskdenoise.panels.lesion_example import LesionExample
from taskdenoise.panels.other_tool import OtherTool
from taskdenoise.panels.result_export import ResultExport
from taskdenoise.panels.site_picker import SitePicker
from taskdenoise.panels.study_run import StudyRun
from taskdenoise.panels.survival_map import SurvivalMap
from taskdenoise.scene import charts, evaluations
from taskdenoise.scene.evaluation_plot import dose_chart, level_chart, map_chart, scores_chart
from taskdenoise.scene.lesions import study_of
from taskdenoise.scene.points import placed_points
from taskdenoise.scene.volumes import fingerprint
from taskdenoise.worker.calls import call_with_study
from taskdenoise.worker.client import Message

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel

_OBSERVERS = {"Non-prewhitening": "npw", "With eye filter (NPWE)": "npwe", "Channelised Hotelling": "cho"}
_PEERS = {"Median": "median", "Diffusion": "diffusion"}
_PLOTS = ("map", "lesion", "dose", "scores")
_CONTROLS = {
    "Lesions": "lesionsSelector",
    "Segments": "segmentsSelector",
    "Observer": "observerBox",
    "Realisations": "realisationsBox",
    "Seed": "seedBox",
    "Photons": "photonsBox",
    "RedCnn": "redcnnBox",
    "Median": "medianBox",
    "Diffusion": "diffusionBox",
    "Dose": "doseBox",
    "Original": "originalBox",
    "Plot": "plotBox",
}


class EvaluationWidget:
    def __init__(self, layout: Any, panel: "DenoisePanel") -> None:
        self.panel, self.ui = panel, load_ui("TaskDenoiseEvaluation", layout)
        ui, is_ct = self.ui, panel.modality == "CT"
        set_keys(ui.observerBox, list(_OBSERVERS))
        set_keys(ui.plotBox, _PLOTS)
        widgets = {key: getattr(ui, name) for key, name in _CONTROLS.items()}
        self.controls = Controls(widgets, lambda: panel.parameters, panel.of_a_scan)
        self.editor, self._sites = LesionEditor(ui, self.controls, panel, self.update), SitePicker(self)
        self._example = LesionExample(ui, lambda: self.study(only=self.editor.point))
        self._run = StudyRun(panel, evaluations.LESIONS, lambda: self.controls["Lesions"], self._chosen_for_any_sigma)
        self.map, self.other_tool = SurvivalMap(self), OtherTool(self)
        self._runs = (self._run, self.map.run, self.other_tool.run)
        self._exports = [
            ResultExport(panel, self._run, button, f"detectability{suffix}")
            for button, suffix in ((ui.csvButton, ".csv"), (ui.reportButton, ".html"))
        ]
        self._warning = (0.0, "")
        for control in (ui.photonsBoxCaption, ui.photonsBox, ui.redcnnBox, ui.bestButton, ui.marksButton):
            control.visible = is_ct
        if not is_ct:
            ui.doseBox.text = _("Find the time saved")
            ui.plotBox.setItemText(_PLOTS.index("lesion"), _("d' against noise"))
            ui.plotBox.setItemText(_PLOTS.index("dose"), _("d' against scan time"))
        ui.computeButton.connect("clicked()", self._on_compute)
        ui.bestButton.connect("clicked()", self._on_best)

    @property
    def evaluation(self) -> Evaluation | None:
        """The results for the input's lesions, if they are up to date."""
        return self._run.evaluation

    @property
    def no_lesion(self) -> str:
        """What keeps the lesions from being evaluated, if anything."""
        return self.panel.obstacle or ("" if placed_points(self.controls["Lesions"]) else _("Place a lesion first."))

    def update(self) -> None:
        panel, source = self.panel, self.panel.controls["Input"]
        state: tuple[object, ...] = ()
        for run in self._runs:
            try:
                run.check()
            except InputError as error:
                run.message = explain(error)
        try:
            self.editor.update()
            self._sites.update()
            if source and self.editor.point is not None and panel.is_entered and not panel.obstacle:
                options = [self.controls[key] for key in ("Photons", "Original")]
                state = (fingerprint(source), self.editor.state(), options, panel.settings())
        except InputError as error:
            self._run.message = explain(error)
        if panel.is_entered:
            chart = self._chart()
            charts.show(*(charts.draw(source, chart) if chart else (None, None)))
        self._example.follow(state)
        self.refresh()

    def stop(self, message: str = "") -> None:
        self._example.follow(())
        self.other_tool.stop()
        for run in self._runs:
            run.stop(message)

    def release(self) -> None:
        self.editor.removeObservers()
        self.map.removeObservers()
        self._sites.removeObservers()

    def refresh(self) -> None:
        ui, run, result = self.ui, self._run, self._result()
        self.map.refresh()
        self.other_tool.refresh()
        ui.computeButton.text = _("Cancel") if run.is_running else _("Compute")
        set_available(ui.computeButton, _("Measure d' for every lesion."), "" if run.is_running else self.no_lesion)
        set_progress(ui.evaluationProgressBar, run.share_done if run.is_running else bool(run.finished))
        unfinished = "" if run.finished else _("Press Compute, and let it finish.")
        set_available(ui.bestButton, _("Move the slider to this lesion's best sigma."), "" if result else unfinished)
        set_available(ui.csvButton, _("Save every result as a table."), unfinished)
        set_available(ui.reportButton, _("Save one HTML file with the verdict, pictures and methods."), unfinished)
        lines = []
        if result:
            lines = [result.verdict_at(self._sigma()), *result.warnings]
            lines += [*result.comparison_notes, *self._dose_notes(result)]
            lines.append(f"{result.name}: {result.noise_note}")
            if unfinished:
                lines[-1] += " " + _("So far, from {count} realisations.").format(count=result.realisations)
        elif run.is_out_of_date:
            lines = [_("The scan, a lesion or a setting has changed since the last verdict. Press Compute.")]
        if not result or self._warning != (self._sigma(), result.best_sigma_warning):
            self._warning = (0.0, "")
        set_note(ui.verdictLabel, "\n".join(filter(None, (*lines, self._warning[1], run.message))))

    def options(self) -> EvaluationOptions:
        return EvaluationOptions(
            _OBSERVERS.get(self.controls["Observer"], "npw"),
            self.controls["Realisations"],
            self.controls["Seed"],
            self.panel.settings(),
            photons=self.controls["Photons"] or None,
            redcnn=self.controls["RedCnn"],
            compare=[name for key, name in _PEERS.items() if self.controls[key]],
            doses=USUAL_DOSES if self.controls["Dose"] else (),
            assume_original=self.controls["Original"],
        )

    def chosen(self) -> dict[str, Any]:
        """The options that results depend on. More realisations or another seed would only measure the same again."""
        now = self.options().recorded(self.panel.modality)
        keys = {"observer", "photons", *self.panel.settings().options()}
        keys -= {key for key in ("air", "water") if now.get(key) is None}  # the results hold the estimates
        known = self.panel.volume and self.panel.volume.known_noise
        return {key: now[key] for key in keys & now.keys()} | ({"noise_floor": known.floor} if known else {})

    def study(self, only: int | None = None) -> Study:
        panel, points = self.panel, None if only is None else [only]
        return study_of(panel.controls["Input"], panel.data(), self.controls["Lesions"], self.options(), points)

    def _chosen_for_any_sigma(self) -> dict[str, Any]:
        return {key: value for key, value in self.chosen().items() if key != "sigma"}

    def _result(self) -> LesionResult | None:
        lesions, index = self.evaluation.lesions if self.evaluation else [], self.ui.lesionBox.currentIndex
        return next((lesion for lesion in (*lesions[index : index + 1], *lesions) if lesion.rows), None)

    def _has_doses(self, result: LesionResult) -> bool:
        """Unlike the rest, they hold for one sigma only."""
        return bool(self.evaluation and result.doses and self.evaluation.settings.get("sigma", 0.0) == self._sigma())

    def _dose_notes(self, result: LesionResult) -> list[str]:
        if self._has_doses(result) or not result.doses:
            return result.dose_notes[:1]  # the table has those of the other denoisers
        return [_("The dose saved was found for another sigma. Press Compute.")]

    def _chart(self) -> charts.Chart | None:
        """Return the chosen one or, if there are no current results for it, the first that has some."""
        ready: dict[str, Callable[[], charts.Chart]] = {}
        if (lesions := self.evaluation) and (result := self._result()):
            ready["lesion"] = lambda: level_chart(lesions, result, self._sigma() if lesions.modality == "CT" else None)
            if self._has_doses(result):
                ready["dose"] = lambda: dose_chart(lesions, result)
        if (mapped := self.map.run.evaluation) and mapped.map:
            ready["map"] = lambda: map_chart(mapped)
        if scores := self.other_tool.run.evaluation:
            ready["scores"] = lambda: scores_chart(scores)
        measured = self.panel.measure.charts
        for name in (self.controls["Plot"], *ready, *measured):
            if name in ready or name in measured:
                return measured.get(name) or ready[name]()
        return None

    def _on_compute(self) -> None:
        def job(on_message: Callable[[Message], None]) -> Iterator[object]:
            return call_with_study("evaluate", self.study(), on_message)

        if self._run.is_running:
            self._run.stop(_("Cancelled."))
        else:
            self.controls["Plot"] = "dose" if self.controls["Dose"] else "lesion"
            self._run.start(job)

    def _on_best(self) -> None:
        if (result := self._result()) and result.best_sigma is not None:
            self.panel.controls["Sigma"] = result.best_sigma
            self._warning = (result.best_sigma, result.best_sigma_warning)
            self.refresh()

    def _sigma(self) -> float:
        return float(self.panel.controls["Sigma"]) if self.panel.modality == "CT" else 0.0
