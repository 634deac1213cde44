import os
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest
import slicer
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMessageBox
from slicer.util import addVolumeFromArray, arrayFromVolume

import taskdenoise as td
from taskdenoise.scene import layout, views
from taskdenoise.scene.outputs import find_output
from taskdenoise.worker.client import shared_worker
from Testing.host import packaging, qt
from Testing.panels.steps import AXIAL, edit
from Testing.phantoms import PICTURES, body, read_voxels

SPACING = (2.0, 0.7, 0.7)


def shown_volumes():
    return [view.GetBackgroundLayer().GetVolumeNode() for view in layout.slice_logics()]


def settle(user, panel):
    user.wait_until(lambda: panel.live.preview.is_complete and panel.ui.applyButton.text == "Apply")


def start_slow_apply(user, panel):
    node = addVolumeFromArray(body(120, 192), AXIAL, "slow")
    panel.controls["Model"] = "scnn"
    panel.ui.inputSelector.setCurrentNode(node)
    panel.ui.applyButton.click()
    user.wait_until(lambda: panel.live.preview.finished.any())
    assert panel.ui.applyButton.text == "Cancel"
    return node


def test_a_whole_session_with_the_mouse(user, host, panel, tmp_path):
    """Set TASKDENOISE_TEST_SCAN to a volume file or DICOM folder to take the screenshots on that."""
    scan, ui = os.environ.get("TASKDENOISE_TEST_SCAN"), panel.ui
    node = host.scene.load(Path(scan)) if scan else addVolumeFromArray(body(12, 192), AXIAL, "body")
    name, hu, spacing = node.GetName(), arrayFromVolume(node).copy(), node.GetSpacing()[::-1]
    assert not ui.applyButton.enabled and "Choose an input" in ui.applyButton.toolTip
    user.choose(ui.inputSelector, name)
    settle(user, panel)
    user.screenshot(PICTURES / "ct_1_picked.png")

    user.drag_slider(ui.sigmaSlider, 0.2)
    sigma = ui.sigmaSlider.value
    assert 1 < sigma < 2 and ui.sigmaMmLabel.text == f"{sigma * spacing[2]:.2f} mm" and " HU" in ui.removedLabel.text
    user.screenshot(PICTURES / "ct_2_dragged.png")
    before = panel.live.preview.state.focus[0]
    user.scroll("Residual", 2)
    assert panel.live.preview.state.focus[0] == before + 2
    assert len({round(view.GetSliceOffset(), 3) for view in layout.slice_logics()}) == 1
    settle(user, panel)
    preview = arrayFromVolume(shown_volumes()[1]).copy()
    user.screenshot(PICTURES / "ct_3_scrolled.png")

    user.click(ui.applyButton)
    settle(user, panel)
    assert [volume.GetName() for volume in shown_volumes()] == [name, f"{name} denoised", f"{name} residual"]
    np.testing.assert_array_equal(arrayFromVolume(shown_volumes()[1]), preview)
    np.testing.assert_allclose(preview, td.denoise_ct(hu, spacing, sigma), atol=1e-2)
    user.screenshot(PICTURES / "ct_4_applied.png")

    user.expand(ui.advancedSection)
    user.choose(ui.modelBox, "scnn")
    shared_worker.process.send_signal(signal.SIGSTOP)  # or a quick machine would finish before the second click
    user.click(ui.applyButton)
    user.click(ui.applyButton)
    shared_worker.process.send_signal(signal.SIGCONT)
    assert "Cancelled" in ui.statusLabel.text
    np.testing.assert_array_equal(arrayFromVolume(find_output(node, "denoised")), preview)
    user.screenshot(PICTURES / "ct_5_cancelled.png")

    user.choose(ui.modelBox, "fast")
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "a.mrb"))
    assert sum(entry.endswith(".nrrd") for entry in zipfile.ZipFile(tmp_path / "a.mrb").namelist()) == 3
    slicer.mrmlScene.Clear()
    assert ui.sigmaSlider.value == 0
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "a.mrb"), True)
    user.wait(0.1)
    assert ui.sigmaSlider.value == sigma and ui.inputSelector.currentNode().GetName() == name
    assert shown_volumes()[1].GetName() == f"{name} denoised"
    np.testing.assert_array_equal(arrayFromVolume(shown_volumes()[1]), preview)
    np.testing.assert_array_equal(arrayFromVolume(shown_volumes()[0]), hu)
    user.screenshot(PICTURES / "ct_6_reopened.png")


