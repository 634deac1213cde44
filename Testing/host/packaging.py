"""Stands in for slicer.packaging. It installs nothing: tests say what is `absent`, and read the `requests`."""

from importlib import metadata
from pathlib import Path

absent = set()
requests = []


def pip_check(req):
    try:
        return req not in absent and bool(metadata.version(req))
    except metadata.PackageNotFoundError:
        return False


def pip_ensure(requirements, constraints=None, prompt_install=True, prompt_restart=True, requester=None):
    requests.append((list(requirements), Path(constraints).read_text()))
    absent.difference_update(requirements)
