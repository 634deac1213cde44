"""NIfTI-1, NIfTI-2 and Analyze files. The geometry is nibabel's: the sform, else the qform."""

import gzip
import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.voxel_data import Storage, read_voxels, write_voxels

_OUR_NOTE = b"Written by TaskDenoise"  # all the text that NIfTI keeps
_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the codes of xyzt_units
_SECONDS = {16: 1e-3, 24: 1e-6}
_SPACE_BITS, _TIME_BITS = 0x07, 0x38
_VECTOR_INTENTS = (*range(1004, 1011), 2003, 2004, 2006, 2007)
_LONGEST_AXIS = 32767  # in NIfTI-1
_KEPT = """dim pixdim xyzt_units toffset dim_info slice_start slice_end slice_code slice_duration qform_code sform_code
    quatern_b quatern_c quatern_d qoffset_x qoffset_y qoffset_z srow_x srow_y srow_z""".split()  # noqa: SIM905


def files(path: Path) -> list[Path]:
    """Return the file with the header, the one with the voxels if that is another, and any SPM matrix."""
    if ".nii" in path.name.lower()[-7:]:
        return [path]
    stem = path.name[: -7 if path.suffix.lower() == ".gz" else -4]

    def sibling(suffix: str) -> Path:
        names = [stem + case(suffix + packed) for packed in ("", ".gz") for case in (str.lower, str.upper)]
        found = (other for other in map(path.with_name, names) if other.is_file())
        return path if path.name[len(stem) :].lower().startswith(suffix) else next(found, path.with_name(names[0]))

    return [sibling(".hdr"), sibling(".img"), *filter(Path.is_file, [path.with_name(f"{stem}.mat")])]


def is_ours(path: Path) -> bool:
    return bool(_header(path)["descrip"] == _OUR_NOTE)


def read(path: Path, name: str) -> list[Volume]:
    head, *others = files(path)
    header = _header(head)
    shape, kind = header.get_data_shape(), header.get_data_dtype()
    if not shape or min(shape) < 0:
        raise ValueError("its header is damaged")
    check_size(shape, name)
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    if kind.names or (is_nifti and header["intent_code"] in _VECTOR_INTENTS and math.prod(shape[4:]) > 1):
        raise InputError(f"{name} has several values a voxel, like a colour image. Give a scan.")
    data = others[0] if others else head
    offset = header.get_data_offset() or (0 if others else header.single_vox_offset)
    storage = Storage([data], "deflate" if _is_packed(data) else "raw", skip=offset, may_go_on=True)
    frames = _scaled(read_voxels(storage, kind, (math.prod(shape[3:]), *(*shape, 1, 1)[2::-1])), header)
    if frames.dtype.kind in "fc" and not all(np.isfinite(image).all() for frame in frames for image in frame):
        raise InputError(f"{name} holds NaN or infinite values. Replace them, with -1000 for air in CT.")
    steps, origin = _geometry(header) if is_nifti or len(others) < 2 else _spm_geometry(header, others[1])
    time_step = float(header["pixdim"][4]) * _SECONDS.get(_units(header) & _TIME_BITS, 1.0)
    return [Volume(voxels, steps, origin, name, time_step=time_step, header=header) for voxels in frames]


def write(frames: Sequence[Volume], path: Path, keys: Mapping[str, str]) -> None:
    header = _header_for(frames)
    header.set_data_dtype(frames[0].voxels.dtype)
    header["descrip"], header["scl_slope"], header["scl_inter"] = _OUR_NOTE, 1, 0
    header.set_data_offset(header.single_vox_offset)
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("wb"))
        if path.suffix.lower() == ".gz":
            file = stack.enter_context(igzip.IGzipFile("", "wb", 1, file, mtime=0))
        file.write(header.binaryblock.ljust(header.single_vox_offset, b"\0"))
        write_voxels(file, [frame.voxels for frame in frames])


