"""Seeing, saving and overriding an MR scan's noise. These run in the application too."""

import numpy as np
import pytest
import slicer
from slicer.util import addVolumeFromArray, arrayFromVolume

import taskdenoise as td
from taskdenoise import pipeline
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.raw import ArrayHints
from taskdenoise.mri.simulation import complex_noise
from Testing.io.test_accelerated import clean_coils, sampled
from Testing.io.test_raw import kspace_of
from Testing.panels.steps import apply, preview, reopen, shown, slice_logic
from Testing.phantoms import rms

SAGITTAL = np.array([[0, 0, 4, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
LEVEL = 30


@pytest.fixture
def scan(abdomen, rng):
    clean = np.repeat(abdomen[:, 30:94, 30:110], 2, 0)
    return addVolumeFromArray(np.abs(clean + LEVEL * complex_noise(clean.shape, rng)), SAGITTAL, "T2")


def result(user, panel):
    preview(user, panel)
    return panel.live.preview.planes.restore(arrayFromVolume(panel.live.nodes.result)).copy()


def test_the_map_is_shown_kept_and_gives_the_same_result_when_it_is_given_back(user, host, scan, tmp_path):
    panel = host.select("SNACDL")
    ui = panel.ui
    ui.inputSelector.setCurrentNode(scan)
    estimated = result(user, panel)
    assert float(ui.noiseLevelEdit.placeholderText) == pytest.approx(LEVEL, rel=0.25)
    assert "<img" in ui.spectrumLabel.text
    ui.noiseMapButton.click()
    user.wait_until(lambda: shown("Residual").GetName() == "T2 noise map")
    level = shown("Residual")
    assert slice_logic("Residual").GetSliceNode().GetLayoutLabel() == "Noise"
    np.testing.assert_allclose(arrayFromVolume(level).copy(), arrayFromVolume(panel.logic.noise_map(scan)), rtol=1e-3)

    ui.noiseMapSelector.setCurrentNode(level)
    assert shown("Residual") is not level and not ui.noiseMapButton.checked
    assert rms(result(user, panel) - estimated) < 0.01 * LEVEL
    apply(user, panel)
    reopen(user, host, tmp_path)
    assert "in the scene" in ui.statusLabel.text
    ui.noiseMapSelector.setCurrentNode(None)
    assert "in the scene" not in ui.statusLabel.text


def test_each_part_that_is_given_reaches_the_preview_as_it_reaches_the_console(user, host, scan, rng):
    panel, shape = host.select("SNACDL"), arrayFromVolume(scan).shape
    ui, inside = panel.ui, np.zeros(shape, np.uint8)
    inside[..., :50] = 1
    mask = addVolumeFromArray(inside, SAGITTAL, "mask", "vtkMRMLLabelMapVolumeNode")
    alone = addVolumeFromArray(np.abs(0.5 * LEVEL * complex_noise(shape, rng)), SAGITTAL)
    ui.inputSelector.setCurrentNode(scan)
    ui.noiseMaskSelector.setCurrentNode(mask)
    ui.noiseScanSelector.setCurrentNode(alone)
    panel.controls["NoiseFloor"] = "1.5"
    previewed = result(user, panel)
    assert float(ui.noiseLevelEdit.placeholderText) == pytest.approx(0.5 * LEVEL, rel=0.15)
    np.testing.assert_array_equal(previewed[..., 50:], arrayFromVolume(scan)[..., 50:])
    made, _ = panel.logic.denoise(scan, noise_mask=mask, noise_scan=alone, noise_floor=1.5)
    assert rms(previewed - arrayFromVolume(made)) < 1e-3 * LEVEL and panel.outputs.current()
    assert panel.evaluation.chosen()["noise_floor"] == panel.data().known_noise.floor == 1.5
    panel.controls["NoiseFloor"] = "1"
    assert not panel.outputs.current()


def test_what_cannot_describe_the_noise_is_refused_with_its_cause(host, scan):
    panel = host.select("SNACDL")
    ui = panel.ui
    ui.inputSelector.setCurrentNode(scan)
    for key, text, cause in (("NoiseLevel", "3,5", "plain number"), ("NoiseFloor", "-1", "must be from 0")):
        panel.controls[key] = text
        assert cause in ui.statusLabel.text and not ui.applyButton.enabled
        panel.controls[key] = ""
    ui.noiseMapSelector.setCurrentNode(other := addVolumeFromArray(np.ones((2, 8, 8), "f4"), SAGITTAL))
    assert "same voxels" in ui.statusLabel.text and not ui.applyButton.enabled
    with pytest.raises(td.InputError, match="same voxels"):
        panel.logic.denoise(scan, noise_map=other)
    ui.noiseMapSelector.setCurrentNode(None)
    assert ui.applyButton.enabled


def test_an_accelerated_scan_keeps_its_noise_gain_and_its_spacing_in_a_saved_scene(user, host, abdomen, tmp_path, rng):
    clean, panel = clean_coils(abdomen, 2), host.select("SNACDL")
    np.save(tmp_path / "fast.npy", kspace_of(clean + 0.02 * complex_noise(clean.shape, rng)) * sampled(2)[:, None])
    panel.ui.spacingEdit.text = "1, 2, 5"
    panel.load(str(tmp_path / "fast.npy"))
    loaded = result(user, panel)
    assert not panel.ui.spacingEdit.text  # or the next scan would get it
    (volume,) = read_mri(tmp_path / "fast.npy", ArrayHints(spacing=(1, 2, 5)))
    wanted = np.abs(pipeline.denoise([Scan.of(volume)], MriSettings()).frames[0].result)
    assert rms(loaded - wanted) < 1e-3 * rms(wanted)
    reopen(user, host, tmp_path)
    assert panel.controls["Input"].GetSpacing() == pytest.approx((1, 2, 5))
    assert rms(result(user, panel) - wanted) < 1e-3 * rms(wanted)
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("fast noise gain"))
    assert "Load its raw data again" in panel.ui.statusLabel.text
