"""A user at the host's window, with real X mouse events."""

from contextlib import contextmanager

import numpy as np
from PySide6.QtCore import QEventLoop, QPoint, QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QComboBox, QSlider

from Testing.host import qt
from Testing.mouse import Mouse


class User(Mouse):
    def __init__(self, host):
        self.host = host

    def wait(self, seconds):
        loop = QEventLoop()
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()

    def errors(self):
        return qt.slot_errors

    def rectangle(self, widget):
        widget = qt.unwrap(widget)
        if self.host.scroll.isAncestorOf(widget):
            self.host.scroll.ensureWidgetVisible(widget)
        corner = widget.mapToGlobal(QPoint())
        return corner.x(), corner.y(), widget.width(), widget.height()

    def choose(self, selector, text):
        box = qt.unwrap(selector).findChild(QComboBox) or qt.unwrap(selector)
        self.click(box)
        self.wait(0.45)  # Qt ignores a release that comes sooner
        items = box.view()
        place = items.viewport().mapToGlobal(items.visualRect(items.model().index(box.findText(text), 0)).center())
        self.mouse("mousemove", place.x(), place.y())
        self.mouse("click", 1)
        assert box.currentText() == text

    def drag_slider(self, slider_widget, share):
        slider = qt.unwrap(slider_widget).findChild(QSlider)
        handle = 8 / slider.width()
        self.drag(slider, (handle + (1 - 2 * handle) * slider.value() / slider.maximum(), 0.5), (share, 0.5))

    def view(self, label):
        return self.host.views.slice_view(label if label == "Red" else f"TaskDenoise{label}").canvas

    def pixels(self, label):
        """Return what the screen shows of a view, in grey."""
        self.wait(0.15)
        self.host.views.draw_all()
        view = self.view(label)
        assert view.isVisible()
        corner, screen = view.mapToGlobal(QPoint()), self.host.application.primaryScreen()
        image = screen.grabWindow(0, corner.x(), corner.y(), view.width(), view.height()).toImage()
        image = image.convertToFormat(QImage.Format_Grayscale8)
        return np.array(image.constBits(), float).reshape(image.height(), -1)[:, : image.width()]

    def key(self, name):
        self.host.window.activateWindow()
        self.wait(0.05)
        self.mouse("key", name)
        self.wait(0.15)

    @contextmanager
    def answering(self, *paths):
        """Give each file dialog that opens inside this block its path."""
        qt.QFileDialog.answers.extend(paths)
        yield

    def screenshot(self, path, height=None):
        self.wait(0.4)
        path.parent.mkdir(parents=True, exist_ok=True)
        size = self.host.window.size()
        self.host.application.primaryScreen().grabWindow(0, 0, 0, size.width(), height or size.height()).save(str(path))
