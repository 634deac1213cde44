"""Checking MR images and coil data. Needs no torch."""

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.mri.patches import sampled_slices
from taskdenoise.mri.sources import looks_like_phase, spans_a_turn

MOST_COILS = 128
_WIDEST_RANGE = 1e10
_AIR_HU, _LUNG_HU, _FAT_HU, _SOFT_TISSUE_HU = (-1050, -950), (-950, -650), (-130, -60), (20, 80)


def check_modality(modality: str, name: str) -> None:
    if modality not in ("", "MR", "OT"):
        raise InputError(f"{name} is not an MR image: its modality is {modality}. For CT, use SigmaDenoise.")


def check_component(component: str, name: str) -> None:
    if component.endswith(" map"):
        raise InputError(
            f"{name} is a computed map ({component.removesuffix(' map')}), whose noise is not a magnitude's. "
            "Denoise the images that it was computed from."
        )
    if component == "phase":
        raise InputError(
            f"{name} is the phase part of a complex image. "
            f"Denoise the magnitude, and give this one with {option('phase')}."
        )


def check_partners(first: Volume, second: Volume, part: str) -> None:
    """`second` is given as the "phase" of a magnitude, or as the "imaginary" part that goes with a real one."""
    if second.component not in ("", part):
        raise InputError(f"{second.name} is a {second.component} image, not the {part}. Give the {part} series.")
    if not first.lies_on(second):
        raise InputError(f"{second.name} does not cover the same voxels as {first.name}.")
    if part == "phase" and (first.component in ("real", "imaginary") or is_signed(first.voxels)):
        raise InputError(
            f"{first.name} has negative values, so it is no magnitude to go with a phase. "
            f"If it is a real part, give the other with {option('imaginary')}."
        )
    if part == "imaginary":
        if first.component not in ("", "real"):
            raise InputError(f"{first.name} is a {first.component} image. Give the real part first.")
        check_image(second.voxels, second.name)


def is_signed(image: Array) -> bool:
    """Whether real [..., z, y, x] values are no magnitude, which interpolation takes only just below zero."""
    if image.dtype.kind not in "if":
        return False
    sample = image[..., sampled_slices(image.shape[-3]), ::2, ::2]
    if np.mean(sample < -0.1 * float(sample.max())) > 0.02:
        return True
    below = -sample[sample < 0].astype(np.float32)
    if below.size < 0.05 * sample.size:
        return False
    # Signed air has as many values, and as large, on each side of zero.
    usual, reach = np.quantile(below, (0.5, 0.9))
    is_even = usual > 0.15 * reach  # unlike the ripples that resampling leaves in a mask, which die away
    return bool(is_even and np.count_nonzero((sample > 0) & (sample < reach)) < 1.5 * below.size)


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
        raise InputError(f"{name} has the shape {image.shape}. Give [z, y, x], or [frame, z, y, x] for a series.")
    check_size(image.shape, name)
    sample = image[sampled_slices(len(image)), ::2, ::2]
    check_finite(sample, name)
    if image.dtype.kind == "c":
        return
    has_sign = is_signed(image)
    if looks_like_phase(sample) or (has_sign and spans_a_turn(sample)):
        raise InputError(
            f"{name} looks like a phase image: its values wrap round from {sample.max():g} to {sample.min():g}. "
            f"Denoise the magnitude, and give this one with {option('phase')}."
        )
    if has_sign and _looks_like_ct(sample):
        raise InputError(
            f"{name} looks like CT: its values, from {sample.min():g} to {sample.max():g}, gather at the Hounsfield "
            "units of air or tissue, and a magnitude is never negative. For CT, use SigmaDenoise."
        )


def _looks_like_ct(sample: Array) -> bool:
    """A signed MR image has its air at zero, and as much noise below it as above."""
    values = sample.astype(np.float32)
    scanned = values[values > values.min()] if values.min() < _AIR_HU[0] else values  # less any padding

    def share(low: float, high: float) -> float:
        return float(np.mean((scanned >= low) & (scanned <= high))) if scanned.size else 0.0

    def excess(low: float, high: float) -> float:
        return share(low, high) - share(-high, -low)

    has_air = share(*_AIR_HU) > 0.01 + 3 * share(-600, -500) and share(-1500, -1200) < 0.1 * share(*_AIR_HU)
    has_tissue = excess(*_SOFT_TISSUE_HU) > 0.05 and max(excess(*_FAT_HU), excess(*_LUNG_HU)) > 0.02
    is_lung = share(_AIR_HU[0], _LUNG_HU[1]) > 0.5
    return has_air or is_lung or (has_tissue and share(-10, 0) < 3 * share(30, 40))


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


def peakedness(coils: Array) -> float:
    """Return 1 for power spread evenly over [coil, y, x], and the pixel count for power in one pixel."""
    total = (np.abs(coils) ** 2).sum(0, dtype=np.float64)
    return float(np.mean(total**2) / np.mean(total) ** 2)