def _is_packed(path: Path) -> bool:
    """Browsers unpack a download and keep its name, so the first bytes decide, except for bare voxels."""
    if path.suffix.lower() == ".img" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _header(path: Path) -> Any:
    if not path.is_file():
        raise ValueError(f'its header "{path.name}" is missing')
    with gzip.open(path) if _is_packed(path) else path.open("rb") as file:
        block = file.read(nibabel.Nifti2Header.sizeof_hdr)
    kinds: Any = (nibabel.Nifti2Header, nibabel.Nifti1Header, nibabel.Spm2AnalyzeHeader)
    for kind in kinds[: 2 if ".nii" in path.name.lower()[-7:] else 3]:
        if kind.may_contain_header(block):
            header = kind(block[: kind.sizeof_hdr], check=False)
            header.check_fix(logger=_Silent())
            return header
    raise ValueError("it has no NIfTI header")


class _Silent:
    """nibabel would print each small repair that it makes to a header."""

    def log(self, *_: object) -> None:
        pass


def _scaled(stored: Array, header: Any) -> Array:
    slope, intercept = header.get_slope_inter()
    if slope in (None, 1) and not intercept:
        return stored
    values = np.empty(stored.shape, np.complex64 if stored.dtype.kind == "c" else np.float32)
    for index in np.ndindex(stored.shape[:2]):
        values[index] = stored[index] * np.float64(slope) + (intercept or 0)
    return values


def _units(header: Any) -> int:
    return int(header["xyzt_units"]) if isinstance(header, nibabel.Nifti1Header) else 0


def _geometry(header: Any, affine: Array | None = None) -> tuple[Array, Array]:
    affine = header.get_best_affine() if affine is None else affine
    rows = affine[:3].T * _RAS_TO_LPS * _MILLIMETRES.get(_units(header) & _SPACE_BITS, 1.0)
    if len(header.get_data_shape()) < 3 and not rows[2].any():
        rows[2] = np.cross(rows[0], rows[1]) / np.linalg.norm(np.cross(rows[0], rows[1]))
    return rows[2::-1], rows[3]


def _spm_geometry(header: Any, matrix: Path) -> tuple[Array, Array]:
    """SPM keeps the orientation of an Analyze image in a .mat file beside it."""
    streams = {"header": BytesIO(header.binaryblock), "image": BytesIO(), "mat": BytesIO(matrix.read_bytes())}
    image = nibabel.Spm2AnalyzeImage.from_file_map(nibabel.Spm2AnalyzeImage.make_file_map(streams))
    return _geometry(header, image.affine)


def _header_for(frames: Sequence[Volume]) -> Any:
    """Keep the space, units and timing of a NIfTI source, as long as the volume still lies where that says."""
    volume, source = frames[0], frames[0].header
    shape = (*volume.voxels.shape[::-1], len(frames))[: 3 + (len(frames) > 1)]
    is_second = isinstance(source, nibabel.Nifti2Header) or max(shape) > _LONGEST_AXIS
    header: Any = (nibabel.Nifti2Header if is_second else nibabel.Nifti1Header)(endianness="<")
    if isinstance(source, nibabel.Nifti1Header):
        given = (*source.get_data_shape(), 1, 1)
        has_moved = not np.allclose(np.vstack(_geometry(source)), np.vstack([volume.steps, volume.origin]))
        if given[:3] == shape[:3] and math.prod(given[3:]) == len(frames) and not has_moved:
            for field in _KEPT:
                header[field] = source[field]
            return header
    affine = np.eye(4)
    affine[:3] = (np.vstack([volume.steps[::-1], volume.origin]) * _RAS_TO_LPS).T
    header.set_data_shape(shape)
    header.set_sform(affine, "scanner")
    header.set_qform(affine, "scanner")
    header.set_xyzt_units("mm", "sec")
    header["pixdim"][4] = volume.time_step if len(frames) > 1 else 0
    return header
