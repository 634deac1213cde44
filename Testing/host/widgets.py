"""Stand-ins for the CTK and qMRML widgets in the shipped .ui files."""

import vtk
from PySide6.QtCore import Property, QObject, Qt, Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QHBoxLayout, QMessageBox, QSlider, QToolButton, QWidget


def _stored(kind, name, default):
    return Property(
        kind, lambda self: vars(self).get(f"_{name}", default), lambda self, value: self._store(name, value)
    )


class _Widget(QWidget):
    def _store(self, name, value):
        setattr(self, f"_{name}", value)
        self._refresh()

    def _refresh(self):
        pass

    def _lay_out(self, *children):
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for child in children:
            row.addWidget(child)


class qMRMLWidget(QWidget):
    def setMRMLScene(self, scene):
        """Like the real one, it passes the scene on only through connections in the .ui file."""


class ctkMessageBox(QMessageBox):
    pass


class ctkCollapsibleButton(_Widget):
    text, collapsed = _stored(str, "text", ""), _stored(bool, "collapsed", False)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._header = QToolButton(self, toolButtonStyle=Qt.ToolButtonTextBesideIcon)
        self._header.clicked.connect(lambda: self._store("collapsed", not self.collapsed))
        self.setContentsMargins(0, 24, 0, 0)
        self.setMinimumHeight(24)

    def _refresh(self):
        self._header.setText(self.text)
        self._header.setArrowType(Qt.RightArrow if self.collapsed else Qt.DownArrow)
        self.setMinimumHeight(24 * self.collapsed)
        self.setMaximumHeight(24 if self.collapsed else 2**24 - 1)

    def resizeEvent(self, event):
        self._header.setGeometry(0, 0, self.width(), 24)


class ctkSliderWidget(_Widget):
    valueChanged = Signal(float)
    decimals, suffix = _stored(int, "decimals", 2), _stored(str, "suffix", "")
    spinBoxVisible = _stored(bool, "spinBoxVisible", True)
    singleStep, pageStep = _stored(float, "singleStep", 1.0), _stored(float, "pageStep", 10.0)
    minimum, maximum = _stored(float, "minimum", 0.0), _stored(float, "maximum", 99.0)
    value = Property(float, lambda self: self._box.value(), lambda self, value: self._box.setValue(value))

    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider, self._box = QSlider(Qt.Horizontal), QDoubleSpinBox()
        self._lay_out(self._slider, self._box)
        self._slider.valueChanged.connect(lambda steps: self._box.setValue(steps * self.singleStep))
        self._box.valueChanged.connect(self._on_value)

    def _refresh(self):
        self._box.setDecimals(self.decimals)
        self._box.setSuffix(self.suffix)
        self._box.setSingleStep(self.singleStep)
        self._box.setRange(self.minimum, self.maximum)
        self._slider.setRange(round(self.minimum / self.singleStep), round(self.maximum / self.singleStep))

    def _on_value(self, value):
        self._slider.blockSignals(True)
        self._slider.setValue(round(value / self.singleStep))
        self._slider.blockSignals(False)
        self.valueChanged.emit(value)


class qMRMLSortFilterProxyModel(QObject):
    hiddenNodeIDs = _stored("QStringList", "hiddenNodeIDs", ())

    def _store(self, name, value):
        setattr(self, f"_{name}", value)
        self.parent()._refresh()


class qMRMLNodeComboBox(_Widget):
    _current_changed = Signal(object)
    _signal_aliases = {"currentNodeChanged(vtkMRMLNode*)": "_current_changed"}  # noqa: RUF012
    nodeTypes = _stored("QStringList", "nodeTypes", ())
    showChildNodeTypes = _stored(bool, "showChildNodeTypes", True)
    selectNodeUponCreation = _stored(bool, "selectNodeUponCreation", True)
    noneEnabled, noneDisplay = _stored(bool, "noneEnabled", False), _stored(str, "noneDisplay", "None")
    addEnabled, removeEnabled = _stored(bool, "addEnabled", True), _stored(bool, "removeEnabled", True)
    renameEnabled, baseName = _stored(bool, "renameEnabled", False), _stored(str, "baseName", "")
    currentNodeID = Property(str, lambda self: self._current.GetID() if self._current else "")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._box, self._scene, self._current, self._nodes, self._attributes = QComboBox(), None, None, [], {}
        self._filter = qMRMLSortFilterProxyModel(self)
        self._box.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._lay_out(self._box)
        self._box.activated.connect(lambda index: self.setCurrentNode(self._nodes[index]))

    def setMRMLScene(self, scene):
        @vtk.calldata_type(vtk.VTK_OBJECT)
        def on_node(_scene, _event, node):
            if any(map(node.IsA, self.nodeTypes)):
                self._refresh()

        self._scene = scene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            scene.AddObserver(event, on_node)
        scene.AddObserver(scene.EndBatchProcessEvent, lambda *_: self._refresh())
        self._refresh()

    def addAttribute(self, node_type, name, value):
        self._attributes[name] = value

    def sortFilterProxyModel(self):
        return self._filter

    def nodeCount(self):
        return len(self._nodes) - self.noneEnabled

    def nodeFromIndex(self, index):
        return self._nodes[index + self.noneEnabled]

    def addNode(self):
        node = self._scene.AddNewNodeByClass(self.nodeTypes[0], self._scene.GenerateUniqueName(self.baseName))
        for name, value in self._attributes.items():
            node.SetAttribute(name, value)
        self.setCurrentNode(node)
        return node

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        self._list()
        node = node if node in self._nodes else None
        self._box.setCurrentIndex(self._nodes.index(node) if node in self._nodes else -1)
        if node is not self._current:
            self._current = node
            self._current_changed.emit(node)

    def _refresh(self):
        """Like any QComboBox, it moves to a neighbour when its row goes, and signals that as a choice."""
        row = self._box.currentIndex()
        self._list()
        is_gone = self._current and self._current not in self._nodes and self._nodes
        self.setCurrentNode(self._nodes[min(row, len(self._nodes) - 1)] if is_gone else self._current)

    def _list(self):
        listed = [node for node in self._scene.GetNodes() if not node.GetHideFromEditors()] if self._scene else []
        found = list(filter(self._accepts, listed))
        self._nodes = [None] * self.noneEnabled + found
        names = [node.GetName() if node else self.noneDisplay for node in self._nodes]
        if names != [self._box.itemText(k) for k in range(self._box.count())]:
            self._box.clear()
            self._box.addItems(names)

    def _accepts(self, node):
        typed = any(
            node.IsA(kind) if self.showChildNodeTypes else node.GetClassName() == kind for kind in self.nodeTypes
        )
        return (
            typed
            and node.GetID() not in (self._filter.hiddenNodeIDs or ())
            and all(node.GetAttribute(k) == v for k, v in self._attributes.items())
        )


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    checkedNodesChanged = Signal()
    _checked = frozenset()

    def checkedNodes(self):
        return [node for node in self._nodes if node in self._checked]

    def check(self, node):
        self._tick(self._checked | {node})

    def uncheck(self, node):
        self._tick(self._checked - {node})

    def _tick(self, nodes):
        self._list()
        before, self._checked = self.checkedNodes(), nodes & set(self._nodes)
        if before != self.checkedNodes():
            self.checkedNodesChanged.emit()
