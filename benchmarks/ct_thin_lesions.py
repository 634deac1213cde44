"""Spheres in thin slices: d' over the input's and contrast kept, beside the mean of three slices and BM4D.

Also edges along z, and what shows in the next slice. --phantom names DICOM series of a head phantom.
"""

from functools import partial

import click
import numpy as np
from scipy import ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from benchmarks.ct_thin_cases import remembered_bm4d
from benchmarks.lesion_pictures import KERNELS
from benchmarks.sphere_scores import SphereTrial, flat_stack, grain_lengths, real_stack
from taskdenoise.io.reading import read_all_volumes

SPHERES_MM, FLAT_MM = (1.5, 3, 6, 10), (3, 6, 12)
SHAPE, BM4D_SHAPE = (65, 512, 512), (11, 256, 256)  # BM4D takes hundreds of times as long, so it sees fewer sites
BM4D_POWER = 1.0  # of the true spectrum, as tuned in `ct_thin_quality`
OTHER_STEPS = ((0.5, 0.7), (1.0, 0), (1.5, 0.2))  # in mm, and the correlation of the noise
UNDER_THE_VAULT = np.s_[92:110, 236:312, 168:328]  # even air, inside the dry skull of dcm_qa_ct's Philips phantom
PARTS = ("kernels", "steps", "flat", "edges", "bm4d")


def ours(look, stack, hu):
    return td.denoise_ct(hu, stack.spacing, look=look, assume_hu=True)


METHODS = {
    "`natural`": partial(ours, "natural"),
    "`smooth`": partial(ours, "smooth"),
    "Mean of three slices": lambda _, hu: ndimage.uniform_filter1d(hu, 3, 0),
    "BM4D": lambda stack, hu: remembered_bm4d(hu, BM4D_POWER * stack.spectrum),
}


def rows(name, stack, methods, sizes=SPHERES_MM, **how):
    trials = [SphereTrial(stack, size, **how) for size in sizes]
    before = stack.noise_in(stack.noisy)
    for method in methods:
        without = METHODS[method](stack, stack.noisy)

        def show(stack, hu, method=method, without=without):
            return without if hu is stack.noisy else METHODS[method](stack, hu)

        cells = []
        for trial in trials:
            (found, kept), (plain, _) = trial.score(show), trial.score(lambda _, hu: hu)
            cells.append(f"{found / plain:.2f} ({kept:.0%})")
        after = stack.noise_in(without)
        drawn_out = " / ".join(f"{np.divide(*grain_lengths(noise, stack.spacing)):.2f}" for noise in (after, before))
        sites = min(trial.count for trial in trials)
        yield [name, method, *cells, f"{np.std(after) / np.std(before):.0%}", drawn_out, sites]


def table(sizes, cases):
    header = ["Scan", "Method", *(f"{size:g} mm" for size in sizes), "Noise left", "Grain, z over x / input's", "Sites"]
    print_table(header, (row for case in cases for row in case))


def edge_width(profile):
    """From 10 to 90% of a rising edge."""
    share = (profile - profile[:3].mean()) / (profile[-3:].mean() - profile[:3].mean())
    return np.ptp(np.interp([0.1, 0.9], np.maximum.accumulate(share), np.arange(len(share))))


def edge_rows(rng):
    """Rods 10 mm wide end half-way along z, at a face that is blurred as a slice's profile blurs it."""
    y, x = np.mgrid[:256, :256] % 32 - 16
    rods, cores = np.hypot(y, x) < 7, np.hypot(y, x) < 4
    for step, correlation in ((1.0, 0.4), *OTHER_STEPS, (2.0, 0)):
        stack, row = flat_stack("Hann", (24, 256, 256), rng, step, correlation), [step, correlation]
        edge = ndimage.gaussian_filter1d((np.arange(24) >= 12) * 1.0, 0.5 * max(1, 1 / step))
        for contrast in (100, 400):
            result = ours("natural", stack, stack.noisy + contrast * edge[:, None, None] * rods)
            change = (result - ours("natural", stack, stack.noisy))[:, cores].mean(1)
            row.append(f"{edge_width(change) / edge_width(edge) - 1:+.0%}")
        one = stack.noisy + 30 * (np.arange(24) == 12)[:, None, None] * rods
        change = (ours("natural", stack, one) - ours("natural", stack, stack.noisy))[:, rods].mean(1) / 30
        yield [*row, f"{change[12]:.0%}", f"{change[[11, 13]].mean():.0%}"]


@click.command(help=__doc__)
@click.option("--phantom", "phantoms", type=FOLDER, multiple=True)
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True)
@click.option("--seed", default=0)
def main(phantoms, parts, seed):
    parts, natural = parts or PARTS * (not phantoms), list(METHODS)[:1]

    def stack(kernel, shape=SHAPE, *along_z):
        return flat_stack(kernel, shape, np.random.default_rng(seed), *along_z)

    if "kernels" in parts:
        table(SPHERES_MM, (rows(k, stack(k), list(METHODS)[:3] if k == "Hann" else natural) for k in KERNELS))
    if "bm4d" in parts:
        table(SPHERES_MM, [rows("Hann", stack("Hann", BM4D_SHAPE), ["BM4D", *natural])])
    if "steps" in parts:
        stacks = {f"{mm} mm, {c}": stack("Hann", (int(48 / mm) + 4, 512, 512), mm, c) for mm, c in OTHER_STEPS}
        table(SPHERES_MM, (rows(*case, natural) for case in stacks.items()))
    if "flat" in parts:
        table(FLAT_MM, [rows("Hann, discs in one slice", stack("Hann"), natural, FLAT_MM, flat=True)])
    if "edges" in parts:
        header = ["Step, mm", "Correlation", "100 HU edge widens", "400 HU", "Disc in its slice", "In the next"]
        print_table(header, edge_rows(np.random.default_rng(seed)), 1)
    for folder in phantoms:
        for _, volume in read_all_volumes(folder):
            air = real_stack(volume.voxels[UNDER_THE_VAULT], volume.spacing_mm)
            table(SPHERES_MM, [rows(f"Phantom {folder.name}", air, list(METHODS)[:3:2], rounds=36)])


if __name__ == "__main__":
    main()
