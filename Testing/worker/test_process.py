"""The worker process, with no Slicer and no Qt."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pytest

import taskdenoise as td
from taskdenoise.core.errors import missing_module
from taskdenoise.core.planes import choose_planes
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.worker import calls, client
from taskdenoise.worker.client import JobFailed, Worker
from taskdenoise.worker.preview import Preview
from Testing.phantoms import body

ROOT = Path(__file__).resolve().parents[2]
IN_SLICER = {"numpy", "scipy", "pydicom", "SimpleITK", "pillow", "torch", "safetensors", "threadpoolctl"}
WATCH = """
import os, runpy, sys, threading
sys.modules.update(dict.fromkeys({absent}))
def note(event, arguments):
    if event == "import" and threading.current_thread() is not threading.main_thread():
        print(arguments[0], os.get_blocking(0), file=imports, flush=True)
imports = open({log!r}, "w")
sys.addaudithook(note)
runpy.run_path({entry!r}, run_name="__main__")
"""
LAUNCHER = """
import subprocess, sys
child = subprocess.Popen([sys.executable, {entry!r}], stdin=0, stdout=1, stderr=2)
with open({log!r}, "w") as file:
    print(child.pid, file=file)
child.wait()
sys.exit("error: [python-real] exit abnormally - Report the problem.")
"""


def started(script, folder, **fields):
    """Return a worker that runs `script` in place of its entry."""
    path, worker = folder / "start.py", Worker()
    path.write_text(script.format(entry=str(client._ENTRY), log=str(folder / "log"), **fields), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "_ENTRY", path)
        worker.warm_up()
    return worker


def finish(steps):
    deadline = time.monotonic() + 120
    for _ in steps:
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_until(condition):
    finish(iter(lambda: bool(condition()), True))


def polled(job):
    while not job.finished:
        yield list(job.poll())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("Müller é 患者")


@pytest.fixture(scope="module")
def worker(folder):
    """A worker that has only Slicer's packages and those installed on first use."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    names = {re.match(r"\w+", line)[0] for line in project["dependencies"] + project["optional-dependencies"]["raw"]}
    absent = [{"pynrrd": "nrrd"}.get(name, name) for name in names - IN_SLICER]
    worker = started(WATCH, folder, absent=absent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(calls, "shared_worker", worker)
        yield worker
    worker.stop()


def previewed(worker, hu):
    preview, made = Preview(worker, "CT", hu, choose_planes(hu.shape, (1, 1, 1), None), "Müller"), []
    preview.change(CtSettings(sigma=1.0, device="cpu"))
    finish(preview.collect(made))
    return preview, made[0][0]


def loaded(path):
    found = []
    finish(calls.fetch_coil_sets({"path": str(path), "hints": {"axes": "coil,y,x", "domain": "image"}}, found))
    return found


@pytest.fixture
def coils(rng):
    return (body(4, noise=0) + 1000 + rng.normal(0, 20, (4, 96, 96, 2)) @ [1, 1j]).astype(np.complex64)


def test_a_preview_gives_what_python_gives(worker):
    preview, result = previewed(worker, body())
    preview.close()
    np.testing.assert_allclose(result, td.denoise_ct(body(), (1, 1, 1), sigma=1, device="cpu"), atol=0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_worker_lets_go_of_a_closed_preview(worker):
    preview, _ = previewed(worker, body())
    maps, name = Path(f"/proc/{worker.process.pid}/maps"), preview._shared.address["path"]
    assert name in maps.read_text()
    preview.close()
    deadline = time.monotonic() + 10
    wait_until(lambda: name not in maps.read_text() or time.monotonic() > deadline)
    assert name not in maps.read_text()


def test_raw_data_comes_back_whole_from_a_path_with_accents(worker, folder, coils):
    np.save(folder / "tête.npy", coils)
    np.testing.assert_array_equal(loaded(folder / "tête.npy")[0].coils[0], coils.transpose(1, 2, 0))
    with pytest.raises(JobFailed, match="crâne"):
        loaded(folder / "crâne.npy")


@pytest.mark.parametrize(("name", "modules"), [("scan.h5", ["h5py"]), ("scan.nii", ["nibabel", "isal"])])
def test_a_job_that_lacks_a_package_names_it(name, modules, worker, folder):
    (folder / name).write_bytes(bytes(400))
    with pytest.raises(JobFailed) as failure:
        loaded(folder / name)
    assert missing_module(failure.value) in modules


def test_no_read_of_the_input_can_block_while_a_job_loads_a_library(worker, folder, coils):
    """On Windows, a library that starts up looks at the standard streams, and waits for any read of them to end."""
    np.save(folder / "scan.npy", coils)
    loaded(folder / "scan.npy")
    could_block = dict(line.split() for line in (folder / "log").read_text().splitlines())
    assert could_block and set(could_block.values()) == {"False"}


def test_a_killed_worker_is_reported_plainly_through_a_launcher_and_the_next_job_starts_a_new_one(tmp_path):
    worker, log = started(LAUNCHER, tmp_path), tmp_path / "log"
    job = worker.start("preview", {})
    wait_until(lambda: log.exists() and log.read_text())
    os.kill(int(log.read_text()), getattr(signal, "SIGKILL", signal.SIGTERM))
    with pytest.raises(JobFailed, match=r"killed.*memory") as failure:
        finish(polled(job))
    assert "abnormally" not in str(failure.value)
    worker.start("preview", {})
    assert worker.process.poll() is None
    worker.stop()


def test_a_worker_that_cannot_load_torch_says_so(tmp_path):
    worker = started(WATCH, tmp_path, absent=["torch"])
    with pytest.raises(JobFailed, match=r"cannot run.*torch"):
        finish(polled(worker.start("preview", {})))


def test_a_worker_that_is_still_loading_takes_a_long_message_and_ends_when_its_input_closes(tmp_path):
    (tmp_path / "torch.py").write_text("import time; time.sleep(600)")
    message = json.dumps({"job": 0, "start": "export", "arguments": {"evaluation": "x" * 1_000_000}})
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, client._ENTRY], input=message.encode() + b"\n", env=environment, timeout=60)
    assert done.returncode == 0
