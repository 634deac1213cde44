"""`taskdenoise mri`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taskdenoise.cli import options
from taskdenoise.cli.noise_files import NoiseFiles, noise_options
from taskdenoise.cli.options import PATH
from taskdenoise.denoisers.settings import MriSettings

if TYPE_CHECKING:
    from taskdenoise.io.raw import ArrayHints


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.argument("out", type=PATH)
@click.option("--phase", type=PATH, help="The phase that goes with a magnitude, in radians or scanner integers.")
@click.option("--imaginary", type=PATH, help="The imaginary part, where IN is the real part.")
@options.denoising(MriSettings)
@noise_options
@click.option("--save-noise", type=PATH, help="Also write the noise level that was used, as a map for --noise-map.")
@options.residual
@options.figure
@click.option("--complex", "keep_phase", is_flag=True, help="Write complex values instead of the magnitude.")
@options.hints
@options.series
@click.option("--phase-series", metavar="N", help="Which series to take from --phase.")
@click.option("--imaginary-series", metavar="N", help="Which series to take from --imaginary.")
def mri(
    source: Path,
    out: Path,
    phase: Path | None,
    imaginary: Path | None,
    noise: NoiseFiles,
    save_noise: Path | None,
    residual: Path | None,
    figure: Path | None,
    keep_phase: bool,
    hints: "ArrayHints",
    series: str | None,
    phase_series: str | None,
    imaginary_series: str | None,
    **chosen: Any,
) -> None:
    """Denoise an MR scan: DICOM, a volume file, ISMRMRD, fastMRI, Siemens .dat, BART, NumPy or MATLAB.

    The frames of a series, such as diffusion, multi-echo, cine or fMRI, are denoised together.
    OUT is a volume file, or a new folder for a DICOM series.
    """
    from taskdenoise.cli.mri_files import denoise_file
    from taskdenoise.cli.outputs import Outputs

    settings = options.take_settings(MriSettings, chosen)
    with options.counted_progress("Denoising") as progress:
        summary = denoise_file(
            source,
            Outputs(out, residual, figure, save_noise),
            settings,
            noise=noise,
            hints=hints,
            series=series,
            phase=phase,
            phase_series=phase_series,
            imaginary=imaginary,
            imaginary_series=imaginary_series,
            keep_phase=keep_phase,
            progress=progress,
        )
    click.echo(summary)