def test_the_slice_on_screen_comes_first_and_follows_the_slider_at_once(user, panel):
    panel.ui.inputSelector.setCurrentNode(addVolumeFromArray(body(150, 128), AXIAL))
    preview = panel.live.preview
    user.wait_until(lambda: preview.focus_is_ready)
    focus = int(preview.state.focus[0])
    assert focus in (74, 75) and not preview.finished[0]
    shared_worker.process.send_signal(signal.SIGSTOP)
    panel.ui.sigmaSlider.value = 3
    on_screen = arrayFromVolume(shown_volumes()[1])[focus].copy()
    shared_worker.process.send_signal(signal.SIGCONT)
    np.testing.assert_allclose(
        on_screen, td.denoise_ct(body(150, 128)[focus - 1 : focus + 2], SPACING, 3)[1], atol=1e-2
    )
    assert not Path(preview._shared.address["path"]).exists()


def test_a_flipped_sagittal_volume_previews_in_place(user, panel):
    to_ras = np.array([[0, 0, 3.0, 5], [0.7, 0, 0, -9], [0, -0.7, 0, 2], [0, 0, 0, 1]])
    hu = body(4)[:, 10:, 3:] + 500 * (np.arange(93) == 30)
    panel.ui.inputSelector.setCurrentNode(addVolumeFromArray(hu, to_ras))
    panel.ui.strengthSlider.value = 0
    settle(user, panel)
    assert panel.ui.orientationBox.currentText == "Sagittal"
    for orientation in ("Sagittal", "Coronal"):
        panel.ui.orientationBox.currentText = orientation
        user.wait(0.1)
        user.host.views.draw_all()
        resliced = [
            view.GetBackgroundLayer().GetReslice().GetOutput().GetPointData().GetScalars()
            for view in layout.slice_logics()
        ]
        assert np.ptp(resliced[0]) > 1000
        np.testing.assert_allclose(resliced[1], resliced[0], atol=0.5)


def test_the_toggle_restores_the_layout_and_the_window_is_shared(user, host, panel):
    layout_node = host.scene.layout_logic.GetLayoutNode()
    before = layout_node.GetViewArrangement()
    user.click(panel.ui.sampleButton)
    settle(user, panel)
    user.screenshot(PICTURES / "ct_sample.png")
    shown_volumes()[1].GetDisplayNode().SetWindowLevel(321, 12)
    assert shown_volumes()[0].GetDisplayNode().GetWindow() == 321 and layout_node.GetViewArrangement() != before
    user.tick(panel.ui.sideBySideBox)
    assert layout_node.GetViewArrangement() == before and not slicer.util.getNodes("Preview*")


@pytest.mark.parametrize(
    ("upset", "cause"),
    [
        (edit, "input was changed"),
        (lambda node: slicer.mrmlScene.RemoveNode(node), "input was removed"),
        (lambda node: slicer.mrmlScene.Clear(), "scene was closed"),
        (lambda node: shared_worker.process.kill(), "killed"),
    ],
)
def test_an_upset_leaves_a_message_no_output_and_a_usable_panel(upset, cause, user, panel):
    upset(start_slow_apply(user, panel))
    user.wait_until(lambda: panel.ui.applyButton.text == "Apply")
    assert cause in panel.ui.statusLabel.text and not slicer.util.getNodes("* denoised")
    panel.controls["Model"] = "fast"
    panel.ui.inputSelector.setCurrentNode(addVolumeFromArray(body(), AXIAL, "next"))
    panel.ui.applyButton.click()
    settle(user, panel)
    assert slicer.util.getNode("next denoised")


