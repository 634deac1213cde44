"""What first use installs, with pip stood in for, and what the Extensions Index reads."""

import json
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import taskdenoise as td
from taskdenoise.mri.simulation import simulate_scan
from Testing.host import packaging
from Testing.phantoms import body, write_image

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def pip(host, monkeypatch):
    """Records each question, and the index that each package was taken from."""
    import slicer

    pip, install = SimpleNamespace(questions=[], indexes={}, then=lambda: None), packaging.pip_ensure

    def record(requirements, **options):
        pip.indexes |= dict.fromkeys(requirements, os.environ.get("PIP_INDEX_URL"))
        install(requirements, **options)
        pip.then()

    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    monkeypatch.setattr(packaging, "requests", [])
    monkeypatch.setattr(packaging, "pip_ensure", record)
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text, _: not pip.questions.append(text))
    return pip


@pytest.fixture
def dependencies(host):
    from taskdenoise.panels import dependencies

    return dependencies


@pytest.mark.parametrize(
    ("system", "has_gpu", "index", "size"),
    [
        ("linux", False, "https://download.pytorch.org/whl/cpu", "200 MB"),
        ("linux", True, None, "3 GB"),
        ("win32", True, None, "200 MB"),
        ("darwin", False, None, "200 MB"),
    ],
)
def test_only_a_machine_with_an_nvidia_gpu_downloads_cuda(system, has_gpu, index, size, pip, dependencies, monkeypatch):
    monkeypatch.setattr(dependencies, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr("shutil.which", lambda program: has_gpu or None)
    packaging.absent.update({"torch", "safetensors"})
    dependencies.ensure()
    assert pip.indexes == {"torch": index, "safetensors": None} and "PIP_INDEX_URL" not in os.environ
    assert len(pip.questions) == 1 and size in pip.questions[0]


def test_the_pytorch_extension_installs_torch_and_may_change_no_other_package(pip, dependencies, monkeypatch):
    import slicer

    class Logic:
        def installTorch(self, askConfirmation):
            pins.append(Path(os.environ["PIP_CONSTRAINT"].removeprefix("file://")).read_text())
            packaging.absent.remove("torch")

    pins = []
    monkeypatch.delenv("PIP_CONSTRAINT", raising=False)
    monkeypatch.setattr(slicer.modules, "pytorchutils", object(), raising=False)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", SimpleNamespace(PyTorchUtilsLogic=Logic))
    packaging.absent.update({"torch", "safetensors"})
    dependencies.ensure()
    assert list(pip.indexes) == ["safetensors"] and "numpy==" in pins[0] and "PIP_CONSTRAINT" not in os.environ


@pytest.mark.parametrize("through", ["panel", "console"])
def test_a_reader_is_installed_only_for_a_file_that_needs_it(through, pip, host, user, tmp_path, monkeypatch, rng):
    import nrrd
    import slicer

    from taskdenoise.worker.client import shared_worker

    coils = simulate_scan(body(1, 48, noise=0) + 1000, 15, rng, coils=2).coils
    np.save(array := tmp_path / "coils.npy", coils)
    volume = write_image(tmp_path / "image.nrrd", np.abs(coils[0]))

    hider = tmp_path / "nrrd.py"
    hider.write_text("raise ModuleNotFoundError(name='nrrd')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "nrrd", None)
    monkeypatch.delitem(sys.modules, "taskdenoise.io.nrrd_files", raising=False)
    monkeypatch.delattr("taskdenoise.io.nrrd_files", raising=False)
    packaging.absent.add("pynrrd")
    pip.then = lambda: (hider.unlink(), sys.modules.update(nrrd=nrrd))
    if through == "panel":
        shared_worker.stop()
    panel = host.select("SNACDL")
    for path, installed in ((array, []), (volume, ["pynrrd"])):
        panel.load(str(path)) if through == "panel" else panel.logic.load_raw(path)
        user.wait_until(lambda path=path: slicer.mrmlScene.GetFirstNodeByName(path.stem))
        assert list(pip.indexes) == installed and len(pip.questions) == len(installed)


def test_the_readers_of_volume_files_are_installed_together_when_one_is_missed(pip, dependencies):
    packaging.absent.update({"nibabel", "pynrrd", "isal"})
    dependencies.install_for(ModuleNotFoundError(name="nrrd"))
    assert list(pip.indexes) == ["nibabel", "pynrrd", "isal"] and len(pip.questions) == 1


def test_an_error_with_another_cause_installs_nothing(pip, dependencies):
    with pytest.raises(td.InputError, match="damaged"):
        dependencies.install_for(td.InputError("damaged"))
    with pytest.raises(ModuleNotFoundError):
        dependencies.install_for(ModuleNotFoundError(name="unheard_of"))
    assert not pip.questions and not pip.indexes


def test_the_index_can_read_the_description():
    entry = json.loads((ROOT / "TaskDenoise.json").read_text())
    stated = dict(re.findall(r'set\(EXTENSION_(\w+) "([^"]+)"\)', (ROOT / "CMakeLists.txt").read_text()))
    address = entry["scm_url"].removesuffix(".git")
    assert address.endswith("/SlicerTaskDenoise") and stated["HOMEPAGE"] == address
    assert stated["DEPENDS"].split() == entry["build_dependencies"] == ["PyTorch"]
    for picture in (stated["ICONURL"], *stated["SCREENSHOTURLS"].split()):
        assert (ROOT / picture.removeprefix(f"{address}/raw/main/")).is_file()
