"""Refusing a scan that was already denoised. Needs no torch.

Its noise is low, and a lesion that is put in afterwards keeps the contrast that the denoiser would have taken.
"""

from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.ct_noise import MeasuredNoise, constant_areas
from taskdenoise.evaluation.local_noise import frequencies

_LEAST_AREA_CM2 = 1.0
_MOST_KURTOSIS, _MOST_COARSENESS = 3.9, 7.0
_COARSE, _FINE, _USUAL_PIXEL_MM = (0.02, 0.06), (0.1, 0.2), 0.7  # in cycles a pixel of that size or larger
_MR_PATCH, _FEWEST_MR_PATCHES, _MOST_CLIPPED = 16, 100, 0.05
_CALMEST_SHARE, _MOST_MR_KURTOSIS = 0.03, 3.25


def refuse_output(name: str) -> NoReturn:
    raise InputError(
        f"{name} was made by TaskDenoise. A lesion put in now would keep the contrast that denoising takes, and look "
        "far easier to detect than it is. Evaluate the original scan, which scores it with and without denoising."
    )


def check_not_ours(volume: Volume, source: object) -> None:
    """Take a volume and what it was read from."""
    from taskdenoise.io.dicom_tags import Tags, read_header
    from taskdenoise.io.volume_files import is_our_volume

    if volume.sources:
        if "by TaskDenoise" in Tags.of_file(read_header(volume.sources[0].path)).text("DerivationDescription"):
            refuse_output(volume.name)
    elif isinstance(source, Path) and is_our_volume(source):
        refuse_output(volume.name)


def check_noise_is_original(measured: MeasuredNoise, pixel_mm: float, name: str) -> None:
    """A scanner's noise is Gaussian, and mostly fine. Filters that keep edges leave spikes, or only blotches."""
    if measured.area_cm2 < _LEAST_AREA_CM2:
        return
    is_spiky = _kurtosis(measured.differences) > _MOST_KURTOSIS
    if is_spiky or _coarseness(measured.uncapped, pixel_mm) > _MOST_COARSENESS:
        _refuse_filtered(f'near "{name}"', "spiky" if is_spiky else "blotchy")


def check_mr_is_original(slices: Array) -> None:
    """Take [slice, y, x]. Blotches tell nothing here, since scanners filter and enlarge MR images as a rule."""
    if _least_kurtosis(np.abs(slices) if np.iscomplexobj(slices) else slices) > _MOST_MR_KURTOSIS:
        _refuse_filtered("in this scan", "spiky")


def _refuse_filtered(where: str, fault: str) -> NoReturn:
    raise InputError(
        f"The noise {where} is too {fault} for a scanner, so the scan seems to be denoised already. A lesion put in "
        "now would keep the contrast that the denoiser takes, and look far easier to detect than it is. Evaluate the "
        f"original, and name that denoiser in {option('compare')}, or write trials for it. If this is the original, "
        f"give {option('assume_original', True)}."
    )


def _least_kurtosis(slices: Array) -> float:
    """Of fine detail in the calmest patches. An original shows Gaussian noise somewhere, whatever its linear filter."""

    def cut(images: Array) -> Array:
        step = _MR_PATCH // 2
        return sliding_window_view(images, (_MR_PATCH, _MR_PATCH), (1, 2))[:, ::step, ::step]

    if min(slices.shape[1:]) < _MR_PATCH:
        return 0.0
    is_clipped = cut(slices == slices.min()).mean((3, 4)) >= _MOST_CLIPPED
    patches = cut(slices)[~is_clipped & ~cut(constant_areas(slices)).any((3, 4))].astype(float)
    if len(patches) < _FEWEST_MR_PATCHES:
        return 0.0
    # Interpolation makes some of these uneven from pixel to pixel, and so spiky, but not all.
    down = np.diff(patches, 1, 1)
    details = _curvature(patches), np.diff(down, 1, 2), down, np.diff(patches, 1, 2)
    centred = (each - each.mean((1, 2), keepdims=True) for each in details)
    return min(float(np.quantile(_kurtoses(each), _CALMEST_SHARE)) for each in centred)


def _curvature(patches: Array) -> Array:
    return np.asarray(np.diff(patches, 2, 1)[:, :, 1:-1] + np.diff(patches, 2, 2)[:, 1:-1])


def _kurtoses(patches: Array) -> Array:
    squares = np.square(patches)
    return np.asarray(np.square(squares).mean((1, 2)) / np.square(squares.mean((1, 2))).clip(min=1e-300))


def _kurtosis(patches: Array) -> float:
    """Of the finest detail, where Gaussian noise has 3. Anatomy raises it in some patches, and a filter in all."""
    return float(np.quantile(_kurtoses(_curvature(patches[:, 4:-4, 4:-4].astype(float))), 0.25))


def _coarseness(spectrum: Array, pixel_mm: float) -> float:
    radius = np.hypot(*frequencies(len(spectrum))) * max(1, _USUAL_PIXEL_MM / pixel_mm)
    coarse, fine = ((radius > low) & (radius < high) for low, high in (_COARSE, _FINE))
    return float(spectrum[coarse].mean() / spectrum[fine].mean()) if coarse.any() else 1.0
