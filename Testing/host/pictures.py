"""Retake the manual's pictures, under a display: python -m Testing.host.pictures"""

import tempfile
from pathlib import Path

import slicer

from Testing.host.application import ROOT, Host
from Testing.host.user import User

FOLDER = ROOT / "Resources" / "Pictures"


def show_sample(user, module, name):
    panel = user.host.select(module)
    user.click(panel.ui.sampleButton)
    user.wait_until(lambda: panel.live and panel.live.preview.is_complete)
    user.screenshot(FOLDER / name)
    return panel


with tempfile.TemporaryDirectory() as scratch:
    user = User(Host(Path(scratch)))
    user.host.window.resize(1600, 660)
    show_sample(user, "SNACDL", "mri_panel.png")
    slicer.mrmlScene.Clear()
    user.host.window.resize(1600, 520)
    panel = show_sample(user, "SigmaDenoise", "ct_panel.png")
    user.host.window.resize(1600, 960)
    ui = panel.evaluation.ui
    user.expand(panel.ui.evaluationSection)
    user.click(ui.placeButton)
    user.point_at(user.view("Input"), 0.44, 0.58)
    user.click(user.view("Input"), 0.42, 0.58)
    user.click(ui.computeButton)
    user.wait_until(lambda: ui.computeButton.text == "Compute")
    user.click(ui.bestButton)
    user.wait(2)
    user.screenshot(FOLDER / "evaluation.png")
    user.host.close()
