"""`taskdenoise batch`."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taskdenoise.cli import options
from taskdenoise.cli.evaluation_request import Request, requested
from taskdenoise.cli.options import PATH
from taskdenoise.denoisers.settings import CtSettings, MriSettings, Settings

if TYPE_CHECKING:
    from taskdenoise.cli.cohort import Job, Outcome
    from taskdenoise.cli.cohort_listing import Entry


@click.group()
def batch() -> None:
    """Denoise or evaluate every scan below IN_FOLDER into OUT_FOLDER. A rerun skips what is finished."""


_residuals = click.option("--residuals", is_flag=True, help="Also write each residual.")


def _cohort_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--scheduler", help="A Dask scheduler whose workers see the same paths. Default: this machine."),
        click.argument("out_folder", type=PATH),
        click.argument("in_folder", type=PATH),
    ):
        command = option(command)
    return command


@batch.command("ct")
@_cohort_options
@_residuals
@options.denoising(CtSettings)
def batch_ct(**arguments: Any) -> None:
    """Denoise CT: DICOM series and volume files."""
    _run(options.take_settings(CtSettings, arguments), **arguments)


@batch.command("mri")
@_cohort_options
@_residuals
@options.denoising(MriSettings)
@options.hints
def batch_mri(**arguments: Any) -> None:
    """Denoise MRI: DICOM series, volume files and raw data."""
    _run(options.take_settings(MriSettings, arguments), **arguments)


@batch.command("evaluate")
@_cohort_options
@click.option("--sites", default=3, type=click.IntRange(1), help="In each scan: in its segment, or in even tissue.")
@click.option("--segments", type=PATH, help="A folder of label maps, each with the path and name of its scan.")
@click.option(
    "--patient",
    metavar="REGEX",
    help="The part of a scan's path that names its patient. By default DICOM's ID, else the top folder, else the first "
    "part of the file's name between underscores that holds a digit.",
)
@requested
def batch_evaluate(
    in_folder: Path, out_folder: Path, scheduler: str | None, request: Request, sites: int, **more: Any
) -> None:
    """Measure lesion detectability in every scan, and pool it with the patient as the unit."""
    from taskdenoise.cli.cohort_evaluation import POOLED, Evaluating

    folder, segments = in_folder.resolve(), more["segments"] and more["segments"].resolve()
    if segments and (not segments.is_dir() or segments.is_relative_to(folder)):
        raise click.ClickException("--segments must be a folder, and lie outside that of the scans.")
    if request.label is not None and not segments:
        raise click.ClickException("--label needs --segments.")
    try:
        patient = more["patient"] and re.compile(more["patient"])
    except re.error as error:
        raise click.BadParameter(str(error), param_hint="--patient") from None
    request = replace(request, options=replace(request.options, redcnn=False, sigmas=[0.0], noise_factors=[1.0]))
    job = Evaluating(folder, out_folder.resolve(), request, sites, segments, patient)
    job.check_tables()
    outcomes = _outcomes(job, scheduler)
    if pooled := [str(row) for row in job.write_tables(outcomes) if row.method != "none"]:
        click.echo("\n".join([*pooled, f"Wrote {click.format_filename(out_folder / POOLED)}"]))
    _conclude(job, outcomes, in_folder, out_folder)


def _run(settings: Settings, in_folder: Path, out_folder: Path, scheduler: str | None, **more: Any) -> None:
    from taskdenoise.cli.cohort_denoising import Denoising

    job = Denoising(in_folder.resolve(), out_folder.resolve(), settings, **more)
    _conclude(job, _outcomes(job, scheduler), in_folder, out_folder)


def _outcomes(job: "Job", scheduler: str | None) -> dict["Entry", "Outcome"]:
    from taskdenoise.cli.cohort import run_cohort

    with options.counted_progress("Scans") as progress:
        return run_cohort(job, scheduler, progress)


def _conclude(job: "Job", outcomes: dict["Entry", "Outcome"], in_folder: Path, out_folder: Path) -> None:
    from taskdenoise.cli.cohort import SUMMARY

    counts = Counter(found.outcome for found in outcomes.values())
    tally = ", ".join(f"{counts[kind]} {kind}" for kind in (job.done, "skipped", "failed"))
    others = f", {counts['left out']} left out" * bool(counts["left out"])
    summary = f"{tally}{others}. See {click.format_filename(out_folder / SUMMARY)}"
    if counts["left out"] == len(outcomes):
        raise click.ClickException(f'"{click.format_filename(in_folder)}" holds no scans: {summary}')
    if counts["failed"]:
        raise click.ClickException(summary)
    click.echo(summary)
