"""What the benchmarks share: peers, timing and tables."""

import time
from itertools import chain
from pathlib import Path

import click
import numpy as np
import SimpleITK as sitk

from taskdenoise.ct.padding import find_padding
from taskdenoise.io.samples import head

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def bm3d(image, spectrum_or_sd):
    """BM3D on one real image, given its noise's standard deviation, or its spectrum as the mean of |FFT|^2."""
    np.trapz = np.trapezoid  # noqa: NPY201 - the package still uses the old name
    import bm3d as package

    profile = package.BM3DProfile()
    profile.num_threads = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    return package.bm3d(image, spectrum_or_sd, profile)


def bm4d(volume, spectrum_or_sd):
    """As `bm3d`, for a volume."""
    np.trapz = np.trapezoid  # noqa: NPY201 - the package still uses the old name
    import bm4d as package

    profile = package.BM4DProfile()
    profile.num_threads = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    return package.bm4d(volume, spectrum_or_sd, profile)


def anisotropic_diffusion(hu, conductance=1.0, iterations=5):
    """Slicer's gradient anisotropic diffusion, with its default time step; 3D unless there is one slice."""
    image = sitk.GetImageFromArray(np.squeeze(hu).astype(np.float32))
    smooth = sitk.GradientAnisotropicDiffusion(image, 0.0625, conductance, 1, iterations)
    return sitk.GetArrayFromImage(smooth).reshape(hu.shape)


def seconds(work, repeats=1):
    """The median wall time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def print_table(header, rows, digits=2):
    """Print Markdown, ready for the docs."""
    print()
    for row in chain([header, ["---"] * len(header)], rows):
        cells = (f"{cell:.{digits}f}" if isinstance(cell, float | np.floating) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def ct_scan(slices):
    """Return int16 HU and their spacing: the demo slice, with other noise in each slice."""
    volume, rng = head(), np.random.default_rng(0)
    inside = ~find_padding(volume.voxels[0])
    noise = rng.normal(0, 25, (7, 512, 512))
    hu = np.empty((slices, 512, 512), np.int16)
    for k in range(slices):
        hu[k] = volume.voxels[0] + inside * np.roll(noise[k % 7], k, 1)
    return hu, (1.0, *volume.spacing_mm[1:])
