"""A worked study: both looks, BM3D, anisotropic diffusion and plain blur, on the same lesions in real scans."""

import sys
from collections import defaultdict
from functools import partial

import click
import numpy as np
from scipy import fft, ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, bm3d, print_table
from taskdenoise.evaluation.presentation import method_name
from taskdenoise.evaluation.sheets import ACROSS
from taskdenoise.evaluation.verdict import Comparison
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.training.patients import patient_of

KINDS = {
    "Speck": {"kind": "calcification", "contrast_in_noise": 2.0},
    "6 mm sphere": {"kind": "sphere", "diameter_mm": 6.0, "contrast_in_noise": -1.0},
    "12 mm sphere": {"kind": "sphere", "diameter_mm": 12.0, "contrast_in_noise": -0.5},
}
SOFT_TISSUE_HU = (-30, 200)
BM3D_POWER = 1.4  # of the true spectrum, as tuned in `ct_quality`


def noise_spectrum(sheet):
    """The tiles of a simulated scan differ only in their noise, which gives BM3D its true spectrum."""
    tiles = sheet.reshape(ACROSS, len(sheet) // ACROSS, ACROSS, -1)
    noise = (tiles - tiles.mean((0, 2), keepdims=True)).reshape(sheet.shape)
    power = ndimage.gaussian_filter(np.abs(fft.fft2(noise)) ** 2, 3, mode="wrap")
    return power * ACROSS**2 / (ACROSS**2 - 1)


class Bm3d:
    """Only the middle slice is scored, so the others are left. An image that comes again is done once."""

    def __init__(self):
        self._done = {}

    def __call__(self, volume, _spacing_mm, strength=1.0):
        image = volume[len(volume) // 2]
        if (key := hash(image.tobytes())) not in self._done:
            self._done[key] = bm3d(image / 1000 + 1, BM3D_POWER * noise_spectrum(image) / 1e6) * 1000 - 1000
        image += strength * (self._done[key] - image)
        return volume


def blur(volume, _spacing_mm):
    return ndimage.gaussian_filter(volume, (0, 1, 1))


def evaluations(volume, realisations, with_peers):
    """Yield each look's evaluation of every kind of lesion, at one random site in soft tissue of the middle slice."""
    hu, spacing_mm, middle = volume.voxels, volume.spacing_mm, len(volume.voxels) // 2
    segment, smooth = np.zeros(hu.shape, bool), ndimage.gaussian_filter(hu[middle] * 1.0, 2)
    segment[middle] = (smooth > SOFT_TISSUE_HU[0]) & (smooth < SOFT_TISSUE_HU[1])
    sites = td.sample_lesions(segment, spacing_mm, 1, list(KINDS.values()))
    options = {"realisations": realisations, "sigmas": [0], "redcnn": False, "assume_hu": True}
    peer = Bm3d()
    for name, lesion in zip(KINDS, sites, strict=True):
        compare = {"BM3D": peer, "BM3D at half strength": partial(peer, strength=0.5)}
        compare |= {"diffusion": "diffusion", "Blur of one pixel": blur}
        yield name, "Natural look", td.evaluate(hu, spacing_mm, [lesion], **options)
        if with_peers:
            yield name, "Smooth look", td.evaluate(hu, spacing_mm, [lesion], compare, look="smooth", **options)


def study(scans, realisations, with_peers):
    found = defaultdict(list)
    for name, volume in scans.items():
        try:
            results = list(evaluations(volume, realisations, with_peers))
        except td.InputError as error:
            print(f"{name} is left out. {error}", flush=True)
            continue
        for lesion, look, evaluation in results:
            found[look, lesion].append(evaluation)
        print(f"{name} is done.", file=sys.stderr, flush=True)
    return found


def print_study(found):
    """A cell is the change in d', its interval, and the number of sites with a clear loss."""
    changes, kept, noise = defaultdict(dict), defaultdict(dict), defaultdict(list)
    for (look, lesion), group in found.items():
        for pooled in td.pool(group):
            rows = [row for each in group for row in each.lesions[0].main_rows if row.method == pooled.method]
            if pooled.method == "none":
                plain, changes["d' with no denoising"][lesion] = rows, f"{pooled.d_prime:.2f}"
                continue
            name = look if pooled.method == "fast" else method_name(pooled.method)
            lost = sum(Comparison(row).outcome == "worse" for row in rows)
            interval = f"{100 * pooled.ratio_low - 100:+z.0f} to {100 * pooled.ratio_high - 100:+z.0f}"
            changes[name][lesion] = f"{pooled.ratio - 1:+z.0%} ({interval}); {lost} of {len(rows)}"
            kept[name][lesion] = f"{pooled.contrast_kept:.0%}"
            noise[name] += [np.sqrt(row.variance / before.variance) for row, before in zip(rows, plain, strict=True)]
    left = {name: f"{np.mean(shares):.0%}" for name, shares in noise.items()}
    rows = [
        [name, *(cells.get(lesion, "") for lesion in KINDS), ", ".join(kept[name].values()), left.get(name, "")]
        for name, cells in changes.items()
    ]
    print_table(["Method", *KINDS, "Contrast kept", "Noise left"], rows)
    for lesion in KINDS:
        rows = (row for each in found["Natural look", lesion] for row in each.lesions[0].main_rows)
        worst = min(Comparison(row).change for row in rows if row.method == "fast")
        print(f"{lesion}: the natural look's worst site changes by {worst:+z.0%}.")


@click.command(help=__doc__)
@click.argument("thick", type=FOLDER)
@click.argument("thin", type=FOLDER)
@click.option("--realisations", default=32, help="Of the noise, for each lesion.")
@click.option("--peers/--no-peers", "with_peers", default=True, help="The smooth look and the other denoisers.")
def main(thick, thin, realisations, with_peers):
    first_scans = {}
    for path, volume in read_all_volumes(thick):
        first_scans.setdefault(volume.patient or patient_of(path.relative_to(thick)), volume)
    print_study(study(first_scans, realisations, with_peers))
    print_study(study({path.stem: volume for path, volume in read_all_volumes(thin)}, realisations, with_peers))


if __name__ == "__main__":
    main()
