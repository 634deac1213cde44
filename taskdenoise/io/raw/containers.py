"""Files that hold bare arrays: NumPy, MATLAB and BART."""

import math
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from scipy import io

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints, is_raw
from taskdenoise.io.raw.arrays import axis_labels, in_order, scan_of
from taskdenoise.io.raw.isolation import isolated

_BART_SLICES = 13
_BART_ORDER = "x,y,k?z,coil(,frame)?"  # its own dimensions, with only the kind of the third left to say
_FEWEST_VALUES = 64  # of an array that could be a scan
_MOST_LISTED = 30
_BEST_COMPRESSION = 1100  # that of deflate


class Held(NamedTuple):
    array: Array
    hints: ArrayHints
    usual_axes: str | None


def read_array(path: Path, hints: ArrayHints) -> list[Volume]:
    return from_array(_held(path, hints), path, hints)


def from_array(held: Held, path: Path, hints: ArrayHints) -> list[Volume]:
    calibration = _calibration(path, hints, held.usual_axes) if hints.calibration else None
    return scan_of(held.array, path, held.hints, held.usual_axes, calibration)


def _calibration(path: Path, hints: ArrayHints, usual_axes: str | None) -> Array:
    """It is a file, beside the scan or not, or else another array of the scan's file. Its axes are the scan's."""
    named = str(hints.calibration)
    bart = f"{named.removesuffix('.hdr')}.cfl"
    files = [
        file for name in (named, bart) for file in (path.parent / name, Path(name)) if file.is_file() and is_raw(file)
    ]
    if not files and path.suffix.lower() in (".npy", ".cfl"):
        raise InputError(f'The calibration scan "{named}" is not a file of raw MRI. Check its path.')
    source, variable = (files[0], None) if files else (path, named)
    held = _held(source, replace(hints, variable=variable, calibration=None))
    labels = axis_labels(held.hints.axes or held.usual_axes or usual_axes)
    calibration = in_order(held.array, labels, f'The calibration scan "{named}"')
    if not np.iscomplexobj(calibration):
        raise InputError(f'The calibration scan "{named}" holds real values, and must be complex k-space.')
    return calibration


def _held(path: Path, hints: ArrayHints) -> Held:
    readers = {".npy": _numpy, ".npz": _numpy, ".mat": _matlab, ".cfl": _bart}
    return readers.get(path.suffix.lower(), _hdf5)(path, hints)


def _numpy(path: Path, hints: ArrayHints) -> Held:
    if zipfile.is_zipfile(path) and path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            array = _member(archive, members[choose_array(members, path, hints)])
    else:
        hints.refuse(path, "variable")
        array = npy.open_memmap(path, "r")
    plausible = array.ndim < 3 or min(array.shape[-2:]) > min(array.shape[0], 15)
    usual = {2: "y,x", 4: "coil,z,y,x"} if np.iscomplexobj(array) else {2: "y,x", 3: "z,y,x"}
    return Held(array, hints, usual.get(array.ndim) if plausible else None)


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    """NumPy would allocate what the header claims, and may stop short of the checksum."""
    with archive.open(member) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, kind = read_header(file)
        size = math.prod(shape) * kind.itemsize + file.tell()
        if not kind.hasobject and (size != member.file_size or size > _BEST_COMPRESSION * member.compress_size):
            raise ValueError("an array does not have the size that its header gives")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _matlab(path: Path, hints: ArrayHints) -> Held:
    with path.open("rb") as file:
        is_hdf5 = io.matlab.matfile_version(file)[0] == 2
    if is_hdf5:
        import_module("h5py")  # once, and not in each child
    array = isolated(lambda: _hdf5_array(path, hints).T if is_hdf5 else _matlab_array(path, hints), path)
    return Held(array, hints, "y,x" if array.ndim == 2 else None)


def _hdf5(path: Path, hints: ArrayHints) -> Held:
    return Held(isolated(lambda: _hdf5_array(path, hints), path), hints, None)


def _hdf5_array(path: Path, hints: ArrayHints) -> Array:
    import h5py

    with h5py.File(path) as file:
        return hdf5_array(file, path, hints)


