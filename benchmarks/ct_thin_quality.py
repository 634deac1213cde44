"""PSNR of the smooth look on simulated low-dose scans of thin slices, beside tuned BM4D."""

from collections import defaultdict
from itertools import product

import click
import numpy as np
from scipy import ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from benchmarks.ct_quality import DOSES
from benchmarks.ct_thin_cases import Block, bm4d
from taskdenoise.io.reading import read_all_volumes

NOISE_HU = dict(zip(DOSES, (150, 40), strict=True))
POWERS = (0.5, 0.7, 1.0, 1.4, 2.0, 2.8)
TUNING_PART, SCORED_PART = np.s_[4:20, 64:128, 64:128], np.s_[:, 32:160, 32:160]  # BM4D is slow


def blur(block, widths):
    return ndimage.gaussian_filter(block.noisy, (widths[0], widths[1], widths[1]))


def ours(block, step_mm=None):
    spacing = (step_mm or block.spacing[0], *block.spacing[1:])
    return td.denoise_ct(block.noisy, spacing, look="smooth", assume_hu=True)


def peer(block, power):
    return bm4d(block.noisy, power * block.spectrum)


def tuned(method, settings, blocks):
    """Try the settings in order, and stop at the first that is worse."""
    scores = []
    for setting in settings:
        scores.append(np.mean([block.psnr(method(block, setting)) for block in blocks]))
        if scores[-1] < max(scores):
            break
    return settings[np.argmax(scores)]


@click.command(help=__doc__)
@click.argument("train", type=FOLDER)
@click.argument("test", type=FOLDER)
@click.option("--correlation", "correlations", default=[0.4], multiple=True, help="Of the noise in adjacent slices.")
def main(train, test, correlations):
    tuning = [volume for _, volume in read_all_volumes(train) if volume.spacing_mm[0] > 1.1]  # as the test's steps
    testing = [volume for _, volume in read_all_volumes(test)]
    scores, columns = defaultdict(list), []
    for correlation, (name, dose) in product(correlations, DOSES.items()):
        small = [Block(volume, dose, correlation, seed, TUNING_PART) for seed, volume in enumerate(tuning)]
        blocks = [Block(volume, dose, correlation, 100 + k, SCORED_PART) for k, volume in enumerate(testing)]
        small, blocks = ([block.at_level(NOISE_HU[name]) for block in each] for each in (small, blocks))
        power = tuned(peer, POWERS, small)
        grid = product(np.arange(0.3, 1.5, 0.15), repeat=2)
        widths = max(grid, key=lambda widths, small=small: sum(block.psnr(blur(block, widths)) for block in small))
        columns.append(f"{name}, {correlation}")
        print(f"{columns[-1]}: BM4D spectrum x {power}; blur {np.round(widths, 2)}", flush=True)
        results = {
            "Input": [block.noisy for block in blocks],
            "3D Gaussian blur": [blur(block, widths) for block in blocks],
            "BM4D": [peer(block, power) for block in blocks],
            "`fast`, by its network for thick slices": [ours(block, 3.0) for block in blocks],
            "`fast`": [ours(block) for block in blocks],
        }
        for method, each in results.items():
            scores[method].append(np.mean([block.psnr(result) for block, result in zip(blocks, each, strict=True)]))
    rows = [[method, *values] for method, values in scores.items()]
    rows.append(["Over BM4D", *(f"{lead:+.2f}" for lead in np.subtract(scores["`fast`"], scores["BM4D"]))])
    print_table(["PSNR, dB", *columns], rows)


if __name__ == "__main__":
    main()
