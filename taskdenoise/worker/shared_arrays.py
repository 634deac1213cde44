"""Arrays that the application and the worker both see, in one mapping that only the user can read."""

import math
import mmap
import secrets
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError

_COPY_STEP_BYTES = 2 << 20
_IN_MEMORY = "/dev/shm"  # Linux writes other files out to disk, which slows the first pass by a tenth


class SharedArrays:
    """Zeroed arrays by name. Pass `address` to the worker, and call `unlink` once it has attached."""

    def __init__(self, layout: Mapping[str, tuple[Sequence[int], DTypeLike]]) -> None:
        places, size = {}, 0
        for name, (shape, dtype) in layout.items():
            places[name] = (size, [int(n) for n in shape], np.dtype(dtype).str)
            size += -(-math.prod(shape) * np.dtype(dtype).itemsize // mmap.PAGESIZE) * mmap.PAGESIZE
        self._linked = ExitStack()
        name, memory = _create(size, self._linked)
        self.address = {"path": name, "size": size, "places": places}
        self.arrays = _arrays_in(memory, places)

    def unlink(self) -> None:
        """The arrays stay valid, and the system frees them when both processes have let go, even by a crash."""
        self._linked.close()


def attach(address: Mapping[str, Any]) -> dict[str, Array]:
    return _arrays_in(_open(address["path"], address["size"]), address["places"])


def copy_in_steps(target: Array, source: Array) -> Iterator[None]:
    """Copy, pausing every few milliseconds."""
    if source.nbytes <= _COPY_STEP_BYTES or source.ndim == 1:
        target[...] = source
        yield
    elif (rows := _COPY_STEP_BYTES // source[0].nbytes) >= 1:
        for start in range(0, len(source), rows):
            target[start : start + rows] = source[start : start + rows]
            yield
    else:
        for index in range(len(source)):
            yield from copy_in_steps(target[index], source[index])


if sys.platform == "win32":  # named memory, because Windows sizes a file by writing out its zeros

    def _create(size: int, linked: ExitStack) -> tuple[str, mmap.mmap]:
        name = f"taskdenoise-{secrets.token_hex(16)}"
        try:
            return name, mmap.mmap(-1, size, name)
        except OSError as error:
            raise MemoryError from error

    def _open(name: str, size: int) -> mmap.mmap:
        with closing(SharedMemory(name)):  # raises if the memory is gone, where `mmap` would make new zeros
            return mmap.mmap(-1, size, name)

else:

    def _create(size: int, linked: ExitStack) -> tuple[str, mmap.mmap]:
        fits_in_memory = Path(_IN_MEMORY).is_dir() and shutil.disk_usage(_IN_MEMORY).free > 3 * size
        folder = _IN_MEMORY if fits_in_memory else tempfile.gettempdir()
        if shutil.disk_usage(folder).free < 1.05 * size:  # writing to a mapping on a full disk would crash
            raise InputError(f'This needs {size / 1e9:.1f} GB free in "{folder}". Free some space, or crop the volume.')
        file = linked.enter_context(tempfile.NamedTemporaryFile(prefix="taskdenoise-", dir=folder))  # noqa: SIM115
        file.truncate(size)
        return file.name, mmap.mmap(file.fileno(), size)

    def _open(name: str, size: int) -> mmap.mmap:
        with Path(name).open("r+b") as file:
            return mmap.mmap(file.fileno(), size)


def _arrays_in(memory: mmap.mmap, places: Mapping[str, Any]) -> dict[str, Array]:
    whole = np.frombuffer(memory, np.uint8)
    # Letting go of a large mapping can take a second, so it is left to a thread.
    release = threading.Timer(1.0, memory.close)
    release.daemon = True
    weakref.finalize(whole, release.start).atexit = False
    return {name: np.ndarray(shape, dtype, whole, offset) for name, (offset, shape, dtype) in places.items()}