def _matlab_array(path: Path, hints: ArrayHints) -> Array:
    with path.open("rb") as file:
        listed = io.whosmat(file)
        holders = [name for name, _, kind in listed if kind in ("struct", "cell")]
        plain = [name for name, shape, _ in listed if math.prod(shape) > _FEWEST_VALUES and name not in holders]
        loaded = {} if hints.variable in plain or not holders else io.loadmat(file, variable_names=holders)
        fields = dict(found for name in holders if name in loaded for found in _fields(name, loaded[name]))
        name = choose_array([*plain, *fields], path, hints)
        return fields[name] if name in fields else np.asarray(io.loadmat(file, variable_names=[name])[name])


def _fields(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """Yield the large arrays in a struct or a cell, as MATLAB would name them."""
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.kind in "iufc" and value.size > _FEWEST_VALUES:
        yield name, value
    elif value.dtype.names:
        for k, item in enumerate(value.ravel("F"), start=1):
            for field in value.dtype.names:
                yield from _fields(f"{name}({k}).{field}" if value.size > 1 else f"{name}.{field}", item[field])
    elif value.dtype.kind == "O":
        for k, item in enumerate(value.ravel("F"), start=1):
            yield from _fields(f"{name}{{{k}}}", item)


def hdf5_array(file: Any, path: Path, hints: ArrayHints) -> Array:
    """Return the chosen one of an open HDF5 file's large arrays."""
    found: dict[str, Any] = {}

    def note(name: str, item: Any) -> None:
        if (getattr(item, "size", 0) or 0) > _FEWEST_VALUES and (item.dtype.kind in "iufc" or item.dtype.names):
            found[name.replace("/", ".")] = item

    file.visititems(note)
    wanted = hints.variable and hints.variable.strip("/").replace("/", ".")
    dataset = found[choose_array(found, path, replace(hints, variable=wanted))]
    check_stored(dataset, f'"{path.name}"')
    array = dataset[()]
    return np.asarray(array["real"] + 1j * array["imag"] if array.dtype.names else array)


def check_stored(dataset: Any, name: str) -> None:
    """HDF5 fills in with zeros whatever a file claims to hold, and does not."""
    check_size(dataset.shape, name)
    if dataset.nbytes > _BEST_COMPRESSION * dataset.file.id.get_filesize():
        raise InputError(f"{name} is too small for the {dataset.shape} values that it claims. Copy it again.")


def choose_array(names: Collection[str], path: Path, hints: ArrayHints) -> str:
    """A field of a struct is taken only by name, with or without the struct's."""
    if hints.variable is None:
        matches = [name for name in names if name != hints.calibration] * (not any("." in name for name in names))
    else:
        matches = [name for name in names if name == hints.variable]
        matches = matches or [name for name in names if name.endswith(f".{hints.variable}")]
    if len(matches) == 1:
        return matches[0]
    if not names:
        raise InputError(f'"{path.name}" holds no array of numbers that is large enough to be a scan.')
    listed = ", ".join(map(repr, list(names)[:_MOST_LISTED]))
    raise InputError(f'"{path.name}" holds the arrays {listed}. Name one with {option("variable")}.')


def _bart(path: Path, hints: ArrayHints) -> Held:
    hints.refuse(path, "variable")
    lines = path.with_suffix(".hdr").read_text("utf-8-sig").splitlines()
    sizes = [int(word) for word in next((line for line in lines if line.strip()[:1].isdigit()), "").split()]
    if not sizes:
        raise InputError(f'The .hdr file of "{path.name}" gives no dimensions. Copy it again.')
    sizes += [1] * (16 - len(sizes))
    if 8 * math.prod(sizes) != path.stat().st_size:
        raise InputError(f'"{path.name}" does not have the size that its .hdr file gives. Copy both again.')
    array: Array = np.memmap(path, np.complex64, "r", shape=tuple(sizes), order="F")
    labels = axis_labels(hints.axes)
    if labels and not re.fullmatch(_BART_ORDER, ",".join(labels)):
        is_leading = math.prod(sizes[len(labels) :]) == 1
        return Held(array.reshape(sizes[: len(labels)]) if is_leading else array.squeeze(), hints, None)
    array = np.moveaxis(array, _BART_SLICES, 4)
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
    hints = replace(hints, axes=f"x,y,{labels[2]},coil,frame" if labels else None)
    return Held(array, hints, f"x,y,{'kz' if partitions > 1 else 'z'},coil,frame")
