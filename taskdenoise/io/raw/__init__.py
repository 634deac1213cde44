"""Raw MRI files. Each reader returns one `Volume` of [coil, z, y, x] or [z, y, x] images for every frame."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from taskdenoise.core.errors import InputError, option
from taskdenoise.core.volume import Volume, check_placed

_READERS = {
    ".npy": "containers.read_array",
    ".npz": "containers.read_array",
    ".mat": "containers.read_array",
    ".cfl": "containers.read_array",
    ".h5": "hdf5.read_hdf5",
    ".hdf5": "hdf5.read_hdf5",
    ".mrd": "hdf5.read_hdf5",
    ".dat": "twix.read_twix",
}
RAW_SUFFIXES = tuple(_READERS)


class UnusedHintError(InputError):
    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


@dataclass(frozen=True)
class ArrayHints:
    """What a bare array cannot say about itself, and how k-space is read."""

    axes: str | None = None
    domain: str | None = None
    variable: str | None = None
    spacing: Sequence[float] | None = None
    """In mm, along x, y and z."""
    calibration: str | None = None
    """Another array of the same file, or another file, that holds a separate calibration scan."""
    zero_fill: bool = False
    """Whether to leave the missing side of partial Fourier empty, even where completing it would help."""

    def refuse(self, path: Path, *names: str) -> None:
        """An option that this file has no use for must not pass as if it had been obeyed."""
        if given := [name for name in names if getattr(self, name)]:
            message = f'{option(given[0])} does not apply to "{path.name}", which describes itself. Leave it out.'
            raise UnusedHintError(message, given)


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in _READERS and not path.is_dir()


def raw_files(path: Path) -> list[Path]:
    """Return a raw file with the header that BART keeps beside it."""
    header = path.with_suffix(".hdr")
    return [path, header] if path.suffix.lower() == ".cfl" and header.is_file() else [path]


def read_raw(path: Path, hints: ArrayHints) -> list[Volume]:
    module, function = _READERS[path.suffix.lower()].split(".")
    try:
        reader = getattr(import_module(f"{__name__}.{module}"), function)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of arithmetic on bad values, which are refused
            frames: list[Volume] = reader(path, hints)
    except (InputError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        raise InputError(f'Reading "{path.name}" needs the package {error.name}: pip install {error.name}') from error
    except Exception as error:  # each library fails in its own way on a damaged or foreign file
        raise InputError(f'"{path.name}" cannot be read as a {path.suffix} file: {str(error)[:200]}') from error
    for frame in frames:
        check_placed(frame)
    return frames
