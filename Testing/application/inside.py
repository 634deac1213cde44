"""pytest inside Slicer, with the fixtures that the test host also gives."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import slicer

from Testing.application.driver import Application, User


def main(arguments):
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    own = ["--noconftest", "-s", "-q", "--tb=short", "-rf", "-pno:logging", "-pno:cacheprovider", "-pno:faulthandler"]
    console = sys.stdout
    with Path("report.txt").open("w", buffering=1) as sys.stdout:
        status = pytest.main([*own, *arguments], [sys.modules[__name__]])
    sys.stdout = console
    slicer.util.exit(int(status))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def abdomen():
    from Testing.phantoms import abdomen

    return abdomen()


@pytest.fixture
def host():
    """The application with an empty scene. A warning or an error in its log fails the test."""
    application = Application()
    yield application
    application.select(None)
    slicer.mrmlScene.Clear()
    slicer.util.mainWindow().setLayout(application.own_layout)
    User(application).wait(0.05)
    assert not application.complaints(), "\n".join(application.complaints())


@pytest.fixture
def panel(host):
    return host.select("SigmaDenoise")


@pytest.fixture
def user(host):
    return User(host)
