"""The time for a map and for one lesion in even tissue of each scan, with the models loaded.

The control is to denoise one whole slice for each of the images that a lesion is scored on.
"""

import time
from pathlib import Path

import click

import taskdenoise as td
from benchmarks.common import print_table, seconds
from taskdenoise.evaluation.lesions import Lesion
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.sites import evenest_voxel
from taskdenoise.evaluation.study import Study
from taskdenoise.io.reading import read_volume
from taskdenoise.pipeline import checked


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


@click.command(help=__doc__)
@click.argument("scans", type=click.Path(exists=True, path_type=Path), nargs=-1, required=True)
def main(scans):
    header = ["Slices", "Map, first", "Map", "Lesion, first", "Lesion", "With RED-CNN", "Whole slices over ours"]
    print_table(header, map(row, scans), 1)


if __name__ == "__main__":
    main()
