"""The worker's side of a live preview: it keeps every slice up to date, nearest to the screen first."""

import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import numpy as np

from taskdenoise.runtime.parallel import slice_threads
from taskdenoise.worker.channel import Channel
from taskdenoise.worker.preview_sources import SOURCES
from taskdenoise.worker.preview_state import SETTINGS, PreviewState, Settings
from taskdenoise.worker.shared_arrays import attach

_TURN_SECONDS = 0.02


def run(channel: Channel, kind: str, address: dict[str, Any], options: dict[str, Any]) -> None:
    arrays = attach(address)
    channel.say(attached=True)
    state, source = PreviewState(arrays), SOURCES[kind](arrays, **options)
    running: dict[Future[None], int] = {}
    told: dict[str, Any] = {}

    def update(index: int, settings: Settings, key: int, number: int) -> None:
        state.finished_for[index] = 0
        if state.output_key[index] != key:
            output = source.output(index, settings)
            state.output_key[index] = 0
            state.output[index] = output
            state.output_key[index] = key
        if state.finish(index, settings, number):
            state.finished_for[index] = number

    with slice_threads() as (pool, threads):
        while True:
            channel.check()
            if (wanted := channel.latest) and wanted["number"] == state.newest[0]:
                settings = SETTINGS[kind](**wanted["settings"])
                ready = source.prepare(settings, state.loaded > 0)
                if (news := source.news(settings)) != told:
                    channel.say(**(told := news))
                ready = ready & (state.finished_for != wanted["number"])
                # At first the window is still busy, and leaves one core at most.
                if channel.urgent or (ready[state.focus[0]] and not state.output_key.any()):
                    ready &= (np.arange(len(ready)) == state.focus[0]) | (state.output_key == wanted["key"])
                ready[list(running.values())] = False
                for index in state.by_distance(np.flatnonzero(ready))[: threads + 1 - len(running)].tolist():
                    # One thread more than cores would delay the slice on screen, so the last only queues light work.
                    if len(running) < threads or state.output_key[index] == wanted["key"]:
                        running[pool.submit(update, index, settings, wanted["key"], wanted["number"])] = index
            if not running:
                time.sleep(_TURN_SECONDS)
            for future in wait(running, _TURN_SECONDS, FIRST_COMPLETED).done:
                del running[future]
                future.result()
