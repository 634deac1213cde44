"""A cohort of scans on Dask. Each scan succeeds or fails on its own."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import astuple, dataclass, fields
from functools import partial
from pathlib import Path
from typing import ClassVar

from taskdenoise import __version__
from taskdenoise.cli.cluster import dask_client
from taskdenoise.cli.cohort_listing import Entry, list_cohort
from taskdenoise.cli.ownership import check_replaceable
from taskdenoise.core.arrays import Progress
from taskdenoise.core.errors import InputError, explain
from taskdenoise.core.staging import check_destinations, staged
from taskdenoise.io.tables import write_csv

SUMMARY = "summary.csv"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Job(ABC):
    """What is done with each scan."""

    done: ClassVar[str]
    """The outcome of a scan that went well."""

    in_folder: Path
    out_folder: Path

    @property
    @abstractmethod
    def takes_raw(self) -> bool: ...

    @property
    @abstractmethod
    def choices(self) -> dict[str, object]:
        """All that the outputs depend on besides `inputs`."""

    def inputs(self, scan: Entry) -> Sequence[Path]:
        return scan.files

    @abstractmethod
    def outputs(self, scan: Entry) -> list[Path]:
        """The first is the one that the summary names."""

    @abstractmethod
    def record_path(self, scan: Entry) -> Path: ...

    @abstractmethod
    def run(self, scan: Entry) -> str:
        """Write the outputs, and return what had to be assumed."""


@dataclass(frozen=True)
class Outcome:
    scan: str
    outcome: str
    output: str = ""
    seconds: float = 0.0
    message: str = ""
    files: int = 0
    """How many of the folder's files this row accounts for."""


def run_cohort(job: Job, scheduler: str | None, progress: Progress) -> dict[Entry, Outcome]:
    if job.in_folder.is_relative_to(job.out_folder) or not job.in_folder.is_dir():
        raise InputError(f'"{job.in_folder}" must be a folder, and must not be the output folder or lie inside it.')
    check_destinations([job.out_folder / SUMMARY], [])
    check_replaceable(job.out_folder / SUMMARY, "summary")
    choices = job.choices
    entries = list_cohort(job.in_folder, job.out_folder, with_raw=job.takes_raw)
    outcomes = {scan: known for scan in entries if (known := _known_outcome(job, scan, choices))}
    waiting, done = [scan for scan in entries if scan not in outcomes], 0
    try:
        with closing(_on_dask(job, waiting, choices, scheduler)) as results:
            for scan, outcome in results:
                outcomes[scan] = outcome
                progress(done := done + 1, len(waiting))
    finally:
        ordered = {scan: outcomes.get(scan) or _outcome(job, scan, "not run") for scan in entries}
        with staged(job.out_folder / SUMMARY) as draft:
            write_csv(draft, [column.name for column in fields(Outcome)], map(astuple, ordered.values()))
    return ordered


def _known_outcome(job: Job, scan: Entry, choices: dict[str, object]) -> Outcome | None:
    if scan.problem or scan.left_out:
        return _outcome(job, scan, "failed" if scan.problem else "left out", scan.problem or scan.left_out)
    return _outcome(job, scan, "skipped") if _is_finished(job, scan, choices) else None


def _on_dask(
    job: Job, scans: list[Entry], choices: dict[str, object], scheduler: str | None
) -> Generator[tuple[Entry, Outcome], None, None]:
    if not scans:
        return
    with dask_client(scheduler, len(scans)) as (client, threads):
        from distributed import KilledWorker, as_completed

        futures = {client.submit(partial(_run, job, scan, choices, threads), pure=False): scan for scan in scans}
        for future in as_completed(futures):
            scan = futures.pop(future)
            try:
                yield scan, future.result()
            except KilledWorker:
                yield scan, _outcome(job, scan, "failed", "Its worker kept dying, perhaps for lack of memory.")


def _run(job: Job, scan: Entry, choices: dict[str, object], threads: int | None) -> Outcome:
    import torch

    torch.set_num_threads(threads or torch.get_num_threads())
    started = time.monotonic()
    try:
        record, record_path = _record(job, scan, choices), job.record_path(scan)
        check_replaceable(record_path, "record")
        record_path.unlink(missing_ok=True)
        note = job.run(scan)
        with staged(record_path) as draft:
            draft.write_text(record)
    except Exception as error:
        return _outcome(job, scan, "failed", explain(error, "cli"))
    return _outcome(job, scan, job.done, note, round(time.monotonic() - started, 1))


def _outcome(job: Job, scan: Entry, outcome: str, message: str = "", seconds: float = 0.0) -> Outcome:
    output = job.outputs(scan)[0].relative_to(job.out_folder).as_posix() if outcome in (job.done, "skipped") else ""
    return Outcome(scan.name.as_posix(), outcome, output, seconds, message, len(scan.files))


def _record(job: Job, scan: Entry, choices: dict[str, object]) -> str:
    """All that an output depends on. It is written last, so it also marks the output as whole."""
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, job.inputs(scan))]
    return json.dumps({"format": FORMAT_VERSION, "version": __version__, **choices, "inputs": stamps})


def _is_finished(job: Job, scan: Entry, choices: dict[str, object]) -> bool:
    try:
        is_same = job.record_path(scan).read_bytes() == _record(job, scan, choices).encode()
        return is_same and all(path.exists() for path in job.outputs(scan))
    except OSError:
        return False
