"""One job through one interface, in a process of its own. It prints its seconds on files, and its peak memory."""

import importlib
import sys
import time
from functools import partial
from pathlib import Path

AT = (256, 330)
_on_files = []


def on_files(work, *arguments, **options):
    """Reading, writing and starting the test host are the time that the interfaces do not share."""
    start = time.perf_counter()
    try:
        return work(*arguments, **options)
    finally:
        _on_files.append(time.perf_counter() - start)


def python(job, folder):
    import numpy as np

    import taskdenoise as td

    data = on_files(np.load, folder / "scan.npy")
    if job == "MRI":
        td.denoise_coils(data)
    elif job == "CT":
        td.denoise_ct(data, (1, 0.43, 0.43))
    else:
        from benchmarks.paper_figures import study
        from taskdenoise.core.volume import Volume
        from taskdenoise.evaluation.options import EvaluationOptions

        volume = Volume(data, np.diag([1, 0.43, 0.43])[:, ::-1], np.zeros(3), "")
        study(volume, (len(data) // 2, *AT[::-1]), "low-contrast", EvaluationOptions()).run()


def command(job, folder):
    from taskdenoise.cli import main

    for module, name in (("io.reading", "read_volume_file"), ("cli.outputs", "write_volume_file")):
        home = importlib.import_module(f"taskdenoise.{module}")
        setattr(home, name, partial(on_files, getattr(home, name)))
    words = {
        "CT": ["ct", folder / "scan.nrrd", folder / "out.nrrd"],
        "MRI": ["mri", folder / "scan.npy", folder / "out.nrrd"],
        "Evaluation": ["evaluate", folder / "scan.nrrd", "--at", *AT, int(folder.name) // 2],
    }
    main.main(list(map(str, words[job])), standalone_mode=False)


def _host(folder):
    return on_files(lambda: importlib.import_module("Testing.host.application").Host(folder))


def _lesion(node):
    import slicer

    from taskdenoise.scene.volumes import ijk_to_ras

    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    points.AddControlPoint((ijk_to_ras(node) @ [*AT, node.GetImageData().GetDimensions()[2] // 2, 1])[:3].tolist())
    return points


def console(job, folder):
    host = _host(folder)
    if job == "MRI":
        logic = importlib.import_module("SNACDL").SNACDLLogic()
        logic.denoise(logic.load_raw(folder / "scan.npy"))
        return
    logic, node = (
        importlib.import_module("SigmaDenoise").SigmaDenoiseLogic(),
        on_files(host.scene.load, folder / "scan.nrrd"),
    )
    logic.denoise(node) if job == "CT" else logic.evaluate(node, _lesion(node))


def panel(job, folder):
    host = _host(folder)
    from Testing.host.user import User

    node = None if job == "MRI" else on_files(host.scene.load, folder / "scan.nrrd")
    user, shown = User(host), host.select("SNACDL" if job == "MRI" else "SigmaDenoise")
    button = shown.ui.applyButton
    if job == "MRI":
        shown.load(str(folder / "scan.npy"))
        user.wait_until(lambda: shown.volume, 600, every=0.1)
    elif job == "Evaluation":
        shown.evaluation.controls["Lesions"], button = _lesion(node), shown.evaluation.ui.computeButton
    button.click()
    user.wait_until(lambda: button.text != "Cancel", 1200, every=0.1)
    assert shown.evaluation.evaluation.is_complete if job == "Evaluation" else shown.outputs.current()
    return importlib.import_module("taskdenoise.worker.client").shared_worker.process.pid


def _kilobytes(process, field):
    return int(Path(f"/proc/{process}/status").read_text().split(f"{field}:")[1].split()[0])


if __name__ == "__main__":
    worker = globals()[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
    print(time.time(), sum(_on_files), _kilobytes("self", "VmHWM") + (_kilobytes(worker, "RssAnon") if worker else 0))
