"""NRRD files, Slicer's sequences among them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from nrrd.reader import _determine_datatype

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.text_headers import data_file_for, header_lines, millimetres, named_files, write_header
from taskdenoise.io.voxel_data import Encoding, Storage, read_voxels, write_voxels

_ENCODINGS: dict[str, Encoding] = {"raw": "raw", "gzip": "deflate", "gz": "deflate", "bzip2": "bzip2", "bz2": "bzip2"}
_ENCODINGS |= dict.fromkeys(("ascii", "text", "txt"), "text")
_LPS = "left-posterior-superior"
_TO_LPS = {"ras": (-1, -1, 1), "right-anterior-superior": (-1, -1, 1), "las": (1, -1, 1)}
_TO_LPS["left-anterior-superior"] = _TO_LPS["las"]
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_FRAME_KINDS = (*_SPATIAL_KINDS, "list", "time")
_SECONDS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "min": 60.0}
_TYPES = {"f4": "float", "f8": "double", "c8": "float", "c16": "double"}
_SERIES_KEYS = ("axis ", "DWMRI_", "MultiVolume.", "modality")
_KEPT = re.compile(
    "(dimension|space|space (dimension|directions|origin|units)|sizes|kinds|spacings|thicknesses|axis ?m(in|ax)s|"
    "center(ing)?s|labels|units|sample ?units|measurement frame): "
)


@dataclass(frozen=True)
class _Layout:
    """What an output needs in order to describe its axes, space and units as its source did."""

    lines: list[str]
    order: list[int]
    """The array's axes, slowest first, as they go to make [frame..., z, y, x, part]."""
    shape: tuple[int, ...]
    is_complex: bool
    steps: Array
    origin: Array


def files(path: Path) -> list[Path]:
    header, _, end = _header(path)
    return list(dict.fromkeys([path, *_storage(path, header, end).files]))


def is_ours(path: Path) -> bool:
    return "TaskDenoise.Format" in _header(path)[0]


def read(path: Path, name: str) -> list[Volume]:
    header, lines, end = _header(path)
    sizes = header["sizes"].tolist()
    if header["dimension"] != len(sizes) or min(sizes) < 0:
        raise ValueError("its dimension and sizes do not agree")
    check_size(sizes, name)
    spatial, others, parts = _axes(header, name)
    values = read_voxels(_storage(path, header, end), _determine_datatype(header), sizes[::-1])
    order = [len(sizes) - 1 - axis for axis in (*others[::-1], *spatial[::-1], *parts)]
    values = values.transpose(order)
    if parts:
        values = np.ascontiguousarray(values, np.result_type(values, np.float32))
        values = values.view(np.result_type(values, np.complex64))
    frames = values.reshape(-1, *[*(sizes[axis] for axis in spatial), 1, 1][2::-1])
    steps, origin, time_step = _geometry(header, spatial, others)
    kept = [line for line in lines if _KEPT.match(line) or (line.startswith(_SERIES_KEYS) and ":=" in line)]
    layout = _Layout(kept, order, tuple(sizes[::-1]), bool(parts), steps, origin)
    unit = header.get("sample units", header.get("sampleunits", "")).strip('"')
    unit = "" if unit.upper().startswith(("HU", "HOUNS", "[HNSF")) else unit
    return [Volume(voxels, steps, origin, name, time_step=time_step, unit=unit, header=layout) for voxels in frames]


def write(frames: Sequence[Volume], path: Path, keys: Mapping[str, str]) -> None:
    volume, arrays = frames[0], [frame.voxels for frame in frames]
    kind, layout = volume.voxels.dtype, volume.header
    if isinstance(layout, _Layout) and _fits(layout, frames):
        lines = layout.lines
        if layout.order != sorted(layout.order):
            whole = np.stack(arrays).view(volume.voxels.real.dtype)
            arrays = [
                whole.reshape([layout.shape[axis] for axis in layout.order]).transpose(
                    np.argsort(layout.order).tolist()
                )
            ]
    else:
        lines = _describe(frames)
    lines = [f"type: {_TYPES.get(kind.str[1:], kind.name)}", *lines, "endian: little", "encoding: raw"]
    lines += [f"{key}:={value}" for key, value in keys.items()]
    data = data_file_for(path) if path.suffix.lower() == ".nhdr" else path
    lines += [f"data file: {data.name}"] if data != path else [""]
    write_header(path, ["NRRD0005", *lines])
    with data.open("ab") as file:
        write_voxels(file, arrays)


