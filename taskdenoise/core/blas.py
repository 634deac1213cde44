"""NumPy's own threads, which make small matrix products many times slower while other threads are at work."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock, _limit = threading.Lock(), ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so it is lifted when the last job ends."""
    from threadpoolctl import threadpool_limits  # the panels load this before it is installed

    global _users
    with _lock:
        _limit.enter_context(threadpool_limits(1, "blas"))  # each time, as another library may have been loaded
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
