"""Whole journeys with the mouse, each from a fresh start. Screenshots go to build/screenshots.

Set TASKDENOISE_TEST_SCAN to a DICOM folder, and TASKDENOISE_TEST_COILS to a raw file, to make them on real scans.
"""

import os
from pathlib import Path

import numpy as np
import pydicom
import qt
import slicer
from slicer.util import arrayFromVolume, findChild

from taskdenoise.mri.simulation import simulate_scan
from Testing.application.launch import SCREEN
from Testing.panels.steps import VIEWS, preview, reopen, shown, slice_logic
from Testing.phantoms import PICTURES, write_series


def look(user, name):
    user.screenshot(PICTURES / f"application_{name}.png")
    window = user.host.window
    assert window.width <= SCREEN[0] and window.height <= SCREEN[1]


def check_views(user):
    """The whole width of the scan is in each view, and the result is the input with less noise."""
    bounds = [0.0] * 6
    slice_logic("Input").GetSliceBounds(bounds)
    for label in VIEWS:
        width, height, _ = slice_logic(label).GetSliceNode().GetFieldOfView()
        filled = max((bounds[1] - bounds[0]) / width, (bounds[3] - bounds[2]) / height)
        assert 0.9 < filled < 1.25
    given, result, residual = (user.pixels(label) for label in VIEWS)
    columns = min(given.shape[1], result.shape[1])
    assert np.corrcoef(given[:, :columns].ravel(), result[:, :columns].ravel())[0, 1] > 0.8
    assert np.abs(np.diff(result, axis=0)).mean() < np.abs(np.diff(given, axis=0)).mean() and residual.std() > 10


def apply_evaluate_export_and_reopen(user, panel, name, lesion_at, folder):
    ui, evaluation = panel.ui, panel.evaluation.ui
    user.click(ui.applyButton)
    user.wait_until(lambda: "in the scene" in ui.statusLabel.text)
    check_views(user)
    look(user, f"{name}_3_applied")
    result = arrayFromVolume(shown("Result")).copy()

    user.expand(ui.evaluationSection)
    user.place(evaluation.placeButton, "Input", *lesion_at)
    user.wait_until(lambda: evaluation.exampleNoteLabel.text)
    evaluation.realisationsBox.value = 50
    user.click(evaluation.computeButton)
    user.wait_until(lambda: evaluation.computeButton.text == "Compute", 600)
    user.point_at(evaluation.csvButton)
    verdict = evaluation.verdictLabel.text
    look(user, f"{name}_4_evaluated")
    check_views(user)
    with user.answering(folder / "d.csv"):
        user.click(evaluation.csvButton)
    user.wait_until((folder / "d.csv").exists)

    user.expand(ui.outputSection)
    (folder / "export").mkdir()
    with user.answering(folder / "export"):
        user.click(ui.dicomButton)
    user.wait_until(lambda: "Exported" in ui.statusLabel.text)
    look(user, f"{name}_5_exported")
    exported = [pydicom.dcmread(path) for path in (folder / "export").glob("*/*.dcm")]
    assert len(exported) == len(result)

    reopen(user, user.host, folder)
    user.point_at(ui.inputSelector)
    look(user, f"{name}_6_reopened")
    check_views(user)
    assert "in the scene" in ui.statusLabel.text and evaluation.verdictLabel.text == verdict
    assert np.array_equal(np.sort(arrayFromVolume(shown("Result")), axis=None), np.sort(result, axis=None))
    return exported


def check_that_it_fits(user, panel, name):
    for section in slicer.util.findChildren(slicer.util.getModuleGui(panel.name), className="ctkCollapsibleButton"):
        if section.visible:
            user.expand(section)
            assert not section.collapsed
    look(user, f"{name}_7_all_open")
    assert user.host.window.minimumSizeHint.width() <= SCREEN[0]
    assert not findChild(findChild(user.host.window, "ModulePanel"), "ScrollArea").horizontalScrollBar().visible


