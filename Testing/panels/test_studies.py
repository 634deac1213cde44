"""The map, other denoisers, dose and sites from a segment. These run in the application too."""

import shutil

import numpy as np
import pytest
import slicer
from slicer.util import addVolumeFromArray, arrayFromVolume

import taskdenoise as td
from taskdenoise.scene import spot
from taskdenoise.scene.volumes import nearest_voxel
from Testing.panels.steps import AXIAL, add_lesion, add_scan, compute, edit, plotted, preview, reopen, tabled, world


def test_one_click_maps_the_slice_on_screen_until_a_setting_or_the_spot_changes(user, host, panel, tmp_path):
    preview(user, panel, add_scan("A"))
    ui, run = panel.ui, panel.evaluation.map.run
    panel.evaluation.ui.realisationsBox.value = 24
    user.click(ui.mapButton)
    user.wait_until(lambda: not run.is_running)
    verdict = ui.mapLabel.text
    assert verdict == run.finished.map.verdict and len(plotted()) >= 2
    assert tabled()["Size"] == [f"{each.diameter_mm:.3g} mm" for each in run.finished.map.curve("none")]
    reopen(user, host, tmp_path)
    assert ui.mapLabel.text == verdict and plotted()

    ui.strengthSlider.value = 0.5
    assert "has changed" in ui.mapLabel.text and not plotted() and not ui.mapReportButton.enabled
    ui.strengthSlider.value = 1
    assert ui.mapLabel.text == verdict
    scan = panel.controls["Input"]
    spot.find_spot(scan).SetNthControlPointPositionWorld(0, *world(scan, (2, 2, 0)))
    assert "has changed" in ui.mapLabel.text and not plotted()


def test_a_classical_filter_and_the_dose_saved_join_the_verdict(user, panel):
    preview(user, panel, add_scan("A"))
    ui = panel.evaluation.ui
    add_lesion(panel)
    ui.medianBox.checked = ui.doseBox.checked = True
    compute(user, panel)
    (result,) = panel.evaluation.evaluation.lesions
    assert len(result.comparison_notes) == 1 and result.dose_notes[0].startswith("TaskDenoise")
    assert all(note in ui.verdictLabel.text for note in (*result.comparison_notes, result.dose_notes[0]))
    assert len(tabled()["Dose saved"]) == 2
    panel.ui.sigmaSlider.value = 2
    assert "another sigma" in ui.verdictLabel.text and "Dose saved" not in tabled()


def test_scans_that_come_back_unchanged_score_as_no_denoising_and_only_for_their_own_scan(user, panel, tmp_path):
    preview(user, panel, scan := add_scan("A"))
    ui, run = panel.evaluation.ui, panel.evaluation.other_tool.run
    add_lesion(panel)
    ui.realisationsBox.value = 24
    with user.answering(tmp_path):
        ui.writeTrialsButton.click()
    user.wait_until(lambda: ui.writeTrialsButton.text != "Cancel")
    (written,) = tmp_path.iterdir()
    shutil.copytree(written / "scans", tmp_path / "vendor")
    with user.answering(written, tmp_path / "vendor"):
        ui.scoreButton.click()
    user.wait_until(lambda: not run.is_running)
    scores = {row.method: row.d_prime for row in run.finished.lesions[0].main_rows}
    assert scores["vendor"] == pytest.approx(scores["none"], rel=1e-3) and "vendor" in plotted()
    edit(scan)
    with pytest.raises(td.InputError, match="not made from"):
        panel.logic.score_trials(scan, written, {"vendor": tmp_path / "vendor"})


@pytest.mark.parametrize("kind", ["label map", "segmentation"])
def test_sites_lie_in_their_segment_whatever_its_grid(user, panel, kind):
    panel.ui.inputSelector.setCurrentNode(scan := add_scan("A"))
    labels, coarse = np.zeros((3, 48, 48), np.uint8), AXIAL @ np.diag([2, 2, 1, 1])
    labels[:, 5:43, 4:23], labels[:, 5:43, 25:44] = 1, 2
    node, name = addVolumeFromArray(labels, coarse, "organs", "vtkMRMLLabelMapVolumeNode"), "Label 2"
    if kind == "segmentation":
        node, name = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"), "liver"
        image = slicer.vtkOrientedImageData()
        image.DeepCopy(addVolumeFromArray((labels == 2).astype(np.uint8), coarse).GetImageData())
        image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(coarse))
        node.AddSegmentFromBinaryLabelmapRepresentation(image, name)
    ui, before = panel.evaluation.ui, arrayFromVolume(scan).copy()
    points = add_lesion(panel)
    ui.segmentsSelector.setCurrentNode(node)
    ui.segmentBox.currentIndex, ui.sitesBox.value = ui.segmentBox.findText(name), 3
    ui.sitesButton.click()
    voxels = {nearest_voxel(scan, points.GetNthControlPointPositionWorld(k)) for k in range(1, 4)}
    assert len(voxels) == 3 and all(labels[z, y // 2, x // 2] == 2 for z, y, x in voxels), ui.sitesLabel.text
    assert np.array_equal(arrayFromVolume(scan), before)
    with pytest.raises(td.InputError, match=f"It has: .*{name}"):
        panel.logic.add_sites(scan, node, "spleen")
