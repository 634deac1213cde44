"""The GPU beside the same machine's CPU."""

from functools import partial

import click
import numpy as np
import torch

import taskdenoise as td
from benchmarks.common import print_table, seconds
from Testing.phantoms import body


def ct_jobs():
    hu = np.tile(body(10, 512).astype(np.int16), (30, 1, 1))
    return {
        "CT, 512 x 512, `fast`, 1 mm slices": (partial(td.denoise_ct, spacing_mm=(1, 0.7, 0.7)), hu),
        "CT, 512 x 512, `fast`, 3 mm slices": (partial(td.denoise_ct, spacing_mm=(3, 0.7, 0.7)), hu),
        "CT, 512 x 512, `scnn`": (partial(td.denoise_ct, model="scnn"), hu[:16]),
    }


def mri_jobs():
    from taskdenoise.mri.simulation import simulate_scan

    image = simulate_scan(body(32, 256, noise=0) + 1000, 6, np.random.default_rng(0), coils=1).coils[0]
    return {
        f"MRI, complex 256 x 256, {step} mm slices": (partial(td.denoise_mri, spacing_mm=(step, 1, 1)), image)
        for step in (1, 4)
    }


def row(name, denoise, volume):
    denoise(volume, device="cuda")
    gpu = 1000 * seconds(partial(denoise, volume, device="cuda"), 3) / len(volume)
    cpu = 1000 * seconds(partial(denoise, volume, device="cpu")) / len(volume)
    return [name, gpu, cpu, cpu / gpu]


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["ct", "mri"]))
def main(only):
    jobs = (ct_jobs() if only != "mri" else {}) | (mri_jobs() if only != "ct" else {})
    print(torch.cuda.get_device_name(), "and", torch.get_num_threads(), "cores")
    print_table(["Milliseconds a slice", "GPU", "CPU", "Ratio"], (row(name, *job) for name, job in jobs.items()))


if __name__ == "__main__":
    main()