def test_ct_from_the_dicom_module_to_a_reopened_scene(user, host, tmp_path, rng):
    def add_noise(dataset, _k):  # copies of one slice share all of theirs, as anatomy does
        dataset.PixelData = (dataset.pixel_array + rng.normal(0, 20, (128, 128))).astype(np.int16).tobytes()

    folder = Path(os.environ.get("TASKDENOISE_TEST_SCAN") or write_series(tmp_path / "in", [0, 2, 4], change=add_noise))
    slicer.util.selectModule("DICOM")
    dicom = slicer.util.getModuleWidget("DICOM")
    with user.answering(folder):
        user.click(dicom.ui.importButton, 0.3)
    user.wait(3)
    host.complaints().clear()  # the DICOM module's own, about patients with no name
    patients = findChild(findChild(dicom.browserWidget, "patientsTable"), "tblDicomDatabaseView")
    user.click_item(patients, patients.model().index(0, patients.horizontalHeader().logicalIndexAt(20)))
    user.screenshot(PICTURES / "application_ct_0_imported.png")
    user.click(dicom.browserWidget.loadButton)
    user.wait_until(lambda: shown("Red"))
    host.window.resize(*SCREEN)  # the DICOM browser is wider than the screen

    panel = host.select("SigmaDenoise")
    preview(user, panel)
    look(user, "ct_1_first_screen")
    user.choose(panel.ui.windowBox, "Soft tissue", stays=False)
    check_views(user)
    user.drag_slider(panel.ui.sigmaSlider, 0.08)
    user.place(panel.ui.regionButton, "Input", 0.55, 0.47)
    preview(user, panel)
    assert panel.ui.sigmaSlider.value > 0 and "noise" in panel.ui.regionLabel.text
    look(user, "ct_2_adjusted")
    exported = apply_evaluate_export_and_reopen(user, panel, "ct", (0.5, 0.45), tmp_path)
    source = pydicom.dcmread(next(folder.iterdir()))
    assert {(each.PatientID, each.StudyInstanceUID) for each in exported} == {
        (source.PatientID, source.StudyInstanceUID)
    }
    check_that_it_fits(user, panel, "ct")


def test_raw_mri_from_its_file_to_a_reopened_scene(user, host, abdomen, tmp_path, rng):
    np.save(tmp_path / "raw.npy", simulate_scan(np.repeat(abdomen, 2, 0), 4, rng).coils)
    panel = host.select("SNACDL")
    with user.answering(os.environ.get("TASKDENOISE_TEST_COILS") or tmp_path / "raw.npy"):
        user.click(panel.ui.loadButton)
    preview(user, panel)
    look(user, "mri_1_first_screen")
    check_views(user)
    user.tick(panel.ui.whitenBox)
    preview(user, panel)
    look(user, "mri_2_adjusted")
    apply_evaluate_export_and_reopen(user, panel, "mri", (0.4, 0.47), tmp_path)
    check_that_it_fits(user, panel, "mri")


def test_both_self_tests_pass(host):
    for name in ("SigmaDenoise", "SNACDL"):
        slicer.selfTests[name]()
        assert shown("Result").GetName().endswith("denoised")
        qt.QApplication.processEvents()


def test_maps_that_the_dicom_module_loaded_are_refused(host, tmp_path):
    from DICOMLib import DICOMUtils

    kinds = {
        "SigmaDenoise": ({"RescaleType": "MG/ML"}, "MG/ML"),
        "SNACDL": ({"Modality": "MR", "ImageType": ["ORIGINAL", "PRIMARY", "P", "ND"]}, "phase"),
    }
    with DICOMUtils.TemporaryDICOMDatabase(str(tmp_path / "database")):
        for number, (module, (tags, cause)) in enumerate(kinds.items(), start=1):
            folder = write_series(tmp_path / module, [0, 2], series=number, change=lambda d, _, t=tags: d.update(t))
            DICOMUtils.importDicom(str(folder))
            (loaded,) = DICOMUtils.loadSeriesByUID([f"1.2.3.{number}"])
            host.complaints().clear()  # the DICOM module's own
            ui = host.select(module).ui
            ui.inputSelector.setCurrentNode(slicer.mrmlScene.GetNodeByID(loaded))
            assert cause in ui.statusLabel.text and not ui.applyButton.enabled
    host.complaints().clear()
