"""Error and time of gridding 12 noise-free coils at 256 x 256, beside sigpy's own recipe and BART's inverse."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import sigpy
from sigpy.mri import pipe_menon_dcf

from benchmarks.common import print_table, seconds
from taskdenoise.core.blur import blur
from taskdenoise.core.resampling import resize
from taskdenoise.io.raw.gridding import grid
from taskdenoise.io.samples import abdomen
from taskdenoise.mri.simulation import ring_of_coils

SHAPE = (256, 256)
RADIUS = np.hypot(*(np.indices(SHAPE) - 128))


def spokes(count):
    return np.exp(1j * np.pi * np.arange(count) / count)[:, None] * np.arange(-128, 128, 0.5)


def spirals(count):
    time = np.linspace(0, 1, 4000)
    time = time / np.sqrt(0.02 + 0.98 * time)  # slow at first, as the slew rate demands
    return 128 * time * np.exp(2j * np.pi * (128 * time + np.arange(count)[:, None]) / count)


def with_sigpy(samples, points):
    weights = pipe_menon_dcf(points, SHAPE, show_pbar=False)
    return sigpy.nufft_adjoint(samples * weights, points, (len(samples), *SHAPE))


def with_bart(samples, points):
    with tempfile.TemporaryDirectory() as folder:
        for name, values in (("t", np.pad(points[:, ::-1], ((0, 0), (0, 1)))), ("k", samples[:, None, :, None])):
            Path(folder, f"{name}.hdr").write_text(f"# Dimensions\n{' '.join(map(str, values.shape[::-1]))}\n")
            values.astype(np.complex64).tofile(Path(folder, f"{name}.cfl"))
        subprocess.run(
            ["bart", "nufft", "-i", "-t", "-d256:256:1", "t", "k", "i"], cwd=folder, check=True, capture_output=True
        )
        return np.fromfile(Path(folder, "i.cfl"), np.complex64).reshape(-1, *SHAPE)


def error_and_seconds(method, samples, points, truth):
    """The error is inside the round field of view, at the scale that fits best."""
    images = []
    taken = seconds(lambda: images.append(method(samples, points)))
    found, wanted = images[0][:, RADIUS < 128], truth[:, RADIUS < 128]
    return np.linalg.norm(found * np.vdot(found, wanted) / np.vdot(found, found) - wanted) / np.linalg.norm(
        wanted
    ), taken


def main():
    anatomy = np.abs(resize(abdomen().voxels[0], SHAPE)) * blur(RADIUS < 115, 3.0)
    coils = ring_of_coils(12, SHAPE, np.random.default_rng(0)) * anatomy
    truth = np.fft.ifft2(np.fft.fft2(coils) * np.fft.ifftshift(RADIUS <= 128)).astype(np.complex64)
    methods, rows = (partial(grid, shape=SHAPE), with_sigpy, with_bart), []
    for name, path in (
        ("", spokes(8)),
        ("32 spirals", spirals(32)),
        ("402 spokes", spokes(402)),
        ("200 spokes", spokes(200)),
    ):
        points = np.stack([path.imag.ravel(), path.real.ravel()], 1).astype(np.float32)
        samples = sigpy.nufft(truth, points, oversamp=2, width=6)
        (error, ours), *peers = (error_and_seconds(method, samples, points, truth) for method in methods)
        rows.append([name, f"{error:.1%}, {ours:.2f} s", *(f"{e:.1%}, {taken / ours:.1f}x" for e, taken in peers)])
    print_table(["Trajectory", "Ours", "sigpy's recipe", "`bart nufft -i`"], rows[1:])  # the first compiled sigpy


if __name__ == "__main__":
    main()
