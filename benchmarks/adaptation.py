"""What adapting gains on scans of other people, by how many slices it is given, and what it tells the user."""

import tempfile
from pathlib import Path

import click
import numpy as np

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from taskdenoise.core.planes import THICK_SLICES, acquired_planes
from taskdenoise.core.resampling import resize
from taskdenoise.denoisers.interface import Scan
from taskdenoise.io.reading import read_volume
from taskdenoise.mri.simulation import simulate_scan, tissue_level
from taskdenoise.runtime.parallel import keep_freed_memory
from taskdenoise.training.adaptation import adapt

SIZE, SNR = 128, 6


def tagged(anatomy, rng):
    """The grid of cardiac tagging, 6 pixels apart, bent as moving tissue bends it. No training image has one."""
    y, x = np.indices(anatomy.shape[1:])
    bends = resize(rng.normal(0, 1.0, (2, 6, 6)), anatomy.shape[1:])
    lines = np.cos(np.pi * (np.array([x + y, x - y]) / 2**0.5 + bends) / 6) ** 2
    return anatomy * np.prod(1 - 0.8 * lines**2, 0, np.float32)


KINDS = {"Tagged": tagged, "Ordinary": lambda anatomy, rng: anatomy}


def scans_of(paths, kind, depth, rng):
    """Yield a simulated scan of each volume's middle slices."""
    for path in paths:
        slices = read_volume(path).slices.astype(np.float32)
        anatomy = np.abs(resize(slices[max(0, len(slices) - depth) // 2 :][:depth], (SIZE, SIZE)))
        yield simulate_scan(KINDS[kind](anatomy, rng), SNR, rng)


def squared_error(scans, weights):
    """The geometric mean, over scans, of the magnitude's squared error in tissue."""
    errors = []
    for scan in scans:
        truth = np.abs(scan.truth)
        difference = np.abs(td.denoise_coils(scan.coils, look="smooth", weights=weights)) - truth
        errors.append(np.mean(difference[truth > 0.1 * tissue_level(truth)] ** 2))
    return np.exp(np.mean(np.log(errors)))


@click.command()
@click.argument("data", type=FOLDER)
@click.option("--files", default="hku3t*", help="Which volumes to take, so that they show one part of the body.")
@click.option("--steps", type=int, default=400)
def main(data, files, steps):
    """DATA holds high-SNR magnitudes: `train` to simulate the user's scans from, and `test` to score on."""
    keep_freed_memory()
    paths, rows = sorted((data / "train").glob(files)), []
    for kind, counts in (("Tagged", (len(paths), 3, 1)), ("Ordinary", (len(paths),))):
        rng = np.random.default_rng(0)
        own = [Scan(scan.coils, acquired_planes(THICK_SLICES), "A scan") for scan in scans_of(paths, kind, 4, rng)]
        others = list(scans_of(sorted((data / "test").glob(files)), kind, 2, rng))
        before = squared_error(others, None)
        for count in counts:
            with tempfile.TemporaryDirectory() as folder:
                saved, told = adapt(own[-count:], Path(folder), "adapted", steps=steps)
                after = squared_error(others, Path(folder, "adapted.safetensors")) if saved else before
            rows.append([kind, count, sum(scan.count for scan in own[-count:]), f"{1 - after / before:.0%}", told])
            click.echo(rows[-1], err=True)
    print_table(["Kind", "Scans", "Slices", "Squared error removed in others", "What it said"], rows)


if __name__ == "__main__":
    main()
