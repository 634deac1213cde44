"""A result or a verdict is shown, and can be exported, only for the data that it was made from."""

import numpy as np
import pytest
import slicer
from slicer.util import arrayFromVolume, getNode

import taskdenoise as td
from taskdenoise.mri.simulation import simulate_scan
from Testing.panels.steps import (
    add_lesion,
    add_scan,
    add_sequence,
    apply,
    compute,
    edit,
    harden,
    preview,
    reopen,
    shown,
    world,
)
from Testing.phantoms import body, rms


def step_on(_node):
    slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode").SetSelectedItemNumber(1)


@pytest.mark.parametrize("change", [None, edit, harden, step_on])
def test_a_reopened_result_is_current_only_if_its_input_is_unchanged(change, user, host, panel, tmp_path):
    if change is step_on:
        sequence, browser = add_sequence([body(seed=k) for k in range(2)], "A")
        node, panel.ui.allFramesBox.checked = browser.GetProxyNode(sequence), False
    else:
        (node := add_scan("A")).SetIJKToRASDirections([[-1, 0, 0], [0, -1, 0], [0, 0, -1]])  # it reopens reversed
    apply(user, panel, node)
    if change:
        change(node)
    reopen(user, host, tmp_path)
    assert panel.ui.dicomButton.enabled == (change is None)
    assert bool(shown("Result").GetHideFromEditors()) == (change is not None)


def test_with_the_live_view_off_an_edit_still_stops_the_export(user, panel, tmp_path):
    panel.ui.sideBySideBox.checked = False
    apply(user, panel, node := add_scan("A"))
    edit(node)
    with user.answering(tmp_path):
        panel.ui.dicomButton.click()
    user.wait(0.25)
    assert "out of date" in panel.ui.statusLabel.text and not panel.ui.dicomButton.enabled
    assert not list(tmp_path.iterdir())


def test_a_verdict_goes_when_its_lesion_scan_or_settings_change_and_returns_when_they_do(user, host, panel, tmp_path):
    preview(user, panel, node := add_scan("A"))
    points, ui = add_lesion(panel), panel.evaluation.ui
    compute(user, panel)
    verdict = ui.verdictLabel.text
    for change, values in (
        (lambda voxel: points.SetNthControlPointPosition(0, *world(node, voxel)), ((40, 48, 1), (48, 48, 1))),
        (lambda index: setattr(ui.kindBox, "currentIndex", index), (0, 1)),
        (lambda value: setattr(panel.ui.strengthSlider, "value", value), (0.5, 1.0)),
    ):
        change(values[0])
        assert "has changed" in ui.verdictLabel.text and not (ui.csvButton.enabled or ui.bestButton.enabled)
        change(values[1])
        assert ui.verdictLabel.text == verdict and ui.csvButton.enabled
    reopen(user, host, tmp_path)
    assert ui.verdictLabel.text == verdict
    edit(panel.controls["Input"])
    reopen(user, host, tmp_path)
    assert "has changed" in ui.verdictLabel.text and not ui.reportButton.enabled


@pytest.fixture
def raw(host, abdomen, tmp_path, rng):
    """Three different slices from four coils, with left-handed axes."""
    panel = host.select("SNACDL")
    slices = np.stack([abdomen[0, k : k + 48, k : k + 48] for k in (0, 30, 60)])
    np.save(tmp_path / "raw.npy", simulate_scan(slices, 6, rng, coils=4).coils)
    node = panel.logic.load_raw(tmp_path / "raw.npy")
    for each in (node, node.GetNodeReference("TaskDenoise.Coils")):
        each.SetIJKToRASDirections([[-1, 0, 0], [0, -1, 0], [0, 0, -1]])
    return panel, node


def test_left_handed_raw_data_reopens_with_its_coils_in_order(raw, user, host, tmp_path):
    panel, node = raw
    apply(user, panel, node)
    before = arrayFromVolume(shown("Result")).copy()
    reopen(user, host, tmp_path)
    assert panel.ui.dicomButton.enabled and panel.ui.whitenBox.enabled
    apply(user, panel)
    assert rms(arrayFromVolume(getNode("raw denoised"))[::-1] - before) < 0.02 * rms(before)


def test_an_edited_magnitude_is_denoised_as_it_is_seen(raw, user):
    panel, node = raw
    apply(user, panel, node)
    arrayFromVolume(node)[:, :, :20] = 0
    slicer.util.arrayFromVolumeModified(node)
    apply(user, panel)
    assert not panel.ui.whitenBox.enabled and "edited" in panel.ui.whitenBox.text
    expected = td.denoise_mri(arrayFromVolume(node)[::-1])[::-1]
    assert rms(arrayFromVolume(shown("Result")) - expected) < 1e-3 * rms(expected)
