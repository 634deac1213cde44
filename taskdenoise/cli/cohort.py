"""A cohort of scans on Dask. Each scan succeeds or fails on its own."""

import json
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict, astuple, dataclass, fields, replace
from functools import partial
from pathlib import Path

from taskdenoise import __version__
from taskdenoise.cli import ct_files, mri_files
from taskdenoise.cli.cluster import dask_client
from taskdenoise.cli.cohort_listing import Entry, list_cohort
from taskdenoise.cli.outputs import Outputs
from taskdenoise.cli.ownership import check_replaceable
from taskdenoise.core.arrays import Progress
from taskdenoise.core.errors import InputError, explain
from taskdenoise.core.staging import check_destinations, staged
from taskdenoise.denoisers.settings import CtSettings, MriSettings, Settings
from taskdenoise.io.raw import ArrayHints, UnusedHintError
from taskdenoise.io.tables import write_csv
from taskdenoise.runtime.weight_files import read_model

SUMMARY = "summary.csv"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Job:
    settings: Settings
    in_folder: Path
    out_folder: Path
    residuals: bool = False
    hints: ArrayHints = ArrayHints()  # noqa: RUF009 - frozen


@dataclass(frozen=True)
class Outcome:
    scan: str
    outcome: str
    output: str = ""
    seconds: float = 0.0
    message: str = ""
    files: int = 0
    """How many of the folder's files this row accounts for."""


def run_cohort(job: Job, scheduler: str | None, progress: Progress) -> list[Outcome]:
    if job.in_folder.is_relative_to(job.out_folder) or not job.in_folder.is_dir():
        raise InputError(f'"{job.in_folder}" must be a folder, and must not be the output folder or lie inside it.')
    check_destinations([job.out_folder / SUMMARY], [])
    check_replaceable(job.out_folder / SUMMARY, "summary")
    digest = read_model(job.settings.model, job.settings.weights).sha256
    entries = list_cohort(job.in_folder, job.out_folder, with_raw=isinstance(job.settings, MriSettings))
    outcomes = {scan: known for scan in entries if (known := _known_outcome(job, scan, digest))}
    waiting, done = [scan for scan in entries if scan not in outcomes], 0
    try:
        with closing(_on_dask(job, waiting, digest, scheduler)) as results:
            for scan, outcome in results:
                outcomes[scan] = outcome
                progress(done := done + 1, len(waiting))
    finally:
        ordered = [outcomes.get(scan) or _outcome(job, scan, "not run") for scan in entries]
        with staged(job.out_folder / SUMMARY) as draft:
            write_csv(draft, [column.name for column in fields(Outcome)], map(astuple, ordered))
    return ordered


def _known_outcome(job: Job, scan: Entry, digest: str) -> Outcome | None:
    if scan.problem or scan.left_out:
        return _outcome(job, scan, "failed" if scan.problem else "left out", scan.problem or scan.left_out)
    return _outcome(job, scan, "skipped") if _is_finished(job, scan, digest) else None


def _on_dask(
    job: Job, scans: list[Entry], digest: str, scheduler: str | None
) -> Generator[tuple[Entry, Outcome], None, None]:
    if not scans:
        return
    with dask_client(scheduler, len(scans)) as (client, threads):
        from distributed import KilledWorker, as_completed

        futures = {client.submit(partial(_denoise, job, scan, digest, threads), pure=False): scan for scan in scans}
        for future in as_completed(futures):
            scan = futures.pop(future)
            try:
                yield scan, future.result()
            except KilledWorker:
                yield scan, _outcome(job, scan, "failed", "Its worker kept dying, perhaps for lack of memory.")


def _denoise(job: Job, scan: Entry, digest: str, threads: int | None) -> Outcome:
    import torch

    torch.set_num_threads(threads or torch.get_num_threads())
    started = time.monotonic()
    try:
        record, record_path = _record(job, scan, digest), _record_path(job, scan)
        check_replaceable(record_path, "record")
        record_path.unlink(missing_ok=True)
        note = _denoise_file(job, scan, job.hints)
        with staged(record_path) as draft:
            draft.write_text(record)
    except Exception as error:
        return _outcome(job, scan, "failed", explain(error, "cli"))
    return _outcome(job, scan, "denoised", note, round(time.monotonic() - started, 1))


def _denoise_file(job: Job, scan: Entry, hints: ArrayHints) -> str:
    """Return what the reader assumed. The hints are for the cohort's bare arrays, among which there may be others."""
    source, outputs = scan.frames or scan.files[0], _outputs(job, scan)
    try:
        if isinstance(job.settings, CtSettings):
            said = ct_files.denoise_file(source, outputs, job.settings)
        elif isinstance(job.settings, MriSettings):
            said = mri_files.denoise_file(source, outputs, job.settings, hints=hints)
    except UnusedHintError as error:
        note = _denoise_file(job, scan, replace(hints, **dict.fromkeys(error.names)))
        return f"Read without --{', --'.join(error.names)}, since it describes itself. {note}".strip()
    return said.rpartition("Denoised ")[0].strip()


def _outputs(job: Job, scan: Entry) -> Outputs:
    stem = job.out_folder / scan.name
    return Outputs(Path(f"{stem}_denoised.nrrd"), Path(f"{stem}_residual.nrrd") if job.residuals else None)


def _outcome(job: Job, scan: Entry, outcome: str, message: str = "", seconds: float = 0.0) -> Outcome:
    output = _outputs(job, scan).result.relative_to(job.out_folder) if outcome in ("denoised", "skipped") else None
    return Outcome(
        scan.name.as_posix(), outcome, output.as_posix() if output else "", seconds, message, len(scan.files)
    )


def _record_path(job: Job, scan: Entry) -> Path:
    return _outputs(job, scan).result.with_suffix(".json")


def _record(job: Job, scan: Entry, digest: str) -> str:
    """All that an output depends on. It is written last, so it also marks the output as whole."""
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, scan.files)]
    settings = {name: value for name, value in asdict(job.settings).items() if name not in ("weights", "device")}
    made = {"settings": settings, "hints": asdict(job.hints), "residual": job.residuals}
    return json.dumps({"format": FORMAT_VERSION, "version": __version__, "weights": digest, **made, "inputs": stamps})


def _is_finished(job: Job, scan: Entry, digest: str) -> bool:
    try:
        is_same = _record_path(job, scan).read_bytes() == _record(job, scan, digest).encode()
        return is_same and all(path.exists() for path in _outputs(job, scan).paths)
    except OSError:
        return False
