"""`taskdenoise batch`."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from taskdenoise.cli import options
from taskdenoise.cli.options import PATH
from taskdenoise.denoisers.settings import CtSettings, MriSettings, Settings


@click.group()
def batch() -> None:
    """Denoise every scan below IN_FOLDER into OUT_FOLDER. A rerun skips what is finished."""


def _cohort_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--residuals", is_flag=True, help="Also write each residual."),
        click.option("--scheduler", help="A Dask scheduler whose workers see the same paths. Default: this machine."),
        click.argument("out_folder", type=PATH),
        click.argument("in_folder", type=PATH),
    ):
        command = option(command)
    return command


@batch.command("ct")
@_cohort_options
@options.denoising(CtSettings)
def batch_ct(**arguments: Any) -> None:
    """Denoise CT: DICOM series and volume files."""
    _run(options.take_settings(CtSettings, arguments), **arguments)


@batch.command("mri")
@_cohort_options
@options.denoising(MriSettings)
@options.hints
def batch_mri(**arguments: Any) -> None:
    """Denoise MRI: DICOM series, volume files and raw data."""
    _run(options.take_settings(MriSettings, arguments), **arguments)


def _run(settings: Settings, in_folder: Path, out_folder: Path, scheduler: str | None, **job: Any) -> None:
    from taskdenoise.cli.cohort import SUMMARY, Job, run_cohort

    with options.counted_progress("Scans") as progress:
        outcomes = run_cohort(Job(settings, in_folder.resolve(), out_folder.resolve(), **job), scheduler, progress)
    counts = Counter(found.outcome for found in outcomes)
    tally = ", ".join(f"{counts[kind]} {kind}" for kind in ("denoised", "skipped", "failed"))
    others = f", {counts['left out']} left out" * bool(counts["left out"])
    summary = f"{tally}{others}. See {click.format_filename(out_folder / SUMMARY)}"
    if counts["left out"] == len(outcomes):
        raise click.ClickException(f'"{click.format_filename(in_folder)}" holds no scans: {summary}')
    if counts["failed"]:
        raise click.ClickException(summary)
    click.echo(summary)
