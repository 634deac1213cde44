"""A choice is only ever made by the user, and what belongs to one scan never goes to another."""

import os

import numpy as np
import pytest
import slicer
from slicer.util import addVolumeFromArray, arrayFromVolume, getNode

import taskdenoise as td
from Testing.panels.random_actions import RandomUser
from Testing.panels.steps import AXIAL, VIEWS, add_lesion, add_scan, apply, compute, preview, shown


def test_deleting_a_chosen_result_never_sends_one_scan_into_anothers_node(user, host, panel):
    apply(user, panel, add_scan("A"))
    kept = arrayFromVolume(getNode("A denoised")).copy()
    panel.ui.inputSelector.setCurrentNode(add_scan("B", 200))
    own = panel.ui.denoisedSelector.addNode()
    apply(user, panel)
    host.select(None)
    slicer.mrmlScene.RemoveNode(own)
    host.select("SigmaDenoise")
    apply(user, panel)
    np.testing.assert_array_equal(arrayFromVolume(getNode("A denoised")), kept)
    assert arrayFromVolume(getNode("B denoised"))[:, 40:56, 40:56].mean() == pytest.approx(200, abs=5)


def test_another_scans_result_cannot_be_chosen_or_given(user, panel):
    apply(user, panel, add_scan("A"))
    kept = arrayFromVolume(result := getNode("A denoised")).copy()
    panel.ui.inputSelector.setCurrentNode(second := add_scan("B", 200))
    panel.ui.denoisedSelector.setCurrentNode(result)
    apply(user, panel)
    with pytest.raises(td.InputError, match="another scan"):
        panel.logic.denoise(second, denoised=result)
    np.testing.assert_array_equal(arrayFromVolume(result), kept)


@pytest.mark.parametrize("in_the_panel", [True, False])
def test_deleting_the_input_leaves_no_input(in_the_panel, user, host, panel):
    add_scan("before")
    apply(user, panel, node := add_scan("A"))
    if not in_the_panel:
        host.select(None)
    slicer.mrmlScene.RemoveNode(node)
    host.select("SigmaDenoise")
    user.wait(0.15)
    assert not panel.controls["Input"] and not panel.ui.inputSelector.currentNode() and not panel.ui.applyButton.enabled


@pytest.mark.parametrize("deleted", ["A", "A denoised", "A residual"])
@pytest.mark.parametrize("in_a_batch", [False, True])
def test_deleting_a_volume_on_screen_never_puts_its_neighbour_there(deleted, in_a_batch, user, host, panel):
    apply(user, panel, add_scan("A"))
    add_scan("B", 200)
    host.select(None)
    scene = slicer.mrmlScene
    if in_a_batch:
        scene.StartState(scene.BatchProcessState)
    scene.RemoveNode(getNode(deleted))
    if in_a_batch:
        scene.EndState(scene.BatchProcessState)
    user.wait(0.05)
    for label, name in zip(VIEWS, ("A", "A denoised", "A residual"), strict=True):
        assert not shown(label) or shown(label).GetName() == name


def test_renaming_an_earlier_result_leaves_the_views_alone(user, panel):
    apply(user, panel, add_scan("A"))
    preview(user, panel, second := add_scan("B", 200))
    getNode("A denoised").SetName("kept")
    assert shown("Input") is second and shown("Result").GetNodeReference("TaskDenoise.Input") is second


def test_a_phase_stays_with_its_own_magnitude_until_it_is_deleted(user, host, rng):
    panel, image = host.select("SNACDL"), 5 + rng.normal(size=(1, 48, 48)) + 1j * rng.normal(size=(1, 48, 48))
    magnitude, other, phase = (addVolumeFromArray(part(image), AXIAL) for part in (np.abs, np.abs, np.angle))
    panel.ui.inputSelector.setCurrentNode(magnitude)
    panel.ui.phaseSelector.setCurrentNode(phase)
    panel.ui.noiseBox.value = 50
    panel.ui.inputSelector.setCurrentNode(other)
    assert not panel.controls["Phase"] and not panel.ui.phaseSelector.currentNode() and panel.ui.noiseBox.value == 100
    panel.ui.inputSelector.setCurrentNode(magnitude)
    assert panel.ui.phaseSelector.currentNode() is phase and panel.ui.noiseBox.value == 50


def test_deleting_the_phase_leaves_no_phase(user, host, rng):
    panel, image = host.select("SNACDL"), 5 + rng.normal(size=(1, 48, 48)) + 1j * rng.normal(size=(1, 48, 48))
    phase, magnitude = (addVolumeFromArray(part(image), AXIAL) for part in (np.angle, np.abs))
    panel.ui.inputSelector.setCurrentNode(magnitude)
    panel.ui.phaseSelector.setCurrentNode(phase)
    slicer.mrmlScene.RemoveNode(phase)
    preview(user, panel)
    assert not panel.controls["Phase"] and not panel.ui.phaseSelector.currentNode()
    np.testing.assert_allclose(arrayFromVolume(shown("Result")), td.denoise_mri(np.abs(image)), atol=0.02)


def test_lesions_their_plot_and_the_claim_of_hounsfield_units_stay_with_their_scan(user, panel):
    preview(user, panel, first := add_scan("A"))
    panel.ui.assumeHuBox.checked = True
    points, ui = add_lesion(panel), panel.evaluation.ui
    compute(user, panel)
    plot_view = slicer.mrmlScene.GetSingletonNode("TaskDenoise", "vtkMRMLPlotViewNode")
    preview(user, panel, add_scan("B", 200))
    assert not ui.lesionsSelector.currentNode() and not ui.verdictLabel.text and not plot_view.GetPlotChartNode()
    assert not panel.ui.assumeHuBox.checked
    preview(user, panel, first)
    assert ui.lesionsSelector.currentNode() is points and ui.csvButton.enabled and panel.ui.assumeHuBox.checked


def test_random_actions_never_mix_two_patients(user, host, tmp_path):
    """Set TASKDENOISE_TEST_ACTIONS for a longer run, and TASKDENOISE_TEST_SEED for another."""
    random_user = RandomUser(user, host, tmp_path, int(os.environ.get("TASKDENOISE_TEST_SEED", 0)))
    random_user.run(count := int(os.environ.get("TASKDENOISE_TEST_ACTIONS", 100)))
    assert random_user.results_seen > count / 10
