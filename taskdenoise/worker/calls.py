"""Jobs with a start and an end, as steps for the application's timer."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from taskdenoise.core.arrays import Array
from taskdenoise.denoisers.interface import Scan
from taskdenoise.evaluation.study import Study
from taskdenoise.io.coil_sets import CoilSet
from taskdenoise.training.advice import usable
from taskdenoise.worker.client import Job, Message, shared_worker
from taskdenoise.worker.shared_arrays import SharedArrays, attach, copy_in_steps
from taskdenoise.worker.steps import WAIT


def call(
    kind: str,
    arguments: Message,
    on_message: Callable[[Message], object],
    arrays: Mapping[str, Array] | None = None,
    only_slices: Sequence[int] | None = None,
    into: Mapping[str, Array] | None = None,
) -> Iterator[object]:
    """Share the arrays, run the job, and pass on what it says. Closing the iterator cancels it.

    `into` are more arrays, which the job fills.
    """
    layout = {name: (array.shape, array.dtype) for name, array in {**(arrays or {}), **(into or {})}.items()}
    shared = SharedArrays(layout) if layout else None
    job = None
    try:
        if shared and arrays:
            for name, array in arrays.items():
                for part in only_slices or [...]:  # type: ignore[list-item]
                    yield from copy_in_steps(shared.arrays[name][part], array[part])
            arguments = {**arguments, "address": shared.address}
        job = shared_worker.start(kind, arguments)
        while not job.finished:
            for message in job.poll():
                if shared and "attached" in message:
                    shared.unlink()
                on_message(message)
            yield WAIT
        if shared and into:
            for name, array in into.items():
                yield from copy_in_steps(array, shared.arrays[name])
    finally:
        if job:
            job.cancel()
        if shared:
            shared.unlink()


def call_with_study(
    kind: str, study: Study, on_message: Callable[[Message], object], **more: object
) -> Iterator[object]:
    return call(kind, {"described": study.described(), **more}, on_message, study.arrays(), study.slices_read)


def call_adapt(scans: Sequence[Scan], arguments: Message, on_message: Callable[[Message], object]) -> Iterator[object]:
    arrays: dict[str, Array] = {}
    for number, scan in enumerate(usable(scans)):
        arrays[f"scan {number}"] = scan.slices
        if scan.noise_scan is not None:
            arrays[f"noise of scan {number}"] = scan.noise_scan
    return call("adapt", arguments, on_message, arrays)


def fetch_coil_sets(arguments: Message, found: list[CoilSet]) -> Iterator[object]:
    """Have the worker read raw data, and put each frame in `found`. Its arrays stay in the memory that was shared."""
    job: Job = shared_worker.start("load_raw", arguments)
    try:
        while not job.finished:
            for message in (item for item in job.poll() if "address" in item):
                fields = dict.fromkeys(CoilSet.ARRAYS) | attach(message["address"]) | message["facts"]
                job.send({"attached": len(found)})
                found.append(CoilSet(**fields))
            yield WAIT
    finally:
        job.cancel()
