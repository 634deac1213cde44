"""How much the error in tissue falls, in dB, after what scanners and viewers do to an image."""

from itertools import product

import click
import numpy as np

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from benchmarks.mri_quality import anatomies
from taskdenoise.core.blur import blur
from Testing.scanner_steps import STEPS, SUM_OF_SQUARES, scan_after

CASES = list(product((4, 12), (False, True)))


def gain(step, anatomy, snr, as_magnitude, seed):
    noisy, truth = scan_after(step, anatomy, snr, np.random.default_rng(seed), as_magnitude=as_magnitude)
    middle = len(noisy) // 2
    tissue = blur(truth[middle], 2) > snr / 4
    result = td.denoise_mri(noisy, look="smooth")[middle]
    before, after = (np.mean((np.abs(image) - truth[middle])[tissue] ** 2) for image in (noisy[middle], result))
    return 10 * np.log10(before / after)


def rows(volumes):
    for step in STEPS:
        gains = [
            [gain(step, volume, snr, as_magnitude, k) for k, volume in enumerate(volumes)]
            if as_magnitude or step != SUM_OF_SQUARES
            else None
            for snr, as_magnitude in CASES
        ]
        yield [step, *(f"{np.mean(found):.1f} ({min(found):.1f})" if found else "" for found in gains)]


@click.command(help=__doc__)
@click.argument("test", type=FOLDER)
@click.option("--every", default=1, help="Take one volume in this many.")
def main(test, every):
    names = [f"{'Magnitude' if as_magnitude else 'Complex'}, SNR {snr}" for snr, as_magnitude in CASES]
    print_table(["Image", *names], rows(list(anatomies(test))[::every]))


if __name__ == "__main__":
    main()
