"""What ITK passes over in silence in a NIfTI file."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from taskdenoise.core.errors import InputError

_FLOATS = {"16": "f4", "32": "f4", "64": "f8", "1792": "f8"}  # by datatype code, complex ones included
_BLOCK_BYTES = 1 << 24


def check_nifti(reader: sitk.ImageFileReader, path: Path, name: str) -> None:
    _check_one_geometry(reader, name)
    try:
        _check_voxels(reader, path, name)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} cannot be read: it is cut off or damaged. Copy it again.") from error


def _check_voxels(reader: sitk.ImageFileReader, path: Path, name: str) -> None:
    """ITK turns missing voxels and NaN into zeros, which in CT is water."""
    left = math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    floats = _FLOATS.get(reader.GetMetaData("datatype"))
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        order = "<" if file.read(1) != b"\0" else ">"
        file.seek(int(float(reader.GetMetaData("vox_offset"))))
        while left:
            wanted = min(left, _BLOCK_BYTES)
            if len(block := file.read(wanted)) < wanted:
                raise EOFError
            if floats and not np.isfinite(np.frombuffer(block, order + floats)).all():
                raise InputError(f"{name} holds NaN or infinite values. Replace them, with -1000 for air in CT.")
            left -= wanted


def _check_one_geometry(reader: sitk.ImageFileReader, name: str) -> None:
    """The file has two. Most programs take the sform, but ITK does not always."""
    keys = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    if int(keys.get("qform_code", 0)) and int(keys.get("sform_code", 0)):
        sform = np.array([keys[f"srow_{axis}"].split() for axis in "xyz"], float)
        n = min(reader.GetDimension(), 3)
        columns = (np.reshape(reader.GetDirection(), (reader.GetDimension(), -1)) * reader.GetSpacing())[:n, :n]
        used = np.column_stack([columns, reader.GetOrigin()[:n]]) * np.array([[-1], [-1], [1]])[:n]
        if not np.allclose(used, sform[:n, [*range(n), 3]], atol=0.01):
            raise InputError(
                f"The qform and sform of {name} put it in different places. "
                "Copy the right one over the other, for example with fslorient -copysform2qform."
            )
