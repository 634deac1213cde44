"""Checking that an array is a CT scan in Hounsfield units."""

import math

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.limits import check_size
from taskdenoise.ct.padding import AIR_HU

_SAMPLED_VOXELS = 200_000
_LARGEST_MAGNITUDE = 1e6
_CONE_BEAM_MODALITIES = ("XA", "RF", "DX", "PX", "IO")  # as C-arms and dental scanners label their volumes
_OTHER_RANGE = 1e-30  # other units may fill nearly all of float32's range
_OVERRIDE = f"If it is a crop of a CT scan, say so with {option('assume_hu', True)}."
_OTHER_UNITS = f"For CT in other units, such as cone-beam or micro-CT, give {option('not_hu', True)}."
UNSPECIFIED_UNIT = "US"  # as DICOM names it


def check_modality(modality: str, name: str, *, not_hu: bool = False) -> None:
    is_cone_beam = modality in _CONE_BEAM_MODALITIES
    if modality not in ("", "CT", "OT") and not (is_cone_beam and not_hu):
        way_out = _OTHER_UNITS if is_cone_beam else "Load a CT series."
        raise InputError(f"{name} is not a CT scan: its modality is {modality}. {way_out}")


def checked_unit(unit: str, name: str, *, not_hu: bool) -> str:
    """Take the unit that a file states, if it is not HU, and return that of the result."""
    if unit and not not_hu:
        raise InputError(
            f"{name} is a map in {unit!r}, not in Hounsfield units. "
            f"To denoise it as CT and keep that unit, give {option('not_hu', True)}."
        )
    return unit or UNSPECIFIED_UNIT * not_hu


def check_volume(hu: Array, name: str, *, assume_hu: bool = False, not_hu: bool = False) -> None:
    """Judge a [z, y, x] volume from a sample, in a time that does not grow with it. See also `check_finite`."""
    if hu.dtype.kind not in "iuf":
        raise InputError(f"{name} holds {hu.dtype} values, but a CT scan holds real numbers.")
    if hu.ndim != 3:
        raise InputError(f"{name} has the shape {hu.shape}. Give one volume [z, y, x], with no colour or time axis.")
    check_size(hu.shape, name)
    step = math.ceil((hu.size / _SAMPLED_VOXELS) ** (1 / sum(n > 16 for n in hu.shape) if max(hu.shape) > 16 else 1))
    sample = hu[tuple(slice(None, None, step if n > 16 else 1) for n in hu.shape)].astype(np.float64)
    check_finite(sample * _OTHER_RANGE if not_hu else sample, name)
    if assume_hu or not_hu:
        return
    lowest, highest = sample.min(), sample.max()
    if lowest == highest:
        raise InputError(f"{name} is empty: it holds the one value {lowest:g}. {_OVERRIDE}")
    if not _looks_like_hounsfield_units(sample):
        hint = "MR images and pictures cannot be denoised as CT."
        if lowest >= 0 and np.mean((sample > 850) & (sample < 1150)) > 0.1 and np.mean(sample < 100) > 0.1:
            hint = "They look like stored values: add the rescale intercept, usually -1024."
        raise InputError(
            f"{name} holds values from {lowest:g} to {highest:g}, which are not Hounsfield units. {hint} "
            f"{_OTHER_UNITS} {_OVERRIDE}"
        )


def check_finite(hu: Array, name: str) -> None:
    if hu.dtype.kind == "f" and not float(np.abs(hu).max()) < _LARGEST_MAGNITUDE:
        raise InputError(f"{name} holds NaN, infinite or huge values. Replace them, with -1000 for air.")


def _looks_like_hounsfield_units(sample: Array) -> bool:
    lowest = sample.min()
    scanned = sample[sample > lowest] if lowest < AIR_HU else sample
    impossible = scanned[scanned < -1500]
    # An MR phase image is spread evenly. Padding that lossy compression has blurred has no positive half.
    if 0.1 * scanned.size < impossible.size < 3 * np.sum(scanned > 1500) and np.unique(impossible).size > 100:
        return False
    low, median, high = np.percentile(scanned, [1, 50, 99])
    if median > 800 and np.mean(np.abs(scanned - AIR_HU) < 100) < 0.01:  # water at 1024
        return False
    # Fat, air or noise takes CT well below zero; interpolation takes an MR image only just below.
    return bool(np.mean(sample < -500) > 0.001 or low < -max(8, 0.05 * high))
