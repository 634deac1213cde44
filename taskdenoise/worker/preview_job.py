"""The worker's side of a live preview: it keeps every slice up to date, nearest to the screen first."""

import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Mask
from taskdenoise.core.planes import Planes
from taskdenoise.denoisers.interface import Maps
from taskdenoise.denoisers.settings import SETTINGS, Settings
from taskdenoise.runtime.parallel import slice_threads
from taskdenoise.worker.channel import Channel
from taskdenoise.worker.preview_sources import Source
from taskdenoise.worker.preview_state import PreviewState
from taskdenoise.worker.shared_arrays import attach

_TURN_SECONDS = 0.02


@dataclass(eq=False)
class _Run:
    """The heavy step for consecutive slices. It advances one slice a task, so the slice on screen can cut in."""

    maps: Iterator[Maps]
    remaining: range
    key: int


def run(channel: Channel, modality: str, address: dict[str, Any], planes: dict[str, Any], name: str) -> None:
    arrays = attach(address)
    channel.say(attached=True)
    state, source = PreviewState(arrays), Source(arrays, Planes(**planes), name)
    running: dict[Future[None], int] = {}
    runs: list[_Run] = []
    told: dict[str, Any] = {}

    def update(index: int, heavy: _Run | None, settings: Settings, number: int) -> None:
        if heavy:
            maps = next(heavy.maps)
            if state.output_key[index] != heavy.key:
                state.store(index, maps, settings, heavy.key)
            heavy.remaining = heavy.remaining[1:]
        if state.finished_for[index] != number:
            state.finished_for[index] = 0
            if state.finish(index, settings, number):
                state.finished_for[index] = number

    with slice_threads() as (pool, threads):
        while True:
            channel.check()
            if (wanted := channel.latest) and wanted["number"] == state.newest[0]:
                settings, key, focus = SETTINGS[modality](**wanted["settings"]), wanted["key"], int(state.focus[0])
                arrived = source.prepare(settings, state.loaded > 0, wanted["frame"], channel.progress)
                if (news := {**source.news(settings), "key": key}) != told:
                    channel.say(**(told := news))
                # Read once, since a task that ends now moves its run on.
                spans = {each: span for each in runs if each.key == key and (span := each.remaining)}
                runs, heads = list(spans), {span[0]: each for each, span in spans.items()}
                is_stored = state.output_key == key
                unclaimed = arrived & ~is_stored
                for span in spans.values():
                    unclaimed[span.start : span.stop] = False
                ready = is_stored & (state.finished_for != wanted["number"])
                # At first the window is still busy, and leaves one core at most.
                if not (channel.urgent or (arrived[focus] and not state.output_key.any())):
                    ready |= unclaimed
                    ready[list(heads)] = True
                ready[focus] |= arrived[focus] and not is_stored[focus]
                ready[list(running.values())] = False
                for index in state.by_distance(np.flatnonzero(ready))[: threads + 1 - len(running)].tolist():
                    # One thread more than cores would delay the slice on screen, so the last only queues light work.
                    is_free = len(running) < threads
                    heavy = heads.get(index) if is_free else None
                    if not heavy and not is_stored[index]:
                        if not (is_free and (unclaimed[index] or index == focus)):
                            continue
                        span = _span_from(index, focus, unclaimed, source.run_length(settings))
                        heavy = _Run(source.analysis(settings).maps(span, settings), span, key)
                        unclaimed[span.start : span.stop], index = False, span[0]
                        runs.append(heavy)
                    if index not in running.values():
                        running[pool.submit(update, index, heavy, settings, wanted["number"])] = index
            if not running:
                time.sleep(_TURN_SECONDS)
            for future in wait(running, _TURN_SECONDS, FIRST_COMPLETED).done:
                del running[future]
                future.result()


def _span_from(index: int, focus: int, unclaimed: Mask, longest: int) -> range:
    """Return the unclaimed slices from `index` on, away from the screen. The slice on screen goes alone."""
    if index == focus:
        return range(index, index + 1)
    onward = (unclaimed[index:] if index > focus else unclaimed[index::-1])[:longest]
    count = len(onward) if onward.all() else int(onward.argmin())
    return range(index, index + count) if index > focus else range(index - count + 1, index + 1)
