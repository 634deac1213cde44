"""What Reload and Test checks in the real application. It needs no network, and leaves the user's nodes alone."""

import time
from typing import Any
from unittest import TestCase

import numpy as np
import slicer

from taskdenoise.core.arrays import Array
from taskdenoise.scene import Node, layout
from taskdenoise.scene.outputs import find_output

_PATIENCE_SECONDS = 180


def check_denoising(case: TestCase, logic: Any, sample: Node, truth: Array) -> None:
    """Denoise through the panel and its worker, then from the console, and compare both with the truth."""
    noisy = slicer.util.arrayFromVolume(sample).copy()
    slicer.util.selectModule(logic.moduleName)
    panel = slicer.util.getModuleWidget(logic.moduleName).panel
    panel.controls.reset()
    panel.controls["Input"] = sample
    panel.ui.applyButton.click()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while panel.ui.applyButton.text == "Cancel" and time.monotonic() < deadline:
        slicer.app.processEvents()
        time.sleep(0.005)
    applied = find_output(sample, "denoised")
    case.assertIsNotNone(applied, panel.ui.statusLabel.text)
    from_panel = slicer.util.arrayFromVolume(applied).copy()

    nodes = (sample, *logic.denoise(sample))
    given, result, residual = (slicer.util.arrayFromVolume(node) for node in nodes)
    np.testing.assert_array_equal(given, noisy)
    np.testing.assert_allclose(result, from_panel, atol=0.05)
    np.testing.assert_allclose(result + residual, noisy, atol=0.05)
    case.assertLess(np.mean((result - truth) ** 2), np.mean((noisy - truth) ** 2) / 2)
    shown = [view.GetSliceCompositeNode().GetBackgroundVolumeID() for view in layout.slice_logics()]
    case.assertEqual(shown, [node.GetID() for node in nodes])
