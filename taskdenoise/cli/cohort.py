"""A cohort of scans on Dask. Each scan succeeds or fails on its own."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path

from taskdenoise import __version__
from taskdenoise.cli import ct_files, mri_files
from taskdenoise.core.arrays import Progress
from taskdenoise.core.errors import InputError, explain
from taskdenoise.core.staging import staged
from taskdenoise.denoisers.settings import CtSettings, MriSettings, Settings
from taskdenoise.io.dicom_series import files_below, stacks_in
from taskdenoise.io.outputs import Outputs
from taskdenoise.io.raw import ArrayHints, is_raw
from taskdenoise.io.tables import write_csv
from taskdenoise.io.volume_files import volume_suffix
from taskdenoise.runtime.weight_files import read_model

SUMMARY = "summary.csv"
FORMAT_VERSION = 1
_MOST_LOCAL_WORKERS = 2  # each holds a whole scan, and spreads its slices over its share of the cores


@dataclass(frozen=True)
class Job:
    settings: Settings
    in_folder: Path
    out_folder: Path
    residuals: bool = False
    hints: ArrayHints = ArrayHints()  # noqa: RUF009 - frozen


@dataclass(frozen=True)
class Scan:
    path: Path
    name: Path
    """Its output below the output folder, without a suffix."""
    files: tuple[Path, ...]
    """For DICOM, the files of one stack."""
    problem: str = ""


@dataclass(frozen=True)
class Outcome:
    scan: str
    outcome: str
    output: str = ""
    seconds: float = 0.0
    message: str = ""


def run_cohort(job: Job, scheduler: str | None, progress: Progress) -> list[Outcome]:
    if job.in_folder.is_relative_to(job.out_folder) or not job.in_folder.is_dir():
        raise InputError(f'"{job.in_folder}" must be a folder, and must not be the output folder or lie inside it.')
    digest = read_model(job.settings.model, job.settings.weights).sha256
    if not (scans := list(_find_scans(job))):
        raise InputError(f'"{job.in_folder}" holds no scans.')
    outcomes = {scan: Outcome(str(scan.name), "failed", message=scan.problem) for scan in scans if scan.problem}
    outcomes |= {scan: _outcome(job, scan, "skipped") for scan in scans if _is_finished(job, scan, digest)}
    try:
        for scan, outcome in _on_dask(job, [scan for scan in scans if scan not in outcomes], digest, scheduler):
            outcomes[scan] = outcome
            progress(len(outcomes), len(scans))
    finally:
        ordered = [outcomes.get(scan, Outcome(str(scan.name), "not run")) for scan in scans]
        with staged(job.out_folder / SUMMARY) as draft:
            write_csv(draft, [column.name for column in fields(Outcome)], map(astuple, ordered))
    return ordered


def _find_scans(job: Job) -> Iterator[Scan]:
    by_folder: dict[Path, list[Path]] = {}
    for file in files_below(job.in_folder):
        if file.is_relative_to(job.out_folder) or file.name.startswith("."):
            continue
        if volume_suffix(file) or (is_raw(file) and isinstance(job.settings, MriSettings)):
            name = file.relative_to(job.in_folder)
            # The suffix stays in the name, so that a.nii and a.nrrd do not share an output.
            yield Scan(file, name, tuple(sorted({file, *filter(Path.exists, [file.with_suffix(".raw")])})))
        else:
            by_folder.setdefault(file.parent, []).append(file)
    for folder, files in by_folder.items():
        name = folder.relative_to(job.in_folder)
        try:
            stacks = stacks_in(files)
        except InputError as error:
            yield Scan(folder, name, (), explain(error, "cli"))
            continue
        for number, stack in enumerate(stacks, start=1):
            yield Scan(folder, name / f"series-{number}", tuple(sorted({item.frame.path for item in stack.slices})))


def _on_dask(job: Job, scans: list[Scan], digest: str, scheduler: str | None) -> Iterator[tuple[Scan, Outcome]]:
    if not scans:
        return
    try:
        from distributed import Client, KilledWorker, LocalCluster, as_completed
    except ModuleNotFoundError as error:
        raise InputError('Batches need Dask: pip install "dask[distributed]"') from error
    with ExitStack() as stack:
        threads = None
        if not scheduler:
            workers = min(_MOST_LOCAL_WORKERS, len(scans))
            threads = max(1, (os.cpu_count() or 1) // workers)
            quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,
                host="127.0.0.1",
                silence_logs=logging.ERROR,
                **quiet,
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        client = stack.enter_context(Client(scheduler))
        futures = {client.submit(_denoise, job, scan, digest, threads, pure=False): scan for scan in scans}
        for future in as_completed(futures):
            scan = futures.pop(future)
            try:
                yield scan, future.result()
            except KilledWorker:
                yield (
                    scan,
                    Outcome(str(scan.name), "failed", message="Its worker kept dying, perhaps for lack of memory."),
                )


def _denoise(job: Job, scan: Scan, digest: str, threads: int | None) -> Outcome:
    import torch

    torch.set_num_threads(threads or torch.get_num_threads())
    started, outputs = time.monotonic(), _outputs(job, scan)
    source = scan.files if scan.path.is_dir() else scan.path
    try:
        record = _record(job, scan, digest)
        _record_path(job, scan).unlink(missing_ok=True)
        if isinstance(job.settings, CtSettings):
            ct_files.denoise_file(source, outputs, job.settings)
        elif isinstance(job.settings, MriSettings):
            mri_files.denoise_file(source, outputs, job.settings, hints=job.hints)
        with staged(_record_path(job, scan)) as draft:
            draft.write_text(record)
    except Exception as error:
        return Outcome(str(scan.name), "failed", message=explain(error, "cli"))
    return _outcome(job, scan, "denoised", round(time.monotonic() - started, 1))


def _outputs(job: Job, scan: Scan) -> Outputs:
    stem = job.out_folder / scan.name
    return Outputs(Path(f"{stem}_denoised.nrrd"), Path(f"{stem}_residual.nrrd") if job.residuals else None)


def _outcome(job: Job, scan: Scan, outcome: str, seconds: float = 0.0) -> Outcome:
    return Outcome(str(scan.name), outcome, str(_outputs(job, scan).result.relative_to(job.out_folder)), seconds)


def _record_path(job: Job, scan: Scan) -> Path:
    return _outputs(job, scan).result.with_suffix(".json")


def _record(job: Job, scan: Scan, digest: str) -> str:
    """All that an output depends on. It is written last, so it also marks the output as whole."""
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, scan.files)]
    settings = {name: value for name, value in asdict(job.settings).items() if name not in ("weights", "device")}
    made = {"settings": settings, "hints": asdict(job.hints), "residual": job.residuals}
    return json.dumps({"format": FORMAT_VERSION, "version": __version__, "weights": digest, **made, "inputs": stamps})


def _is_finished(job: Job, scan: Scan, digest: str) -> bool:
    record = _record_path(job, scan)
    whole = not scan.problem and all(path.exists() for path in (record, *_outputs(job, scan).paths))
    return whole and record.read_text() == _record(job, scan, digest)
