"""`taskdenoise ct`."""

from pathlib import Path
from typing import Any

import click

from taskdenoise.cli import options
from taskdenoise.cli.options import PATH
from taskdenoise.denoisers.settings import CtSettings


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.argument("out", type=PATH)
@options.denoising(CtSettings)
@options.residual
@options.figure
@options.series
def ct(source: Path, out: Path, residual: Path | None, figure: Path | None, series: str | None, **chosen: Any) -> None:
    """Denoise a CT scan: a DICOM folder, or an NRRD, NIfTI or MetaImage file.

    OUT is a volume file, or a new folder for a DICOM series.
    """
    from taskdenoise.cli.ct_files import denoise_file
    from taskdenoise.cli.outputs import Outputs

    settings = options.take_settings(CtSettings, chosen)
    with options.counted_progress("Denoising") as progress:
        summary = denoise_file(source, Outputs(out, residual, figure), settings, series=series, progress=progress)
    click.echo(summary)
