"""Noise as users give and get it: checked, and along their own axes. Needs no torch."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.planes import Planes
from taskdenoise.core.volume import Volume
from taskdenoise.mri.checks import MOST_COILS, check_finite, is_signed
from taskdenoise.mri.noise_model import BANDS, KnownNoise, NoiseModel
from taskdenoise.mri.noise_scan import measured_noise
from taskdenoise.mri.patches import sampled_slices
from taskdenoise.mri.phase import centring

_MOST_NOISE = 1.5  # times the size of the scan, noise and all


@dataclass(frozen=True, kw_only=True)
class Noise:
    """The noise of an MR scan. A part that is left out is read from the scan.

        td.denoise_mri(image, noise=td.Noise(level=level_map, floor=8**0.5))

    Args:
        level: The standard deviation of each voxel's real part, in the image's units and shape, or one number.
            Where it is zero, the scan stays as it is. One [z, y, x] map serves all frames of a series.
        spectrum: The power in 16 x 16 equal bands of frequency, from the lowest, along the two axes of the plane
            that is denoised, in the array's order. Its scale does not matter.
        slice_correlation: Of the noise in neighbouring slices, from 0 to 1.
        floor: The noise behind a magnitude's floor, over the level: 1 for Rician noise, the root of n for a root sum
            of squares of n coils, and 0 for complex or signed values.
        mask: Not zero where the scan holds noise, as in a brain mask. The rest stays as it is.
    """

    level: ArrayLike | None = None
    spectrum: ArrayLike | None = None
    slice_correlation: float | None = None
    floor: float | None = None
    mask: ArrayLike | None = None

    @classmethod
    def of(cls, model: NoiseModel, planes: Planes) -> "Noise":
        return cls(
            level=level_map(model, planes),
            spectrum=_along(planes, model.spectrum),
            slice_correlation=model.slice_correlation,
            floor=model.floor,
            mask=planes.restore(~np.asarray(model.mask)),
        )


def level_map(model: NoiseModel, planes: Planes) -> Array:
    """Return the level along the scan's own axes, with zero in the mask."""
    return planes.restore(np.where(np.asarray(model.mask), np.float32(0), np.asarray(model.level, np.float32)))


def recorded(known: KnownNoise) -> dict[str, object]:
    """Return what provenance holds of the parts that were supplied: each number, and each array's checksum."""
    parts = [
        f"{name}={value:g}"
        if isinstance(value, Real)
        else f"{name}=crc32:{zlib.crc32(np.asarray(value).tobytes()):08x}"
        for name, value in vars(known).items()
        if value is not None
    ]
    return {"NoiseSupplied": ",".join(parts)} if parts else {}


def known_noise(
    noise: Noise, frames: Sequence[Array], planes: Planes, noise_scan: ArrayLike | None = None
) -> list[KnownNoise]:
    """Return what is known of each frame, as `planes` sees it. What `noise` gives overrides the noise scan.

    Frames are [z, y, x] or [coil, z, y, x]. They share one object unless they are given maps of their own.
    """
    shape = (len(frames), *frames[0].shape[-3:])
    levels = [] if noise.level is None else _maps(noise.level, shape, "The noise map", planes)
    masks = [] if noise.mask is None else _maps(noise.mask, shape, "The noise mask", planes)
    if any(np.iscomplexobj(level) or level.min() < 0 for level in levels):
        raise InputError("The noise map holds negative or complex values. It must be a standard deviation.")
    measured = KnownNoise() if noise_scan is None else _measured(noise_scan, frames, planes)
    parts = {
        "spectrum": None if noise.spectrum is None else _along(planes, _spectrum(noise.spectrum)),
        "slice_correlation": _number(noise.slice_correlation, 1, "The correlation between slices"),
        "floor": _number(noise.floor, MOST_COILS**0.5, "The noise floor, as a multiple of the level,"),
    }
    shared = replace(measured, **{part: value for part, value in parts.items() if value is not None})  # type: ignore[arg-type]
    known = [
        replace(
            shared,
            level=levels[k % len(levels)].astype(np.float32) if levels else shared.level,
            mask=masks[k % len(masks)] == 0 if masks else None,
        )
        for k in range(max(1, len(levels), len(masks)))
    ]
    if known[0].level is not None:
        _check_within_scan(np.asarray(known[0].level), frames, planes, "The noise map" if levels else "The noise scan")
    return known * (len(frames) // len(known))


def with_known_noise(
    frames: Sequence[Volume],
    *,
    level_map: Sequence[Volume] | None = None,
    noise_scan: Sequence[Volume] | None = None,
    mask: Sequence[Volume] | None = None,
    floor: float | None = None,
    slice_correlation: float | None = None,
    spectrum: Array | None = None,
) -> list[Volume]:
    """As `known_noise`, for volumes that must cover the scan's voxels, in any order of axes."""
    level, alone, inside = (
        np.stack([_on_voxels_of(frames[0], volume) for volume in volumes]) if volumes else None
        for volumes in (level_map, noise_scan, mask)
    )
    noise = Noise(level=level, spectrum=spectrum, slice_correlation=slice_correlation, floor=floor, mask=inside)
    known = known_noise(noise, [frame.voxels for frame in frames], frames[0].planes, alone)
    return [replace(frame, known_noise=each) for frame, each in zip(frames, known, strict=True)]


def _on_voxels_of(scan: Volume, other: Volume) -> Array:
    scan = replace(scan, voxels=scan.voxels[0]) if scan.voxels.ndim == 4 else scan
    cosines = scan.directions @ other.directions.T
    order = np.abs(cosines).argmax(1)
    if other.voxels.ndim == 3 and len(set(order)) == 3:
        voxels, steps, is_flipped = other.voxels.transpose(order), other.steps[order], cosines[range(3), order] < 0
        origin = other.origin + (is_flipped * np.subtract(voxels.shape, 1)) @ steps
        steps = np.where(is_flipped[:, None], -steps, steps)
        turned = Volume(np.flip(voxels, tuple(np.flatnonzero(is_flipped))), steps, origin, other.name)
        if turned.lies_on(scan):
            return turned.voxels
    raise InputError(f"{other.name} does not cover the same voxels as {scan.name}. Resample it onto the scan.")


def _frames(values: ArrayLike, shape: tuple[int, ...], name: str, planes: Planes) -> list[Array]:
    """Take any number of frames, whose leading axes of length one may be left out."""
    array = np.asarray(values)
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name} holds {array.dtype} values, not numbers.")
    whole = array.reshape((1,) * (4 - array.ndim) + array.shape) if array.ndim else np.broadcast_to(array, (1, *shape))
    if whole.shape[1:] != shape or not len(whole):
        raise InputError(f"{name} has the shape {array.shape}, and the scan's voxels {shape}. They must match.")
    check_finite(array, name)
    return [planes.view(frame) for frame in whole]


