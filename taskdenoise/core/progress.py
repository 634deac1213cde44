"""Reporting the steps of a job as one."""

from taskdenoise.core.arrays import Progress

_STEPS = 10_000


def part_of(progress: Progress | None, start: float, end: float) -> Progress | None:
    """Return the progress of the step that runs from one share of the job to another."""
    if progress is None or (start, end) == (0, 1):
        return progress
    return lambda done, total: progress(round(_STEPS * (start + (end - start) * done / total)), _STEPS)
