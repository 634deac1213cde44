"""Checking MR images and coil data. Needs no torch."""

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.limits import check_size
from taskdenoise.mri.patches import sampled_slices
from taskdenoise.mri.sources import looks_like_phase

MOST_COILS = 128
_WIDEST_RANGE = 1e10


def check_modality(modality: str, name: str) -> None:
    if modality not in ("", "MR", "OT"):
        raise InputError(f"{name} is not an MR image: its modality is {modality}. For CT, use SigmaDenoise.")


def check_component(component: str, name: str) -> None:
    if component.endswith(" map"):
        raise InputError(
            f"{name} is a computed map ({component.removesuffix(' map')}), whose noise is not a magnitude's. "
            "Denoise the images that it was computed from."
        )
    if component not in ("", "magnitude"):
        together = f", and give this one with {option('phase')}" if component == "phase" else ""
        raise InputError(f"{name} is the {component} part of a complex image. Denoise the magnitude{together}.")


def check_finite(values: Array, name: str) -> None:
    if not np.isfinite(values).all():
        raise InputError(f"{name} holds NaN or infinite values. Replace them with zero.")


def check_no_spikes(values: Array, name: str) -> None:
    """A changed byte can make a float astronomical, and then all else is lost in its rounding."""
    check_finite(values, name)
    sizes = np.abs(values).ravel() if values.dtype.kind in "fc" else np.zeros(1)
    sample = sizes[:: 1 + sizes.size // 4096]
    if np.any(sample) and float(sizes.max()) > _WIDEST_RANGE * float(np.quantile(sample[sample > 0], 0.98)):
        raise InputError(
            f"{name} holds a few values as large as {sizes.max():.2g}, far beyond the rest. Is it damaged?"
        )


def check_image(image: Array, name: str) -> None:
    """Judge [z, y, x] magnitude or complex values from a few slices."""
    if image.dtype.kind not in "iufc":
        raise InputError(f"{name} holds {image.dtype} values, but an MR image holds real or complex numbers.")
    if image.ndim != 3:
        raise InputError(f"{name} has the shape {image.shape}. Give one [z, y, x] volume; coils go to denoise_coils.")
    check_size(image.shape, name)
    sample = image[sampled_slices(len(image)), ::2, ::2]
    check_finite(sample, name)
    if image.dtype.kind != "c" and np.mean(sample < -0.1 * float(sample.max())) > 0.02:
        raise InputError(
            f"{name} holds values from {sample.min():g} to {sample.max():g}, and a magnitude is never negative. "
            "Give a phase image together with its magnitude; for CT, use SigmaDenoise."
        )
    if image.dtype.kind != "c" and looks_like_phase(sample):
        raise InputError(
            f"{name} looks like a phase image: its values wrap round from {sample.max():g} to {sample.min():g}. "
            f"Denoise the magnitude, and give this one with {option('phase')}."
        )


def check_coils(coils: Array, name: str) -> None:
    """Judge [coil, z, y, x] images from a few slices."""
    if coils.ndim != 4 or coils.dtype.kind != "c":
        raise InputError(f"{name} must be complex [coil, z, y, x], but is {coils.dtype} of shape {coils.shape}.")
    check_size(coils.shape, name)
    if len(coils) > MOST_COILS:
        raise InputError(f"{name} has {len(coils)} coils on its first axis; the limit is {MOST_COILS}. Check the axes.")
    for index in sampled_slices(coils.shape[1]):
        check_finite(coils[:, index], name)
    middle = coils[:, coils.shape[1] // 2]
    middle = middle / (np.abs(middle).max() or 1)
    if middle.any() and peakedness(middle) > 30 * peakedness(fft.fft2(middle)):
        raise InputError(f"{name} looks like k-space, not images. Transform it first, or give its domain as kspace.")


def check_fully_sampled(sampled: Array, name: str) -> None:
    """Take where a [..., ky, kx] k-space has data. Empty borders (zero-filling, partial Fourier, a disc) are fine."""
    enclosed = _between_first_and_last(sampled, -1) | _between_first_and_last(sampled, -2)
    if np.count_nonzero(sampled) < 0.9 * np.count_nonzero(enclosed):
        raise InputError(
            f"{name} is undersampled: only {sampled.mean():.0%} of its k-space holds data. "
            "Reconstruct it first (GRAPPA, SENSE or compressed sensing), then denoise the images."
        )


def _between_first_and_last(mask: Array, axis: int) -> Array:
    before = np.logical_or.accumulate(mask, axis)
    return np.asarray(before & np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis))


def peakedness(coils: Array) -> float:
    """Return 1 for power spread evenly over [coil, y, x], and the pixel count for power in one pixel."""
    total = (np.abs(coils) ** 2).sum(0, dtype=np.float64)
    return float(np.mean(total**2) / np.mean(total) ** 2)
