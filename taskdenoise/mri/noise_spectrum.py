"""Reading the spectrum and the usual level of a scan's noise from a few of its slices."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.mri.filtering import Filtering, acquired_band, is_flat, resize_masked
from taskdenoise.mri.noise_reader import MODEL, PATCH, NoiseReader, describe
from taskdenoise.mri.patches import patches_and_area, patches_with_data, plain_level
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.weight_files import read_model

MOST_DOUBT = 0.2
"""Beyond this, the user is asked for the level."""
_MOST_PATCHES, _MOST_CUTS = 1500, 3
_AIR_PATCH, _MOST_MISREAD, _AIR_AGREES = 24, 0.07, 0.2
_TELLING_AREA = 4700  # of a slice, since its neighbours repeat its texture


@dataclass(frozen=True)
class Grain:
    unit: float
    """The standard deviation of the real part, once `filtering` is undone."""
    filtering: Filtering
    floor: float = 1.0
    """The noise that a magnitude's floor comes from, over `unit`."""
    doubt: float = 0.0


@dataclass(frozen=True)
class _Reading:
    spectrum: Array
    floor: float
    """The power of the noise behind a magnitude's floor."""


@cache
def reader() -> Runner:
    return Runner(NoiseReader, read_model(MODEL), "cpu")


def read_grain(slices: Array, *, has_floor: bool) -> Grain:
    """Take [slice, y, x], with zero in any mask."""
    if not (reading := _read(slices)):
        return Grain(plain_level(slices), Filtering())
    whole = matrix = Filtering().acquired(slices.shape)
    for _ in range(_MOST_CUTS):  # a narrow band of noise is read more finely once the matrix is cut to it
        smaller = Filtering(acquired_band(reading.spectrum)).acquired(matrix)
        if smaller == matrix or not (closer := _read(resize_masked(slices, smaller))):
            break
        matrix, reading = smaller, closer
    misread = _misread_in_air(resize_masked(slices, matrix) / reading.floor**0.5) if has_floor else np.inf
    # In a small crop with no air, texture and filtered noise look alike. Then only the weakest noise is sure.
    area = np.mean(slices != 0) * matrix[0] * matrix[1]
    trust = max(1 / (1 + (_TELLING_AREA / area) ** 10), _nearness(misread, _AIR_AGREES))
    weakest = np.minimum(reading.spectrum, max(np.quantile(reading.spectrum, 0.15), 0.1 * reading.spectrum[0, 0]))
    spectrum = reading.spectrum**trust * weakest ** (1 - trust)
    band, doubt = (matrix[0] / whole[0], matrix[1] / whole[1]), 1 - (spectrum.mean() / reading.spectrum.mean()) ** 0.5
    if is_flat(spectrum):
        unit, filtering, floor = float(np.sqrt(spectrum.mean())), Filtering(band), 1.0
    else:
        unit = float(np.sqrt(spectrum[:3, :3].mean()))
        filtering, floor = Filtering(band, spectrum / unit**2), (1 - doubt) * reading.floor**0.5 / unit
    if has_floor and np.isfinite(
        misread
    ):  # the mean of air gives the level more finely, but what is far off is not air
        misread = (1 + misread) * reading.floor**0.5 / (unit * floor) - 1
        unit *= 1 + misread * _nearness(misread, _MOST_MISREAD)
    return Grain(unit, filtering, float(floor), float(doubt))


def _misread_in_air(magnitude: Array) -> float:
    """Take it in units of its floor's noise. Return by what share its darkest part lies above the mean of air."""
    means = np.abs(patches_with_data(magnitude, _AIR_PATCH, _MOST_PATCHES)).mean((1, 2))
    if not len(means):
        return np.inf
    return float(np.median(means[means <= 1.08 * np.quantile(means, 0.05)]) / np.sqrt(np.pi / 2) - 1)


def _nearness(difference: float, tolerance: float) -> float:
    return 1 / (1 + min(abs(difference) / tolerance, 1e3) ** 6)


def _read(slices: Array) -> _Reading | None:
    """The network reads the patches both ways round, so that transposing a scan changes no reading."""
    patches, area = patches_and_area(slices, PATCH, _MOST_PATCHES)
    if not len(patches):
        return None
    (straight, unit), (turned, _) = describe(patches, area), describe(patches.mT, area)
    one, other = reader()(_run, *(np.stack([straight[name], turned[name]]) for name in ("features", "spectra")))
    spectrum = (one[:-1].reshape(PATCH, PATCH) + other[:-1].reshape(PATCH, PATCH).T) / 2
    return _Reading(np.exp(spectrum) * np.float32(unit**2), float(np.exp((one[-1] + other[-1]) / 2)) * unit**2)


def _run(network: NoiseReader, features: Tensor, spectra: Tensor) -> Tensor:
    spectrum, floor = network(features, spectra)
    return torch.cat([spectrum.flatten(1), floor[:, None]], 1)
