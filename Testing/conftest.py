import sys

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

from taskdenoise.cli import main
from Testing import phantoms
from Testing.host import i18n

sys.modules["slicer.i18n"] = i18n  # test files import the scene's code before the host has started

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def abdomen():
    return phantoms.abdomen()


@pytest.fixture
def command():
    """Run `taskdenoise`, and return what it printed. With `refusal`, it must fail with that in its message."""

    def run(*words, refusal=None):
        done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert bool(done.exit_code) == bool(refusal), done.output
        assert not refusal or refusal in done.stderr
        return done.output

    return run


@pytest.fixture(scope="session")
def running_host(tmp_path_factory):
    from Testing.host.application import Host

    host = Host(tmp_path_factory.mktemp("host"))
    yield host
    host.close()


@pytest.fixture
def host(running_host, capfd):
    """The host with an empty scene. An exception in a slot or an observer fails the test."""
    import slicer

    from Testing.host import packaging, qt

    yield running_host
    running_host.select(None)
    slicer.mrmlScene.Clear()
    running_host.scene.layout_logic.GetLayoutNode().SetViewArrangement(
        slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView
    )
    packaging.absent.clear()
    errors, qt.slot_errors[:] = list(qt.slot_errors), []
    assert not errors
    assert "Traceback" not in (printed := capfd.readouterr().err), printed  # VTK prints those of observers


@pytest.fixture
def panel(host):
    return host.select("SigmaDenoise")


@pytest.fixture
def user(host):
    from Testing.host.user import User

    return User(host)
