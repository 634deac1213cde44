"""A scan of thin slices, beside an earlier release and BM4D. Run it on an idle machine."""

import os
import subprocess
import sys
from pathlib import Path

import click
import numpy as np

from benchmarks.common import FOLDER, print_table, seconds
from benchmarks.ct_thin_cases import bm4d
from benchmarks.sphere_scores import flat_stack

JOB = """import resource, sys, time
import taskdenoise as td
from benchmarks.common import ct_scan
hu, spacing = ct_scan(int(sys.argv[1]))
td.denoise_ct(hu[:2], spacing)
start = time.perf_counter()
result = td.denoise_ct(hu, spacing)
peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.perf_counter() - start, (peak - hu.nbytes - result.nbytes) / 1e9)"""
BM4D_SHAPE = (16, 128, 128)


def timed(checkout, slices):
    """Return seconds, and the GB held beyond the input and the result, torch itself included."""
    words, environment = [sys.executable, "-c", JOB, str(slices)], {**os.environ, "PYTHONPATH": str(checkout)}
    return [float(word) for word in subprocess.check_output(words, cwd=checkout, env=environment).split()]


@click.command(help=__doc__)
@click.argument("earlier", type=FOLDER)
@click.option("--slices", default=300)
@click.option("--turns", default=3)
def main(earlier, slices, turns):
    """EARLIER is a checkout of the release to compare with."""
    checkouts = {"This release": Path(__file__).parents[1], "The earlier one": earlier.resolve()}
    medians = np.median([[timed(checkout, slices) for checkout in checkouts.values()] for _ in range(turns)], axis=0)
    block = flat_stack("Hann", BM4D_SHAPE, np.random.default_rng(0))
    peer = seconds(lambda: bm4d(block.noisy, block.spectrum)) * slices * 512**2 / block.noisy.size
    rows = [[name, time, time / medians[0, 0], held] for name, (time, held) in zip(checkouts, medians, strict=True)]
    rows.append(["BM4D, scaled from a small block", peer, peer / medians[0, 0], ""])
    print_table([f"{slices} slices", "Seconds", "Ratio", "GB"], rows)


if __name__ == "__main__":
    main()
