"""Bare arrays: NumPy, MATLAB and BART."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import fft, io

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints
from taskdenoise.mri.checks import check_finite, check_fully_sampled, peakedness
from taskdenoise.mri.sources import to_images

_AXES = ("frame", "coil", "z", "y", "x")
_BART_SLICES = 13
_DECISIVE = 5
_MORE_GATHERED = 1.6


def read_numpy(path: Path, hints: ArrayHints) -> list[Volume]:
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    array = loaded if isinstance(loaded, np.ndarray) else loaded[_variable(dict.fromkeys(loaded), path, hints)]
    plausible = array.ndim < 3 or min(array.shape[-2:]) > min(array.shape[0], 15)
    usual = {2: "y,x", 4: "coil,z,y,x"} if np.iscomplexobj(array) else {2: "y,x", 3: "z,y,x"}
    return from_array(array, path, hints, usual.get(array.ndim) if plausible else None)


def read_matlab(path: Path, hints: ArrayHints) -> list[Volume]:
    if io.matlab.matfile_version(path)[0] < 2:
        name = _variable({name: None for name, shape, _ in io.whosmat(path) if np.prod(shape) > 64}, path, hints)
        array = io.loadmat(path, variable_names=[name])[name]
    else:
        import h5py

        with h5py.File(path) as file:
            dataset = file[_variable({k: v for k, v in file.items() if getattr(v, "size", 0) > 64}, path, hints)]
            check_size(dataset.shape, f'"{path.name}"')
            array = dataset[()].T
        array = array["real"] + 1j * array["imag"] if array.dtype.names else array
    return from_array(array, path, hints, "y,x" if array.ndim == 2 else None)


def read_bart(path: Path, hints: ArrayHints) -> list[Volume]:
    lines = path.with_suffix(".hdr").read_text("utf-8-sig").splitlines()
    sizes = [int(word) for word in next((line for line in lines if line.strip()[:1].isdigit()), "").split()]
    if not sizes:
        raise InputError(f'The .hdr file of "{path.name}" gives no dimensions. Copy it again.')
    sizes += [1] * (16 - len(sizes))
    if 8 * np.prod(sizes, dtype=float) != path.stat().st_size:
        raise InputError(f'"{path.name}" does not have the size that its .hdr file gives. Copy both again.')
    array: Array = np.moveaxis(np.memmap(path, np.complex64, "r", shape=tuple(sizes), order="F"), _BART_SLICES, 4)
    x, y, partitions, coils, slices = array.shape[:5]
    if partitions > 1 and slices > 1:
        raise InputError(f'"{path.name}" holds several 3D slabs. Cut one out with `bart slice {_BART_SLICES}`.')
    array = (
        array.reshape(x, y, partitions, coils, slices, -1)
        .swapaxes(3, 4)
        .reshape(x, y, -1, coils, array[0, 0, 0, 0, 0].size)
    )
    if x == 1:  # BART's examples keep one slice in the phase-encoding plane
        array = array.transpose(2, 1, 0, 3, 4)
    third = next((label for label in _labels(hints.axes) if label in ("z", "kz")), None)  # the rest BART fixes
    hints = replace(hints, axes=third and f"x,y,{third if partitions > 1 else 'z'},coil,frame")
    return from_array(array, path, hints, f"x,y,{'kz' if partitions > 1 else 'z'},coil,frame")


def from_array(array: Array, path: Path, hints: ArrayHints, usual_axes: str | None) -> list[Volume]:
    name = f'"{path.name}"'
    check_size(array.shape, name)
    if array.dtype.kind not in "iufc":
        raise InputError(f"{name} holds {array.dtype} values, not numbers.")
    given = _labels(hints.axes or usual_axes)
    labels = [{"kz": "z", "slice": "z"}.get(label, label) for label in given]
    if len(set(labels)) != array.ndim or len(labels) != array.ndim or not {"y", "x"} <= set(labels) <= set(_AXES):
        raise InputError(
            f"{name} has the shape {array.shape}, which does not tell coils from slices. Name its {array.ndim} axes "
            "in order, from coil, z, kz (3D k-space), y, x and frame: for example, --axes z,y,x or --axes y,x,coil. "
            'In Slicer, use "Array axes" under Advanced.'
        )
    labels += [label for label in _AXES if label not in labels]
    array = np.expand_dims(array, tuple(range(array.ndim, 5))).transpose([labels.index(label) for label in _AXES])
    if array.shape[1] > 1 and not np.iscomplexobj(array):
        raise InputError(f"{name} holds real values, and coil data must be complex. Denoise their combination instead.")
    domain = hints.domain or _domain(array[0, :, array.shape[2] // 2], name)
    if domain == "kspace" and not hints.axes:
        _check_third_axis(array[0], given, name)
    volumes = []
    for frame in array:
        if domain == "kspace":
            check_fully_sampled(frame.any(0), name)
            kspace, frame = frame, np.empty(frame.shape, np.complex64)
            for coil, samples in zip(frame, kspace, strict=True):  # all at once would take three more copies
                coil[...] = to_images(samples, (0, 1, 2) if "kz" in given else (1, 2))
        reading = (
            f"Read {name} as {'k-space' if domain == 'kspace' else 'images'} [{', '.join(given)}], with 1 mm voxels."
        )
        volumes.append(Volume(frame if len(frame) > 1 else frame[0], np.eye(3)[::-1], np.zeros(3), name, note=reading))
    return volumes


def _labels(axes: str | None) -> list[str]:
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
            f"{name} could hold 2D slices (z) or 3D k-space (kz), and looks like --axes {other}. Name its axes. "
            'In Slicer, use "Array axes" under Advanced.'
        )


def _variable(found: Mapping[str, object], path: Path, hints: ArrayHints) -> str:
    if hints.variable in found or (hints.variable is None and len(found) == 1):
        return hints.variable or next(iter(found))
    raise InputError(f'"{path.name}" holds the arrays {list(found)}. Name one with --variable.')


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
    raise InputError(f"{name} could hold images or k-space. Say which with --domain image or --domain kspace.")
