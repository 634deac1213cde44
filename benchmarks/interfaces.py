"""Time, start-up included, and peak memory of each job through each interface. Run it under a display."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.common import ct_scan, print_table, seconds
from taskdenoise.core.resampling import resize
from taskdenoise.core.volume import Volume
from taskdenoise.io.samples import abdomen
from taskdenoise.io.volume_files import write_volume_file
from taskdenoise.mri.simulation import simulate_scan

SIZES = {"CT": [1, 300, 3000], "MRI": [1, 14, 140], "Evaluation": [1, 300, 3000]}


def run(interface, job, folder):
    start, program = time.time(), [sys.executable, "-m", "benchmarks.interface_job", interface, job, folder]
    end, on_files, kilobytes = map(float, subprocess.check_output(program, text=True).split()[-3:])
    return end - start, end - start - on_files, kilobytes * 1024 / 1e9


def cells(interfaces, job, folder, repeats):
    """The interfaces take turns, since a machine's speed drifts. Each gets its median, and that over the first's."""
    medians = np.median([[run(name, job, folder) for name in interfaces] for _ in range(repeats)], axis=0)
    for total, own, gigabytes in medians:
        yield f"{total:.1f} ({own:.1f}) s, {own / medians[0, 1]:.2f}x, {gigabytes:.2f} GB"


def write_input(job, slices, folder):
    """Return the size of the input, in bytes."""
    if job == "MRI":
        anatomy = np.repeat(np.abs(resize(abdomen().voxels, (256, 256))), min(slices, 10), 0)
        data = simulate_scan(anatomy, 6, np.random.default_rng(0), coils=12).coils.take(np.arange(slices) % 10, 1)
    else:
        data, spacing = ct_scan(slices)
        write_volume_file([Volume(data, np.diag(spacing)[:, ::-1], np.zeros(3), "")], folder / "scan.nrrd")
    np.save(folder / "scan.npy", data)
    return data.nbytes


def rows(sizes, interfaces, repeats):
    for job, counts in sizes.items():
        for slices in counts:
            with tempfile.TemporaryDirectory() as scratch:
                (folder := Path(scratch, str(slices))).mkdir()
                size = write_input(job, slices, folder)
                subprocess.run(["sync"], check=True)
                yield [
                    job,
                    slices,
                    size / 1e9,
                    *cells(interfaces, job, folder, repeats if slices == 300 and job == "CT" else 1),
                ]


@click.command(help=__doc__)
@click.option("--sizes", default=json.dumps(SIZES), help="Slice counts, as JSON.")
@click.option("--interface", "interfaces", multiple=True, default=["python", "command", "console", "panel"])
@click.option("--repeats", default=5, help="Runs of the usual CT volume.")
def main(sizes, interfaces, repeats):
    print_table(
        ["Job", "Slices", "Input, GB", *map(str.capitalize, interfaces)], rows(json.loads(sizes), interfaces, repeats)
    )
    print(
        f"--help: {seconds(lambda: subprocess.check_output([sys.executable, '-m', 'taskdenoise', '--help']), 5):.2f} s"
    )


if __name__ == "__main__":
    main()
