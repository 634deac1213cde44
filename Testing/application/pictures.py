"""Retake the manual's pictures: SLICER=/path/to/Slicer python -m Testing.application.pictures"""

import tempfile
from pathlib import Path

from Testing.application.launch import ROOT, run_slicer

FOLDER = ROOT / "Resources" / "Pictures"


def take():
    import slicer

    from taskdenoise.scene.spot import find_spot
    from Testing.application.driver import Application, User
    from Testing.panels.steps import preview

    def show_sample(module):
        panel = user.host.select(module)
        user.click(panel.ui.sampleButton)
        preview(user, panel)
        return panel

    def save(name):
        user.mouse("mousemove", 1300, 10)
        user.screenshot(FOLDER / name)

    user = User(Application())
    slicer.util.setDataProbeVisible(False)
    show_sample("SNACDL")
    save("mri_panel.png")
    slicer.mrmlScene.Clear()
    panel = show_sample("SigmaDenoise")
    user.place(panel.ui.regionButton, "Input", 0.64, 0.56)
    save("ct_panel.png")
    user.click(panel.ui.regionButton)
    ui = panel.evaluation.ui
    user.click(panel.ui.mapButton)
    user.wait_until(lambda: not panel.evaluation.map.run.is_running, 600)
    user.point_at(panel.ui.mapLabel)
    save("what_survives.png")
    slicer.mrmlScene.RemoveNode(find_spot(panel.controls["Input"]))
    user.expand(panel.ui.evaluationSection)
    user.place(ui.placeButton, "Input", 0.43, 0.72)
    user.click(ui.computeButton)
    user.wait_until(lambda: ui.computeButton.text == "Compute", 600)
    user.click(ui.bestButton)
    user.wait(3)
    user.point_at(ui.marksButton)
    save("evaluation.png")
    slicer.util.exit(0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        done = run_slicer(Path(folder), "from Testing.application.pictures import take\ntake()")
    raise SystemExit(done.returncode and done.stdout + done.stderr)
