"""Making a scan of a bare array, which says nothing of its axes or its domain."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints, UnusedHintError
from taskdenoise.io.raw.cartesian import Images, Slab, cartesian_images, nearest_frames, pooled, slab_of
from taskdenoise.mri.checks import check_finite, peakedness

_AXES = ("frame", "coil", "z", "y", "x")
_DECISIVE = 5
_MORE_GATHERED = 1.6


def scan_of(
    array: Array, path: Path, hints: ArrayHints, usual_axes: str | None, calibration: Array | None = None
) -> list[Volume]:
    """`calibration` is as `in_order` gives it."""
    name, given = f'"{path.name}"', axis_labels(hints.axes or usual_axes)
    array, steps = in_order(array, given, name), _steps(hints.spacing)
    if hints.domain not in (None, "image", "kspace"):
        raise InputError(f'{option("domain")} must be "image" or "kspace", not {hints.domain!r}.')
    if array.shape[1] > 1 and not np.iscomplexobj(array):
        raise InputError(f"{name} holds real values, and coil data must be complex. Denoise their combination instead.")
    domain = hints.domain or _domain(array[0, :, _telling_plane(array[0])], name)
    if domain == "image" and hints.axes and "kz" in given and array.shape[2] > 1:
        raise InputError(
            f"{name} is taken as images, and kz is an axis of k-space. Name it z, or give {option('domain', 'kspace')}."
        )
    if domain == "image" and (calibration is not None or hints.zero_fill):
        unused = option("zero_fill" if hints.zero_fill else "calibration")
        raise UnusedHintError(
            f"{name} is taken as images, and {unused} is for k-space. Leave it out.", ["calibration", "zero_fill"]
        )
    if domain == "kspace" and not hints.axes:
        _check_third_axis(array[0], given, name)
    size = " x ".join(f"{mm:g}" for mm in hints.spacing or [1])
    reading = (
        f"Read {name} as {'k-space' if domain == 'kspace' else 'images'} [{', '.join(given)}], with {size} mm voxels."
    )
    frames = (
        map(Images, array)
        if domain == "image"
        else _transformed(array, "kz" in given, calibration, name, hints.zero_fill)
    )
    volumes = (images.placed(steps, np.zeros(3), name, reading) for images in frames)
    return [replace(volume, has_spacing=hints.spacing is not None) for volume in volumes]


def in_order(array: Array, given: list[str], name: str) -> Array:
    """Return [frame, coil, z, y, x]."""
    check_size(array.shape, name)
    if array.dtype.kind not in "iufc":
        raise InputError(f"{name} holds {array.dtype} values, not numbers.")
    labels = [{"kz": "z", "slice": "z"}.get(label, label) for label in given]
    if len(set(labels)) != array.ndim or len(labels) != array.ndim or not {"y", "x"} <= set(labels) <= set(_AXES):
        raise InputError(
            f"{name} has the shape {array.shape}, which does not tell coils from slices. Name its {array.ndim} axes "
            "in order, from coil, z, kz (3D k-space), y, x and frame: for example, "
            f"{option('axes', 'z,y,x')} or {option('axes', 'y,x,coil')}."
        )
    labels += [label for label in _AXES if label not in labels]
    return np.expand_dims(array, tuple(range(array.ndim, 5))).transpose([labels.index(label) for label in _AXES])


def _steps(spacing: Sequence[float] | None) -> Array:
    if spacing is not None and not (np.shape(spacing) == (3,) and all(0 < mm < np.inf for mm in spacing)):
        raise InputError(f"{option('spacing')} must be three sizes in mm, along x, y and z, not {spacing}.")
    return np.diag(np.ones(3) if spacing is None else np.array(spacing, float))[::-1]


def _transformed(array: Array, is_3d: bool, calibration: Array | None, name: str, zero_fill: bool) -> Iterator[Images]:
    count = 1 if is_3d else array.shape[2]
    if calibration is not None and (
        calibration.shape[1] != array.shape[1] or not (is_3d or calibration.shape[2] == count)
    ):
        raise InputError(
            f"The calibration scan must have the coils and slices of {name}. As [coil, z, y, x], it is "
            f"{calibration.shape[1:]} and the scan is {array.shape[1:]}."
        )
    frames = [[slab_of(part, name) for part in np.split(frame, count, 1)] for frame in array]

    if calibration is not None and not any(slab.has_gaps for slabs in frames for slab in slabs):
        raise UnusedHintError(
            f"{name} is fully sampled, and needs no {option('calibration')}. Leave it out.", ["calibration"]
        )

    def calibrations(frame: int, index: int) -> Iterator[Slab]:
        if len(frames) > 1:
            yield frames[0][index]
            yield pooled([slabs[index] for slabs in nearest_frames(frames, frame)])

    for number, slabs in enumerate(frames):
        slabs = [replace(slab, calibrations=partial(calibrations, number, k)) for k, slab in enumerate(slabs)]
        if calibration is not None:
            parts = np.split(calibration[min(number, len(calibration) - 1)], count, 1)
            slabs = [replace(slab, chosen=slab_of(part, name)) for slab, part in zip(slabs, parts, strict=True)]
        yield cartesian_images(slabs, slabs[0].sampled.shape, name, zero_fill=zero_fill)


def _telling_plane(frame: Array) -> int:
    """Return the middle of [coil, z, y, x], or the plane next to it if acceleration skipped that."""
    nearest = sorted(range(frame.shape[1]), key=lambda z: abs(z - frame.shape[1] // 2))[:5]
    return next((z for z in nearest if frame[:, z].any()), nearest[0])


def axis_labels(axes: str | None) -> list[str]:
    return (axes or "").lower().replace(",", " ").split()


def _check_third_axis(kspace: Array, labels: list[str], name: str) -> None:
    """Take [coil, z or kz, y, x]. Signal is spread over slices, and gathered in a few partitions."""
    lines = kspace[..., kspace.shape[2] // 2, :]
    if not (np.isfinite(lines).all() and lines.any()):
        return
    lines = lines.swapaxes(1, 2).reshape(-1, kspace.shape[1], 1) / np.abs(lines).max()
    gathered = peakedness(lines) / peakedness(fft.fft(lines, axis=1))
    if (1 / gathered if "kz" in labels else gathered) > _MORE_GATHERED:
        other = ",".join({"z": "kz", "kz": "z"}.get(label, label) for label in labels if label != "frame")
        raise InputError(
            f"{name} could hold 2D slices (z) or 3D k-space (kz), and looks like {option('axes', other)}. "
            "Name its axes."
        )


def _domain(coils: Array, name: str) -> str:
    """Nearly all of k-space's power lies in a few samples, and an image's is spread out."""
    check_finite(coils, name)
    if not np.iscomplexobj(coils):
        return "image"
    if coils.any():
        coils = coils / np.abs(coils).max()
        ratio = peakedness(coils) / peakedness(fft.fft2(coils))
        if not 1 / _DECISIVE < ratio < _DECISIVE:
            return "kspace" if ratio > 1 else "image"
    choices = " or ".join(option("domain", domain) for domain in ("image", "kspace"))
    raise InputError(f"{name} could hold images or k-space. Say which with {choices}.")
