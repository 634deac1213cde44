"""MetaImage files: .mha, and .mhd with its voxels apart."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.text_headers import data_file_for, header_lines, millimetres, named_files, write_header
from taskdenoise.io.voxel_data import Storage, read_voxels, write_voxels

_TYPES = {
    **{"MET_CHAR": "i1", "MET_SHORT": "i2", "MET_INT": "i4", "MET_LONG": "i4", "MET_LONG_LONG": "i8"},
    **{"MET_UCHAR": "u1", "MET_USHORT": "u2", "MET_UINT": "u4", "MET_ULONG": "u4", "MET_ULONG_LONG": "u8"},
    **{"MET_FLOAT": "f4", "MET_DOUBLE": "f8"},
}
_DATA = "ElementDataFile"


def files(path: Path) -> list[Path]:
    return list(dict.fromkeys([path, *_header(path)[1].files]))


def is_ours(path: Path) -> bool:
    return "TaskDenoise.Format" in _header(path)[0]


def read(path: Path, name: str) -> list[Volume]:
    header, storage = _header(path)
    sizes = [int(word) for word in header["DimSize"].split()]
    count = len(sizes)
    if int(header["NDims"]) != count or min(sizes) < 0:
        raise ValueError("its NDims and DimSize do not agree")
    check_size(sizes, name)
    if (channels := int(header.get("ElementNumberOfChannels", 1))) != 1:
        raise InputError(f"{name} has {channels} values a voxel, like a colour image. Give a scan.")
    if header["ElementType"] not in _TYPES:
        raise ValueError(f"its ElementType, {header['ElementType']!r}, is not a number")
    is_big = _is_true(header, "BinaryDataByteOrderMSB") or _is_true(header, "ElementByteOrderMSB")
    kind = np.dtype("<>"[is_big] + _TYPES[header["ElementType"]])
    frames = read_voxels(storage, kind, (math.prod(sizes[3:]), *(*sizes, 1, 1)[2::-1]))
    spacing = _numbers(header, ("ElementSpacing", "ElementSize"), np.ones(count))
    matrix = _numbers(header, ("TransformMatrix", "Rotation", "Orientation"), np.eye(count))
    offset = _numbers(header, ("Offset", "Position", "Origin"), np.zeros(count))
    unit, n = header.get("DistanceUnits", ""), min(count, 3)
    scale = millimetres(unit)
    rows, origin = np.eye(3), np.zeros(3)
    rows[:n, :n], origin[:n] = (matrix * spacing[:, None])[:n, :n] * scale, offset[:n] * scale
    time_step = float(spacing[3]) if count > 3 else 1.0
    return [Volume(voxels, rows[::-1], origin, name, time_step=time_step, header=unit) for voxels in frames]


def write(frames: Sequence[Volume], path: Path, keys: Mapping[str, str]) -> None:
    volume, count = frames[0], 3 + (len(frames) > 1)
    unit = volume.header if isinstance(volume.header, str) else ""
    scale, matrix = millimetres(unit), np.eye(count)
    matrix[:3, :3] = volume.directions[::-1]
    data = data_file_for(path) if path.suffix.lower() == ".mhd" else path
    header = {
        "ObjectType": "Image",
        "NDims": count,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": False,
        "TransformMatrix": _words(matrix.ravel().tolist()),
        "Offset": _words([*(volume.origin / scale).tolist(), 0][:count]),
        "ElementSpacing": _words([*(size / scale for size in volume.spacing_mm[::-1]), volume.time_step][:count]),
        **({"DistanceUnits": unit} if unit else {}),
        **keys,
        "DimSize": _words([*volume.voxels.shape[::-1], len(frames)][:count]),
        "ElementType": next(name for name, kind in _TYPES.items() if kind == volume.voxels.dtype.str[1:]),
        _DATA: "LOCAL" if data == path else data.name,
    }
    write_header(path, [f"{key} = {value}" for key, value in header.items()])
    with data.open("ab") as file:
        write_voxels(file, [frame.voxels for frame in frames])


def _header(path: Path) -> tuple[dict[str, str], Storage]:
    header = {}
    with path.open("rb") as file:
        for line in (lines := header_lines(file)):
            key, _, value = map(str.strip, line.partition("="))
            header[key] = value
            if key == _DATA:
                break
        if lacking := [key for key in (_DATA, "NDims", "DimSize", "ElementType") if not header.get(key)]:
            raise ValueError(f"its header lacks {lacking[0]}")
        start, is_local = file.tell(), header[_DATA].upper() == "LOCAL"
        parts = [path] if is_local else named_files(header[_DATA], list(lines), path)
    skip = int(header.get("HeaderSize", 0))
    start = skip if skip > 0 else start * is_local
    if _is_true(header, "CompressedData"):
        return header, Storage(parts, "deflate", start)
    is_text = "BinaryData" in header and not _is_true(header, "BinaryData")
    return header, Storage(parts, "text" if is_text else "raw", start, skip=min(skip, 0), may_go_on=skip > 0)


def _is_true(header: dict[str, str], key: str) -> bool:
    if (letter := header.get(key, "F")[:1].upper()) not in ("T", "1", "F", "0"):
        raise ValueError(f"its {key} is neither True nor False")
    return letter in "T1"


def _numbers(header: dict[str, str], keys: Sequence[str], default: Array) -> Array:
    for key in keys:
        if key in header:
            try:
                return np.array(header[key].split()[: default.size], float).reshape(default.shape)
            except ValueError as error:
                raise ValueError(f"its {key} is not {default.size} numbers: {header[key][:80]!r}") from error
    return default


def _words(values: Sequence[object]) -> str:
    return " ".join(map(str, values))
