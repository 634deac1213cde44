"""The buttons that write scans for a denoiser outside Slicer, and score them when they come back."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from taskdenoise.panels.background import Background
from taskdenoise.panels.dependencies import installing_as_needed
from taskdenoise.panels.labels import set_available, set_note
from taskdenoise.panels.result_export import ResultExport
from taskdenoise.panels.study_run import StudyRun
from taskdenoise.scene import evaluations, trials
from taskdenoise.worker.calls import call, call_with_study
from taskdenoise.worker.client import Message

if TYPE_CHECKING:
    from taskdenoise.panels.evaluation_widget import EvaluationWidget


class OtherTool:
    def __init__(self, widget: "EvaluationWidget") -> None:
        self._widget, self._panel, self._ui = widget, widget.panel, widget.ui
        self.run, self._writing = StudyRun(self._panel, evaluations.SCORES), Background(self._on_written)
        self._export = ResultExport(self._panel, self.run, self._ui.scoresReportButton, "scores.html")
        self._ui.writeTrialsButton.connect("clicked()", self._on_write)
        self._ui.scoreButton.connect("clicked()", self._on_score)

    def stop(self) -> None:
        self._writing.stop()

    def refresh(self) -> None:
        ui, run, is_writing = self._ui, self.run, self._writing.is_running
        ui.writeTrialsButton.text = _("Cancel") if is_writing else _("Write...")
        purpose = _("Write scans with and without the lesions, for a denoiser that cannot be called from here.")
        set_available(ui.writeTrialsButton, purpose, "" if is_writing else self._widget.no_lesion)
        ui.scoreButton.text = _("Cancel") if run.is_running else _("Score...")
        set_available(ui.scoreButton, _("Score those scans once the tool has denoised them."), self._panel.obstacle)
        set_available(ui.scoresReportButton, _("Save the scores."), "" if run.finished else _("Press Score first."))
        lesions = run.evaluation.lesions if run.evaluation else []
        notes = [f"{lesion.name}: {note}" for lesion in lesions for note in lesion.comparison_notes]
        set_note(ui.scoresLabel, "\n".join(filter(None, (*notes, run.message))))

    def _ask(self, title: str) -> str:
        return str(qt.QFileDialog.getExistingDirectory(self._ui.scoreButton, title))

    def _say(self, message: str) -> None:
        self.run.message = message
        self.refresh()

    def _on_write(self) -> None:
        if self._writing.is_running:
            self._writing.stop()
            self._say(_("Cancelled."))
        elif chosen := self._ask(_("Write the scans into a new folder inside")):
            self._panel.catch_up()
            self._writing.start(self._write(Path(chosen, f"Trials {datetime.now():%Y-%m-%d %H%M%S}")))
            self._say(_("Writing..."))

    def _write(self, folder: Path) -> Iterator[object]:
        study, checksum = self._widget.study(), trials.checksum_of(self._panel.controls["Input"])
        yield from installing_as_needed(
            lambda: call_with_study("write_trials", study, lambda _message: None, folder=str(folder))
        )
        trials.note_origin(folder, checksum)
        done = _('Wrote "{name}". Denoise its scans into another folder, under the same names, and press Score.')
        self.run.message = done.format(name=folder.name)

    def _on_written(self, failure: str) -> None:
        self._say(failure or self.run.message)

    def _on_score(self) -> None:
        def job(on_message: Callable[[Message], None]) -> Iterator[object]:
            trials.check_origin(Path(written), self._panel.controls["Input"])
            arguments = {"folder": written, "returned": {Path(returned).name: returned}}
            return installing_as_needed(lambda: call("score_trials", arguments, on_message))

        if self.run.is_running:
            self.run.stop(_("Cancelled."))
        elif (written := self._ask(_("1 of 2: the folder that Write made"))) and (
            returned := self._ask(_("2 of 2: the folder of the tool's results"))
        ):
            self._widget.controls["Plot"] = "scores"
            self.run.start(job)
