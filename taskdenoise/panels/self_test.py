"""What Reload and Test checks in the real application. It needs no network, and leaves the user's nodes alone."""

import time
from typing import Any
from unittest import TestCase

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from taskdenoise.core.arrays import Array
from taskdenoise.scene import Node, layout, views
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
    while panel.ui.applyButton.text == _("Cancel") and time.monotonic() < deadline:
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
    case.assertEqual(views.shown_volumes(), list(nodes))
    for view in layout.slice_logics():
        (drawing := view.GetBackgroundLayer().GetImageDataConnection().GetProducer()).Update()
        grey = vtk_to_numpy(drawing.GetOutputDataObject(0).GetPointData().GetScalars())[:, 0]
        case.assertGreater(grey.std(), 5, f"The view {view.GetSliceNode().GetLayoutLabel()} is blank.")
