"""Would a stability overlay tell inserted lesions from the spots that noise makes?"""

from dataclasses import dataclass

import click
import numpy as np
from scipy import ndimage, stats

from benchmarks.common import FOLDER, print_table
from taskdenoise.arrays import Array, Floats, Mask
from taskdenoise.blur import blur
from taskdenoise.ct.denoise import CtDenoiser
from taskdenoise.ct.padding import AIR_HU, find_padding
from taskdenoise.ct.simulation import CLINICAL_DOSE, simulate_low_dose
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.planes import Planes

CENTRE = np.s_[:3, 128:384, 128:384]
SIGMAS = (0.0, 2.0, 4.0)
PERTURBATIONS = 8
SPOT_PIXELS = 2.0
VISIBLE_HU = 2.0
LEAST_PERSISTENCE = 2.0


@dataclass(frozen=True)
class Stability:
    contrast: Floats
    """Of each pixel of the result against its surroundings, in HU."""
    persistence: Floats
    """That contrast over its spread under perturbation, averaged over sigma."""

    @property
    def distrusted(self) -> Mask:
        return (np.abs(self.contrast) > VISIBLE_HU) & (self.persistence < LEAST_PERSISTENCE)


def stability(denoiser: CtDenoiser, slices: Array, planes: Planes, index: int, seed: int = 0) -> Stability:
    """Denoise one of [slice, row, column] again and again, each time with more noise like the slice's own."""
    stack = slices[planes.neighbours(index, len(slices))].astype(np.float32)
    padding = np.array([find_padding(image) for image in stack])
    stack[padding] = AIR_HU
    result = denoiser.denoise_stacks(stack[None])[0]
    level, rng = np.sqrt(blur((stack[0] - result) ** 2, 8).clip(min=0)), np.random.default_rng(seed)
    sources = np.unique(planes.neighbours(index, len(slices)), return_inverse=True)[1]  # one slice, one noise
    noises = (level * rng.standard_normal(stack.shape, np.float32)[sources] / 2 for _ in range(PERTURBATIONS))
    perturbed = np.array([denoiser.denoise_stacks((stack + noise)[None])[0] for noise in noises])
    contrast = np.where(padding[0], 0, _spots(result, 0))
    scores = []
    for sigma in SIGMAS:
        spots = _spots(perturbed, sigma)
        spread = np.sqrt(blur(spots.var(0, ddof=1), 12).clip(min=1e-6))
        scores.append(np.sign(contrast) * spots.mean(0) / spread)
    return Stability(contrast.astype(np.float32), np.mean(scores, axis=0, dtype=np.float32))


def _spots(images: Array, sigma: float) -> Floats:
    width = float(np.hypot(sigma, SPOT_PIXELS))
    return blur(images, width) - blur(images, 2.5 * width)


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
    found = stability(denoiser, (clean + lesions + noise[0])[None], volume.planes, 0)
    anatomy = np.abs(blur(clean, 2) - blur(clean, 5))
    spots = free & (anatomy < 1) & (found.contrast == ndimage.maximum_filter(found.contrast, 7)) & (found.contrast > 2)
    maps = np.stack([found.contrast, found.persistence, found.distrusted], -1)
    return [maps[place] for place in places if found.contrast[place] > 2], list(maps[spots])


@click.command(help=__doc__)
@click.argument("test", type=FOLDER)
def main(test):
    denoiser, rng = CtDenoiser(), np.random.default_rng(0)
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
