import csv

import numpy as np
import slicer
from slicer.util import arrayFromTableColumn, arrayFromVolume

from taskdenoise.scene.evaluations import find_table
from Testing.host import qt
from Testing.panels import steps
from Testing.panels.steps import add_lesion, add_scan, preview
from Testing.phantoms import PICTURES


def compute(user, ui):
    user.click(ui.computeButton)
    user.wait_until(lambda: ui.computeButton.text == "Compute")


def test_two_lesions_from_placing_to_a_reopened_scene(user, host, tmp_path):
    panel = host.select("SigmaDenoise")
    widget, ui = panel.evaluation, panel.evaluation.ui
    user.click(panel.ui.sampleButton)
    hu = arrayFromVolume(panel.controls["Input"]).copy()
    user.expand(panel.ui.evaluationSection)
    assert ui.computeButton.toolTip == "Place a lesion first."
    user.place(ui.placeButton, "Input", 0.42, 0.58)
    user.place(ui.placeButton, "Input", 0.6, 0.58)
    user.choose(ui.kindBox, "Calcification")
    assert ui.contrastBox.value == 60
    points = widget.controls["Lesions"]
    before = tuple(points.GetNthControlPointPositionWorld(1))
    user.drag(user.view("Input"), (0.6, 0.58), (0.58, 0.6))
    assert tuple(points.GetNthControlPointPositionWorld(1)) != before
    points.SetNthControlPointLabel(0, "=1+1")
    points.SetNthControlPointLabel(1, "<b>")
    user.wait_until(lambda: "<img" in ui.exampleLabel.text)
    ui.realisationsBox.value = 24
    compute(user, ui)
    first, second = widget.evaluation.lesions
    assert (first.facts["kind"], second.facts["kind"]) == ("low-contrast", "calcification")
    assert {row.method for row in second.rows} == {"none", "blur", "fast", "redcnn", "redcnn+blur"}
    assert (
        ui.verdictLabel.text.startswith(second.verdict)
        and "\n<b>: " in ui.verdictLabel.text
        and ui.verdictLabel.textFormat == qt.Qt.PlainText
    )
    user.choose(ui.lesionBox, "=1+1")
    user.click(ui.bestButton)
    assert panel.ui.sigmaSlider.value == first.best_sigma
    user.screenshot(PICTURES / "evaluation.png")

    for button, name in ((ui.csvButton, "a.csv"), (ui.reportButton, "a.html")):
        qt.QFileDialog.answers.append(tmp_path / name)
        user.click(button)
        user.wait_until((tmp_path / name).exists)
    with (tmp_path / "a.csv").open() as file:
        exported = [float(row["d_prime"]) for row in csv.DictReader(file)]
    from_console = panel.logic.evaluate(panel.controls["Input"], points, realisations=24)
    latest = arrayFromTableColumn(from_console, "d_prime").tolist()
    np.testing.assert_allclose(latest, exported, rtol=1e-5)  # the two processes may round differently

    ui.realisationsBox.value = 2000  # also makes the widget pick up the console's table
    user.click(ui.computeButton)
    user.wait_until(lambda: not widget.evaluation.is_complete)
    assert not find_table(panel.controls["Input"]).GetSaveWithScene() and not ui.csvButton.enabled
    user.click(ui.computeButton)
    assert widget.evaluation.is_complete and "Cancelled" in ui.verdictLabel.text

    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "a.mrb"))
    slicer.mrmlScene.Clear()
    assert widget.evaluation is None
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "a.mrb"), True)
    assert [row.d_prime for row in widget.evaluation.rows] == latest and ui.kindBox.currentText == "Calcification"
    assert find_table(panel.controls["Input"]).GetNumberOfRows() == len(exported)
    np.testing.assert_array_equal(arrayFromVolume(panel.controls["Input"]), hu)
    user.screenshot(PICTURES / "evaluation_reopened.png")


def test_the_mri_panel_has_the_same_widget_and_a_misplaced_lesion_is_explained(user, host):
    panel = host.select("SNACDL")
    widget, ui = panel.evaluation, panel.evaluation.ui
    user.click(panel.ui.sampleButton)
    user.wait_until(lambda: panel.live and panel.live.preview.is_complete)
    user.screenshot(PICTURES / "mri_sample.png")
    user.expand(panel.ui.evaluationSection)
    user.place(ui.placeButton, "Input", 0.4, 0.1)
    user.choose(ui.kindBox, "Calcification")  # the smallest, and so the quickest
    compute(user, ui)
    assert "outside the volume" in ui.verdictLabel.text
    user.drag(user.view("Input"), (0.4, 0.1), (0.35, 0.48))
    ui.realisationsBox.value = 24
    compute(user, ui)
    assert {row.method for row in widget.evaluation.rows} == {"none", "snacdl", "snacdl-unwhitened"}
    user.screenshot(PICTURES / "evaluation_mri.png")


def test_the_verdict_follows_the_slider_and_a_harmful_best_sigma_says_so(user, panel):
    preview(user, panel, add_scan("A"))
    panel.ui.lookBox.currentIndex, ui = 1, panel.evaluation.ui
    add_lesion(panel)
    ui.contrastBox.value = 35
    steps.compute(user, panel)
    assert ui.verdictLabel.text.startswith("Worse: at sigma 0,") and "Even at its best" not in ui.verdictLabel.text
    panel.ui.sigmaSlider.value = 4
    assert ui.verdictLabel.text.startswith("Worse: at sigma 4,")
    ui.bestButton.click()
    assert panel.ui.sigmaSlider.value < 4 and "Even at its best sigma" in ui.verdictLabel.text
