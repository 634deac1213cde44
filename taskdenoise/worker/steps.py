"""Long work on the application's own thread, cut into steps so that the window stays alive."""

import time
from collections.abc import Iterator

WAIT, END = object(), object()
_TURN_SECONDS = 0.008


def advance(steps: Iterator[object]) -> object:
    """Run steps for one short turn. Return WAIT if a step yielded that, END after the last, and else None."""
    deadline = time.perf_counter() + _TURN_SECONDS
    return next((step for step in steps if step is WAIT or time.perf_counter() > deadline), END)


def finish_steps(steps: Iterator[object]) -> None:
    """Run them all now, for a script."""
    for step in steps:
        if step is WAIT:
            time.sleep(_TURN_SECONDS)
