import os

import numpy as np
import slicer
from slicer.util import addVolumeFromArray, arrayFromVolume

import taskdenoise as td
from taskdenoise.mri.simulation import simulate_scan
from taskdenoise.scene.outputs import find_output
from Testing.host import qt
from Testing.phantoms import PICTURES, rms, write_image


def settle(user, panel):
    user.wait_until(lambda: panel.live and panel.live.preview.is_complete and panel.ui.applyButton.text == "Apply")
    return arrayFromVolume(panel.live.nodes.result).copy()


def test_a_whole_session_with_the_mouse(user, host, abdomen, tmp_path, rng):
    """Set TASKDENOISE_TEST_COILS to a [coil, z, y, x] .npy file to take the screenshots on that."""
    panel, path = host.select("SNACDL"), os.environ.get("TASKDENOISE_TEST_COILS") or tmp_path / "raw.npy"
    np.save(tmp_path / "raw.npy", simulate_scan(np.repeat(abdomen, 2, 0), 4, rng).coils)
    ui, coils = panel.ui, np.load(path)
    qt.QFileDialog.answers.append(path)
    user.click(ui.loadButton)
    whitened = settle(user, panel)
    assert rms(whitened - np.abs(td.denoise_coils(coils))) < 1e-3 * rms(whitened)
    user.screenshot(PICTURES / "mri_1_loaded.png")
    assert "SNR" in ui.noiseLabel.text and "<img" in ui.correlationLabel.text
    user.tick(ui.whitenBox)
    plain = settle(user, panel)
    assert rms(plain - np.abs(td.denoise_coils(coils, whiten=False))) < 1e-3 * rms(plain) < rms(plain - whitened)
    user.click(ui.applyButton)
    settle(user, panel)
    user.screenshot(PICTURES / "mri_2_applied.png")

    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "a.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "a.mrb"), True)
    assert ui.whitenBox.enabled and not ui.whitenBox.checked
    np.testing.assert_array_equal(arrayFromVolume(find_output(panel.controls["Input"], "denoised")), plain)
    user.tick(ui.whitenBox)
    np.testing.assert_allclose(settle(user, panel), whitened, atol=1e-4 * whitened.max())
    user.screenshot(PICTURES / "mri_3_reopened.png")


def test_without_coils_whitening_is_off_with_a_reason_and_a_phase_can_be_added(user, host, abdomen, tmp_path, rng):
    panel, image = host.select("SNACDL"), simulate_scan(abdomen, 5, rng, coils=1).coils[0]
    to_ras = np.diag([-1.0, -1, 3, 1])
    panel.ui.inputSelector.setCurrentNode(addVolumeFromArray(np.abs(image), to_ras))
    assert not panel.ui.whitenBox.enabled and "no coil data" in panel.ui.whitenBox.toolTip
    estimated = settle(user, panel)
    assert rms(estimated - td.denoise_mri(np.abs(image))) < 1e-3 * rms(image)
    panel.ui.noiseBox.value = 30
    assert rms(settle(user, panel) - np.abs(image)) < 0.5 * rms(estimated - np.abs(image))
    panel.ui.noiseBox.value = 100
    panel.ui.phaseSelector.setCurrentNode(addVolumeFromArray(np.angle(image), to_ras))
    assert rms(settle(user, panel) - np.abs(td.denoise_mri(image))) < 1e-3 * rms(image)
    panel.ui.inputSelector.setCurrentNode(host.scene.load(write_image(tmp_path / "both.nrrd", image)))
    assert rms(settle(user, panel) - np.abs(td.denoise_mri(image))) < 1e-3 * rms(image)
    assert panel.ui.inputSelector.currentNode().GetName() == "both magnitude"


def test_a_result_is_out_of_date_once_its_phase_or_its_input_changes(user, host, abdomen, tmp_path, rng):
    panel, image = host.select("SNACDL"), simulate_scan(abdomen[:, :48, :48], 5, rng, coils=1).coils[0]
    magnitude, phase, other = (addVolumeFromArray(part(image), np.eye(4)) for part in (np.abs, np.angle, np.abs))

    def apply():
        panel.ui.applyButton.click()
        settle(user, panel)
        assert panel.outputs.current()

    panel.ui.inputSelector.setCurrentNode(magnitude)
    apply()
    panel.ui.phaseSelector.setCurrentNode(phase)
    assert not panel.outputs.current()
    apply()
    panel.ui.inputSelector.setCurrentNode(other)
    slicer.util.updateVolumeFromArray(magnitude, 2 * np.abs(image))
    panel.ui.inputSelector.setCurrentNode(magnitude)
    assert not panel.outputs.current()
    panel.logic.denoise(magnitude, phase=phase)
    assert panel.outputs.current()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "a.mrb"))
    assert panel.outputs.current()
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "a.mrb"), True)
    assert panel.outputs.current()


def test_a_negative_part_keeps_its_sign_in_the_panel_and_the_console(user, host, abdomen):
    panel, image = host.select("SNACDL"), abdomen.copy()
    image[:, 60:66, 60:66] = -300
    panel.ui.inputSelector.setCurrentNode(node := addVolumeFromArray(image, np.diag([-1.0, -1, 3, 1])))
    for result in (settle(user, panel), arrayFromVolume(panel.logic.denoise(node)[0])):
        np.testing.assert_allclose(result[:, 60:66, 60:66], -300, rtol=1e-4)


def test_an_ambiguous_file_is_explained_and_adapting_reports_or_cancels(user, host, abdomen, tmp_path, rng):
    panel, coils = host.select("SNACDL"), simulate_scan(np.repeat(abdomen[:, :64, :64], 2, 0), 8, rng, coils=4).coils
    ui = panel.ui
    np.save(tmp_path / "a.npy", coils.transpose(2, 3, 1, 0))
    panel.load(str(tmp_path / "a.npy"))
    user.wait_until(lambda: "Array axes" in ui.statusLabel.text)
    ui.axesEdit.text = "y,x,z,coil"
    panel.load(str(tmp_path / "a.npy"))
    settle(user, panel)
    assert "Adapting to 2 slices" in ui.adaptLabel.text
    ui.adaptButton.click()
    user.wait_until(lambda: ui.adaptProgressBar.value > 0)
    ui.adaptButton.click()
    assert "Cancelled" in ui.adaptLabel.text
    ui.stepsBox.value = 10
    ui.adaptButton.click()
    user.wait_until(lambda: ui.adaptButton.text != "Cancel")
    assert "held back" in ui.adaptLabel.text
    assert ("Saved" in ui.adaptLabel.text) == (ui.modelBox.currentText == "My scanner")


def test_the_console_adapts_in_the_worker(host, abdomen, tmp_path, rng):
    np.save(tmp_path / "raw.npy", simulate_scan(np.repeat(abdomen[:, :64, :64], 4, 0), 10, rng, coils=4).coils)
    logic, steps = host.select("SNACDL").logic, []
    logic.load_raw(tmp_path / "raw.npy")
    saved, outcome = logic.adapt("brief", steps=1, progress=lambda done, _: steps.append(done))
    assert not saved and "held back" in outcome and steps
