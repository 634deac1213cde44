"""The SNAC-DL abstract's claims, on its own network `cdlnet`: MAE against MSE, and Coil2Coil against clean targets."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from benchmarks.mri_quality import SNRS, anatomies, psnr
from taskdenoise.io.samples import abdomen
from taskdenoise.mri.covariance import whitening_matrix
from taskdenoise.mri.simulation import simulate_scan
from taskdenoise.runtime.devices import choose_device
from taskdenoise.runtime.parallel import keep_freed_memory
from taskdenoise.training import loop, mri_data
from taskdenoise.training.coil2coil import PreparedScan, draw_pair
from taskdenoise.training.mri import MriTask
from taskdenoise.training.patients import Split

RUNS = ("Coil2Coil, MAE", "Coil2Coil, MSE", "Clean targets, MAE")


def pair_with_clean_target(clean, scan, window, rng, add_noise):
    """The same input, with the target coils' noise left out."""
    state = rng.bit_generator.state
    target = draw_pair(clean[scan.digest], window, rng, add_noise=add_noise).target
    rng.bit_generator.state = state
    return replace(draw_pair(scan, window, rng, add_noise=add_noise), target=target)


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
        given, result = (
            td.denoise_coils(coils, strength=strength, model="cdlnet", look="smooth", **options)[0]
            for strength in (0, 1)
        )
        column[0].set_title(f"{title}: {psnr(result, truth[0]):.1f} dB", fontsize="medium")
        for axes, image in zip(column, (np.abs(given), np.abs(result), (given - result).real + top / 2), strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=top)
            axes.set_axis_off()
    figure.savefig(path, dpi=90)


def train_each(folder, weights, schedule, batch, workers):
    rng = np.random.default_rng(0)
    found = mri_data.anatomies(folder, 2, rng)
    pairs = [
        with_true_maps(mri_data.varied_scan(anatomy, rng, full_k_space=True), k) for k, (_, anatomy) in enumerate(found)
    ]
    split = Split([noisy for noisy, _ in pairs[2:]], [noisy for noisy, _ in pairs[:2]], {})
    for name, path in weights.items():
        task = MriTask(
            split, model="cdlnet", loss=name[-3:].lower(), seed=0, batch=batch, device=choose_device().device
        )
        if name.startswith("Clean"):
            task.draw = partial(task.draw, draw=partial(pair_with_clean_target, {s.digest: s for _, s in pairs}))
        loop.train(task, schedule, path, lambda *_: None, workers)


@click.command(help=__doc__)
@click.argument("train", type=FOLDER)
@click.argument("test", type=FOLDER)
@click.option("--steps", default=1000)
@click.option("--batch", default=8)
@click.option("--reuse", default=1)
@click.option("--workers", default=0)
@click.option("--runs", type=click.Path(path_type=Path), default="build/mri_claims", help="Finished runs are kept.")
@click.option("--figure", type=click.Path(path_type=Path), default="docs/figures/mri_claims.jpg")
def main(train, test, steps, batch, reuse, workers, runs, figure):
    keep_freed_memory()
    weights = {name: runs / f"{k}.safetensors" for k, name in enumerate(RUNS)}
    if missing := {name: path for name, path in weights.items() if not path.exists()}:
        train_each(train, missing, loop.Schedule(steps, 0, 0.005, 0.005, reuse), batch, workers)
    rng = np.random.default_rng(1)
    scans = [[simulate_scan(anatomy, snr, rng, coils=1) for anatomy in anatomies(test)] for snr in SNRS]

    def score(path, group):
        return np.mean(
            [
                psnr(td.denoise_mri(scan.coils[0], model="cdlnet", weights=path, look="smooth"), np.abs(scan.truth))
                for scan in group
            ]
        )

    figure.parent.mkdir(parents=True, exist_ok=True)
    draw(figure, weights)
    rows = ([name, *(score(path, group) for group in scans)] for name, path in weights.items())
    print_table(["PSNR, dB", *(f"SNR {snr}" for snr in SNRS)], rows)


if __name__ == "__main__":
    main()
