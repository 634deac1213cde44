"""How many of the scans in a folder the evaluation refuses as denoised: as they are, and after each filter.

MR scans are given noise before a nonlinear filter, since most have little of their own.
"""

import click
import numpy as np
from scipy import ndimage
from skimage.restoration import denoise_nl_means, denoise_tv_chambolle

import taskdenoise as td
from benchmarks.common import FOLDER, anisotropic_diffusion, print_table
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.evaluation.api import study_of
from taskdenoise.evaluation.lesions import region
from taskdenoise.evaluation.originals import check_mr_is_original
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
LINEAR = {
    "Blurred": lambda slices: ndimage.gaussian_filter(slices, (0, 0.8, 0.8)),
    "Enlarged": lambda slices: ndimage.zoom(slices, (1, 1.5, 1.5), order=1),
    "Turned": lambda slices: ndimage.rotate(slices, 10, (1, 2), order=1),
}
MR_SNR = 12


def noise(hu, spacing, **options):
    speck = td.Lesion("it", (len(hu) // 2, SIZE // 2, SIZE // 2), "calcification")
    study = study_of(np.rint(hu), spacing, [speck], "CT", None, {"assume_hu": True, "redcnn": False, **options})
    return study.experiments[0].result.facts["scan_noise"]


def is_refused(check, *arguments):
    try:
        check(*arguments)
    except td.InputError:
        return True
    return False


def ct_refusals(volume):
    z, *centre = evenest_voxel(checked(volume, CtSettings()), None)
    hu, spacing = region(volume.voxels[max(0, z - 1) : z + 2], centre, SIZE).astype("f4"), volume.spacing_mm
    sd = noise(hu, spacing, assume_original=True)
    return {name: is_refused(noise, each(hu, spacing, sd), spacing) for name, each in FILTERS.items()}


def mr_refusals(volume):
    middle, rng = len(volume.slices) // 2, np.random.default_rng(0)
    given = np.abs(volume.slices[max(0, middle - 1) : middle + 2]).astype("f4")
    cases = {"None": given} | {name: each(given) for name, each in LINEAR.items()}
    top, left = (max(0, (length - SIZE) // 2) for length in given.shape[1:])
    crop, sd = given[:, top : top + SIZE, left : left + SIZE], float(given[given > given.mean()].mean()) / MR_SNR
    noisy = np.hypot(crop + rng.normal(0, sd, crop.shape), rng.normal(0, sd, crop.shape)).astype("f4")
    cases |= {name: each(noisy, None, sd) for name, each in list(FILTERS.items())[2:]}
    return {name: is_refused(check_mr_is_original, slices) for name, slices in cases.items()}


@click.command(help=__doc__)
@click.argument("folder", type=FOLDER)
@click.option("--mri", is_flag=True, help="The scans are MR, not CT.")
def main(folder, mri):
    found = [(mr_refusals if mri else ct_refusals)(volume) for _, volume in read_all_volumes(folder)]
    counts = (sum(each[name] for each in found) for name in found[0])
    print_table(["Filter", *found[0]], [[f"Refused, of {len(found)}", *counts]])


if __name__ == "__main__":
    main()
