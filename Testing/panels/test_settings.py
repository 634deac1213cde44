"""The look, a user's own weights, other units, translations and self-tests."""

import ast
import sys
from unittest import SkipTest

import numpy as np
import pytest
import slicer
from slicer.util import addVolumeFromArray, arrayFromVolume

import taskdenoise as td
from taskdenoise.runtime.weight_files import read_model, write_weights
from Testing.host import i18n, packaging
from Testing.host.application import ROOT
from Testing.panels.steps import AXIAL, add_scan, apply, layout_node, preview, shown
from Testing.phantoms import body

SPACING = (2.0, 0.7, 0.7)


def test_the_look_is_natural_at_first_and_smooth_says_what_it_costs(user, panel):
    preview(user, panel, node := add_scan("A"))
    for index, look in enumerate(("natural", "smooth")):
        panel.ui.lookBox.currentIndex = index
        preview(user, panel)
        expected = td.denoise_ct(arrayFromVolume(node), SPACING, look=look)
        np.testing.assert_allclose(arrayFromVolume(shown("Result")), expected, atol=1e-2)
        assert ("lesion" in panel.ui.lookLabel.text) == panel.ui.lookLabel.visible == (look == "smooth")


def test_own_weights_are_used_and_make_the_shipped_result_out_of_date(user, panel, tmp_path):
    shipped, path = read_model("fast"), tmp_path / "own.safetensors"
    write_weights(path, {name: array * 0.9 for name, array in shipped.arrays.items()}, shipped.description)
    panel.ui.sideBySideBox.checked = False
    apply(user, panel, node := add_scan("A"))
    with user.answering(path):
        panel.ui.weightsButton.click()
    assert not panel.ui.dicomButton.enabled
    apply(user, panel)
    expected = td.denoise_ct(arrayFromVolume(node), SPACING, weights=path)
    np.testing.assert_allclose(arrayFromVolume(slicer.util.getNode("A denoised")), expected, atol=1e-2)


def test_ct_in_other_units_shows_its_estimates_and_takes_others(user, panel):
    ui, voxels = panel.ui, 4 * body() + 9000
    ui.inputSelector.setCurrentNode(addVolumeFromArray(voxels, AXIAL))
    assert ui.notHuBox.text in ui.statusLabel.text
    ui.notHuBox.checked = True
    preview(user, panel)
    assert float(ui.airEdit.placeholderText) == pytest.approx(5000, abs=100) and "HU" not in ui.removedLabel.text
    panel.controls["Air"], panel.controls["Water"] = "5000", "9000,5"
    assert '"9000,5"' in ui.statusLabel.text and not ui.applyButton.enabled
    panel.controls["Water"] = "9000"
    preview(user, panel)
    np.testing.assert_allclose(arrayFromVolume(shown("Result")), 4 * td.denoise_ct(body(), SPACING) + 9000, atol=0.5)
    ui.windowBox.currentText = "Brain"
    assert (shown("Result").GetDisplayNode().GetWindow(), shown("Result").GetDisplayNode().GetLevel()) == (320, 9160)


def test_quitting_in_our_layout_keeps_the_users_own(user, host, panel):
    own = layout_node().GetViewArrangement()
    apply(user, panel, add_scan("A"))
    assert host.quit() == own


def test_messages_are_translated_and_stored_values_are_not(user, panel, monkeypatch):
    monkeypatch.setitem(i18n.catalogue, "Apply", "Anwenden")
    text = panel.ui.lookBox.itemText(1)
    panel.ui.lookBox.setItemText(1, "Glatt")
    panel.ui.lookBox.currentIndex = 1
    panel.ui.lookBox.setItemText(1, text)
    assert panel.ui.applyButton.text == "Anwenden" and panel.settings().look == "smooth"


def test_every_translated_text_is_a_literal_that_qt_can_collect():
    trees = (ast.parse(path.read_text("utf-8")) for path in ROOT.glob("taskdenoise/**/*.py"))
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    texts = [call.args[0] for call in calls if getattr(call.func, "id", "") == "_"]
    assert len(texts) > 50 and all(isinstance(text, ast.Constant) for text in texts)


@pytest.mark.parametrize("name", ["SigmaDenoise", "SNACDL"])
def test_without_torch_the_self_tests_skip_and_install_nothing(name, host):
    packaging.absent.add("torch")
    requests, test = len(packaging.requests), getattr(sys.modules[name], f"{name}Test")()
    with pytest.raises(SkipTest, match="torch"):
        test.setUp()
    test.runTest()
    assert len(packaging.requests) == requests and not slicer.util.getNodesByClass("vtkMRMLVolumeNode")


def test_a_given_slice_thickness_replaces_the_estimate_and_outdates_a_result(user, panel):
    voxels, to_ras = body(6, 64), np.diag([-0.7, -0.7, 0.7, 1])
    preview(user, panel, scan := slicer.util.addVolumeFromArray(voxels, to_ras))
    user.wait_until(lambda: panel.ui.thicknessEdit.placeholderText.endswith(" mm"))
    apply(user, panel)
    estimated = slicer.util.arrayFromVolume(shown("Result")).copy()
    panel.controls["Thickness"] = "2"
    assert not panel.outputs.current()
    preview(user, panel)
    previewed = slicer.util.arrayFromVolume(shown("Result")).copy()
    made = slicer.util.arrayFromVolume(panel.logic.denoise(scan, slice_thickness_mm=2)[0])
    assert np.abs(previewed - made).max() < 0.05 < np.abs(previewed - estimated).max() and panel.outputs.current()
