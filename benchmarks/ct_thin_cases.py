"""Simulated low-dose scans of thin-slice blocks, and BM4D on them."""

import hashlib
from copy import copy
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from taskdenoise.ct.simulation import SliceScan

BODY_MM = (190, 260)
PEAK_HU = 2000
CACHE = Path(__file__).parents[1] / "build" / "bm4d"


def along_z(noise, correlation):
    """Mix each slice with its two neighbours, so that they correlate as stated. The ends wrap round."""
    side = (1 - np.sqrt(1 - 2 * correlation**2)) / (2 * correlation) if correlation else 0.0
    taps = np.array([side, 1, side]) / np.sqrt(1 + 2 * side**2)
    return ndimage.convolve1d(noise, taps, axis=0, mode="wrap")


def bm4d(hu, spectrum):
    """BM4D, given the noise's spectrum as the mean of |FFT|^2."""
    np.trapz = np.trapezoid  # noqa: NPY201 - the package still uses the old name
    import bm4d as package

    profile = package.BM4DProfile()
    profile.num_threads = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    return package.bm4d(hu / 1000 + 1, spectrum / 1e6, profile) * 1000 - 1000


def remembered_bm4d(hu, spectrum):
    """It takes minutes, so its results are kept under a digest of all that it is given."""
    path = CACHE / f"{hashlib.sha256(hu.tobytes() + spectrum.tobytes()).hexdigest()}.npy"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, bm4d(hu, spectrum))
    return np.load(path)


class Block:
    """A crop of a scan. It is scanned inside a body of water, which gives its noise a patient's texture."""

    def __init__(self, volume, dose, correlation, seed, part=np.s_[:]):
        self.spacing, rng = volume.spacing_mm, np.random.default_rng(seed)
        pixel_mm, size = self.spacing[2], volume.voxels.shape[-1]
        y, x = (np.mgrid[:512, :512] - 256) * pixel_mm
        body = np.where(np.hypot(y / BODY_MM[0], x / BODY_MM[1]) < 0.5, 0.0, -1000.0)
        middle, noise = np.s_[256 - size // 2 : 256 + size // 2], []
        for hu in volume.voxels:
            body[middle, middle] = hu
            noise.append(SliceScan(body, pixel_mm).noise(dose, rng)[middle, middle])
        noise = np.array(noise)
        self.reference = volume.voxels[part].astype(np.float32)
        self.noisy = self.reference + along_z(noise, correlation)[part]
        in_plane = ndimage.gaussian_filter(np.mean(np.abs(np.fft.fft2(noise[part])) ** 2, axis=0), 1, mode="wrap")
        depth = len(self.reference)
        across = np.abs(np.fft.fft(along_z(np.eye(depth)[0], correlation))) ** 2
        self.spectrum = depth * across[:, None, None] * in_plane

    def at_level(self, noise_hu):
        """A crop's noise depends on how much lung it holds, so scale it to what the dose gives a patient."""
        factor = noise_hu / (self.noisy - self.reference).std()
        self.noisy, self.spectrum = self.reference + factor * (self.noisy - self.reference), factor**2 * self.spectrum
        return self

    def stationary(self, seed):
        """The same block in Gaussian noise that has exactly its spectrum everywhere, as BM4D assumes."""
        block, white = copy(self), np.random.default_rng(seed).standard_normal(self.reference.shape)
        block.noisy = self.reference + np.fft.ifftn(np.fft.fftn(white) * np.sqrt(self.spectrum / white.size)).real
        return block

    def psnr(self, result):
        return 10 * np.log10(PEAK_HU**2 / np.mean((result - self.reference) ** 2.0))
