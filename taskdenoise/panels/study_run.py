"""One kind of evaluation in a panel: running it, keeping its results, and knowing when they are out of date."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from taskdenoise.evaluation.results import Evaluation
from taskdenoise.panels.background import Background
from taskdenoise.scene import Node, evaluations, layout
from taskdenoise.scene.digests import digest_in_steps
from taskdenoise.scene.evaluation_basis import Basis
from taskdenoise.scene.freshness import volumes_read
from taskdenoise.worker.client import Message

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel

Job = Callable[[Callable[[Message], None]], Iterator[object]]
"""Takes what to tell the worker's messages to, and returns the steps."""


class StudyRun:
    """`markups` gives the points that the results are for, and `chosen` the options that they must have been made with.

    Results that depend on neither have no `chosen`.
    """

    def __init__(
        self,
        panel: "DenoisePanel",
        role: str,
        markups: Callable[[], Node | None] = lambda: None,
        chosen: Callable[[], dict[str, Any]] | None = None,
    ) -> None:
        self._panel, self._role, self._markups, self._chosen = panel, role, markups, chosen
        self._job = Background(self._on_end)
        self.evaluation: Evaluation | None = None
        """The input's results, if they still describe it, its points and the settings."""
        self.message, self.share_done = "", 0.0
        self._stored: tuple[tuple[object, ...], Evaluation | None] = ((), None)
        self._run: tuple[Node, Basis, dict[str, Any]] | None = None
        self._earlier: tuple[Evaluation, Basis] | None = None

    @property
    def is_running(self) -> bool:
        return self._job.is_running

    @property
    def is_out_of_date(self) -> bool:
        return bool(self._stored[1] and not (self.evaluation or self.is_running))

    @property
    def finished(self) -> Evaluation | None:
        return self.evaluation if self.evaluation and self.evaluation.is_complete else None

    def basis(self) -> Basis:
        companions = self._panel.companions if self._chosen else {}
        return Basis.of(self._panel.controls["Input"], companions, self._markups())

    def check(self) -> None:
        """Raises `InputError` if the results or the settings cannot be read."""
        self.evaluation = None
        if self._run and not self._describes_now(*self._run[1:]):
            self.stop(_("Stopped: a point or a setting was changed."))
        self.evaluation = self._current(evaluations.find_table(self._panel.controls["Input"], self._role))

    def start(self, job: Job) -> None:
        self.stop()
        self._panel.catch_up()
        self.share_done = 0.0
        self._job.start(self._steps(job))
        self._panel.evaluation.update()

    def stop(self, message: str = "") -> None:
        self.message = ""
        if self.is_running:
            self._job.stop()
            self._on_end(message)

    def _current(self, table: Node | None) -> Evaluation | None:
        if (state := (table, table and table.GetMTime())) != self._stored[0]:
            self._stored = (state, None)  # in case it cannot be read
            self._stored = (state, evaluations.stored_in(table))
        if not (table and (evaluation := self._stored[1]) and self._panel.volume):
            return None
        if not (basis := Basis.stored_in(table)):  # version 0.5.0 stored none
            if len((basis := self.basis()).lesions) != len(evaluation.lesions):
                basis = Basis("out of date", [], [])
            basis.store_in(table)
        if self._chosen and not self._panel.has_weights(evaluation.weights_sha256.values(), evaluation.version):
            return None
        return evaluation if self._describes_now(basis, evaluation.settings) else None

    def _describes_now(self, basis: Basis, then: dict[str, Any]) -> bool:
        if not self._panel.controls["Input"]:
            return False
        now = self._chosen() if self._chosen else {}
        return all(then[key] == now[key] for key in then.keys() & now.keys()) and basis.is_same(self.basis())

    def _steps(self, job: Job) -> Iterator[object]:
        def on_message(message: Message) -> None:
            if "done" in message:
                self.share_done = message["done"] / message["total"]
                panel.evaluation.refresh()
            if "evaluation" in message:
                latest.append(message["evaluation"])

        latest: list[str] = []
        panel, source, is_first = self._panel, self._panel.controls["Input"], True
        yield from digest_in_steps(volumes_read(source, panel.companions))
        steps = job(on_message)
        basis, table, earlier = self.basis(), evaluations.find_table(source, self._role), self._stored[1]
        self._run = (source, basis, self._chosen() if self._chosen else {})
        self._earlier = (earlier, found) if earlier and table and (found := Basis.stored_in(table)) else None
        for step in steps:
            if latest:
                evaluations.store(source, self._role, Evaluation.from_json(latest[-1]), basis)
                latest.clear()
                if is_first and panel.is_entered and layout.is_showing():
                    layout.open_views(layout.WITH_PLOT)
                is_first = False
                panel.evaluation.update()
            yield step

    def _on_end(self, failure: str) -> None:
        """Unfinished results give way to the last finished ones."""
        self.message, run, self._run = failure, self._run, None
        if run and run[0].GetScene() and not slicer.mrmlScene.IsClosing():
            stored = evaluations.stored_in(evaluations.find_table(run[0], self._role))
            if stored and not stored.is_complete and self._earlier:
                evaluations.store(run[0], self._role, *self._earlier)
            elif stored and not stored.is_complete:
                evaluations.discard(run[0], self._role)
        if not slicer.mrmlScene.IsBatchProcessing():
            self._panel.evaluation.update()
