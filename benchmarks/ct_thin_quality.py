"""PSNR of the smooth look on simulated low-dose scans of thin slices, beside tuned BM4D."""

from functools import cache, partial
from itertools import product

import click
import numpy as np
from scipy import ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from benchmarks.ct_quality import DOSES
from benchmarks.ct_thin_cases import Block, remembered_bm4d
from taskdenoise.io.reading import read_all_volumes

NOISE_HU = dict(zip(DOSES, (150, 40), strict=True))
TUNING_PART, SCORED_PART = np.s_[4:20, 64:128, 64:128], np.s_[:, 32:160, 32:160]  # BM4D is slow
STATIONARY_PART = np.s_[4:20, 48:144, 48:144]


def blur(block, widths):
    return ndimage.gaussian_filter(block.noisy, (widths[0], widths[1], widths[1]))


def ours(block, step_mm=None):
    spacing = (step_mm or block.spacing[0], *block.spacing[1:])
    return td.denoise_ct(block.noisy, spacing, look="smooth", assume_hu=True)


def peer(block, power):
    return remembered_bm4d(block.noisy, power * block.spectrum)


def tuned(blocks):
    """Walk from the true spectrum to the multiple of it that suits BM4D best."""
    score = cache(lambda k: np.mean([block.psnr(peer(block, 2 ** (k / 2))) for block in blocks]))
    best = 0
    for way in (-1, 1):
        while score(best + way) > score(best):
            best += way
    return 2 ** (best / 2)


def blocks(volumes, name, correlation, first_seed, part):
    each = enumerate(volumes, first_seed)
    return [Block(volume, DOSES[name], correlation, seed, part).at_level(NOISE_HU[name]) for seed, volume in each]


def scores(blocks, power, widths):
    methods = {
        "Input": lambda block: block.noisy,
        "3D Gaussian blur": partial(blur, widths=widths),
        "BM4D": partial(peer, power=power),
        "`fast`, by its network for thick slices": partial(ours, step_mm=3.0),
        "`fast`": ours,
    }
    psnr = {name: np.mean([block.psnr(method(block)) for block in blocks]) for name, method in methods.items()}
    return psnr | {"Over BM4D": f"{psnr['`fast`'] - psnr['BM4D']:+.2f}"}


@click.command(help=__doc__)
@click.argument("train", type=FOLDER)
@click.argument("test", type=FOLDER)
@click.option("--correlation", default=0.4, help="Of the noise in adjacent slices.")
def main(train, test, correlation):
    tuning = [volume for _, volume in read_all_volumes(train) if volume.spacing_mm[0] > 1.1]  # as the test's steps
    testing = [volume for _, volume in read_all_volumes(test)]
    columns = {}
    for name in DOSES:
        small = blocks(tuning, name, correlation, 0, TUNING_PART)
        power, grid = tuned(small), product(np.arange(0.3, 1.5, 0.15), repeat=2)
        widths = max(grid, key=lambda widths, small=small: sum(block.psnr(blur(block, widths)) for block in small))
        print(f"{name}: BM4D spectrum x {power:.2f}; blur {np.round(widths, 2)}", flush=True)
        columns[name] = scores(blocks(testing, name, correlation, 100, SCORED_PART), power, widths)
        even = [block.stationary(k) for k, block in enumerate(blocks(testing, name, correlation, 100, STATIONARY_PART))]
        columns[f"{name}, stationary"] = scores(even, power, widths)
    print_table(["PSNR, dB", *columns], ([row, *(each[row] for each in columns.values())] for row in columns[name]))


if __name__ == "__main__":
    main()
