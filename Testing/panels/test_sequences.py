import numpy as np
import pytest
import slicer
from slicer.util import addVolumeFromArray, arrayFromVolume

import taskdenoise as td
from taskdenoise.mri.simulation import simulate_scan
from taskdenoise.scene import layout, sequences
from taskdenoise.scene.volumes import ijk_to_ras
from Testing.panels.steps import AXIAL, add_sequence
from Testing.phantoms import PICTURES, body, rms


def shown(k):
    return layout.slice_logics()[k].GetBackgroundLayer().GetVolumeNode()


def apply(user, panel):
    user.click(panel.ui.applyButton)
    user.wait_until(lambda: panel.ui.applyButton.text == "Apply")


def test_the_panel_denoises_every_frame_into_sequences_that_play_with_the_input(user, host, tmp_path):
    panel, frames = host.select("SigmaDenoise"), [body(seed=k) + 20 * k for k in range(3)]
    assert not panel.ui.allFramesBox.visible
    sequence, browser = add_sequence(frames, "beat")
    panel.ui.inputSelector.setCurrentNode(browser.GetProxyNode(sequence))
    assert panel.ui.allFramesBox.visible and panel.ui.allFramesBox.text == "All 3 frames"
    apply(user, panel)
    apply(user, panel)
    assert len(slicer.util.getNodesByClass("vtkMRMLSequenceNode")) == 3
    user.screenshot(PICTURES / "ct_sequence.png")
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "a.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "a.mrb"), True)
    for k in (2, 0):
        slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode").SetSelectedItemNumber(k)
        user.wait(0.1)
        assert shown(1).GetName() == "beat denoised"
        np.testing.assert_allclose(arrayFromVolume(shown(1)), td.denoise_ct(frames[k], (2, 0.7, 0.7)), atol=1e-2)
        np.testing.assert_allclose(arrayFromVolume(shown(1)) + arrayFromVolume(shown(2)), frames[k], atol=1e-2)
        np.testing.assert_allclose(ijk_to_ras(shown(1)), AXIAL)

    user.tick(panel.ui.allFramesBox)
    apply(user, panel)
    assert not sequences.sequence_behind(shown(1)) and panel.ui.dicomButton.enabled


def test_the_console_pairs_each_frame_with_its_own_phase(host, abdomen, rng):
    from SNACDL import SNACDLLogic

    images = [simulate_scan(abdomen, 5, rng, coils=1).coils[0] for _ in range(2)]
    magnitude, browser = add_sequence(np.abs(images), "magnitude")
    phase, _ = add_sequence(np.angle(images), "phase", browser)
    denoised, _ = SNACDLLogic().denoise(magnitude, phase=phase)
    assert (denoised.GetNthIndexValue(1), denoised.GetIndexUnit()) == ("40", "ms")
    assert denoised.GetAttribute("TaskDenoise.Model") == "snacdl"
    together = np.abs(td.denoise_mri(np.array(images), spacing_mm=(2, 0.7, 0.7)))
    for frame, wanted in zip(sequences.frames_of(denoised), together, strict=True):
        assert rms(arrayFromVolume(frame) - wanted) < 1e-3 * rms(wanted)
    with pytest.raises(td.InputError, match="sequence of 2 frames"):
        SNACDLLogic().denoise(magnitude, phase=addVolumeFromArray(np.angle(images[0]), AXIAL))


def test_the_command_turns_a_saved_sequence_into_one_that_slicer_reads(host, tmp_path, command):
    frames = [body(seed=k) + 20 * k for k in range(6)]
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(tmp_path / "in.seq.nrrd"))
    assert storage.WriteData(add_sequence(frames, "beat")[0])
    command("ct", tmp_path / "in.seq.nrrd", tmp_path / "out.seq.nrrd")
    storage.SetFileName(str(tmp_path / "out.seq.nrrd"))
    result = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode")
    assert storage.ReadData(result)
    last = result.GetDataNodeAtValue("200")
    np.testing.assert_allclose(arrayFromVolume(last), td.denoise_ct(frames[5], (2, 0.7, 0.7)), atol=1e-2)
    np.testing.assert_allclose(ijk_to_ras(last), AXIAL, atol=1e-6)
