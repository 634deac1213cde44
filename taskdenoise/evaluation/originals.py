"""Refusing a scan that was already denoised. Needs no torch.

Its noise is low, and a lesion that is put in afterwards keeps the contrast that the denoiser would have taken.
"""

from pathlib import Path
from typing import NoReturn

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.ct_noise import MeasuredNoise
from taskdenoise.evaluation.local_noise import frequencies

_LEAST_AREA_CM2 = 1.0
_MOST_KURTOSIS, _MOST_COARSENESS = 3.9, 7.0
_COARSE, _FINE, _USUAL_PIXEL_MM = (0.02, 0.06), (0.1, 0.2), 0.7  # in cycles a pixel of that size or larger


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
        raise InputError(
            f'The noise near "{name}" is too {"spiky" if is_spiky else "blotchy"} for a scanner, so the scan seems '
            "to be denoised already. A lesion put in now would keep the contrast that the denoiser takes, and look far "
            f"easier to detect than it is. Evaluate the original, and name that denoiser in {option('compare')}, or "
            f"write trials for it. If this is the original, give {option('assume_original', True)}."
        )


def _kurtosis(patches: Array) -> float:
    """Of the finest detail, where Gaussian noise has 3. Anatomy raises it in some patches, and a filter in all."""
    inner = patches[:, 4:-4, 4:-4].astype(float)
    detail = np.diff(inner, 2, 1)[:, :, 1:-1] + np.diff(inner, 2, 2)[:, 1:-1]
    return float(np.quantile((detail**4).mean((1, 2)) / ((detail**2).mean((1, 2)) ** 2 + 1e-12), 0.25))


def _coarseness(spectrum: Array, pixel_mm: float) -> float:
    radius = np.hypot(*frequencies(len(spectrum))) * max(1, _USUAL_PIXEL_MM / pixel_mm)
    coarse, fine = ((radius > low) & (radius < high) for low, high in (_COARSE, _FINE))
    return float(spectrum[coarse].mean() / spectrum[fine].mean()) if coarse.any() else 1.0
