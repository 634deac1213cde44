"""The same code runs from a checkout, from Slicer's flat install folder, and from a wheel."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SELF_TESTS = """
import importlib.util, pathlib, sys
tested, (root, expected, *folders) = sys.argv[1].split(), map(pathlib.Path, sys.argv[2:])
sys.path[:] = [entry for entry in sys.path if pathlib.Path(entry).resolve() != root]
spec = importlib.util.spec_from_file_location("Testing", root / "Testing/__init__.py")
sys.modules["Testing"] = importlib.util.module_from_spec(spec)
from Testing.host import application, qt
host = application.Host(pathlib.Path.cwd(), folders)
assert "torch" not in sys.modules and sorted(host.modules) == ["SNACDL", "SigmaDenoise"]
assert pathlib.Path(sys.modules["taskdenoise"].__file__).parents[1] == expected
for name in host.modules:
    host.select(name)
assert "torch" not in sys.modules
for name in tested:
    getattr(sys.modules[name], name + "Test")().runTest()
host.close()
assert not qt.slot_errors
print("passed")
"""


def run(*words, folder):
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def shipped_files():
    patterns = ("taskdenoise/**/*.py", "Resources/Icons/*", "Resources/UI/*", "weights/*")
    return {path.relative_to(ROOT).as_posix() for pattern in patterns for path in ROOT.glob(pattern)}


@pytest.fixture
def installed(tmp_path):
    run("cmake", ROOT, f"-DSlicer_DIR={Path(__file__).parent / 'SlicerStandIn'}", "-B", "build", folder=tmp_path)
    run("cmake", "--install", "build", "--prefix", "prefix", folder=tmp_path)
    return tmp_path / "prefix/qt-scripted-modules"


def test_cmake_installs_every_shipped_file_and_the_self_tests_pass_there(installed, tmp_path):
    found = {path.relative_to(installed).as_posix() for path in installed.rglob("*") if path.is_file()}
    assert found == shipped_files() | {"SigmaDenoise.py", "SNACDL.py"}
    both = "SigmaDenoise SNACDL"
    assert "passed" in run(sys.executable, "-c", SELF_TESTS, both, ROOT, installed, installed, folder=tmp_path)


def test_a_checkout_runs_with_only_the_module_folders_on_the_path(tmp_path):
    """Both modules load. They find the worker and the weights by the same code, so one self-test shows that."""
    folders = (ROOT / "SigmaDenoise", ROOT / "SNACDL")
    assert "passed" in run(sys.executable, "-c", SELF_TESTS, "SigmaDenoise", ROOT, ROOT, *folders, folder=tmp_path)


def test_a_wheel_carries_its_weights(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, folder=ROOT)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    code = "from taskdenoise.runtime.weight_files import *; read_model('fast'); print(shipped_file('weights', ''))"
    assert run(sys.executable, "-c", code, folder=tmp_path).strip() == str(tmp_path / "taskdenoise/weights")
