"""make test-slicer SLICER=/path/to/Slicer. That Slicer needs PyTorch, safetensors and threadpoolctl installed."""

import pytest

from Testing.application.launch import ROOT, run_slicer, run_tests

JOURNEYS = ROOT / "Testing/application/journeys.py"
SHARED_WITH_THE_HOST = (
    "views",
    "wrong_scan",
    "out_of_date",
    "manners",
    "released_scenes",
    "studies",
    "series",
    "noise",
    "measure_widget",
)
APPLY = """
from Testing.application.driver import Application, User
from Testing.panels.steps import add_scan, apply
host = Application()
host.window.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpGreenSliceView)
slicer.util.setSliceViewerLayers(background=(scan := add_scan("A")), fit=True)
apply(User(host), host.select("SigmaDenoise"), scan)
host.save_scene("a.mrb")
"""


def check(status, report, printed):
    assert status == 0 and " passed" in report, report + printed
    assert not any(word in printed for word in ("Traceback", "ERROR", "leak")), printed  # while it quits


@pytest.mark.parametrize("journey", ["test_ct", "test_raw_mri", "test_both_self_tests", "test_maps"])
def test_a_journey_from_a_fresh_start(journey, tmp_path):
    check(*run_tests(tmp_path, JOURNEYS, "-k", journey))


@pytest.mark.parametrize("topic", SHARED_WITH_THE_HOST)
def test_what_the_host_also_tests(topic, tmp_path, monkeypatch):
    monkeypatch.setenv("TASKDENOISE_TEST_ACTIONS", "1000")
    check(*run_tests(tmp_path, ROOT / f"Testing/panels/test_{topic}.py"))


def test_quitting_keeps_the_users_layout_and_a_plain_slicer_shows_the_saved_scene(tmp_path):
    close = """
for key, value in (("MainWindow/RestoreGeometry", "true"), ("MainWindow/DontConfirmExit", qt.QMessageBox.Ok)):
    slicer.app.userSettings().setValue(key, value)
def discard():
    if box := qt.QApplication.activeModalWidget():
        next(button for button in box.buttons() if "discard" in button.text).click()
(timer := qt.QTimer()).connect("timeout()", discard)
timer.start(500)
qt.QTimer.singleShot(0, host.window.close)
"""
    first = run_slicer(tmp_path, APPLY + close)
    assert first.returncode == 0 and "Traceback" not in first.stderr, first.stdout + first.stderr
    code = """
from Testing.application.driver import Application, User
host = Application()
print("started in", host.own_layout)
host.load_scene("a.mrb")
User(host).wait(0.3)
print("has a picture:", User(host).pixels("Green").std() > 20, host.complaints())
slicer.util.exit(0)
"""
    printed = run_slicer(tmp_path, code, modules=None).stdout
    assert "started in 8\n" in printed and "has a picture: True []" in printed, printed
