"""The application's end of the worker: JSON lines over its standard streams, polled and never waited for."""

import itertools
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

type Message = dict[str, Any]

_ENTRY = Path(__file__).with_name("entry.py")
CANNOT_RUN = 70
"""The worker's exit code after an error of its own. Slicer's launcher turns every signal into 1."""


class JobFailed(Exception):
    """The message gives the cause, for the user."""


class Job:
    def __init__(self, worker: "Worker", number: int) -> None:
        self._worker, self._number = worker, number
        self.inbox: list[Message] = []
        self.finished = False

    def send(self, update: Message) -> None:
        self._worker.write({"job": self._number, "update": update})

    def cancel(self) -> None:
        self._worker.write({"job": self._number, "cancel": True})
        self._worker.jobs.pop(self._number, None)

    def poll(self) -> Iterator[Message]:
        """Yield what the job has said since the last call. Raises `JobFailed`."""
        self._worker.read()
        while self.inbox:
            message = self.inbox.pop(0)
            if "error" in message or "finished" in message:
                self.finished = True
                self._worker.jobs.pop(self._number, None)
            if "error" in message:
                absent = message.get("missing_module")
                raise JobFailed(message["error"]) from (ModuleNotFoundError(name=absent) if absent else None)
            yield message


class Worker:
    """Starts its process when first needed, and again after that has died."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self.jobs: dict[int, Job] = {}
        self._numbers = itertools.count()
        self._unread = b""
        self._log: IO[bytes] | None = None

    def warm_up(self) -> None:
        self.read()
        if self.process:
            return
        self._log, self._unread = tempfile.TemporaryFile(), b""  # noqa: SIM115 - lives as long as the process
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(_ENTRY)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self.process.stdout
        os.set_blocking(self.process.stdout.fileno(), False)

    def start(self, kind: str, arguments: Message) -> Job:
        self.warm_up()
        number = next(self._numbers)
        job = self.jobs[number] = Job(self, number)
        self.write({"job": number, "start": kind, "arguments": arguments})
        return job

    def write(self, message: Message) -> None:
        if self.process and self.process.stdin:
            with suppress(OSError):  # `read` reports a process that has died
                self.process.stdin.write(json.dumps(message).encode() + b"\n")

    def read(self) -> None:
        if not (self.process and self.process.stdout):
            return
        code = self.process.poll()
        *lines, self._unread = (self._unread + (self.process.stdout.read() or b"")).split(b"\n")
        for message in map(json.loads, lines):
            if job := self.jobs.get(message.pop("job")):
                job.inbox.append(message)
        if code is not None:
            self.stop(self._cause_of_death(code))

    def stop(self, reason: str = "The worker process was stopped.") -> None:
        """Closing its input ends it. Killing would only reach Slicer's launcher, and leave the child alive."""
        for job in self.jobs.values():
            job.inbox.append({"error": reason})
        self.jobs.clear()
        if self.process:
            for stream in (self.process.stdin, self.process.stdout, self._log):
                assert stream
                stream.close()
            self.process = None

    def _cause_of_death(self, code: int) -> str:
        assert self._log
        self._log.seek(0)
        printed = self._log.read().decode(errors="replace").strip()
        logging.info("TaskDenoise's worker process ended with code %d. It printed:\n%s", code, printed)
        if code == CANNOT_RUN:
            return " ".join(["The worker process cannot run.", *printed.splitlines()[-1:]])
        return "The worker process was killed or crashed, most often for lack of memory. Crop the volume, or try again."


shared_worker = Worker()
