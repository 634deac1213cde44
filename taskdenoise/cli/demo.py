"""`taskdenoise demo`."""

from pathlib import Path

import click

from taskdenoise.cli.options import PATH


@click.command()
@click.argument("folder", type=PATH, default="demo")
def demo(folder: Path) -> None:
    """Add noise to a real CT and a real MR slice, denoise them, and write the volumes and pictures to FOLDER."""
    import numpy as np

    from taskdenoise.cli import ct_files, mri_files
    from taskdenoise.cli.outputs import Outputs
    from taskdenoise.cli.ownership import check_sample_replaceable
    from taskdenoise.core.staging import check_destinations, staged
    from taskdenoise.denoisers.settings import CtSettings, MriSettings
    from taskdenoise.io import samples
    from taskdenoise.io.volume_files import write_volume_file

    def outputs(kind: str) -> Outputs:
        return Outputs(folder / f"{kind}_denoised.nrrd", folder / f"{kind}_residual.nrrd", folder / f"{kind}.png")

    low_dose, coils = folder / "ct_low_dose.nrrd", folder / "mri_coils.npy"
    head, abdomen = samples.low_dose_head(), samples.low_field_abdomen().voxels
    check_destinations([low_dose, coils], [])
    for kind in ("ct", "mri"):
        outputs(kind).check_paths()
    for path, voxels in ((low_dose, head.voxels), (coils, abdomen)):
        check_sample_replaceable(path, voxels)
    with staged(low_dose) as draft:
        write_volume_file([head], draft)
    click.echo(ct_files.denoise_file(low_dose, outputs("ct"), CtSettings(), window=samples.HEAD_WINDOW))
    with staged(coils) as draft:
        np.save(draft, abdomen)
    click.echo(mri_files.denoise_file(coils, outputs("mri"), MriSettings()))
