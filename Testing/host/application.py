"""Stands in for slicer.app and the main window, and loads module files as Slicer does."""

import importlib
import sys
import time
import types
from pathlib import Path

import slicer
import slicer.util
from PySide6.QtCore import Property, QObject, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QComboBox, QHBoxLayout, QScrollArea, QStackedWidget, QVBoxLayout, QWidget

from Testing.host import i18n, packaging, qt, sample_data, scripted_module, widgets
from Testing.host.scene import Scene
from Testing.host.views import Views

ROOT = Path(__file__).resolve().parents[2]
CHECKOUT_FOLDERS = (ROOT / "SigmaDenoise", ROOT / "SNACDL")


class qSlicerApplication(QObject):
    startupCompleted, aboutToQuit = Signal(), Signal()
    applicationName = Property(str, lambda self: "Slicer")
    slicerUserSettingsFilePath = Property(str, lambda self: str(self._host.folder / "Slicer.ini"))

    def applicationLogic(self):
        return self._host.scene.logic

    def moduleManager(self):
        return types.SimpleNamespace(module=self._host.modules.get)

    def topLevelWidgets(self):
        return [self._host.window]

    def testingEnabled(self):
        return False

    def processEvents(self):
        QApplication.processEvents()

    def sendPostedEvents(self):
        QApplication.sendPostedEvents()

    def layoutManager(self):
        views = self._host.views
        return types.SimpleNamespace(
            sliceWidget=lambda name: qt.wrap(views.slice_view(name)),
            viewWidget=lambda node: qt.wrap(views.by_node.get(node)),
        )

    def userSettings(self):
        stored = self._host.settings
        return types.SimpleNamespace(contains=stored.__contains__, value=stored.get, setValue=stored.__setitem__)


class qSlicerScriptedLoadableModuleWidget(QWidget):
    isEntered = Property(bool, lambda self: self._is_entered)
    _is_entered = False

    def self(self):
        return self._python


class qSlicerScriptedLoadableModule:
    __slots__ = (
        "_code",
        "_widget",
        "acknowledgementText",
        "categories",
        "contributors",
        "helpText",
        "icon",
        "name",
        "title",
    )

    def __init__(self, name):
        self.name, self.icon, self._widget, self._code = name, QIcon(), None, importlib.import_module(name)
        getattr(self._code, name)(self)

    def widgetRepresentation(self):
        if not self._widget:
            self._widget = qSlicerScriptedLoadableModuleWidget()
            QVBoxLayout(self._widget).setContentsMargins(0, 0, 0, 0)
            self._widget._python = getattr(self._code, f"{self.name}Widget")(qt.wrap(self._widget))
            self._widget._python.setup()
        return qt.wrap(self._widget)


class qSlicerMainWindow(QWidget):
    def moduleSelector(self):
        return types.SimpleNamespace(selectModule=self._host.select)


class Host:
    """One for each process, since Slicer's names are global."""

    def __init__(self, folder, module_folders=CHECKOUT_FOLDERS):
        self.application = QApplication.instance() or QApplication([])
        self.folder, self.scene, self.modules, self.current = folder, Scene(folder), {}, None
        self.settings = {}
        self._stand_in()
        self._build_window()
        self.scene.layout_logic.GetLayoutNode().SetViewArrangement(
            slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView
        )
        started = time.perf_counter()
        for path in (path for module_folder in module_folders for path in sorted(Path(module_folder).glob("*.py"))):
            sys.path.insert(0, str(path.parent))
            self.modules[path.stem] = qSlicerScriptedLoadableModule(path.stem)
            self._selector.addItem(self.modules[path.stem].icon, path.stem)
        qt.unwrap(slicer.app).startupCompleted.emit()
        self.loading_seconds = time.perf_counter() - started

    def select(self, name):
        """Switch modules, and return the new one's panel. None stands for some other module."""
        if self.current:
            self.current._is_entered = False
            self.current._python.exit()
        self.current = name and qt.unwrap(self.modules[name].widgetRepresentation())
        if not self.current:
            return None
        self._pages.setCurrentIndex(self._pages.addWidget(self.current))
        self._selector.setCurrentText(name)
        self.current._is_entered = True
        self.current._python.enter()
        return self.current._python.panel

    def load(self, path):
        return self.scene.load(path)

    def save_scene(self, path):
        assert slicer.mrmlScene.WriteToMRB(str(path))

    def load_scene(self, path):
        assert slicer.mrmlScene.ReadFromMRB(str(path), False)

    def quit(self):
        """Do what Slicer does as its window closes, and return the layout that its next start would take."""
        self.select(None)
        self.settings["MainWindow/layout"] = self.scene.layout_logic.GetLayoutNode().GetViewArrangement()
        qt.unwrap(slicer.app).aboutToQuit.emit()
        return self.settings["MainWindow/layout"]

    def close(self):
        self.views.timer.stop()
        for module in self.modules.values():
            if module._widget:
                module._widget._python.cleanup()

    def _stand_in(self):
        qt.custom_widgets[:] = [
            widgets.qMRMLWidget,
            widgets.qMRMLNodeComboBox,
            widgets.qMRMLCheckableNodeComboBox,
            widgets.ctkSliderWidget,
            widgets.ctkCollapsibleButton,
        ]
        ctk = types.ModuleType("ctk")
        ctk.ctkMessageBox = qt.proxy_class(widgets.ctkMessageBox)
        sys.modules |= {
            "qt": qt,
            "ctk": ctk,
            "SampleData": sample_data,
            "slicer.ScriptedLoadableModule": scripted_module,
            "slicer.packaging": packaging,
            "slicer.i18n": i18n,
        }
        slicer.packaging, slicer.modules = packaging, types.SimpleNamespace()
        slicer.qSlicerScriptedLoadableModuleWidget = qt.proxy_class(qSlicerScriptedLoadableModuleWidget)
        app = qSlicerApplication()
        app._host, slicer.app = self, qt.wrap(app)

    def _build_window(self):
        self.window = qSlicerMainWindow(objectName="qSlicerMainWindow", windowTitle="TaskDenoise test host")
        self.window._host = self
        self._selector, self._pages, self.views = QComboBox(), QStackedWidget(), Views(self.scene)
        self._selector.textActivated.connect(self.select)
        self.scroll = QScrollArea(widgetResizable=True)
        self.scroll.setWidget(self._pages)
        self.scroll.setFixedWidth(450)
        side, row = QVBoxLayout(), QHBoxLayout(self.window)
        side.addWidget(self._selector)
        side.addWidget(self.scroll)
        row.addLayout(side)
        row.addWidget(self.views, 1)
        self.window.setGeometry(0, 0, 1600, 900)
        self.window.show()
        self.application.processEvents()
