"""`taskdenoise ct`."""

from pathlib import Path

import click

from taskdenoise.cli import options
from taskdenoise.cli.options import PATH


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.argument("out", type=PATH)
@options.sigma
@options.strength
@options.model
@options.residual
@options.figure
@options.series
@options.weights
@options.assume_hu
@options.device
def ct(
    source: Path,
    out: Path,
    sigma: float,
    strength: float,
    model: str,
    residual: Path | None,
    figure: Path | None,
    series: int | None,
    weights: Path | None,
    assume_hu: bool,
    device: str,
) -> None:
    """Denoise a CT scan: a DICOM folder, or an NRRD, NIfTI or MetaImage file.

    OUT is a volume file, or a new folder for a DICOM series.
    """
    from taskdenoise.cli.ct_files import denoise_file
    from taskdenoise.ct.settings import CtSettings
    from taskdenoise.io.outputs import Outputs

    settings = CtSettings(sigma, strength, model)
    with options.counted_progress("Denoising") as progress:
        summary = denoise_file(
            source,
            Outputs(out, residual, figure),
            settings,
            series=series,
            weights=weights,
            assume_hu=assume_hu,
            device=device,
            progress=progress,
        )
    click.echo(summary)
