"""Does the stability overlay tell inserted lesions from the spots that noise makes?"""

import click
import numpy as np
from scipy import ndimage, stats

from benchmarks.common import FOLDER, print_table
from taskdenoise.core.blur import blur
from taskdenoise.ct.simulation import CLINICAL_DOSE, simulate_low_dose
from taskdenoise.denoisers.fast import FastDenoiser
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.evaluation.stability import stability
from taskdenoise.io.reading import read_all_volumes

CENTRE = np.s_[:3, 128:384, 128:384]


def scores(volume, denoiser, rng):
    """Return (contrast, persistence, distrusted) at the visible spots that are lesions, and at those that are noise."""
    scan = volume.voxels.astype(np.float32)
    clean = blur(denoiser.denoise_stacks(scan[None, [0, 1, 2]])[0], 1.0)[CENTRE[1:]]
    flat = (ndimage.maximum_filter(clean, 17) - ndimage.minimum_filter(clean, 17) < 25) & (np.abs(clean) < 200)
    lesions, places, free = np.zeros_like(clean), [], flat.copy()
    y, x = np.indices(clean.shape)
    while free.any() and len(places) < 8:
        row, column = rng.choice(np.argwhere(free))
        distance = np.hypot(y - row, x - column)
        lesions += rng.uniform(10, 30) * np.exp(-(distance**2) / (2 * rng.uniform(2, 4) ** 2))
        places.append((row, column))
        free &= distance > 20
    noise = (simulate_low_dose(scan[:3], volume.spacing_mm[2], CLINICAL_DOSE, rng.integers(2**31)) - scan[:3])[CENTRE]
    found = stability(denoiser, np.stack([clean + lesions + noise[0]] * 3), volume.spacing_mm[2])
    anatomy = np.abs(blur(clean, 2) - blur(clean, 5))
    spots = free & (anatomy < 1) & (found.contrast == ndimage.maximum_filter(found.contrast, 7)) & (found.contrast > 2)
    maps = np.stack([found.contrast, found.persistence, found.distrusted], -1)
    return [maps[place] for place in places if found.contrast[place] > 2], list(maps[spots])


@click.command(help=__doc__)
@click.argument("test", type=FOLDER)
def main(test):
    denoiser, rng = FastDenoiser(CtSettings()), np.random.default_rng(0)
    found = [
        scores(volume, denoiser, rng)
        for _, volume in read_all_volumes(test)
        if len(volume.voxels) >= 3
        for _ in range(3)
    ]
    true, false = (np.array([item for part in parts for item in part]) for parts in zip(*found, strict=True))
    print(f"{len(true)} lesions, of which {true[:, 2].mean():.0%} are marked")
    print(f"{len(false)} spots made by noise, of which {false[:, 2].mean():.0%} are marked")
    aucs = stats.mannwhitneyu(true[:, :2], false[:, :2]).statistic / (len(true) * len(false))
    print_table(["Score", "AUC"], zip(["Contrast alone", "Persistence"], aucs, strict=True))


if __name__ == "__main__":
    main()
