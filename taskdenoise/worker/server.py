"""The worker's main loop: one thread a job, until its input closes."""

import json
import os
import queue
import select
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from importlib import import_module, invalidate_caches

from taskdenoise.core.errors import explain, missing_module
from taskdenoise.worker.channel import Cancelled, Channel
from taskdenoise.worker.client import CANNOT_RUN, Message

_HANDLERS = {
    "preview": ("taskdenoise.worker.preview_job", "run"),
    "evaluate": ("taskdenoise.worker.jobs", "evaluate"),
    "write_trials": ("taskdenoise.worker.jobs", "write_trials"),
    "score_trials": ("taskdenoise.worker.jobs", "score_trials"),
    "example": ("taskdenoise.worker.jobs", "example"),
    "stability": ("taskdenoise.worker.jobs", "stability"),
    "export": ("taskdenoise.worker.jobs", "export"),
    "export_dicom": ("taskdenoise.worker.jobs", "export_dicom"),
    "noise_map": ("taskdenoise.worker.jobs", "noise_map"),
    "load_raw": ("taskdenoise.worker.jobs", "load_raw"),
    "adapt": ("taskdenoise.worker.jobs", "adapt"),
}
_URGENT = ("evaluate", "write_trials", "score_trials", "example", "stability", "noise_map", "load_raw")
_POLL_SECONDS = 0.005


def serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not land among the replies
    if sys.platform != "win32":
        os.nice(10)  # the window comes first
    outbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
    loaded = threading.Event()
    # The input is read from the start, because the window would wait on a full pipe.
    os.set_blocking(0, False)
    threading.Thread(target=_dispatch, args=(outbox.put, loaded), daemon=True).start()
    import_module("taskdenoise.worker.preview_job")
    loaded.set()
    while True:
        print(json.dumps(outbox.get()), file=replies, flush=True)


def _dispatch(reply: Callable[[Message], None], loaded: threading.Event) -> None:
    channels: dict[int, Channel] = {}
    try:
        for message in map(json.loads, _input_lines()):
            number = message["job"]
            if "start" in message:
                channel = channels[number] = Channel(number, reply)
                arguments = (message["start"], message["arguments"], channel, channels.pop, loaded)
                threading.Thread(target=_run, args=arguments, daemon=True).start()
            elif found := channels.get(number):
                found.receive(message)
    except Exception:
        traceback.print_exc()
        os._exit(CANNOT_RUN)
    os._exit(0)  # jobs hold nothing that needs an orderly end


def _input_lines() -> Iterator[bytes]:
    """Never wait inside a read: on Windows that would hang any thread that loads a library, as jobs do."""
    unread = b""
    while True:
        try:
            arrived = os.read(0, 1 << 20)
        except BlockingIOError:
            if sys.platform == "win32":
                time.sleep(_POLL_SECONDS)
            else:
                select.select([0], [], [])
            continue
        if not arrived:
            return
        *lines, unread = (unread + arrived).split(b"\n")
        yield from lines


def _run(
    kind: str, arguments: Message, channel: Channel, forget: Callable[[int], object], loaded: threading.Event
) -> None:
    try:
        loaded.wait()
        channel.check()
        invalidate_caches()  # the user may have installed a package since the last job
        module, function = _HANDLERS[kind]
        if kind in _URGENT:
            Channel.urgent.add(channel.number)
        getattr(import_module(module), function)(channel, **arguments)
        channel.say(finished=True)
    except Cancelled:
        pass
    except Exception as error:
        traceback.print_exception(error)
        channel.say(error=explain(error), missing_module=missing_module(error))
    finally:
        Channel.urgent.discard(channel.number)
        forget(channel.number)
