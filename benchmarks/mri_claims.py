"""The SNAC-DL abstract's claims about training: MAE against MSE, and Coil2Coil against clean targets."""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import torch
from matplotlib.figure import Figure

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from benchmarks.mri_quality import SNRS, anatomies, psnr
from taskdenoise.io.samples import abdomen
from taskdenoise.mri.coil2coil import PreparedScan
from taskdenoise.mri.coils import whitening_matrix
from taskdenoise.mri.simulation import simulate_scan
from taskdenoise.parallel import keep_freed_memory
from taskdenoise.training import loop
from taskdenoise.training.mri import MriTask
from taskdenoise.training.mri_data import simulated_scans
from taskdenoise.training.patients import Split


class CleanTargets(MriTask):
    """The same inputs, with the target coils' noise left out."""

    def __init__(self, split, clean, **options):
        super().__init__(split, **options)
        self.clean = clean

    def draw(self, scan, window, rng, add_noise):
        state = rng.bit_generator.state
        target = super().draw(self.clean[scan.digest], window, rng, add_noise).target
        rng.bit_generator.state = state
        return replace(super().draw(scan, window, rng, add_noise), target=target)


def with_true_maps(scan, number):
    """Return the scan with and without noise. True maps keep the two the same in all else."""
    whiten = whitening_matrix(scan.covariance).astype(np.complex64)
    maps = np.tensordot(whiten, scan.maps, 1)
    length = np.linalg.norm(maps, axis=0)
    maps = (maps / length)[:, None]
    weights = np.broadcast_to(np.abs(maps) ** 2, scan.coils.shape).clip(1e-3)
    products = (maps.conj() * np.tensordot(whiten, scan.coils, 1), np.abs(maps) ** 2 * length * scan.truth)
    return [PreparedScan(values, weights, int(len(scan.truth) > 1), str(number).encode()) for values in products]


def draw(path, weights):
    truth = abdomen().voxels[:, 40:260, 110:370].astype(np.float32)
    noisy, quiet = (simulate_scan(truth, snr, np.random.default_rng(0)).coils for snr in (3, 8))
    cases = {
        "SNR 3": (noisy, {}),
        "SNR 3, not whitened": (noisy, {"whiten": False}),
        "SNR 8": (quiet, {}),
        "SNR 3, short run, MAE": (noisy, {"weights": weights["Coil2Coil, MAE"]}),
        "SNR 3, short run, MSE": (noisy, {"weights": weights["Coil2Coil, MSE"]}),
    }
    figure, top = Figure(figsize=(13, 7), layout="constrained"), np.quantile(truth, 0.995)
    for column, (title, (coils, options)) in zip(figure.subplots(3, 5).T, cases.items(), strict=True):
        given, result = (td.denoise_coils(coils, strength=strength, **options)[0] for strength in (0, 1))
        column[0].set_title(f"{title}: {psnr(result, truth[0]):.1f} dB", fontsize="medium")
        for axes, image in zip(column, (np.abs(given), np.abs(result), (given - result).real + top / 2), strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=top)
            axes.set_axis_off()
    figure.savefig(path, dpi=90)


@click.command(help=__doc__)
@click.argument("train", type=FOLDER)
@click.argument("test", type=FOLDER)
@click.option("--steps", default=800)
@click.option("--figure", type=click.Path(path_type=Path), default="docs/figures/mri_claims.jpg")
def main(train, test, steps, figure):
    keep_freed_memory()
    pairs = [with_true_maps(scan, k) for k, (_, scan) in enumerate(simulated_scans(train, 1, np.random.default_rng(0)))]
    split = Split([noisy for noisy, _ in pairs[2:]], [noisy for noisy, _ in pairs[:2]], {})
    clean, same = {scan.digest: scan for _, scan in pairs}, {"seed": 0, "batch": 8, "device": torch.device("cpu")}
    tasks = {
        "Coil2Coil, MAE": MriTask(split, loss="mae", **same),
        "Coil2Coil, MSE": MriTask(split, loss="mse", **same),
        "Clean targets, MAE": CleanTargets(split, clean, loss="mae", **same),
    }
    rng = np.random.default_rng(1)
    scans = [[simulate_scan(anatomy, snr, rng, coils=1) for anatomy in anatomies(test)] for snr in SNRS]
    with tempfile.TemporaryDirectory() as folder:
        weights, rows = {name: Path(folder, f"{k}.safetensors") for k, name in enumerate(tasks)}, []
        for name, task in tasks.items():
            loop.train(task, loop.Schedule(steps, 0, 0.005, 0.005), weights[name], lambda *_: None)
            found = [
                [psnr(td.denoise_mri(s.coils[0], weights=weights[name]), np.abs(s.truth)) for s in group]
                for group in scans
            ]
            rows.append([name, *np.mean(found, axis=1)])
        figure.parent.mkdir(parents=True, exist_ok=True)
        draw(figure, weights)
    print_table([f"PSNR after {steps} steps, dB", *(f"SNR {snr}" for snr in SNRS)], rows)


if __name__ == "__main__":
    main()
