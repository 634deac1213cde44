"""Scenes as version 0.5.0 saved them, of phantoms."""

from pathlib import Path

import numpy as np
import pytest
from slicer.util import arrayFromVolume, getNode

from Testing.panels.steps import VIEWS, apply, layout_node, preview, shown
from Testing.phantoms import rms

SCENES = Path(__file__).resolve().parents[1] / "released" / "0.5.0"


@pytest.mark.parametrize("module", [None, "SigmaDenoise"])
def test_results_settings_and_a_verdict_come_back_with_the_smooth_look(module, user, host):
    host.select(module)
    host.load_scene(SCENES / "applied.mrb")
    assert [shown(label).GetName() for label in VIEWS] == ["ct", "ct denoised", "ct residual"]
    panel = host.select("SigmaDenoise")
    ui, stored = panel.ui, arrayFromVolume(getNode("ct denoised")).copy()
    assert (panel.controls["Look"], ui.sigmaSlider.value, ui.strengthSlider.value) == ("smooth", 1, 0.8)
    assert ui.assumeHuBox.checked and ui.lookLabel.visible and ui.dicomButton.enabled
    assert shown("Result").GetName() == "ct denoised"
    ui.strengthSlider.value = 1  # at which that version evaluated, whatever the slider said
    assert "4.45 to 1.73" in panel.evaluation.ui.verdictLabel.text
    ui.strengthSlider.value = 0.8
    apply(user, panel)
    np.testing.assert_allclose(arrayFromVolume(getNode("ct denoised")), stored, atol=0.5)


def test_a_result_whose_input_was_edited_before_saving_is_out_of_date(user, host, panel):
    host.load_scene(SCENES / "applied.mrb")
    preview(user, panel, getNode("edited"))
    assert not panel.ui.dicomButton.enabled and shown("Result") is not getNode("edited denoised")


def test_left_handed_raw_data_is_denoised_as_it_was(user, host):
    host.load_scene(SCENES / "applied.mrb")
    panel, stored = host.select("SNACDL"), arrayFromVolume(getNode("raw denoised")).copy()
    assert panel.ui.noiseBox.value == 120 and panel.ui.whitenBox.enabled and panel.ui.dicomButton.enabled
    apply(user, panel)
    assert rms(arrayFromVolume(getNode("raw denoised")) - stored) < 0.02 * rms(stored)


def test_a_scene_saved_during_a_preview_opens_on_its_scan(user, host):
    host.select(None)
    host.load_scene(SCENES / "previewing.mrb")
    assert layout_node().GetViewArrangement() < 100 and shown("Red").GetName() == "ct"
    assert user.pixels("Red").std() > 20
