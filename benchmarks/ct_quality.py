"""PSNR on simulated low-dose scans, beside tuned BM3D and anisotropic diffusion."""

from collections import defaultdict
from functools import partial
from itertools import product

import click
import numpy as np
from scipy import ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, anisotropic_diffusion, bm3d, print_table
from taskdenoise.ct.simulation import CLINICAL_DOSE, PAPER_DOSE, SliceScan
from taskdenoise.io.reading import read_all_volumes

DOSES = {"1e4, ramp": PAPER_DOSE, "2e4, Hann": CLINICAL_DOSE}
PEAK_HU = 2000  # only shifts every PSNR alike


def centre(hu, size=300):
    top, left = ((n - size) // 2 for n in hu.shape[-2:])
    return hu[..., top : top + size, left : left + size]


def psnr(result, reference):
    """One value a slice: unwindowed HU in the central 300 x 300 pixels."""
    return 10 * np.log10(PEAK_HU**2 / np.mean((centre(result) - centre(reference)) ** 2.0, axis=(1, 2)))


class Case:
    """A simulated scan. The peers see a margin round the scored pixels, and BM3D the true noise spectrum."""

    def __init__(self, volume, dose, seed, slices=slice(None)):
        self.reference, self.spacing = volume.voxels[slices], volume.spacing_mm
        self.noisy = td.simulate_low_dose(self.reference, self.spacing[2], dose, seed)
        scan, rng = (
            SliceScan(self.reference[len(self.reference) // 2], self.spacing[2]),
            np.random.default_rng(seed + 1),
        )
        draws = centre(np.array([scan.noise(dose, rng) for _ in range(6)]), 320)
        self.spectrum = ndimage.gaussian_filter(np.mean(np.abs(np.fft.fft2(draws)) ** 2, axis=0), 1.5, mode="wrap")

    def bm3d(self, power, slices=slice(None)):
        results = [bm3d(hu / 1000 + 1, power * self.spectrum / 1e6) for hu in centre(self.noisy[slices], 320)]
        return psnr(np.array(results) * 1000 - 1000, self.reference[slices])

    def diffusion(self, setting):
        return psnr(anisotropic_diffusion(centre(self.noisy, 320), *setting), self.reference)

    def ours(self, model):
        seen = self.noisy if model == "fast" else centre(self.noisy, 344)  # all that the slow models' filters reach
        return psnr(td.denoise_ct(seen, self.spacing, model=model, assume_hu=True, look="smooth"), self.reference)

    def ours_slice_by_slice(self):
        return psnr(np.array([td.denoise_ct(hu, look="smooth") for hu in self.noisy]), self.reference)


def tune(volumes, dose):
    cases = [Case(volume, dose, seed, slice(3)) for seed, volume in enumerate(volumes)]
    power = max((1.0, 1.4, 2.0, 2.8), key=lambda p: np.mean([case.bm3d(p, slice(1)) for case in cases]))
    grid = product((1.0, 1.5, 2.5, 4.0), (5, 10, 20, 40))
    return power, max(grid, key=lambda setting: np.concatenate([case.diffusion(setting) for case in cases]).mean())


@click.command(help=__doc__)
@click.argument("train", type=FOLDER)
@click.argument("test", type=FOLDER)
def main(train, test):
    tuning = [volume for _, volume in read_all_volumes(train)][4::13]
    cases, scores = {}, defaultdict(dict)

    def score(method, name, psnrs):
        scores[method][name] = np.concatenate([psnrs(case) for case in cases[name]]).mean()

    for name, dose in DOSES.items():
        cases[name] = [Case(volume, dose, 1000 + 2 * seed) for seed, (_, volume) in enumerate(read_all_volumes(test))]
        power, diffusion = tune(tuning, dose)
        print(f"{name}: BM3D spectrum x {power}; diffusion conductance and iterations {diffusion}", flush=True)
        score("Input", name, lambda case: psnr(case.noisy, case.reference))
        score("Anisotropic diffusion", name, partial(Case.diffusion, setting=diffusion))
        score("BM3D", name, partial(Case.bm3d, power=power))
    for name in DOSES:
        for model in ("redcnn", "scnn", "fast"):
            score(f"`{model}`", name, partial(Case.ours, model=model))
        score("`fast`, one slice at a time", name, Case.ours_slice_by_slice)
    rows = [[m, *s.values(), *(f"{s[n] - scores['BM3D'][n]:+.2f}" for n in DOSES)] for m, s in scores.items()]
    print_table(["PSNR, dB", *DOSES, *(f"Over BM3D: {name}" for name in DOSES)], rows)


if __name__ == "__main__":
    main()