def _header(path: Path) -> tuple[dict[str, Any], list[str], int]:
    """Return the fields, the lines, and where they end."""
    with path.open("rb") as file:
        lines = list(takewhile(bool, header_lines(file)))
        end = file.tell()
    if not (lines and lines[0].startswith("NRRD")):
        raise ValueError("it has no NRRD header")
    listed = next((k + 1 for k, line in enumerate(lines) if re.match("data ?file: LIST( |$)", line)), len(lines))
    # pynrrd parts a line at its first colon, and would take two keys such as "a:b:=" and "a:c:=" for one field.
    header = nrrd.read_header([line for line in lines[:listed] if not re.match("[^:]*:[^ =].*:=", line)])
    if lacking := [field for field in ("dimension", "type", "encoding", "sizes") if field not in header]:
        raise ValueError(f'its header lacks the field "{lacking[0]}"')
    header["listed files"] = lines[listed:]
    return header, lines, end


def _storage(path: Path, header: dict[str, Any], end: int) -> Storage:
    if (encoding := _ENCODINGS.get(header["encoding"].lower())) is None:
        raise ValueError(f"its encoding, {header['encoding']!r}, is none of raw, gzip, bzip2 and text")
    skipped_lines, skip = (header.get(f"{unit} skip", header.get(f"{unit}skip", 0)) for unit in ("line", "byte"))
    if named := header.get("data file", header.get("datafile")):
        parts = named_files(named, header["listed files"], path)
        return Storage(parts, encoding, 0, skipped_lines, skip, may_go_on=bool(skip or skipped_lines))
    return Storage([path], encoding, end, skipped_lines, skip)


def _directions(header: dict[str, Any]) -> Array:
    """Return a row for each axis, with NaN for one that does not run through space."""
    count = len(header["sizes"])
    rows = list(header.get("space directions", [None] * count))
    if len(rows) != count:
        raise ValueError("its space directions do not match its dimension")
    width = max((len(row) for row in rows if row is not None), default=0)
    space = header.get("space", "").lower()
    wanted = header.get("space dimension", 4 if space.endswith(("time", "ast", "lpst")) else 3)
    if (
        width
        and (space or "space dimension" in header)
        and {width, len(header.get("space origin", [0] * width))} != {wanted}
    ):
        raise ValueError(
            f"its space directions and origin are not {wanted} numbers each, as happens with decimal commas"
        )
    return np.array([[np.nan] * width if row is None else row for row in rows], float).reshape(count, width)


def _axes(header: dict[str, Any], name: str) -> tuple[list[int], list[int], list[int]]:
    """Return the axes, fastest first, of space, of frames, and of real and imaginary parts."""
    sizes, directions = header["sizes"], _directions(header)
    kinds = [kind.lower() for kind in header.get("kinds", ["???"] * len(sizes))]
    if len(kinds) != len(sizes):
        raise ValueError("its kinds do not match its dimension")
    parts = [axis for axis, kind in enumerate(kinds) if kind == "complex" and sizes[axis] == 2][:1]
    if directions.size:
        spatial = [axis for axis, row in enumerate(directions) if np.isfinite(row).all() and row[:3].any()][:3]
    else:
        spatial = [axis for axis, kind in enumerate(kinds) if kind in _SPATIAL_KINDS][:3]
    others = [axis for axis in range(len(sizes)) if axis not in (*spatial, *parts)]
    is_series = any(key.startswith(_SERIES_KEYS[:3]) and not key.startswith("axis m") for key in header)
    if len(spatial) < min(2, len(sizes)) or set(spatial) & set(parts):
        raise ValueError("it has no two axes in space")
    for axis in others:
        if sizes[axis] > 1 and not (kinds[axis] in _FRAME_KINDS or (is_series and kinds[axis] == "vector")):
            raise InputError(f"{name} has {sizes[axis]} values a voxel, like a colour image. Give a scan.")
    return spatial, others, parts


