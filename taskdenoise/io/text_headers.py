"""What the text headers of NRRD and MetaImage have in common."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

_MOST_HEADER_BYTES = 1 << 24
_LONGEST_NAME = 4096
_MOST_FILES = 20_000
_MILLIMETRES = {
    1.0: ("", "?", "???", "mm", "millimeter", "millimetre", "pixel", "voxel", "px", "none", "unknown"),
    1e3: ("m", "meter", "metre"),
    10.0: ("cm", "centimeter", "centimetre"),
    1e-3: ("um", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", "micron", "micrometer", "micrometre"),
    1e-6: ("nm", "nanometer", "nanometre"),
    25.4: ("in", "inch", "inche"),
}


def header_lines(file: BinaryIO) -> Iterator[str]:
    """Bytes that are not UTF-8 are kept as they are in the names of files."""
    while line := file.readline(_MOST_HEADER_BYTES):
        if file.tell() > _MOST_HEADER_BYTES:
            raise ValueError("its header has no end")
        yield line.decode("utf-8-sig", "surrogateescape").rstrip()


def write_header(path: Path, lines: Sequence[str]) -> None:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode("utf-8", "surrogateescape"))


def millimetres(unit: str) -> float:
    for size, names in _MILLIMETRES.items():
        if unit.strip().lower().removesuffix("s") in names and unit != "s":
            return size
    raise ValueError(f"its unit of length, {unit!r}, is none of m, cm, mm, um, nm and inch")


def named_files(value: str, following: Sequence[str], header: Path) -> list[Path]:
    """Return the data files that a detached header names: one, a LIST on the following lines, or a numbered run."""
    words, names = value.split(), [value]
    if words[0] == "LIST":
        names = [line.strip() for line in following if line.strip()]
    elif "%" in words[0] and len(words) >= 4 and not (header.parent / value).is_file():
        first, last, step = map(int, words[1:4])
        names = [words[0] % k for k in range(first, last + (1 if step > 0 else -1), step)[:_MOST_FILES]]
    if not names or any("\0" in name or len(name) > _LONGEST_NAME for name in names):
        raise ValueError("it names no data file")
    # A link to a header may have its voxels beside it, or beside its target.
    folder = header.parent if (header.parent / names[0]).exists() else Path(os.path.realpath(header)).parent
    return [folder / name for name in names]


def data_file_for(header: Path) -> Path:
    """Other readers take a name with % for a pattern, and one that starts with LIST for a list, and trim spaces."""
    stem = "".join("_" if letter in "%\r\n" else letter for letter in header.stem)
    return header.with_name(f"{'_' * stem.startswith(('LIST', ' '))}{stem}.raw")
