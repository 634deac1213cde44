"""Parsing a file in a child process, since HDF5 and SciPy can crash, spin or take gigabytes on a damaged one."""

import faulthandler
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from taskdenoise.core.errors import InputError

if sys.platform == "linux":
    import resource

_LARGEST_FILE_BYTES = 2**28  # what is parsed exists twice while it crosses
_BYTES_A_SECOND = 500_000  # far slower than any sound file is parsed
_SPARE_BYTES, _BEST_COMPRESSION = 2**28, 1100


def isolated[Result](parse: Callable[[], Result], path: Path) -> Result:
    """Return what `parse` does. A fork is safe only on Linux and in the main thread; elsewhere this simply calls it."""
    size = path.stat().st_size
    if sys.platform == "linux" and threading.current_thread() is threading.main_thread() and size < _LARGEST_FILE_BYTES:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            _serve(parse, size, writer)
        os.close(writer)
        try:
            with os.fdopen(reader, "rb") as pipe:
                outcome: Result | Exception = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            outcome = InputError(f'"{path.name}" cannot be read: it is damaged. Copy it again.')
        finally:
            with suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome
    return parse()


def _serve(parse: Callable[[], object], size: int, writer: int) -> None:
    """Send back the result or the error, and exit. A child that runs out of its time or memory sends nothing."""
    assert sys.platform == "linux"
    try:
        faulthandler.disable()
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, 1 + size / _BYTES_A_SECOND)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError, ValueError):  # if a tighter limit is in force
            used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + _SPARE_BYTES + _BEST_COMPRESSION * size,) * 2)
        try:
            outcome = parse()
        except MemoryError:
            return
        except Exception as error:
            outcome = error if isinstance(error, InputError) else ValueError(str(error))
        with os.fdopen(writer, "wb") as pipe:
            pickle.dump(outcome, pipe, protocol=5)
    finally:
        os._exit(0)
