"""PSNR of the magnitude on simulated low-field scans and on a real 16-coil brain, beside BM3D."""

from pathlib import Path

import click
import numpy as np
from scipy import ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, bm3d, print_table
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.mri import simulation
from taskdenoise.mri.rician import signal_behind, stabilise

SNRS = (3, 6, 12)
CROP = 160


def psnr(result, truth):
    return 10 * np.log10(truth.max() ** 2 / np.mean((np.abs(result) - truth) ** 2))


def bm3d_complex(image, level):
    return (bm3d(image.real / level, 1.0) + 1j * bm3d(image.imag / level, 1.0)) * level


def bm3d_magnitude(image, level):
    """BM3D on the stabilised magnitude, then the exact inverse of its mean."""
    return signal_behind(bm3d(stabilise(np.abs(image) / level), 1.0)) * level


def best_combination(coils, maps, covariance):
    """Combine [coil, y, x] with the true maps and covariance. Return the image and its true noise map."""
    weights = np.tensordot(np.linalg.inv(covariance), maps, 1)
    precision = (weights.conj() * maps).sum(0).real
    return (weights.conj() * coils).sum(0) / precision, precision**-0.5


def anatomies(folder):
    """Yield the three middle slices of each volume; larger ones are first halved, as low field has fewer pixels."""
    for _, volume in read_all_volumes(folder):
        voxels = volume.voxels[max(0, len(volume.voxels) // 2 - 1) :][:3].astype(np.float32)
        if min(voxels.shape[1:]) > 300:
            voxels = np.abs(simulation.resize(voxels, (voxels.shape[1] // 2, voxels.shape[2] // 2)))
        top, left = (max(0, n - CROP) // 2 for n in voxels.shape[1:])
        yield voxels[:, top : top + CROP, left : left + CROP]


def compare(coils, maps, covariance, truth, regions=(...,)):
    """Score the middle slice. One image with uniform noise serves our complex and magnitude paths and BM3D."""
    middle = coils.shape[1] // 2
    combined = [best_combination(coils[:, z], maps, covariance) for z in range(coils.shape[1])]
    noise, uniform = combined[0][1], np.array([image / level for image, level in combined])
    results = {
        "Input": uniform[middle] * noise,
        "BM3D, magnitude": bm3d_magnitude(uniform[middle], 1.0) * noise,
        "BM3D, better use": bm3d_complex(uniform[middle], 1.0) * noise,
        "Magnitude": td.denoise_mri(np.abs(uniform), look="smooth")[middle] * noise,
        "Complex": td.denoise_mri(uniform, look="smooth")[middle] * noise,
        "Coils": td.denoise_coils(coils, look="smooth")[middle],
        "Coils, not whitened": td.denoise_coils(coils, whiten=False, look="smooth")[middle],
    }
    scores = {name: [psnr(image[part], truth[part]) for part in regions] for name, image in results.items()}
    scores["BM3D, better use"] = np.maximum(scores["BM3D, better use"], scores.pop("BM3D, magnitude"))
    return scores


def simulated(folder, snr, rng):
    for anatomy in anatomies(folder):
        scan = simulation.simulate_scan(anatomy, snr, rng)
        yield compare(scan.coils, scan.maps, scan.covariance, anatomy[len(anatomy) // 2])


def brain(path, snr, rng):
    """The scan as acquired, with its air emptied, is the truth, with maps from it; correlated noise is added."""
    coils = np.load(path)
    maps = td.sensitivity_maps(coils)[:, 0]
    truth = np.abs((maps.conj() * coils[:, 0]).sum(0))
    head = ndimage.binary_fill_holes(ndimage.gaussian_filter(truth, 1) > 0.06 * truth.max())
    coils, truth = coils * head, truth * head  # its air has a floor of its own
    for _ in range(4):
        covariance = simulation.random_covariance(len(coils), rng) * (simulation.tissue_level(truth) / snr) ** 2
        noisy = coils + simulation.coil_noise(covariance, coils.shape[1:], rng)
        yield compare(noisy, maps, covariance, truth)


def rows(cases, source, names):
    for snr in SNRS:
        found = list(cases(source, snr, np.random.default_rng(snr)))
        for k, name in enumerate(names):
            given, peer, *ours = (np.mean([case[method][k] for case in found]) for method in found[0])
            yield [name, snr, given, peer, *(f"{score - peer:+.2f}" for score in ours)]


@click.command(help=__doc__)
@click.argument("test", type=FOLDER)
@click.argument("brain_file", type=click.Path(exists=True, path_type=Path))
def main(test, brain_file):
    table = [*rows(simulated, test, ["Test"]), *sorted(rows(brain, brain_file, ["Brain"]))]
    print_table(["Scans", "SNR", "Input", "BM3D", "Magnitude", "Complex", "Coils", "Coils, not whitened"], table)


if __name__ == "__main__":
    main()
