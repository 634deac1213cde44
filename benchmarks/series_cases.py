"""Series with known noise, the peers that denoise them, and the maps that are fitted to them."""

import subprocess
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

from taskdenoise.io.reading import read_frames
from taskdenoise.mri.rician import noise_of_magnitude

ECHOES_MS = np.arange(1, 9) * 6.0


@dataclass
class Case:
    """In units of the added noise."""

    name: str
    truth: np.ndarray
    tissue: np.ndarray
    spacing_mm: tuple
    noisy: np.ndarray

    @classmethod
    def at_snr(cls, name, clean, spacing_mm, snr):
        """The SNR is that of tissue in the median frame."""
        tissue = tissue_of(clean)
        truth = (clean * (snr / np.median(clean[:, tissue].mean(1)))).astype(np.float32)
        noise = np.random.default_rng(snr).normal(size=(*truth.shape, 2)) @ [1, 1j]
        return cls(f"{name}, SNR {snr}", truth, tissue, spacing_mm, np.abs(truth + noise).astype(np.float32))

    def gain_db(self, result):
        before, after = (np.mean((each - self.truth)[:, self.tissue] ** 2) for each in (self.noisy, result))
        return float(10 * np.log10(before / after))


def read_series(path):
    frames = read_frames(Path(path))
    return np.stack([frame.voxels for frame in frames]).astype(np.float32), frames


def tissue_of(series):
    mean = series.mean(0)
    return mean > 0.3 * np.quantile(mean, 0.98)


def without_floor(mean):
    """Koay and Basser's correction, given the true noise."""
    return np.sqrt((mean.clip(min=0) ** 2 + noise_of_magnitude(mean) ** 2 - 2).clip(min=0))


def dwidenoise(series, extent=None):
    """Return the result and the noise map."""
    with tempfile.TemporaryDirectory() as folder:
        given, made, noise = (f"{folder}/{name}.nii" for name in ("in", "out", "noise"))
        nibabel.Nifti1Image(series.T, np.eye(4)).to_filename(given)
        sizes = ",".join(str(min(extent or 0, length - 1 + length % 2)) for length in series.shape[:0:-1])
        subprocess.run(
            ["dwidenoise", "-quiet", given, made, "-noise", noise, *["-extent", sizes] * bool(extent)], check=True
        )
        return [np.array(nibabel.load(path).dataobj).T for path in (made, noise)]


def bm4d(series, noise):
    """With time as the third axis of each slice."""
    np.trapz = np.trapezoid  # noqa: NPY201 - the package still uses the old name
    import bm4d as package

    return np.stack([package.bm4d(series[:, k], noise) for k in range(series.shape[1])], 1)


def cached(method, case, choice, cache=None):
    if not cache:
        return method(case.noisy, choice)
    stored = cache / f"{method.__name__}-{choice}-{zlib.crc32(case.noisy.tobytes())}.npz"
    if not stored.exists():
        np.savez(stored, method(case.noisy, choice))
    return np.load(stored)["arr_0"]


def tuned(case, method, choices, cache=None):
    """Return the result with the least error, among the choices and with or without its floor."""
    results = [cached(method, case, choice, cache) for choice in choices]
    return max([*results, *map(without_floor, results)], key=case.gain_db)


def mp_pca(series, extent):
    return dwidenoise(series, extent)[0]


def blurred(series, width):
    return ndimage.gaussian_filter(series, (0, 0, width, width))


def tensor_design(frames):
    """Return the [frame, 7] matrix that takes a log signal and a tensor in um2/ms to each frame's log signal."""
    b, x, y, z = np.array([(*frame.diffusion, 0, 0, 0)[:4] for frame in frames]).T
    products = np.array([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z])
    return np.column_stack([np.ones_like(b), *(-b / 1000 * products)])


def fitted(design, signals):
    """Fit [frame, voxel] by least squares on their logarithm, weighted by the fitted signal, as is usual."""
    logs = np.log(signals.T.clip(min=0.01 * np.median(signals)).astype(float))
    weights = np.exp(2 * logs)
    for _ in range(3):
        weighted = design.T * (weights / weights.max(1, keepdims=True) + 1e-6)[:, None]
        found = np.linalg.solve(weighted @ design, weighted @ logs[..., None])[..., 0]
        weights = np.exp(2 * (found @ design.T).clip(max=logs.max()))
    return found


def fa_and_md(design, signals):
    values = np.linalg.eigvalsh(fitted(design, signals)[:, [[1, 4, 5], [4, 2, 6], [5, 6, 3]]]).clip(min=1e-6)
    return np.sqrt(1.5 * values.var(1) / (values**2).mean(1)), values.mean(1)


def exact_tensors(design, series):
    """Return the series that a real one's tensors predict, whose FA and mean diffusivity are known."""
    logs = design @ fitted(design, series.reshape(len(series), -1)).T
    return np.exp(logs.clip(max=np.log(series.max()))).reshape(series.shape)


def t2_star_and_rate(echoes_ms, signals):
    """A voxel that does not decay gets 500 ms."""
    rates = fitted(np.column_stack([np.ones_like(echoes_ms), -echoes_ms]), signals)[:, 1]
    return 1 / rates.clip(min=1 / 500), rates


def echoes_of(t1):
    """Make up a gradient-echo series from a T1 volume: T2* is 20 ms in its brightest tissue, and 60 in its darkest."""
    shade = (t1 / np.quantile(t1, 0.98)).clip(0, 1)
    return np.sqrt(shade) * (shade > 0.08) * np.exp(-ECHOES_MS[:, None, None, None] / (60 - 40 * shade))
