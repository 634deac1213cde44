"""A user's hands: real X mouse and key events, for the test host and for the application."""

import subprocess
import time
from abc import ABC, abstractmethod


class Mouse(ABC):
    @abstractmethod
    def wait(self, seconds):
        """Let the window run."""

    @abstractmethod
    def rectangle(self, widget):
        """Scroll a widget into view, and return its left, top, width and height on the screen."""

    @abstractmethod
    def view(self, label): ...

    @abstractmethod
    def errors(self):
        """Return what has gone wrong in slots and observers."""

    def wait_until(self, condition, seconds=120, every=0.005):
        deadline = time.monotonic() + seconds
        while not condition():
            assert not self.errors(), self.errors()
            assert time.monotonic() < deadline, "timed out"
            self.wait(every)

    def mouse(self, *words):
        subprocess.run(["xdotool", *map(str, words)], check=True)
        self.wait(0.08)

    def point_at(self, widget, across=0.5, down=0.5):
        self.wait(0.03)
        left, top, width, height = self.rectangle(widget)
        self.mouse("mousemove", left + round(across * width), top + round(down * height))

    def click(self, widget, across=0.5, down=0.5):
        assert widget.isEnabled(), widget.property("toolTip")
        while True:  # a message may move the widget while the mouse is on its way
            before = self.rectangle(widget)
            self.point_at(widget, across, down)
            if before == self.rectangle(widget):
                break
        self.mouse("click", 1)

    def tick(self, box):
        self.click(box, across=8 / self.rectangle(box)[2])

    def expand(self, section):
        if section.collapsed:
            self.click(section, 0.1, 10 / self.rectangle(section)[3])

    def drag(self, widget, start, end):
        self.point_at(widget, *start)
        self.mouse("mousedown", 1)
        for share in (0.3, 0.6, 1):
            self.point_at(widget, *(a + share * (b - a) for a, b in zip(start, end, strict=True)))
        self.mouse("mouseup", 1)

    def scroll(self, label, notches):
        self.point_at(self.view(label))
        for _ in range(abs(notches)):
            self.mouse("click", 4 if notches > 0 else 5)

    def place(self, button, label, across, down):
        """Press a button that starts placing, and click in a view."""
        self.click(button)
        self.point_at(self.view(label), across + 0.02, down)
        self.click(self.view(label), across, down)
