"""How quickly the CT panel answers, in the test host. Run it under a display, on an idle machine."""

import atexit
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import slicer
from PySide6.QtCore import QTimer

from benchmarks.common import ct_scan, print_table
from Testing.host.application import Host
from Testing.host.user import User

SLEEPER = """import os, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
while True:
    start = time.time(); time.sleep(0.004)
    if time.time() - start > 0.03: print(start, time.time(), flush=True)"""


class Stalls:
    """Gaps between ticks of a quick timer, the host's software rendering included.

    A virtual machine sometimes loses a core for a moment. A process on each core that only sleeps tells when.
    """

    def __init__(self):
        programs = ([sys.executable, "-c", SLEEPER, str(core)] for core in os.sched_getaffinity(0))
        self.sleepers = [subprocess.Popen(program, stdout=subprocess.PIPE, bufsize=0) for program in programs]
        for sleeper in self.sleepers:
            atexit.register(sleeper.kill)
            os.set_blocking(sleeper.stdout.fileno(), False)
        self.ticks = [time.time()]
        self.timer = QTimer(interval=2, timeout=lambda: self.ticks.append(time.time()))
        self.timer.start()

    def take(self):
        """Return the longest gap since the last call, and the longest once such pauses are taken off."""
        ticks, self.ticks = np.array([*self.ticks, time.time()]), [time.time()]
        paused = 0
        for sleeper in self.sleepers:
            pauses = np.array((sleeper.stdout.read() or b"").split(), float).reshape(-1, 2, 1)
            overlaps = np.minimum(pauses[:, 1], ticks[1:]) - np.maximum(pauses[:, 0], ticks[:-1])
            paused = np.maximum(paused, overlaps.clip(min=0).sum(0))
        return f"{1000 * np.diff(ticks).max():.0f} ({1000 * (np.diff(ticks) - paused).max():.0f}) ms"


def timed(user, action, finished):
    start = time.perf_counter()
    action()
    user.wait_until(finished, 600)
    return time.perf_counter() - start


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


@click.command(help=__doc__)
@click.option("--slices", default=300)
def main(slices):
    with tempfile.TemporaryDirectory() as folder:
        host = Host(Path(folder))
        user, panel, (hu, spacing) = User(host), host.select("SigmaDenoise"), ct_scan(slices)
        node = slicer.util.addVolumeFromArray(hu, np.diag([-spacing[2], -spacing[1], spacing[0], 1]))
        timed(user, panel.ui.sampleButton.click, lambda: panel.live.preview.is_complete)
        user.wait(0.3)
        stalls, rows = Stalls(), [["Loading both modules", f"{1000 * host.loading_seconds:.0f} ms", ""]]

        def note(name, action, finished=lambda: panel.live.preview.is_complete):
            rows.append([name, f"{timed(user, action, finished):.2f} s", stalls.take()])

        def focus_is_done():
            return panel.live.preview.finished[panel.live.preview.state.focus[0]]

        note("First slice", lambda: panel.ui.inputSelector.setCurrentNode(node), focus_is_done)
        rows.append(
            ["Slider move, first pass", f"{1000 * np.median(list(slider_moves(user, panel))):.0f} ms", stalls.take()]
        )
        note("The rest of the first pass", lambda: None)
        rows.append(["Slider move", f"{1000 * np.median(list(slider_moves(user, panel))):.0f} ms", stalls.take()])
        note("New sigma, whole volume", lambda: setattr(panel.ui.sigmaSlider, "value", 2.0))
        note("Apply", panel.ui.applyButton.click, lambda: panel.ui.applyButton.text == "Apply")
        panel.ui.orientationBox.currentText = "Sagittal"
        note("New sigma, sagittal view", lambda: setattr(panel.ui.sigmaSlider, "value", 1.0))
        note(
            "First `scnn` slice, sagittal view",
            lambda: setattr(panel.ui.modelBox, "currentText", "scnn"),
            focus_is_done,
        )
        note(
            "First `redcnn` slice, sagittal view",
            lambda: setattr(panel.ui.modelBox, "currentText", "redcnn"),
            focus_is_done,
        )
        print_table(["Step", "Time", "Longest stall"], rows)
        host.close()


if __name__ == "__main__":
    main()
