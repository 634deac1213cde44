"""Controls that keep their values in the scene."""

import json
from collections.abc import Callable, Collection, Iterable
from typing import Any

import slicer

from taskdenoise.scene import Node
from taskdenoise.scene.choices import FORMAT_VERSION, scan_choices

_SELECTOR, _TICKS = "qMRMLNodeComboBox", "qMRMLCheckableNodeComboBox"
_KINDS = {
    "ctkSliderWidget": ("value", "valueChanged(double)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
    "QSpinBox": ("value", "valueChanged(int)"),
    "QCheckBox": ("checked", "toggled(bool)"),
    "QComboBox": ("currentData", "currentIndexChanged(int)"),
    "QLineEdit": ("text", "editingFinished()"),
    _SELECTOR: ("currentNodeID", "currentNodeChanged(vtkMRMLNode*)"),
    _TICKS: ("checkedNodes", "checkedNodesChanged()"),
}


class Controls:
    """The scene is the truth: a control writes to it, and `show` reads from it. Values are JSON, or nodes.

    A key whose widget is None holds a node. The keys in `of_a_scan` have a value of their own for each input.
    """

    def __init__(
        self, widgets: dict[str, Any], parameter_node: Callable[[], Node | None], of_a_scan: Collection[str]
    ) -> None:
        self._widgets = {key: widget for key, widget in widgets.items() if widget}
        self._kinds = {key: widget.className() if widget else _SELECTOR for key, widget in widgets.items()}
        self._parameters, self._of_a_scan = parameter_node, of_a_scan
        self._defaults = {key: None if kind == _SELECTOR else self._read(key) for key, kind in self._kinds.items()}
        self._on_show: dict[str, Any] = {}
        self._showing = False
        for key, widget in self._widgets.items():
            if self._kinds[key] in (_SELECTOR, _TICKS):
                widget.setMRMLScene(slicer.mrmlScene)
            widget.connect(_KINDS[self._kinds[key]][1], lambda *_value, key=key: self._on_edited(key))

    def __getitem__(self, key: str) -> Any:
        node = self._node(key)
        if self._kinds[key] == _SELECTOR:
            return node and node.GetNodeReference(key)
        if self._kinds[key] == _TICKS:
            count = node.GetNumberOfNodeReferences(key) if node else 0
            return [found for k in range(count) if node and (found := node.GetNthNodeReference(key, k))]
        text = node.GetParameter(key) if node else ""
        try:
            return json.loads(text) if text else self._defaults[key]
        except ValueError:  # a script has set a name without quotes
            return text

    def __setitem__(self, key: str, value: Any) -> None:
        if not (parameters := self._parameters()) or not (node := self._node(key, create=True)):
            return
        with slicer.util.NodeModify(parameters):
            parameters.SetParameter("Format", FORMAT_VERSION)
            if self._kinds[key] == _SELECTOR:
                node.SetNodeReferenceID(key, value.GetID() if value else None)
            elif self._kinds[key] == _TICKS:
                node.RemoveNodeReferenceIDs(key)
                for each in value:
                    node.AddNodeReferenceID(key, each.GetID())
            else:
                node.SetParameter(key, json.dumps(value))
            parameters.Modified()

    def reset(self) -> None:
        for key, value in self._defaults.items():
            if key not in self._of_a_scan:
                self[key] = value

    def show(self, **if_empty: Any) -> None:
        self._showing = True
        try:
            for key, widget in self._widgets.items():
                value, kind = self[key] or if_empty.get(key, self[key]), self._kinds[key]
                if kind == _SELECTOR:
                    widget.setCurrentNode(value)
                elif kind == _TICKS:
                    for node in set(self._read(key)) ^ set(value):
                        (widget.check if node in value else widget.uncheck)(node)
                elif kind == "QComboBox":
                    widget.currentIndex = widget.findData(value)
                elif self._read(key) != value and not (kind == "QLineEdit" and value == self._on_show.get(key)):
                    setattr(widget, _KINDS[kind][0], value)
                self._on_show[key] = self._read(key) if kind == _SELECTOR else value
        finally:
            self._showing = False

    def unlist(self, key: str, nodes: Iterable[Node]) -> None:
        """Keep these nodes, and no others, out of a selector."""
        listing, hidden = self._widgets[key].sortFilterProxyModel(), [node.GetID() for node in nodes]
        if hidden != list(listing.hiddenNodeIDs):
            listing.hiddenNodeIDs = hidden

    def _node(self, key: str, create: bool = False) -> Node | None:
        parameters = self._parameters()
        return scan_choices(parameters, create=create) if parameters and key in self._of_a_scan else parameters

    def _read(self, key: str) -> Any:
        widget, kind = self._widgets[key], self._kinds[key]
        if kind == _TICKS:
            return list(widget.checkedNodes())
        return widget.currentNode() if kind == _SELECTOR else getattr(widget, _KINDS[kind][0])

    def _on_edited(self, key: str) -> None:
        if self._showing or slicer.mrmlScene.IsBatchProcessing():
            return
        # A selector that has lost its node moves on to a neighbour, and signals that as if the user had.
        if self._kinds[key] == _SELECTOR and (before := self._on_show.get(key)):
            selector = self._widgets[key]
            if not any(selector.nodeFromIndex(index) is before for index in range(selector.nodeCount())):
                return
        if (value := self._read(key)) != self[key]:
            self[key] = value
