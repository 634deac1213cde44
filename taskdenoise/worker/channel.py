"""A running job's link to the application."""

from collections.abc import Callable
from typing import Any, ClassVar

from taskdenoise.worker.client import Message


class Cancelled(Exception):
    pass


class Channel:
    urgent: ClassVar[set[int]] = set()
    """The running jobs that a preview gives way to."""

    def __init__(self, number: int, reply: Callable[[Message], None]) -> None:
        self.number, self._reply = number, reply
        self.latest: Message = {}
        """The newest update; older ones no longer matter."""
        self._cancelled = False

    def receive(self, message: Message) -> None:
        self._cancelled |= "cancel" in message
        self.latest = message.get("update", self.latest)

    def say(self, **message: Any) -> None:
        self._reply({"job": self.number, **message})

    def check(self) -> None:
        if self._cancelled:
            raise Cancelled

    def progress(self, done: int, total: int) -> None:
        self.check()
        self.say(done=done, total=total)
