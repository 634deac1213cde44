"""The peak memory of `taskdenoise mri` on a 12-coil scan of 256 x 256 x 140, as images and as accelerated k-space."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import fft

from benchmarks.common import print_table
from taskdenoise.core.resampling import resize
from taskdenoise.io.samples import abdomen
from taskdenoise.mri.simulation import complex_noise, ring_of_coils, tissue_level

SHAPE = (12, 140, 256, 256)


def write_scans(folder):
    rng, lines = np.random.default_rng(0), np.arange(256) - 128
    anatomy = np.abs(resize(abdomen().voxels[0].astype(np.float32), SHAPE[2:]))
    volume = np.array([np.roll(anatomy, z // 4, 1) for z in range(SHAPE[1])]) * 10 / tissue_level(anatomy)
    with (folder / "images.npy").open("wb") as images, (folder / "kspace.npy").open("wb") as kspace:
        for file in (images, kspace):
            np.lib.format.write_array_header_1_0(file, {"descr": "<c8", "fortran_order": False, "shape": SHAPE})
        for sensitivity in ring_of_coils(SHAPE[0], SHAPE[2:], rng):
            coil = (sensitivity * volume + complex_noise(SHAPE[1:], rng)).astype(np.complex64)
            coil.tofile(images)
            whole = fft.fftshift(fft.fftn(fft.ifftshift(coil), norm="ortho"))
            (whole * ((lines % 2 == 0) | (np.abs(lines + 0.5) < 12))[:, None]).tofile(kspace)


def peak_and_seconds(*words):
    """The file is mapped, so the peak holds it too. The seconds are those of all cores together."""
    child = subprocess.Popen([sys.executable, "-m", "taskdenoise", "mri", *words, "--spacing", "1", "1", "1"])
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(child.returncode)
    return usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        write_scans(folder := Path(scratch))
        for name, axes in (("kspace", "coil,kz,y,x"), ("images", "coil,z,y,x")):
            peak, taken = peak_and_seconds(path := folder / f"{name}.npy", folder / "out.nii", "--axes", axes)
            rows.append([name, path.stat().st_size / 1e9, (peak - path.stat().st_size) / 1e9, round(taken)])
            print(rows[-1], file=sys.stderr)
    print_table(["Input", "GB", "Peak beyond it, GB", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
