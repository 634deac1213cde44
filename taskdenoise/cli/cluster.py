"""The Dask cluster that a batch runs on."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

from taskdenoise.core.errors import InputError

_MOST_LOCAL_WORKERS = 2  # each holds a whole scan, and spreads its slices over its share of the cores


@contextmanager
def dask_client(scheduler: str | None, scans: int) -> Iterator[tuple[Any, int | None]]:
    """Yield a client, with the threads that a scan may use if the cluster is our own."""
    try:
        from distributed import Client, LocalCluster
    except ModuleNotFoundError as error:
        raise InputError('Batches need Dask: pip install "dask[distributed]"') from error
    with ExitStack() as stack:
        threads = None
        with _interrupts_held():
            if not scheduler:
                workers = min(_MOST_LOCAL_WORKERS, scans)
                threads = max(1, (os.cpu_count() or 1) // workers)
                cluster = LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    memory_limit=0,
                    host="127.0.0.1",
                    silence_logs=logging.CRITICAL + 1,  # the summary says what went wrong
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                )
                scheduler = stack.enter_context(cluster).scheduler_address
        yield stack.enter_context(Client(scheduler)), threads


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C reaches every process of a terminal. Those started here inherit a deaf ear, and we stop them in order."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    pressed: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        signal.signal(signal.SIGINT, handler)
    if pressed:
        raise KeyboardInterrupt
