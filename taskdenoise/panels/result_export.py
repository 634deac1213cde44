"""Saving an evaluation from a panel. The worker draws the figures."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError, explain
from taskdenoise.panels import dependencies
from taskdenoise.panels.background import Background
from taskdenoise.panels.study_run import StudyRun
from taskdenoise.worker.calls import call

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel


class ResultExport:
    """Makes a button save a run's results. `name` is the file that it offers."""

    def __init__(self, panel: "DenoisePanel", run: StudyRun, button: Any, name: str) -> None:
        self._panel, self._run, self._button, self._path = panel, run, button, Path(name)
        self._job = Background(self._on_end)
        button.connect("clicked()", lambda: self._on_clicked(Path(name)))

    def _on_clicked(self, offered: Path) -> None:
        kind = f"{offered.suffix[1:].upper()} (*{offered.suffix})"
        chosen = qt.QFileDialog.getSaveFileName(self._button, _("Export"), offered.name, kind)
        self._panel.catch_up()
        if not (chosen and (evaluation := self._run.finished)):
            return
        self._path = Path(chosen)
        part = "table" if offered.suffix == ".csv" else "report"
        try:
            dependencies.ensure(["matplotlib"] if part == "report" else [])
        except InputError as error:
            self._on_end(explain(error))
            return
        arguments = {"evaluation": evaluation.to_json(), "kind": part, "path": chosen}
        self._job.start(call("export", arguments, lambda _message: None))

    def _on_end(self, failure: str) -> None:
        self._run.message = failure or _("Wrote {name}.").format(name=self._path.name)
        self._panel.evaluation.refresh()
