"""The stand-in for `qt` must never accept what PythonQt refuses, or answer differently."""

import functools
import json
import pathlib
from xml.etree import ElementTree

import numpy as np
import pytest

from taskdenoise.core.resources import shipped_file
from Testing.host import qt

RECORDED = json.loads((pathlib.Path(qt.__file__).parent / "pythonqt_behaviour.json").read_text())
# Where the stand-in raises although PythonQt answers, so that shipped code cannot come to rely on it.
STRICTER = ("1.5", '"W"', "3.7", "pathlib", "(None)", "clikced", "Changed(QString)", "QProcess", "QSettings")


def answer(snippet):
    *steps, last = snippet.split("; ")
    names = {"qt": qt, "np": np, "pathlib": pathlib, "functools": functools, "got": []}
    try:
        exec("\n".join(steps), names)
        return repr(eval(last, names))
    except Exception as error:
        return type(error).__name__
    finally:
        qt.slot_errors.clear()


@pytest.mark.parametrize("snippet", RECORDED)
def test_qt_behaves_as_pythonqt_was_recorded_to(snippet, running_host):
    found = answer(snippet)
    if snippet.endswith("w.name"):  # Slicer's build has this alias, and the recorded one does not
        assert found == "'x'"
    elif any(part in snippet for part in STRICTER):
        assert found == RECORDED[snippet] or found.endswith("Error")
    else:
        assert found == RECORDED[snippet]


def test_an_exception_in_a_slot_is_recorded(running_host):
    button = qt.QPushButton()
    button.connect("clicked()", lambda: 1 / 0)
    button.click()
    assert isinstance(qt.slot_errors.pop(), ZeroDivisionError)


@pytest.mark.parametrize("name", ["SigmaDenoise", "SNACDL", "TaskDenoiseShared", "TaskDenoiseEvaluation"])
def test_every_control_has_a_tooltip(name):
    widgets = ElementTree.parse(shipped_file("Resources", f"UI/{name}.ui")).iter("widget")
    controls = [
        w for w in widgets if w.get("class") not in ("qMRMLWidget", "ctkCollapsibleButton", "QLabel", "QWidget")
    ]
    assert controls and all(control.findtext("property[@name='toolTip']/string") for control in controls)
