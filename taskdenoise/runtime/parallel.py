"""Spreading slices over the CPU's cores."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice, pairwise

import numpy as np
import torch

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.blas import one_blas_thread

_MOST_THREADS = 8  # each holds a slice's activations
_changing_threads = threading.Lock()


def thread_count() -> int:
    return min(torch.get_num_threads(), _MOST_THREADS)


@contextmanager
def slice_threads() -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """Yield a pool, and its size, whose threads each run torch on one core.

    That scales better than torch's own threads, which also slow to a crawl when another program takes a core.
    """
    with _changing_threads:
        before = torch.get_num_threads()
        count = thread_count()
        pool, all_started = ThreadPoolExecutor(count), threading.Barrier(count)
        wait([pool.submit(_use_one_core, all_started) for _ in range(count)])
        torch.set_num_threads(before)  # each of those calls also set the default for threads to come
    with one_blas_thread(), pool:
        yield pool, count


def for_each_slice(work: Callable[[int], object], count: int, progress: Progress | None = None) -> None:
    """Call `work` with every index. Progress is reported on the calling thread."""
    advance_streams(((map(work, [index]), 1) for index in range(count)), count, progress)


def runs_of(count: int, longest: int) -> list[range]:
    """Split slices into runs of about equal length."""
    return [
        range(*ends) for ends in pairwise(np.linspace(0, count, 1 - (-count // longest)).round().astype(int).tolist())
    ]


def advance_streams(streams: Iterable[tuple[Iterator[object], int]], total: int, progress: Progress | None) -> None:
    """Advance each iterator by its number of steps, several iterators at a time. Progress counts steps."""
    waiting, done = iter(streams), 0
    running: dict[Future[object], tuple[Iterator[object], int]] = {}
    with slice_threads() as (pool, threads):
        while done < total:
            for stream, steps in islice(waiting, threads + 1 - len(running)):
                running[pool.submit(next, stream)] = stream, steps
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                stream, steps = running.pop(future)
                if steps > 1:
                    running[pool.submit(next, stream)] = stream, steps - 1
                done += 1
                if progress:
                    progress(done, total)


def copy_slices(target: Array, source: Array) -> None:
    for_each_slice(lambda index: np.copyto(target[index], source[index]), len(source))


def keep_freed_memory() -> None:
    """Free one large block. glibc then keeps blocks up to that size, instead of faulting in every layer's anew."""
    np.empty(31 << 20, np.uint8)


def _use_one_core(all_started: threading.Barrier) -> None:
    torch.get_num_threads()  # torch sets a thread's count on first use, which would undo the next line
    torch.set_num_threads(1)
    all_started.wait()
