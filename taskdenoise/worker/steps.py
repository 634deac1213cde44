"""Long work on the application's own thread, cut into steps so that the window stays alive."""

import time
from collections.abc import Iterator

_TURN_SECONDS = 0.012


def advance(steps: Iterator[object]) -> bool:
    """Run steps for one short turn, and return whether they have ended. A step that yields WAIT ends the turn."""
    deadline = time.perf_counter() + _TURN_SECONDS
    return not any(step is WAIT or time.perf_counter() > deadline for step in steps)


WAIT = object()
