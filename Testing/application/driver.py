"""The application and its user, with the same methods as their counterparts in the test host."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import qt
import slicer
from PIL import Image

from Testing.application.launch import SCREEN
from Testing.mouse import Mouse

_LEVEL_COLUMN = 2
_NOT_OURS = (
    "QXcbConnection",  # a dialog closed on a screen with no window manager
    "and vtkSlicerMarkupsLogic with priority 0 already exists",  # on each return to a point list
)


class Application:
    def __init__(self):
        self.window = slicer.util.mainWindow()
        self.window.setGeometry(0, 0, *SCREEN)
        self.own_layout = slicer.app.layoutManager().layout
        self._log, self._complaints = slicer.app.errorLogModel(), []
        self._read = self._log.logEntryCount()

    def select(self, name):
        """Switch modules, and return the new one's panel. None stands for some other module."""
        slicer.util.selectModule(name or "Data")
        return name and slicer.util.getModuleWidget(name).panel

    def load(self, path):
        return slicer.util.loadVolume(str(path))

    def save_scene(self, path):
        assert slicer.util.saveScene(str(path))

    def load_scene(self, path):
        slicer.util.loadScene(str(path))

    def complaints(self):
        """Return the warnings and errors in Slicer's log."""
        before, self._read = self._read, self._log.logEntryCount()
        for row in range(before, self._read):
            level, text = self._log.data(self._log.index(row, _LEVEL_COLUMN)), self._log.logEntryDescription(row)
            if level in ("Warning", "Error", "Critical", "Fatal") and not any(known in text for known in _NOT_OURS):
                self._complaints.append(text)
        return self._complaints


class User(Mouse):
    def __init__(self, host):
        self.host = host

    def wait(self, seconds):
        loop = qt.QEventLoop()
        qt.QTimer.singleShot(round(1000 * seconds), lambda: loop.quit())
        loop.exec_()

    def errors(self):
        return self.host.complaints()

    def rectangle(self, widget):
        area = widget.parent()
        while area and not area.inherits("QScrollArea"):
            area = area.parent()
        if area:
            area.ensureWidgetVisible(widget, 0, 30)
        corner = widget.mapToGlobal(qt.QPoint(0, 0))
        return corner.x(), corner.y(), widget.width, widget.height

    def view(self, label):
        return (
            slicer.app.layoutManager()
            .sliceWidget(label if label in ("Red", "Green") else f"TaskDenoise{label}")
            .sliceView()
        )

    def choose(self, selector, text, stays=True):
        box = selector if selector.inherits("QComboBox") else selector.findChild(qt.QComboBox)
        self.click(box)
        self.wait(0.45)  # Qt ignores a release that comes sooner
        self.click_item(box.view(), box.model().index(box.findText(text), 0, box.rootModelIndex()))
        assert box.currentText == text or not stays

    def click_item(self, view, index):
        place = view.viewport().mapToGlobal(view.visualRect(index).center())
        self.mouse("mousemove", place.x(), place.y())
        self.mouse("click", 1)

    def drag_slider(self, slider_widget, share):
        slider = slider_widget.findChild(qt.QSlider)
        handle = 8 / slider.width
        self.drag(slider, (handle + (1 - 2 * handle) * slider.value / slider.maximum, 0.5), (share, 0.5))

    def key(self, name):
        self.host.window.activateWindow()
        self.wait(0.05)
        self.mouse("key", name)
        self.wait(0.25)

    @contextmanager
    def answering(self, *paths):
        """Give each file dialog that opens inside this block its path."""

        def answer():
            if (dialog := qt.QApplication.activeModalWidget()) and waiting:
                slicer.util.findChild(dialog, "fileNameEdit").text = str(waiting.pop(0))
                dialog.accept()

        waiting, timer = list(paths), qt.QTimer()
        timer.connect("timeout()", answer)
        timer.start(600)
        try:
            yield
            self.wait_until(lambda: not waiting, 20)
        finally:
            timer.stop()

    def pixels(self, label):
        """Return what the screen shows of a view, in grey, without the corners that hold Slicer's annotations."""
        assert self.view(label).visible
        left, top, width, height = self.rectangle(self.view(label))
        with tempfile.NamedTemporaryFile(suffix=".bmp") as file:
            self.screenshot(file.name)
            return np.array(Image.open(file.name).convert("L"), float)[
                top + 45 : top + height - 45, left : left + width
            ]

    def screenshot(self, path):
        self.wait(0.4)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        assert self.host.window.windowHandle().screen().grabWindow(0).save(str(path))