def test_running_out_of_memory_is_named(user, panel):
    import resource

    panel.ui.sampleButton.click()
    settle(user, panel)
    pid = shared_worker.process.pid
    used = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(pid, resource.RLIMIT_AS, (used, resource.RLIM_INFINITY))
    panel.ui.inputSelector.setCurrentNode(addVolumeFromArray(body(60, 512), AXIAL))
    user.wait_until(lambda: not panel.live)
    assert "memory" in panel.ui.statusLabel.text and panel.ui.applyButton.enabled
    shared_worker.stop()


def test_bad_input_is_explained_as_text(user, panel):
    panel.ui.inputSelector.setCurrentNode(addVolumeFromArray(body().clip(0, 255), AXIAL, "<b>x"))
    assert '"<b>x" holds values from 0' in panel.ui.statusLabel.text and not panel.ui.applyButton.enabled
    assert panel.ui.statusLabel.textFormat == qt.Qt.PlainText and "<b>" not in panel.ui.applyButton.toolTip
    panel.ui.assumeHuBox.checked = True
    assert panel.ui.applyButton.enabled


def test_the_result_is_exported_as_dicom(user, panel, tmp_path):
    panel.ui.inputSelector.setCurrentNode(node := addVolumeFromArray(body(1), AXIAL))
    panel.ui.applyButton.click()
    settle(user, panel)
    qt.QFileDialog.answers.append(tmp_path)
    panel.ui.dicomButton.click()
    user.wait_until(lambda: "Exported" in panel.ui.statusLabel.text)
    np.testing.assert_array_equal(
        read_voxels(next(tmp_path.glob("*/*.dcm"))), np.rint(arrayFromVolume(find_output(node, "denoised")))
    )


def test_first_use_asks_once_names_the_size_and_pins_what_is_installed(user, host):
    packaging.absent.update({"torch", "safetensors"})
    panel, questions = host.select("SigmaDenoise"), []
    panel.ui.sampleButton.click()
    assert "Install" in panel.ui.applyButton.toolTip and not panel.live

    def answer(button):
        user.wait_until(QApplication.activeModalWidget)
        questions.append(QApplication.activeModalWidget().text())
        QApplication.activeModalWidget().button(button).click()

    for button in (QMessageBox.Cancel, QMessageBox.Ok):
        assert not packaging.requests
        QTimer.singleShot(0, panel.ui.installButton.click)
        QTimer.singleShot(50, lambda button=button: answer(button))
        user.wait(0.1)
    assert len(questions) == 2 and "The download is about" in questions[0]
    assert [wanted for wanted, _ in packaging.requests] == [["torch"], ["safetensors"]]
    assert all(f"numpy=={np.__version__}\n" in constraints for _, constraints in packaging.requests)
    settle(user, panel)
    assert not panel.ui.installButton.visible


def test_unstable_spots_are_marked_in_the_slice_on_screen_as_the_console_marks_them(user, panel):
    user.click(panel.ui.sampleButton)
    settle(user, panel)
    user.expand(panel.ui.evaluationSection)
    user.click(panel.evaluation.ui.marksButton)
    user.wait_until(lambda: panel.evaluation.ui.marksButton.text == "Hide the marks")
    user.screenshot(PICTURES / "ct_marks.png")
    node = panel.controls["Input"]
    marked = arrayFromVolume(layout.slice_logics()[1].GetLabelLayer().GetVolumeNode()) > 0
    assert 0 < marked.mean() < 0.05 and arrayFromVolume(node)[marked].max() < 400
    assert np.mean(marked != (arrayFromVolume(panel.logic.mark_unstable(node, node.GetOrigin())) > 0)) < 1e-4
    with pytest.raises(td.InputError, match="beyond the slices"):
        panel.logic.mark_unstable(node, (0, 0, 1e4))
    panel.ui.inputSelector.setCurrentNode(addVolumeFromArray(body(), AXIAL))
    assert not views.shown_marks()
