"""Estimating a scan's noise from its images."""

from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.core.resampling import resize
from taskdenoise.mri.filtering import Filtering, band_edge, resize_masked
from taskdenoise.mri.noise_reader import MODEL, PATCH, NoiseReader, describe
from taskdenoise.mri.patches import BLOCK, RING, flattest, in_tissue, patches_and_area, patches_with_data
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.weight_files import read_model

_MOST_PATCHES, _MOST_BLOCKS = 1500, 3000
_MOST_CUTS = 3
_WIDEST_CUT = 0.975
_LEAST_AREA = 3000
_AIR_PATCH, _MOST_MISREAD = 24, 0.07
_AIR_OVER_FLOOR, _HIGHEST_SURE_SNR = (0.75, 1.6), 12.0
_EMPTY = 0.05  # of the noise
_FLAT = 0.06  # the spread of log power below which a spectrum counts as white


@dataclass(frozen=True)
class Noise:
    level: float
    """The standard deviation of the real or the imaginary part, once `filtering` is undone."""
    filtering: Filtering
    floor: float
    """The noise that a magnitude's floor comes from, over `level`."""
    snr: float
    """The mean magnitude of tissue over `level`."""
    neighbour_step: int
    """How far the nearest slice with noise of its own lies, or 0 if there is none."""


@dataclass(frozen=True)
class _Reading:
    spectrum: Array
    """The power of the noise in 16 x 16 bands of frequency."""
    floor: float
    """The power of the noise behind a magnitude's floor."""
    area: int
    """How many pixels it was read from."""


def estimate_noise(slices: Array) -> Noise:
    """Take the sampled slices of a complex or magnitude volume, as [slice, y, x]."""
    slices = without_spikes(slices)
    level, filtering, floor = _level_and_filtering(slices)
    native = filtering.undo_masked(slices)
    brightness = np.abs(patches_with_data(native, BLOCK, _MOST_BLOCKS)).mean((1, 2))
    if not (level and len(brightness)):
        return Noise(0.0, filtering, floor, np.inf, 0)
    if not np.iscomplexobj(slices):
        level *= _correction_from_air(resize_masked(slices, filtering.acquired) / (level * floor))
    snr = float(brightness[in_tissue(brightness)].mean()) / level
    return Noise(level, filtering, floor, snr, _neighbour_step(native))


def without_spikes(images: Array, margin: float = 0.0, most: float = np.inf) -> Array:
    """Cut down the few values far above all others, which would mislead a network far round them."""
    sizes = np.abs(images)
    highest = np.float32(min(3 * np.quantile(sizes[..., ::2, ::2], 0.995) + margin, most))
    return images * (highest / np.maximum(sizes, highest)) if highest else images


def plain_level(slices: Array) -> float:
    """Return the level from the median absolute detail of flat blocks. Texture raises it, and a filter lowers it."""
    if not len(blocks := patches_with_data(slices, BLOCK, _MOST_BLOCKS)):
        return 0.0
    details = flattest(fft.dctn(blocks, axes=(1, 2), norm="ortho"))[:, RING]
    return float(np.median(np.abs(details))) / (1.1774 if np.iscomplexobj(slices) else 0.6745)


def _level_and_filtering(slices: Array) -> tuple[float, Filtering, float]:
    """Also return the floor's noise over the level."""
    whole = matrix = cast("tuple[int, int]", slices.shape[1:])
    if not (reading := _read(slices)):
        return plain_level(slices), Filtering(whole), 1.0
    for _ in range(_MOST_CUTS):  # a narrow band of noise is read more finely once the matrix is cut to it
        edge = band_edge(reading.spectrum)
        height, width = np.where(edge < _WIDEST_CUT, np.rint(edge * matrix), matrix).astype(int).tolist()
        if (height, width) == matrix or not (closer := _read(resize_masked(slices, (height, width)))):
            break
        matrix, reading = (height, width), closer
    spectrum = reading.spectrum
    is_sure = reading.area >= _LEAST_AREA or (matrix != whole and _is_enlarged(slices, matrix, spectrum))
    if np.log(spectrum).std() < _FLAT and (matrix == whole or is_sure):
        return float(np.sqrt(spectrum.mean())), Filtering(matrix), 1.0
    if not is_sure:  # too little to tell filtered noise from anatomy, so take the lower reading
        return min(plain_level(slices), float(np.sqrt(spectrum.mean()))), Filtering(whole), 1.0
    level = float(np.sqrt(spectrum[:3, :3].mean()))
    return level, Filtering(matrix, spectrum / level**2), reading.floor**0.5 / level


def _is_enlarged(slices: Array, matrix: tuple[int, int], spectrum: Array) -> bool:
    """Whether anything but a reading from few pixels says that `matrix` holds noise, and not just smooth anatomy."""
    noise, whole = np.sqrt(spectrum.mean()), cast("tuple[int, int]", slices.shape[1:])
    height, width = np.minimum(np.add(matrix, 4), whole).tolist()
    if np.iscomplexobj(slices) and 0 < np.std(slices - resize(resize(slices, (height, width)), whole)) < _EMPTY * noise:
        return True  # its outer k-space is empty
    brightness = np.abs(patches_with_data(resize_masked(slices, matrix), BLOCK, _MOST_BLOCKS)).mean((1, 2)) / noise
    air, tissue = np.quantile(brightness, [0.05, 0.8]) if len(brightness) else (0, 0)
    return bool(_AIR_OVER_FLOOR[0] < air / np.sqrt(np.pi / 2) < _AIR_OVER_FLOOR[1] and tissue < _HIGHEST_SURE_SNR)


def _correction_from_air(magnitude: Array) -> float:
    """Take it in units of its floor's noise, which the mean of air gives more finely. What is far off is not air."""
    means = np.abs(patches_with_data(magnitude, _AIR_PATCH, _MOST_PATCHES)).mean((1, 2))
    if not len(means):
        return 1.0
    misread = float(np.median(means[means <= 1.08 * np.quantile(means, 0.05)]) / np.sqrt(np.pi / 2) - 1)
    return 1 + misread / (1 + (misread / _MOST_MISREAD) ** 6)


def _read(slices: Array) -> _Reading | None:
    patches, area = patches_and_area(slices, PATCH, _MOST_PATCHES)
    if not len(patches):
        return None
    given, unit = describe(patches, area)
    power = np.exp(reader()(_run, given["features"][None], given["spectra"][None])) * np.float32(unit**2)
    return _Reading(power[:-1].reshape(PATCH, PATCH), float(power[-1]), area)


def _run(network: NoiseReader, features: Tensor, spectra: Tensor) -> Tensor:
    return torch.cat([values.flatten() for values in network(features, spectra)])


@cache
def reader() -> Runner:
    return Runner(NoiseReader, read_model(MODEL), "cpu")


def _neighbour_step(slices: Array) -> int:
    """Interpolated slices share their noise, which the network would take for anatomy."""
    for step in range(1, min(len(slices), 4)):
        first = [k for k in range(len(slices) - step) if k // 4 == (k + step) // 4]
        pairs = patches_with_data(np.stack([slices[first], slices[np.add(first, step)]], 1), BLOCK, _MOST_BLOCKS)
        if not len(pairs):
            break
        spectra = fft.dctn(pairs, axes=(2, 3), norm="ortho")
        one, other = flattest(spectra)[..., RING].swapaxes(0, 1)
        if abs(np.vdot(one, other)) < 0.3 * np.linalg.norm(one) * np.linalg.norm(other):
            return step
    return 0
