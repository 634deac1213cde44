"""Running steps from a timer, so that the window stays alive."""

from collections.abc import Callable, Generator, Iterator

import qt
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError, explain
from taskdenoise.worker.client import JobFailed
from taskdenoise.worker.steps import END, WAIT, advance

_WORKING_MS, _WAITING_MS = 4, 25


class Background:
    """One job at a time. `on_end` gets the cause of a failure, or nothing when the job ran to its end."""

    def __init__(self, on_end: Callable[[str], None]) -> None:
        self._on_end = on_end
        self._steps: Generator[object, None, None] | None = None
        self._in_turn = False
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._turn)

    @property
    def is_running(self) -> bool:
        return self._steps is not None

    def start(self, steps: Iterator[object]) -> None:
        self.stop()
        self._steps = self._until_stopped(steps)
        self._timer.start(_WORKING_MS)

    def stop(self) -> None:
        steps, self._steps = self._steps, None
        self._timer.stop()
        if steps and not self._in_turn:  # a job that stops itself is closed when its step returns
            steps.close()

    def _until_stopped(self, steps: Iterator[object]) -> Generator[object, None, None]:
        own = self._steps
        try:
            for step in steps:
                if self._steps is not own:
                    return
                yield step
        finally:
            if isinstance(steps, Generator):
                steps.close()

    def _turn(self) -> None:
        steps, ended, failure = self._steps, True, _("An unexpected error; see Slicer's log.")
        if steps is None or self._in_turn:
            return
        self._in_turn = True
        try:
            last, failure = advance(steps), ""
            ended = last is END
            self._timer.interval = _WAITING_MS if last is WAIT else _WORKING_MS
        except JobFailed as error:
            failure = str(error)
        except (InputError, OSError, MemoryError) as error:
            failure = explain(error)
        finally:
            self._in_turn = False
            if ended and self._steps is steps:
                self.stop()
                self._on_end(failure)