def _geometry(header: dict[str, Any], spatial: list[int], others: list[int]) -> tuple[Array, Array, float]:
    directions, count = _directions(header), len(header["sizes"])
    spacings, units = header.get("spacings", [np.nan] * count), [*header.get("units", []), *[""] * count]
    rows, origin = np.eye(3), np.zeros(3)
    if directions.size:
        width = min(3, directions.shape[1])
        rows[: len(spatial)] = 0
        rows[: len(spatial), :width] = directions[spatial, :width]
        origin[:width] = np.nan_to_num(header.get("space origin", origin)[:width])
        space_units = [*header.get("space units", []), "", "", "", ""]
        signs = _TO_LPS.get(re.sub("(?<=^.as)t$|-time$", "", header.get("space", "").lower()), (1, 1, 1))
        scale = np.multiply(signs, [millimetres(unit) for unit in space_units[:3]])
        rows[: len(spatial)], origin = rows[: len(spatial)] * scale, origin * scale
        if len(spatial) == 2:
            rows[2] = np.cross(rows[0], rows[1]) / np.linalg.norm(np.cross(rows[0], rows[1]))
    else:
        starts = header.get("axis mins", header.get("axismins", [np.nan] * count))
        for k, axis in enumerate(spatial):
            size = millimetres(units[axis])
            rows[k, k], origin[k] = np.nan_to_num(spacings[axis], nan=1) * size, np.nan_to_num(starts[axis]) * size
    time_step = 1.0
    if others and directions.shape[1] > 3 and np.isfinite(directions[others[0], 3]):
        time_step = directions[others[0], 3] * _SECONDS.get(space_units[3], 1.0)
    elif others:
        time_step = np.nan_to_num(spacings[others[0]] * _SECONDS.get(units[others[0]], 1.0), nan=1)
    return rows[::-1], origin, float(time_step)


def _fits(layout: _Layout, frames: Sequence[Volume]) -> bool:
    volume = frames[0]
    return (
        layout.is_complex == np.iscomplexobj(volume.voxels)
        and math.prod(layout.shape) == len(frames) * volume.voxels.size * (1 + layout.is_complex)
        and np.array_equal(layout.steps, volume.steps)
        and np.array_equal(layout.origin, volume.origin)
    )


def _describe(frames: Sequence[Volume]) -> list[str]:
    """Several frames lie along a fourth axis of space, which is how ITK keeps a time step."""
    volume, gradients = frames[0], _diffusion_keys(frames)
    has_frames = len(frames) > 1 and not gradients
    rows = np.diag([0, 0, 0, volume.time_step])
    rows[:3, :3] = volume.steps[::-1]
    width = 3 + has_frames
    shape = (*volume.voxels.shape[::-1], len(frames))
    axes = [(shape[k], nrrd.format_vector(rows[k, :width]), "domain") for k in range(width)]
    axes += [(len(frames), "none", "list")] * bool(gradients)
    axes = [(2, "none", "complex")] * np.iscomplexobj(volume.voxels) + axes
    sizes, directions, kinds = (" ".join(map(str, column)) for column in zip(*axes, strict=True))
    return [
        f"dimension: {len(axes)}",
        "space dimension: 4" if has_frames else f"space: {_LPS}",
        f"sizes: {sizes}",
        f"space directions: {directions}",
        f"kinds: {kinds}",
        f"space origin: {nrrd.format_vector(np.append(volume.origin, 0)[:width])}",
        *([f"sample units: {ascii(volume.unit)[1:-1]}"] if volume.unit else []),
        *gradients,
    ]


def _diffusion_keys(frames: Sequence[Volume]) -> list[str]:
    """Return the header of a diffusion series as Slicer reads it, in which a gradient's length gives its b-value."""
    if len(frames) == 1 or not any(len(frame.diffusion) == 4 for frame in frames):
        return []
    if any(len(frame.diffusion) < 4 and any(frame.diffusion) for frame in frames):  # a b-value with no direction
        return []
    table = np.array([(*frame.diffusion, 0, 0, 0, 0)[:4] for frame in frames], float)
    if not (largest := table[:, 0].max()) > 0:
        return []
    gradients = table[:, 1:] * np.sqrt(table[:, :1].clip(min=0) / largest)
    return [
        "measurement frame: (1,0,0) (0,1,0) (0,0,1)",
        "modality:=DWMRI",
        f"DWMRI_b-value:={largest:g}",
        *(f"DWMRI_gradient_{k:04}:={x:.8f} {y:.8f} {z:.8f}" for k, (x, y, z) in enumerate(gradients)),
    ]
