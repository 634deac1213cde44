"""A user at the host's window, with real X mouse events."""

import subprocess
import time

from PySide6.QtCore import QEventLoop, QPoint, QTimer
from PySide6.QtWidgets import QComboBox, QSlider

from Testing.host import qt


class User:
    def __init__(self, host):
        self.host = host

    def wait(self, seconds):
        loop = QEventLoop()
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()

    def wait_until(self, condition, seconds=120, every=0.005):
        deadline = time.monotonic() + seconds
        while not condition():
            assert not qt.slot_errors, qt.slot_errors
            assert time.monotonic() < deadline, "timed out"
            self.wait(every)

    def mouse(self, *words):
        subprocess.run(["xdotool", *map(str, words)], check=True)
        self.wait(0.08)

    def point_at(self, widget, across=0.5, down=0.5):
        widget = qt.unwrap(widget)
        self.wait(0.03)
        if self.host.scroll.isAncestorOf(widget):
            self.host.scroll.ensureWidgetVisible(widget)
        place = widget.mapToGlobal(QPoint(round(across * widget.width()), round(down * widget.height())))
        self.mouse("mousemove", place.x(), place.y())

    def click(self, widget, across=0.5, down=0.5):
        assert qt.unwrap(widget).isEnabled(), qt.unwrap(widget).toolTip()
        while True:  # a message may move the widget while the mouse is on its way
            corner = qt.unwrap(widget).mapToGlobal(QPoint())
            self.point_at(widget, across, down)
            if corner == qt.unwrap(widget).mapToGlobal(QPoint()):
                break
        self.mouse("click", 1)

    def tick(self, box):
        self.click(box, across=8 / qt.unwrap(box).width())

    def expand(self, section):
        if section.collapsed:
            self.click(qt.unwrap(section)._header)

    def choose(self, selector, text):
        box = qt.unwrap(selector).findChild(QComboBox) or qt.unwrap(selector)
        self.click(box)
        self.wait(0.45)  # Qt ignores a release that comes sooner
        items = box.view()
        place = items.viewport().mapToGlobal(items.visualRect(items.model().index(box.findText(text), 0)).center())
        self.mouse("mousemove", place.x(), place.y())
        self.mouse("click", 1)
        assert box.currentText() == text

    def drag(self, widget, start, end):
        self.point_at(widget, *start)
        self.mouse("mousedown", 1)
        for share in (0.3, 0.6, 1):
            self.point_at(widget, *(a + share * (b - a) for a, b in zip(start, end, strict=True)))
        self.mouse("mouseup", 1)

    def drag_slider(self, slider_widget, share):
        slider = qt.unwrap(slider_widget).findChild(QSlider)
        handle = 8 / slider.width()
        self.drag(slider, (handle + (1 - 2 * handle) * slider.value() / slider.maximum(), 0.5), (share, 0.5))

    def view(self, label):
        return self.host.views.slice_view(f"TaskDenoise{label}").canvas

    def scroll(self, label, notches):
        self.point_at(self.view(label))
        for _ in range(abs(notches)):
            self.mouse("click", 4 if notches > 0 else 5)

    def screenshot(self, path, height=None):
        self.wait(0.4)
        path.parent.mkdir(parents=True, exist_ok=True)
        size = self.host.window.size()
        self.host.application.primaryScreen().grabWindow(0, 0, 0, size.width(), height or size.height()).save(str(path))
