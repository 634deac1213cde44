"""The time for a map and for one lesion in even tissue of each scan, with the models loaded.

The control is to denoise one whole slice for each of the images that a lesion is scored on.
--cohort times `batch evaluate` instead, on more and more copies of each scan.
"""

import os
import shutil
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

import taskdenoise as td
from benchmarks.common import print_table, seconds
from taskdenoise.evaluation.lesions import Lesion
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.sites import evenest_voxel
from taskdenoise.evaluation.study import Study
from taskdenoise.io.reading import read_volume
from taskdenoise.pipeline import checked

COHORTS, SITES = (2, 4, 8), 5  # with fewer sites, the workers' start would hide the scans' time


def round_times(volume, options, lesions=(), map_at=None):
    start = time.perf_counter()
    return [time.perf_counter() - start for _ in Study.of(volume, lesions, options, map_at).rounds()]


def row(path):
    options = EvaluationOptions.of("CT")
    volume = checked(read_volume(path), options.settings)
    few = volume.voxels[:12]
    td.denoise_ct(few[:2], volume.spacing_mm)
    whole = seconds(lambda: td.denoise_ct(few, volume.spacing_mm)) / len(few) * 2 * options.realisations
    mapped = round_times(volume, options, map_at="auto")
    lesion = round_times(volume, options, [Lesion("it", evenest_voxel(volume, options.settings))])
    return [f"{volume.spacing_mm[0]:g} mm", mapped[0], mapped[-1], lesion[0], lesion[1], lesion[-1], whole / lesion[1]]


def cohort_times(path, count):
    """Return the wall and the CPU time. Copies make every scan the same work."""
    with TemporaryDirectory() as scans, TemporaryDirectory() as results:
        for k in range(count):
            shutil.copy(path, Path(scans, f"patient{k}{''.join(path.suffixes)}"))
        words = [sys.executable, "-m", "taskdenoise", "batch", "evaluate", scans, results, f"--sites={SITES}"]
        before = os.times()
        subprocess.run(words, check=True, capture_output=True)
        spent = np.subtract(os.times(), before)
        return spent[4], spent[2] + spent[3]


def cohort_rows(path):
    """Time grows linearly if each further scan adds the same."""
    found = [np.array([count, *cohort_times(path, count)]) for count in COHORTS]
    for before, now in pairwise([None, *found]):
        added = ["", ""] if before is None else (now - before)[1:] / (now - before)[0]
        yield [int(now[0]), *now[1:], *added]


@click.command(help=__doc__)
@click.argument("scans", type=click.Path(exists=True, path_type=Path), nargs=-1, required=True)
@click.option("--cohort", is_flag=True, help="Each scan must be one file.")
def main(scans, cohort):
    if cohort:
        for path in scans:
            print_table(["Scans", "Seconds", "CPU", "Each further scan", "Its CPU"], cohort_rows(path), 1)
        return
    header = ["Slices", "Map, first", "Map", "Lesion, first", "Lesion", "With RED-CNN", "Whole slices over ours"]
    print_table(header, map(row, scans), 1)


if __name__ == "__main__":
    main()
