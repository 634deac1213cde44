"""Raw MRI files. Each reader returns one `Volume` of [coil, z, y, x] or [z, y, x] images for every frame."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume

_READERS = {
    ".npy": "arrays.read_numpy",
    ".npz": "arrays.read_numpy",
    ".mat": "arrays.read_matlab",
    ".cfl": "arrays.read_bart",
    ".h5": "hdf5.read_hdf5",
    ".hdf5": "hdf5.read_hdf5",
    ".mrd": "hdf5.read_hdf5",
    ".dat": "twix.read_twix",
}
RAW_SUFFIXES = tuple(_READERS)


@dataclass(frozen=True)
class ArrayHints:
    """What a bare array cannot say about itself."""

    axes: str | None = None
    domain: str | None = None
    variable: str | None = None


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in _READERS and not path.is_dir()


def read_raw(path: Path, hints: ArrayHints) -> list[Volume]:
    module, function = _READERS[path.suffix.lower()].split(".")
    try:
        frames: list[Volume] = getattr(import_module(f"{__name__}.{module}"), function)(path, hints)
    except (InputError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        raise InputError(f'Reading "{path.name}" needs the package {error.name}: pip install {error.name}') from error
    except Exception as error:  # each library fails in its own way on a damaged or foreign file
        raise InputError(f'"{path.name}" cannot be read as a {path.suffix} file: {error}') from error
    return frames
