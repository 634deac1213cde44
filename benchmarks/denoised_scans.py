"""How many of the CT scans in a folder the evaluation refuses as denoised: as they are, and after each filter."""

import click
import numpy as np
from scipy import ndimage
from skimage.restoration import denoise_nl_means, denoise_tv_chambolle

import taskdenoise as td
from benchmarks.common import FOLDER, anisotropic_diffusion, print_table
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.evaluation.api import study_of
from taskdenoise.evaluation.lesions import region
from taskdenoise.evaluation.sites import evenest_voxel
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.pipeline import checked

SIZE = 192
FILTERS = {
    "None": lambda hu, spacing, sd: hu,
    "Smooth look": lambda hu, spacing, sd: td.denoise_ct(hu, spacing, look="smooth", assume_hu=True),
    "Total variation": lambda hu, spacing, sd: denoise_tv_chambolle(hu, sd, max_num_iter=25, channel_axis=0),
    "Non-local means": lambda hu, spacing, sd: np.array([denoise_nl_means(x, 5, 4, 0.7 * sd, sigma=sd) for x in hu]),
    "Median": lambda hu, spacing, sd: ndimage.median_filter(hu, 3),
    "Diffusion": lambda hu, spacing, sd: anisotropic_diffusion(hu),
}


def noise(hu, spacing, **options):
    speck = td.Lesion("it", (len(hu) // 2, SIZE // 2, SIZE // 2), "calcification")
    study = study_of(np.rint(hu), spacing, [speck], "CT", None, {"assume_hu": True, "redcnn": False, **options})
    return study.experiments[0].result.facts["scan_noise"]


def is_refused(hu, spacing):
    try:
        noise(hu, spacing)
    except td.InputError:
        return True
    return False


@click.command(help=__doc__)
@click.argument("folder", type=FOLDER)
def main(folder):
    refused = []
    for _, volume in read_all_volumes(folder):
        z, *centre = evenest_voxel(checked(volume, CtSettings()), None)
        hu, spacing = region(volume.voxels[max(0, z - 1) : z + 2], centre, SIZE).astype("f4"), volume.spacing_mm
        sd = noise(hu, spacing, assume_original=True)
        refused.append([is_refused(each(hu, spacing, sd), spacing) for each in FILTERS.values()])
    print_table(["Filter", *FILTERS], [[f"Refused, of {len(refused)}", *np.sum(refused, 0)]])


if __name__ == "__main__":
    main()
