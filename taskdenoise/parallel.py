"""Spreading slices over the CPU's cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch

from taskdenoise.arrays import Progress

_MOST_THREADS = 8  # each holds a slice's activations


@contextmanager
def slice_threads() -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """Yield a pool, and its size, whose threads each run torch on one core.

    That scales better than torch's own threads, which also slow to a crawl when another program takes a core.
    """
    before = torch.get_num_threads()
    count = min(before, _MOST_THREADS)
    try:
        with ThreadPoolExecutor(count, initializer=_use_one_core) as pool:
            yield pool, count
    finally:
        torch.set_num_threads(before)  # also the default for threads to come


def for_each_slice(work: Callable[[int], object], count: int, progress: Progress | None = None) -> None:
    """Call `work` with every index. Progress is reported on the calling thread."""
    waiting, done = iter(range(count)), 0
    running: set[Future[object]] = set()
    with slice_threads() as (pool, threads):
        while done < count:
            running |= {pool.submit(work, index) for index in islice(waiting, threads + 1 - len(running))}
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for future in finished:
                future.result()
                done += 1
                if progress:
                    progress(done, count)


def keep_freed_memory() -> None:
    """Free one large block. glibc then keeps blocks up to that size, instead of faulting in every layer's anew."""
    np.empty(31 << 20, np.uint8)


def _use_one_core() -> None:
    torch.get_num_threads()  # torch sets a thread's count on first use, which would undo the next line
    torch.set_num_threads(1)
