import csv

import numpy as np
import pytest
import slicer
from slicer.util import addVolumeFromArray

import taskdenoise as td
from benchmarks.known_phantom import Phantom
from Testing.panels.steps import add_sequence, edit, reopen, world

PHANTOM = Phantom(((40.3, 40.6, 20, 200), (40, 104, 6, 8)), size=144)
TO_RAS = np.diag([-0.5, -0.5, 2.0, 1])


def add_phantom(name, voxels):
    return addVolumeFromArray(voxels.astype(np.float32), TO_RAS, name)


def measure(user, widget):
    widget.ui.measureButton.click()
    user.wait_until(lambda: widget.ui.measureButton.text == "Measure")
    assert widget.measurement, widget.ui.measureLabel.text
    return widget.measurement


def test_the_panel_gives_the_numbers_of_python_and_keeps_them_in_a_scene(user, host, panel, tmp_path, rng):
    present, absent = (
        add_phantom(n, v) for n, v in (("With", PHANTOM.scan(8, rng)), ("Without", PHANTOM.noise(8, rng)))
    )
    widget, ui = panel.measure, panel.measure.ui
    panel.ui.inputSelector.setCurrentNode(present)
    user.expand(panel.ui.measureSection)
    assert list(ui.imagesSelector.checkedNodes()) == [present]
    ui.absentSelector.check(absent)
    ui.insertButton.click()
    for voxel in ((42, 40, 4), (104, 40, 4)):
        widget.controls["Inserts"].AddControlPoint(world(present, voxel))
    user.wait_until(lambda: ui.insertBox.count == 2)
    ui.insertDiameterBox.value = 6
    found = measure(user, widget)

    scans = [slicer.util.arrayFromVolume(node) for node in (present, absent)]
    wanted = td.measure(scans[0], (2, 0.5, 0.5), absent=scans[1], inserts=[(4, 40, 42), td.Insert((4, 40, 104), 6)])
    values = [number.value for number in found.numbers()]
    assert values == pytest.approx([number.value for number in wanted.numbers()])
    assert f"{wanted.inserts[1].d_prime:.2f}" in ui.measureLabel.text and "<img" in ui.placesLabel.text
    with user.answering(tmp_path / "a.csv"):
        ui.measureCsvButton.click()
    with (tmp_path / "a.csv").open() as file:
        assert [float(row["value"]) for row in csv.DictReader(file)] == pytest.approx(values)

    reopen(user, host, tmp_path)
    assert widget.measurement == found
    edit(slicer.util.getNode("Without"))
    user.wait_until(lambda: not ui.measureCsvButton.enabled)
    assert "has changed" in ui.measureLabel.text and not widget.charts


def test_what_was_chosen_for_one_scan_is_not_used_for_the_next(user, panel, rng):
    first, second, reference = (add_phantom(name, PHANTOM.scan(2, rng)) for name in "ABC")
    widget, ui = panel.measure, panel.measure.ui
    panel.ui.inputSelector.setCurrentNode(first)
    ui.referenceSelector.setCurrentNode(reference)
    assert measure(user, widget).errors[0].rmse == pytest.approx(PHANTOM.sd * 2**0.5, rel=0.05)
    panel.ui.inputSelector.setCurrentNode(second)
    assert not (widget.measurement or ui.measureLabel.text or ui.referenceSelector.currentNode())
    assert list(ui.imagesSelector.checkedNodes()) == [second]
    panel.ui.inputSelector.setCurrentNode(first)
    assert widget.measurement
    ui.measureButton.click()
    slicer.mrmlScene.RemoveNode(reference)
    user.wait(0.2)
    assert not widget.measurement and ui.measureLabel.text.startswith("Stopped")


def test_the_console_takes_a_sequence_as_repeats_and_refuses_a_moved_reference(panel, rng):
    repeats = PHANTOM.scan(6, rng).reshape(3, 2, 144, 144).astype(np.float32)
    sequence, _browser = add_sequence(repeats, "repeats")
    found = panel.logic.measurement(panel.logic.measure(sequence))
    assert found.settings["scans"] == 3 and found.noise.sd == pytest.approx(td.measure(repeats, (2, 0.7, 0.7)).noise.sd)

    scan, reference = add_phantom("A", repeats[0]), add_phantom("B", repeats[1])
    labels = addVolumeFromArray(np.ones((1, 10, 20), np.uint8), TO_RAS, "Mask", "vtkMRMLLabelMapVolumeNode")
    assert panel.logic.measurement(panel.logic.measure(scan, reference=reference, mask=labels)).errors[0].voxels == 200
    reference.SetAndObserveTransformNodeID(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode").GetID())
    with pytest.raises(td.InputError, match="another transform"):
        panel.logic.measure(scan, reference=reference)
