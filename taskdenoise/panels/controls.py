"""Controls that keep their values in a parameter node, and small pictures for labels."""

import base64
import html
import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import slicer
from PIL import Image

from taskdenoise.core.arrays import Array
from taskdenoise.core.resources import shipped_file
from taskdenoise.scene import Node

FORMAT_VERSION = "1"
_KINDS = {
    "ctkSliderWidget": ("value", "valueChanged(double)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
    "QSpinBox": ("value", "valueChanged(int)"),
    "QCheckBox": ("checked", "toggled(bool)"),
    "QComboBox": ("currentText", "currentIndexChanged(int)"),
    "qMRMLNodeComboBox": ("currentNodeID", "currentNodeChanged(vtkMRMLNode*)"),
}


def load_ui(name: str, layout: Any) -> Any:
    """Add a Designer file's widget to a layout, and return its children by name."""
    widget = slicer.util.loadUI(str(shipped_file("Resources", f"UI/{name}.ui")))
    layout.addWidget(widget)
    widget.setMRMLScene(slicer.mrmlScene)
    return slicer.util.childWidgetVariables(widget)


class Controls:
    """The parameter node is the truth: a control writes to it, and `show` reads from it. Values are JSON."""

    def __init__(self, widgets: dict[str, Any], parameter_node: Callable[[], Node | None]) -> None:
        self._widgets, self._node = widgets, parameter_node
        self._defaults = {key: getattr(widget, _KINDS[widget.className()][0]) for key, widget in widgets.items()}
        self._showing = False
        for key, widget in widgets.items():
            if self._is_selector(key):
                widget.setMRMLScene(slicer.mrmlScene)
            widget.connect(_KINDS[widget.className()][1], lambda _value, key=key: self._on_edited(key))

    def __getitem__(self, key: str) -> Any:
        node = self._node()
        if self._is_selector(key):
            return node and node.GetNodeReference(key)
        text = node.GetParameter(key) if node else ""
        try:
            return json.loads(text) if text else self._defaults[key]
        except ValueError:  # a script has set a name without quotes
            return text

    def __setitem__(self, key: str, value: Any) -> None:
        if not (node := self._node()):
            return
        with slicer.util.NodeModify(node):
            node.SetParameter("Format", FORMAT_VERSION)
            if self._is_selector(key):
                node.SetNodeReferenceID(key, value.GetID() if value else None)
            else:
                node.SetParameter(key, json.dumps(value))

    def reset(self) -> None:
        for key, value in self._defaults.items():
            self[key] = value

    def show(self) -> None:
        self._showing = True
        try:
            for key, widget in self._widgets.items():
                value = self[key]
                if self._is_selector(key):
                    widget.setCurrentNode(value)
                elif getattr(widget, name := _KINDS[widget.className()][0]) != value:
                    setattr(widget, name, value)
        finally:
            self._showing = False

    def _is_selector(self, key: str) -> bool:
        return bool(self._widgets[key].className() == "qMRMLNodeComboBox")

    def _on_edited(self, key: str) -> None:
        if self._showing or slicer.mrmlScene.IsBatchProcessing():
            return
        widget = self._widgets[key]
        self[key] = widget.currentNode() if self._is_selector(key) else getattr(widget, _KINDS[widget.className()][0])


def picture(values: Array, low: float, high: float, height: int) -> str:
    """Return rich text that shows [y, x] values in grey."""
    grey = np.clip((values - low) * 255 / ((high - low) or 1), 0, 255).astype(np.uint8)
    size = (round(height * grey.shape[1] / grey.shape[0]), height)
    buffer = io.BytesIO()
    Image.fromarray(grey).resize(size, Image.Resampling.NEAREST).save(buffer, "png")
    return f'<img src="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}">'


def set_available(button: Any, purpose: str, obstacle: str) -> None:
    """A disabled control says what is missing."""
    button.enabled = not obstacle
    button.toolTip = html.escape(obstacle or purpose, quote=False)
