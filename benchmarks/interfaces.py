"""Time, start-up included, and peak memory of each job through Python, the command line and the console logic."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.common import ct_scan, print_table
from taskdenoise.io.samples import abdomen
from taskdenoise.io.volume import Volume
from taskdenoise.io.volume_files import write_volume_file
from taskdenoise.mri.simulation import simulate_scan
from taskdenoise.resampling import resize

PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))\n"
COMMAND = "from taskdenoise.cli import main; main({})"
HOST = """import pathlib, slicer; from Testing.host.application import Host; host = Host(pathlib.Path('{0}'))
from SigmaDenoise import SigmaDenoiseLogic; from SNACDL import SNACDLLogic
"""
CT_NODE = "host.scene.load(pathlib.Path('{0}/ct.nrrd'))"
PROGRAMS = {
    "CT": {
        "Python": "import numpy, taskdenoise as td; td.denoise_ct(numpy.load('{0}/ct.npy'), (1, 0.43, 0.43))",
        "Command": COMMAND.format("['ct', '{0}/ct.nrrd', '{0}/out.nrrd']"),
        "Console": HOST + f"SigmaDenoiseLogic().denoise({CT_NODE})",
    },
    "MRI": {
        "Python": "import numpy, taskdenoise as td; td.denoise_coils(numpy.load('{0}/coils.npy'))",
        "Command": COMMAND.format("['mri', '{0}/coils.npy', '{0}/out.nrrd']"),
        "Console": HOST + "logic = SNACDLLogic(); logic.denoise(logic.load_raw('{0}/coils.npy'))",
    },
}


def run(program):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", PEAK + program], capture_output=True, text=True, check=True)
    return f"{time.perf_counter() - start:.1f} s, {int(done.stdout.split()[-1]) / 1e6:.2f} GB"


def write_input(job, slices, folder):
    """Return the size of the input and the result, in bytes."""
    if job == "CT":
        hu, spacing = ct_scan(slices)
        np.save(folder / "ct.npy", hu)
        write_volume_file([Volume(hu, np.diag(spacing)[:, ::-1], np.zeros(3), "")], folder / "ct.nrrd")
        return 3 * hu.nbytes
    anatomy = np.repeat(np.abs(resize(abdomen().voxels, (256, 256))), min(slices, 10), 0)
    coils = simulate_scan(anatomy, 6, np.random.default_rng(0), coils=12).coils[:, np.arange(slices) % 10]
    np.save(folder / "coils.npy", coils)
    return coils.nbytes + coils[0].nbytes


@click.command(help=__doc__)
@click.option("--sizes", default='{"CT": [1, 300], "MRI": [1, 140]}', help="Slice counts, as JSON.")
@click.option("--interface", "interfaces", multiple=True, default=["Python", "Command", "Console"])
def main(sizes, interfaces):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for job, counts in json.loads(sizes).items():
            for slices in counts:
                size = f"{write_input(job, slices, Path(folder)) / 1e9:.2f} GB"
                rows.append([job, slices, size, *(run(PROGRAMS[job][name].format(folder)) for name in interfaces)])
    print_table(["Job", "Slices", "Input and result", *interfaces], rows)
    print("--help:", run(COMMAND.format("['--help']")))


if __name__ == "__main__":
    main()
