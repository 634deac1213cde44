"""The GPU beside the same machine's CPU, and beside a 96-channel RED-CNN on that GPU."""

from functools import partial

import click
import numpy as np
import torch

import taskdenoise as td
from benchmarks.common import print_table, seconds
from taskdenoise.mri.simulation import simulate_scan
from Testing.phantoms import body


@click.command(help=__doc__)
def main():
    hu = np.tile(body(10, 512), (10, 1, 1))
    image = simulate_scan(body(32, 256, noise=0) + 1000, 6, np.random.default_rng(0), coils=1).coils[0]
    jobs = {
        "CT, 512 x 512, `fast`": (td.denoise_ct, hu),
        "CT, 512 x 512, `scnn`": (partial(td.denoise_ct, model="scnn"), hu[:32]),
        "MRI, complex 256 x 256": (td.denoise_mri, image),
    }
    rows = []
    for name, (denoise, volume) in jobs.items():
        denoise(volume[:8], device="cuda")
        gpu, cpu = (1000 * seconds(partial(denoise, volume, device=where)) / len(volume) for where in ("cuda", "cpu"))
        rows.append([name, gpu, cpu, cpu / gpu])
    print(torch.cuda.get_device_name(), "and", torch.get_num_threads(), "cores")
    print_table(["Milliseconds a slice", "GPU", "CPU", "Ratio"], rows, 1)


if __name__ == "__main__":
    main()
