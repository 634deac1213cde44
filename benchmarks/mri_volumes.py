"""MR volumes of thin slices: error and roughness beside BM4D, spheres, and time beside an earlier release.

TEST holds studyforrest_t1.nrrd, and EARLIER is a checkout of the release to compare with.
"""

from pathlib import Path

import click
import numpy as np
from scipy import ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, bm4d, print_table, seconds
from benchmarks.earlier import denoised_by
from benchmarks.mri_quality import SNRS, anatomies, psnr
from benchmarks.sphere_scores import TISSUE_HU, SphereTrial, Stack
from taskdenoise.core.blur import blur
from taskdenoise.io.reading import read_volume
from taskdenoise.mri.rician import signal_behind, stabilise
from taskdenoise.mri.simulation import complex_noise, simulate_scan, tissue_level

PARTS = ("quality", "slices", "spheres", "speed")
BLOCK = np.s_[:, 110:270, 40:200]
BM4D_LEVELS = (0.85, 1.0, 1.15)
SPHERES_MM, FLAT_MM, SPHERE_SNR = (2, 4, 8), (2, 5, 12), 6


def rician_bm4d(magnitude, level):
    return signal_behind(bm4d(stabilise(magnitude), level))


def roughness(error, tissue):
    """The size of the error's steps along z, y and x."""
    return np.array([np.diff(error, axis=axis)[np.delete(tissue, 0, axis)].std() for axis in range(3)])


def quality_rows(volume, earlier):
    anatomy = volume.voxels[BLOCK].astype(np.float32)
    for snr in (4, 10):
        truth = anatomy * np.float32(snr / tissue_level(anatomy))
        noisy = np.abs(truth + complex_noise(truth.shape, np.random.default_rng(snr)))

        def best(method, settings, noisy=noisy, truth=truth):
            return max((method(noisy, each) for each in settings), key=lambda made: psnr(made, truth))

        results = {
            "Input": noisy,
            "Blur, tuned": best(
                lambda x, width: signal_behind(ndimage.gaussian_filter(stabilise(x), width)), (0.5, 0.7, 1)
            ),
            "BM4D, tuned": best(rician_bm4d, BM4D_LEVELS),
            "The earlier release": denoised_by(earlier, [(noisy, {})])[0][0],
            "`smooth`": td.denoise_mri(noisy, look="smooth", spacing_mm=volume.spacing_mm),
            "`natural`": td.denoise_mri(noisy, spacing_mm=volume.spacing_mm),
        }
        for name, result in results.items():
            steps = roughness(result - truth, blur(truth, 2.0) > snr / 2)
            yield [snr, name, psnr(result, truth), *steps, f"{steps.max() / steps.min() - 1:.0%}"]


def slice_rows(folder, earlier):
    """The middle slice of each volume, given alone."""
    for snr in SNRS:
        rng = np.random.default_rng(snr)
        scans = [simulate_scan(anatomy[1:2], snr, rng, coils=1) for anatomy in anatomies(folder)]
        for name, kind in (("Magnitude", np.abs), ("Complex", np.asarray)):
            images = [kind(scan.coils[0]) for scan in scans]
            results = [made for made, _ in denoised_by(earlier, [(image, {}) for image in images])]
            for model in ("snacdl", "cdlnet"):
                results += [td.denoise_mri(image, look="smooth", model=model) for image in images]
            scores = [psnr(made, np.abs(scan.truth)) for made, scan in zip(results, scans * 3, strict=True)]
            yield [snr, name, *np.reshape(scores, (3, -1)).mean(1)]


def sphere_rows(rng):
    """Flat tissue is shifted to the level that the trial expects, and back for the denoiser."""
    shift, shape = TISSUE_HU - SPHERE_SNR, (29, 256, 256)
    noise = complex_noise(shape, rng)

    def magnitude(values):
        return np.hypot(values - shift, noise.imag)

    methods = {
        "Input": lambda stack, values: magnitude(values),
        "`natural`": lambda stack, values: td.denoise_mri(magnitude(values), spacing_mm=stack.spacing),
        "Mean of three slices": lambda stack, values: ndimage.uniform_filter1d(magnitude(values), 3, 0),
    }
    for step, sizes, flat in ((1.0, SPHERES_MM, False), (1.0, FLAT_MM, True), (4.0, FLAT_MM, True)):
        stack = Stack(TISSUE_HU + noise.real[: 29 if step == 1 else 9], (step, 1.0, 1.0))
        noise = noise[: len(stack.noisy)]
        trials, plain = [SphereTrial(stack, size, flat=flat) for size in sizes], None
        for name, method in methods.items():
            without = method(stack, stack.noisy) + shift

            def show(stack, values, method=method, without=without):
                return without if values is stack.noisy else method(stack, values) + shift

            scores = np.array([*(trial.score(show)[0] for trial in trials), without.std()])
            plain = scores if plain is None else plain
            *ratios, left = scores / plain
            cells = (f"{size} mm: {ratio:.2f}" for size, ratio in zip(sizes, ratios, strict=True))
            if name != "Input":
                yield ["Discs in one slice" if flat else "Spheres", f"{step:g}", name, *cells, f"{left:.0%}"]


def speed_rows(volume, earlier):
    anatomy, rng = np.resize(volume.voxels[:, 64:320, 9:265], (64, 256, 256)), np.random.default_rng(0)
    noisy = (anatomy * (6 / tissue_level(anatomy)) + complex_noise(anatomy.shape, rng)).astype(np.complex64)
    images = {"Magnitude": np.abs(noisy), "Complex": noisy}
    earlier_made = denoised_by(earlier, [(image, {}) for image in images.values()])
    block = np.abs(noisy[:16, :96, :96])
    peer = seconds(lambda: rician_bm4d(block, 1.0)) * noisy.size / block.size
    for step in (1, 4):
        made = denoised_by(Path(__file__).parents[1], [(x, {"spacing_mm": (step, 1, 1)}) for x in images.values()])
        for name, parts, (_, now), (_, then) in zip(images, (1, 2), made, earlier_made, strict=True):
            yield [f"{name}, {step} mm", now, now / then, f"{now / peer / parts:.4f}"]


@click.command(help=__doc__)
@click.argument("test", type=FOLDER)
@click.argument("earlier", type=FOLDER)
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
def main(test, earlier, parts):
    volume = read_volume(test / "studyforrest_t1.nrrd")
    if "quality" in parts:
        print_table(["SNR", "Method", "PSNR", "Roughness, z", "y", "x", "Spread"], quality_rows(volume, earlier))
    if "slices" in parts:
        print_table(["SNR", "Single slices", "The earlier release", "`snacdl`", "`cdlnet`"], slice_rows(test, earlier))
    if "spheres" in parts:
        header = ["Lesions", "Step, mm", "Method", "d' over the input's", "", "", "Noise left"]
        print_table(header, sphere_rows(np.random.default_rng(0)))
    if "speed" in parts:
        header = ["64 slices of 256 x 256", "Seconds", "Over the earlier release's", "Over BM4D's"]
        print_table(header, speed_rows(volume, earlier))


if __name__ == "__main__":
    main()
