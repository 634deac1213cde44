"""Loading Designer files, and filling in their labels and buttons."""

import base64
import html
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from PIL import Image
from slicer.i18n import tr as _

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.resources import shipped_file


def load_ui(name: str, layout: Any, **inner: str) -> Any:
    """Add a Designer file's widget to a layout, and return its children by name.

    `inner` names further files, by the widget that each goes into.
    """
    widget = _load(name)
    layout.addWidget(widget)
    for place, file in inner.items():
        slicer.util.findChild(widget, place).layout().addWidget(_load(file))
    return slicer.util.childWidgetVariables(widget)


def set_keys(box: Any, keys: Sequence[str]) -> None:
    """Give a combo box's items the values that are stored for them, which stay the same in every language."""
    for index, key in enumerate(keys):
        box.setItemData(index, key)


def picture(values: Array, low: float, high: float, height: int) -> str:
    """Return rich text that shows [y, x] values in grey."""
    grey = np.clip((values - low) * 255 / ((high - low) or 1), 0, 255).astype(np.uint8)
    size = (round(height * grey.shape[1] / grey.shape[0]), height)
    return image_tag(Image.fromarray(grey).resize(size, Image.Resampling.NEAREST))


def image_tag(image: Image.Image) -> str:
    image.save(buffer := io.BytesIO(), "png")
    return f'<img src="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}">'


def set_available(button: Any, purpose: str, obstacle: str) -> None:
    """A disabled control says what is missing."""
    button.enabled = not obstacle
    button.toolTip = html.escape(obstacle or purpose, quote=False)


def set_note(label: Any, text: str) -> None:
    """An empty note takes no room."""
    label.text, label.visible = text, bool(text)


def number_in(text: object, label: str) -> float | None:
    """Read a box that may be left empty."""
    try:
        return float(typed) if (typed := str(text).strip()) else None
    except ValueError:
        message = _('{label} must be a plain number, such as 12.5, not "{text}".')
        raise InputError(message.format(label=label, text=typed)) from None


def set_progress(bar: Any, share: float) -> None:
    """A progress bar would repaint the window at once, and the slider that moved it would wait for that."""
    if bar.value != (percent := int(100 * share)):
        bar.updatesEnabled = False
        bar.value = percent
        bar.updatesEnabled = True


def _load(name: str) -> Any:
    widget = slicer.util.loadUI(str(shipped_file("Resources", f"UI/{name}.ui")))
    widget.setMRMLScene(slicer.mrmlScene)
    return widget
