"""Making a scan of a bare array, which says nothing of its axes or its domain."""

from pathlib import Path

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints
from taskdenoise.io.raw.sampling import check_sampling
from taskdenoise.mri.checks import check_finite, peakedness
from taskdenoise.mri.sources import to_images

_AXES = ("frame", "coil", "z", "y", "x")
_DECISIVE = 5
_MORE_GATHERED = 1.6


def from_array(array: Array, path: Path, hints: ArrayHints, usual_axes: str | None) -> list[Volume]:
    name = f'"{path.name}"'
    check_size(array.shape, name)
    if hints.domain not in (None, "image", "kspace"):
        raise InputError(f'{option("domain")} must be "image" or "kspace", not {hints.domain!r}.')
    if array.dtype.kind not in "iufc":
        raise InputError(f"{name} holds {array.dtype} values, not numbers.")
    given = axis_labels(hints.axes or usual_axes)
    labels = [{"kz": "z", "slice": "z"}.get(label, label) for label in given]
    if len(set(labels)) != array.ndim or len(labels) != array.ndim or not {"y", "x"} <= set(labels) <= set(_AXES):
        raise InputError(
            f"{name} has the shape {array.shape}, which does not tell coils from slices. Name its {array.ndim} axes "
            "in order, from coil, z, kz (3D k-space), y, x and frame: for example, "
            f"{option('axes', 'z,y,x')} or {option('axes', 'y,x,coil')}."
        )
    labels += [label for label in _AXES if label not in labels]
    array = np.expand_dims(array, tuple(range(array.ndim, 5))).transpose([labels.index(label) for label in _AXES])
    if array.shape[1] > 1 and not np.iscomplexobj(array):
        raise InputError(f"{name} holds real values, and coil data must be complex. Denoise their combination instead.")
    domain = hints.domain or _domain(array[0, :, array.shape[2] // 2], name)
    if domain == "image" and hints.axes and "kz" in given and array.shape[2] > 1:
        raise InputError(
            f"{name} is taken as images, and kz is an axis of k-space. Name it z, or give {option('domain', 'kspace')}."
        )
    if domain == "kspace" and not hints.axes:
        _check_third_axis(array[0], given, name)
    volumes = []
    for frame in array:
        if domain == "kspace":
            check_sampling(frame.any(0), name, is_3d="kz" in given)
            kspace, frame = frame, np.empty(frame.shape, np.complex64)
            for coil, samples in zip(frame, kspace, strict=True):  # all at once would take three more copies
                coil[...] = to_images(samples, (0, 1, 2) if "kz" in given else (1, 2))
        reading = (
            f"Read {name} as {'k-space' if domain == 'kspace' else 'images'} [{', '.join(given)}], with 1 mm voxels."
        )
        volumes.append(Volume(frame if len(frame) > 1 else frame[0], np.eye(3)[::-1], np.zeros(3), name, note=reading))
    return volumes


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
