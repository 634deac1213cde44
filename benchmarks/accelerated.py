"""Real coils with lines left out: our error and time beside pygrappa followed by 0.5.0, and BART's compressed sensing.

Each peer's settings are the best for each case, judged by the reference itself. Ours are the defaults.
"""

import pickle
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import click
import numpy as np
from scipy import fft

from benchmarks.common import FOLDER, print_table, seconds
from taskdenoise import pipeline
from taskdenoise.core.blur import blur
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.raw import ArrayHints
from taskdenoise.mri.coil_scan import CoilScan
from taskdenoise.mri.covariance import noise_covariance, whitening_matrix
from taskdenoise.mri.simulation import coil_noise, tissue_level
from taskdenoise.mri.sources import to_images

CALIBRATION_LINES = 24
RELEASED = """import pickle, sys, taskdenoise as td
pickle.dump([td.denoise_coils(coils) for coils in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)"""


def kspace_of(coils):
    return fft.fftshift(fft.fft2(fft.ifftshift(coils, (-2, -1)), norm="ortho"), (-2, -1)).astype(np.complex64)


def error(image, reference):
    """The root mean square error of the magnitude in tissue, over that of the reference."""
    tissue = reference > 0.1 * np.quantile(reference, 0.99)
    return float(np.linalg.norm((np.abs(image) - reference)[tissue]) / np.linalg.norm(reference[tissue]))


def scans(paths, snrs):
    """Yield a name, k-space and its reference. Added noise has the covariance of the scan's own."""
    for path, snr in product(paths, snrs):
        coils = read_mri(path)[0].voxels
        coils = coils[:, coils.shape[1] // 2, None]
        combined, covariance = CoilScan(coils, "")[0], noise_covariance(coils)
        reference = np.abs(combined.image * combined.shading)
        if snr:
            covariance *= (tissue_level(reference) / snr) ** 2 / covariance.diagonal().real.mean()
            coils = coils + coil_noise(covariance, coils.shape[1:], np.random.default_rng(0))
        yield f"{path.stem}, {f'SNR {snr}' if snr else 'as scanned'}", kspace_of(coils), reference


def accelerated(kspace, factor):
    lines = np.arange(kspace.shape[2]) - kspace.shape[2] // 2
    return kspace * ((lines % factor == 0) | (np.abs(lines + 0.5) < CALIBRATION_LINES / 2))[:, None]


def read(kspace, folder, **hints):
    np.save(folder / "scan.npy", kspace)
    return read_mri(folder / "scan.npy", ArrayHints("coil,z,y,x", "kspace", **hints))[0]


def denoised(volume):
    return pipeline.denoise([Scan.of(volume)], MriSettings(look="smooth"), None).frames[0].result[0]


def blurred(volume, reference):
    """The control: our unfolding, and then the best Gaussian blur."""
    combined = CoilScan(volume.voxels, "", noise_scan=volume.noise_scan)[0]
    image = np.abs(combined.image * combined.shading)
    return min(error(blur(image, sigma), reference) for sigma in (0.1, 0.4, 0.5, 0.6, 0.8, 1.0, 1.3))


def with_pygrappa(kspace):
    from pygrappa import mdgrappa

    middle, lines = kspace.shape[2] // 2, kspace[:, 0]
    calibration = lines[:, middle - CALIBRATION_LINES // 2 : middle + CALIBRATION_LINES // 2]
    for size, damping in product(((5, 5), (7, 5)), (0.001, 0.01, 0.1)):
        yield to_images(mdgrappa(lines, calibration, size, coil_axis=0, lamda=damping), (1, 2))[:, None]


def with_release(checkout, stacks):
    done = subprocess.run(
        [sys.executable, "-c", RELEASED], cwd=checkout, input=pickle.dumps(stacks), stdout=subprocess.PIPE, check=True
    )
    return [result[0] for result in pickle.loads(done.stdout)]


def with_bart(kspace, covariance, reference, folder):
    """Return the least error, the time of `ecalib` and one `pics`, and that of `pics` alone. The coils are whitened."""
    whiten = whitening_matrix(covariance)
    white = np.tensordot(whiten, kspace, 1).astype(np.complex64)
    white.tofile(folder / "k.cfl")
    (folder / "k.hdr").write_text(f"# Dimensions\n{' '.join(map(str, white.shape[::-1]))}\n")

    def run(line):
        return seconds(lambda: subprocess.run(["bart", *line.split()], cwd=folder, check=True, capture_output=True))

    calibrating, found = run("ecalib -m1 k maps"), []
    maps = np.fromfile(folder / "maps.cfl", np.complex64).reshape(white.shape)
    shading = np.linalg.norm(np.tensordot(np.linalg.pinv(whiten), maps, 1), axis=0)[0]
    for weight in (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064):
        taken = run(f"pics -S -l1 -r{weight} k maps image")
        image = np.fromfile(folder / "image.cfl", np.complex64).reshape(shading.shape)
        found.append((error(image * shading, reference), calibrating + taken, taken))
    return min(found)


def compare(paths, checkout, folder):
    rows, stacks, references = [], [], []
    for (name, full, reference), factor in product(scans(paths, (None, 15)), (2, 3)):
        kspace = accelerated(full, factor)
        denoised(read(kspace, folder))  # loads torch and the weights
        start = time.perf_counter()
        image = denoised(volume := read(kspace, folder))
        ours = time.perf_counter() - start
        theirs, whole, pics = with_bart(kspace, noise_covariance(volume.voxels, volume.noise_scan), reference, folder)
        errors = (error(image, reference), theirs, blurred(volume, reference))
        rows.append([name, factor, *(f"{value:.2%}" for value in errors), f"{ours / whole:.2f} ({ours / pics:.2f})"])
        stacks += with_pygrappa(kspace)
        references.append(reference)
    results = iter(with_release(checkout, stacks))
    for row, reference in zip(rows, references, strict=True):
        row.insert(3, f"{min(error(next(results), reference) for _ in range(len(stacks) // len(rows))):.2%}")
    header = [
        "Scan",
        "R",
        "Ours",
        "pygrappa, 0.5.0",
        "`bart pics -l1`",
        "Unfolded, blurred",
        "Time over BART's (`pics`)",
    ]
    print_table(header, rows)


def partial_fourier(paths, folder):
    rows = []
    for name, full, reference in scans(paths, (None, 15)):
        rows.append([name])
        for eighths in (6, 5):
            kspace = full * (np.arange(full.shape[2]) >= full.shape[2] * (8 - eighths) / 8)[:, None]
            empty, chosen = (read(kspace, folder, zero_fill=flag) for flag in (True, False))
            completed = f"{error(denoised(chosen), reference):.2%}" if "was completed" in chosen.note else "left"
            rows[-1] += [f"{error(denoised(empty), reference):.2%}", completed]
    print_table(["Scan", "6/8, zero-filled", "Completed", "5/8, zero-filled", "Completed"], rows)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--released", type=FOLDER, help="A checkout of 0.5.0. Without it, only partial Fourier is scored.")
def main(paths, released):
    """PATHS are fully sampled multi-coil scans. The middle slice of each is used."""
    with tempfile.TemporaryDirectory() as folder:
        if released:
            compare(paths, released, Path(folder))
        partial_fourier(paths, Path(folder))


if __name__ == "__main__":
    main()