def _maps(values: ArrayLike, shape: tuple[int, ...], name: str, planes: Planes) -> list[Array]:
    maps = _frames(values, shape[1:], name, planes)
    if len(maps) not in (1, shape[0]):
        raise InputError(f"{name} has {len(maps)} frames, and the scan {shape[0]}. Give one for all, or one for each.")
    if not any(each.any() for each in maps):
        raise InputError(f"{name} is zero everywhere, so nothing would be denoised.")
    return maps[:1] if all(np.array_equal(each, maps[0]) for each in maps[1:]) else maps


def _measured(noise_scan: ArrayLike, frames: Sequence[Array], planes: Planes) -> KnownNoise:
    if frames[0].ndim == 4:
        raise InputError("The noise scan of coil data must hold each coil's own samples, as [coil, sample].")
    alone = np.stack(_frames(noise_scan, frames[0].shape, "The noise scan", planes))
    if np.iscomplexobj(alone) and np.iscomplexobj(frames[0]):  # a spectrum is that of the centred k-space
        alone = alone * centring(planes.view(frames[0])[sampled_slices(alone.shape[1])])
    measured = measured_noise(alone, "The noise scan")
    if not (np.iscomplexobj(frames[0]) or is_signed(frames[0])):
        return replace(measured, floor=measured.floor or None)
    return replace(measured, floor=None)


def _check_within_scan(level: Array, frames: Sequence[Array], planes: Planes, name: str) -> None:
    """Too high a level would erase the anatomy, and a variance or another scale gives one."""
    scans = [frame if frame.ndim == 4 else planes.view(frame)[None] for frame in frames]
    sample = sampled_slices(len(level))
    power = np.max([np.square(np.abs(scan[:, sample]), dtype=float).sum(0) for scan in scans[:8]], 0)
    both = (power > 0) & (level[sample] > 0)
    if both.any() and np.mean(np.square(level[sample][both], dtype=float)) > _MOST_NOISE**2 * power[both].mean():
        raise InputError(
            f"{name} gives more noise than the whole scan holds. It must be in the scan's own units; "
            f"to change a level, use {option('noise_factor')}."
        )


def _along(planes: Planes, spectrum: Array) -> Array:
    """Between the array's order of axes and that of `planes`, either way."""
    return spectrum.T if planes.axes[1] > planes.axes[2] else spectrum


def _spectrum(values: ArrayLike) -> Array:
    power = np.asarray(values)
    is_table = power.shape == (BANDS, BANDS) and power.dtype.kind in "iuf"
    if not (is_table and np.isfinite(power).all() and power.min() >= 0 and power.any()):
        raise InputError(f"The noise spectrum must be {BANDS} x {BANDS} powers, none negative and not all zero.")
    return np.asarray(power / power.mean(dtype=float), np.float32)


def _number(value: float | None, most: float, name: str) -> float | None:
    if value is not None and not (isinstance(value, Real) and 0 <= value <= most):
        raise InputError(f"{name} must be from 0 to {most:.3g}, not {value!r}.")
    return None if value is None else float(value)
