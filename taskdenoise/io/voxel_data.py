"""The voxels behind the header of an NRRD, NIfTI or MetaImage file.

The formats' own libraries allocate what a header claims before they look at the file, and some stop short of the
checksum that ends a compressed stream. Here memory grows only with what the file holds, and the stream is read out.
"""

import bz2
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from isal import igzip_lib

from taskdenoise.core.arrays import Array

_BLOCK_BYTES = 1 << 20
_SPARE_BYTES = 2  # such as a final line break

Encoding = Literal["raw", "text", "deflate", "bzip2"]


@dataclass(frozen=True)
class Storage:
    files: Sequence[Path]
    """Each holds an equal share of the voxels."""
    encoding: Encoding = "raw"
    start: int = 0
    """Where the encoded stream begins in each file."""
    lines: int = 0
    """To skip after `start`."""
    skip: int = 0
    """Decoded bytes before the voxels; -1 if the voxels are simply the last bytes."""
    may_go_on: bool = False
    """Whether other data may follow the voxels."""


def read_voxels(storage: Storage, kind: np.dtype, shape: Sequence[int]) -> Array:
    """Return an array of that shape in native byte order. Raises `ValueError` with the cause."""
    count, uneven = divmod(math.prod(shape), len(storage.files))
    if uneven:
        raise ValueError(f"its voxels do not divide among its {len(storage.files)} data files")
    parts = [_read_part(path, storage, kind, count) for path in storage.files]
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return values.reshape(shape).astype(kind.newbyteorder("="), copy=False)


def write_voxels(file: BinaryIO, arrays: Sequence[Array]) -> None:
    """Write arrays one after another, little-endian, without a copy of the whole."""
    for array in arrays:
        for part in array:
            file.write(np.ascontiguousarray(part, part.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data)


def _read_part(path: Path, storage: Storage, kind: np.dtype, count: int) -> Array:
    if not path.is_file():
        raise ValueError(f'its data file "{path.name}" is missing')
    wanted, size, skip = count * kind.itemsize, path.stat().st_size, storage.skip
    if skip < -1 or not 0 <= storage.start <= size:
        raise ValueError("it is cut off or damaged")
    with path.open("rb") as file:
        file.seek(storage.start)
        if not all(file.readline() for _ in range(storage.lines)):
            raise ValueError("it is cut off")
        if storage.encoding == "text":
            values = np.array(file.read()[max(skip, 0) :].replace(b",", b" ").split(), float)
            _check_length(len(values) - count, storage, spare=0)
            return values[:count].astype(kind)
        if storage.encoding == "raw":
            left = size - file.tell() - wanted
            _check_length(left - max(skip, 0), storage)
            return np.fromfile(file, kind, count, offset=left if skip < 0 else skip)
        data, excess = bytearray(), 0
        for block in _inflated(file, storage.encoding):
            data += block
            if (over := len(data) - wanted - max(skip, 0)) > 0:
                _check_length(excess := excess + over, storage)
                del data[slice(over) if skip < 0 else slice(-over, None)]
        _check_length(len(data) - wanted - max(skip, 0), storage)
        return np.frombuffer(data, kind, count, max(skip, 0))


def _check_length(excess: int, storage: Storage, spare: int = _SPARE_BYTES) -> None:
    if excess < 0:
        raise ValueError("it is cut off, and holds fewer voxels than its header gives")
    if excess > spare and not (storage.may_go_on or storage.skip < 0):
        raise ValueError("it is damaged, and holds more voxels than its header gives")


def _inflated(file: BinaryIO, encoding: Encoding) -> Iterator[bytes]:
    """Parallel compressors write several streams in a row."""
    waiting = file.read(_BLOCK_BYTES)
    while waiting.strip(b"\0\r\n"):
        wrapper = igzip_lib.DECOMP_GZIP if waiting.startswith(b"\x1f") else igzip_lib.DECOMP_ZLIB
        stream = bz2.BZ2Decompressor() if encoding == "bzip2" else igzip_lib.IgzipDecompressor(wrapper)
        while not stream.eof:
            if stream.needs_input and not waiting and not (waiting := file.read(_BLOCK_BYTES)):
                raise ValueError("it is cut off")
            try:
                yield stream.decompress(waiting, 4 * _BLOCK_BYTES)
            except (OSError, igzip_lib.IsalError) as error:  # type: ignore[misc]
                raise ValueError("its compressed data are damaged") from error
            waiting = b""
        waiting = stream.unused_data + file.read(_BLOCK_BYTES)
