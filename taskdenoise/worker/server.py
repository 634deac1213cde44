"""The worker's main loop: one thread a job, until its input closes."""

import json
import os
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from importlib import import_module

from taskdenoise.core.errors import explain
from taskdenoise.worker.channel import Cancelled, Channel
from taskdenoise.worker.client import Message

_HANDLERS = {
    "preview": ("taskdenoise.worker.preview_job", "run"),
    "evaluate": ("taskdenoise.worker.jobs", "evaluate"),
    "example": ("taskdenoise.worker.jobs", "example"),
    "stability": ("taskdenoise.worker.jobs", "stability"),
    "export": ("taskdenoise.worker.jobs", "export"),
    "export_dicom": ("taskdenoise.worker.jobs", "export_dicom"),
    "load_raw": ("taskdenoise.worker.jobs", "load_raw"),
    "adapt": ("taskdenoise.worker.jobs", "adapt"),
}
_URGENT = ("evaluate", "example", "stability", "load_raw")


def serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not land among the replies
    if sys.platform != "win32":
        os.nice(10)  # the window comes first
    # Loaded before the input is read: on Windows, loading a library can deadlock with a blocked read.
    import_module("taskdenoise.worker.preview_job")
    outbox: queue.SimpleQueue[Message] = queue.SimpleQueue()

    def write_replies() -> None:
        while True:
            print(json.dumps(outbox.get()), file=replies, flush=True)

    threading.Thread(target=write_replies, daemon=True).start()
    channels: dict[int, Channel] = {}
    for message in map(json.loads, sys.stdin.buffer):
        number = message["job"]
        if "start" in message:
            channel = channels[number] = Channel(number, outbox.put)
            arguments = (message["start"], message["arguments"], channel, channels.pop)
            threading.Thread(target=_run, args=arguments, daemon=True).start()
        elif found := channels.get(number):
            found.receive(message)
    os._exit(0)  # jobs hold nothing that needs an orderly end


def _run(kind: str, arguments: Message, channel: Channel, forget: Callable[[int], object]) -> None:
    try:
        module, function = _HANDLERS[kind]
        if kind in _URGENT:
            Channel.urgent.add(channel.number)
        getattr(import_module(module), function)(channel, **arguments)
        channel.say(finished=True)
    except Cancelled:
        pass
    except Exception as error:
        traceback.print_exception(error)
        channel.say(error=explain(error))
    finally:
        Channel.urgent.discard(channel.number)
        forget(channel.number)
