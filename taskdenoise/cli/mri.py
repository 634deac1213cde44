"""`taskdenoise mri`."""

from pathlib import Path

import click

from taskdenoise.cli import options
from taskdenoise.cli.options import PATH


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.argument("out", type=PATH)
@click.option("--phase", type=PATH, help="The phase that goes with a magnitude, in radians or scanner integers.")
@options.whiten
@options.strength
@click.option("--noise-level", type=float, help="A pixel's noise, as a standard deviation, instead of the estimate.")
@options.residual
@options.figure
@click.option("--complex", "keep_phase", is_flag=True, help="Write complex values instead of the magnitude.")
@options.array_hints
@options.series
@click.option("--phase-series", type=int, help="Which series to take from --phase.")
@options.weights
@options.device
def mri(
    source: Path,
    out: Path,
    phase: Path | None,
    whiten: bool,
    strength: float,
    noise_level: float | None,
    residual: Path | None,
    figure: Path | None,
    keep_phase: bool,
    axes: str | None,
    domain: str | None,
    variable: str | None,
    series: int | None,
    phase_series: int | None,
    weights: Path | None,
    device: str,
) -> None:
    """Denoise an MR scan: DICOM, a volume file, ISMRMRD, fastMRI, Siemens .dat, BART, NumPy or MATLAB.

    OUT is a volume file, or a new folder for a DICOM series.
    """
    from taskdenoise.cli.mri_files import denoise_file
    from taskdenoise.io.outputs import Outputs
    from taskdenoise.io.raw import ArrayHints
    from taskdenoise.mri.settings import MriSettings

    with options.counted_progress("Denoising") as progress:
        summary = denoise_file(
            source,
            Outputs(out, residual, figure),
            MriSettings(whiten, strength, noise_level),
            hints=ArrayHints(axes, domain, variable),
            series=series,
            phase=phase,
            phase_series=phase_series,
            keep_phase=keep_phase,
            weights=weights,
            device=device,
            progress=progress,
        )
    click.echo(summary)
