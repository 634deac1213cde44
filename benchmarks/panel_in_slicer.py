"""The part of `benchmarks.panel` that runs inside Slicer."""

import time

import numpy as np
import qt
import slicer

from benchmarks.common import ct_scan, print_table
from Testing.application.driver import Application, User
from Testing.panels.steps import VIEWS


class Stalls:
    """Gaps between ticks of a quick timer, and the time that VTK spent rendering in them."""

    def __init__(self, user):
        self.ticks, self.renders = [time.perf_counter()], []
        for label in VIEWS:
            window = user.view(label).renderWindow()
            window.AddObserver("StartEvent", lambda *_: self.renders.append([time.perf_counter()] * 2))
            window.AddObserver("EndEvent", lambda *_: self.renders[-1].__setitem__(1, time.perf_counter()))
        self.timer = qt.QTimer()
        self.timer.connect("timeout()", lambda: self.ticks.append(time.perf_counter()))
        self.timer.start(2)

    def take(self):
        """Return the longest gap since the last call, and the longest once rendering is taken off."""
        ticks, self.ticks = np.array([*self.ticks, time.perf_counter()]), [time.perf_counter()]
        renders, self.renders = np.reshape(self.renders, (-1, 2, 1)), []
        rendering = (np.minimum(renders[:, 1], ticks[1:]) - np.maximum(renders[:, 0], ticks[:-1])).clip(min=0).sum(0)
        return [f"{1000 * gaps.max():.0f} ms" for gaps in (np.diff(ticks), np.diff(ticks) - rendering)]


def slider_moves(user, panel):
    """From the slider's change to new voxels, and a notice of them, in both nodes."""
    for sigma in np.linspace(0.5, 8, 16):
        state, residual = panel.live.preview.state, panel.live.nodes.residual.GetImageData()
        before, stamp = state.residual[state.focus[0]].copy(), residual.GetMTime()
        start = time.perf_counter()
        panel.ui.sigmaSlider.value = float(sigma)
        yield time.perf_counter() - start
        assert residual.GetMTime() > stamp and not np.array_equal(before, state.residual[state.focus[0]])
        user.wait(0.03)


def main(slices, step_mm):
    host = Application()
    user, panel, (hu, spacing) = User(host), host.select("SigmaDenoise"), ct_scan(slices)
    node = slicer.util.addVolumeFromArray(hu, np.diag([-spacing[2], -spacing[1], step_mm, 1]))
    panel.ui.sampleButton.click()
    user.wait_until(lambda: panel.live.preview.is_complete)
    user.wait(0.5)
    stalls, rows = Stalls(user), []

    def note(name, action, finished=lambda: panel.live.preview.is_complete):
        start = time.perf_counter()
        action()
        user.wait_until(finished, 600)
        rows.append([name, f"{time.perf_counter() - start:.2f} s", *stalls.take()])

    def note_slider(name):
        times = 1000 * np.array(list(slider_moves(user, panel)))
        rows.append([name, f"{np.median(times):.0f} ms (slowest {times.max():.0f})", *stalls.take()])

    def focus_is_done():
        return panel.live.preview.finished[panel.live.preview.state.focus[0]]

    note("First slice", lambda: panel.ui.inputSelector.setCurrentNode(node), focus_is_done)
    note_slider("Slider move, first pass")
    note("The rest of the first pass", lambda: None)
    note_slider("Slider move")
    note("New sigma, whole volume", lambda: setattr(panel.ui.sigmaSlider, "value", 2.0))
    note("Apply", panel.ui.applyButton.click, lambda: panel.ui.applyButton.text == "Apply")
    panel.ui.orientationBox.currentText = "Sagittal"
    note("New sigma, sagittal view", lambda: setattr(panel.ui.sigmaSlider, "value", 1.0))
    print_table(["Step", "Time", "Longest stall", "Without rendering"], rows)
    slicer.util.exit(0)
