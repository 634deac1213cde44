"""Installing packages on first use, without changing any that Slicer or another extension already has."""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import slicer
import slicer.packaging
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError, missing_module
from taskdenoise.worker.client import JobFailed

DENOISING = ("torch", "safetensors", "threadpoolctl")
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
_MEGABYTES = {"safetensors": 1, "threadpoolctl": 1, "matplotlib": 15, "h5py": 5, "twixtools": 20}
_MEGABYTES |= {"nibabel": 4, "pynrrd": 1, "isal": 1, "imagecodecs": 25}
_WHEN_NEEDED = {
    "imagecodecs": ["imagecodecs"],
    **{module: ["nibabel", "pynrrd", "isal"] for module in ("nibabel", "nrrd", "isal")},
}
"""The packages to install when a file turns out to need a module."""
_READERS = {".h5": ["h5py"], ".hdf5": ["h5py"], ".mrd": ["h5py"], ".mat": ["h5py"], ".dat": ["twixtools"]}


def readers_for(path: Path) -> list[str]:
    """Return the packages that every raw file of this kind needs. See `install_for` for the rest."""
    return _READERS.get(path.suffix.lower(), [])


def missing(packages: Sequence[str] = DENOISING) -> list[str]:
    return [name for name in packages if not slicer.packaging.pip_check(name)]


def install_for(error: Exception) -> None:
    """Offer the package whose absence caused `error`, so that the caller can try again. Raises any other error."""
    if not (wanted := missing(_WHEN_NEEDED.get(missing_module(error) or "", []))):
        raise error
    ensure(wanted)


def installing_as_needed(job: Callable[[], Iterator[object]]) -> Iterator[object]:
    """Run the steps of a worker's job, and run them again if it lacked a package that the user then installs."""
    try:
        yield from job()
    except JobFailed as error:
        install_for(error)
        yield from job()


def ensure(packages: Sequence[str] = DENOISING, *, ask: bool = True) -> None:
    """Ask once, and install with progress. Raises `InputError` if the user declines or it fails."""
    if not (wanted := missing(packages)):
        return
    names = ", ".join(wanted)
    question = _("TaskDenoise needs {names}. The download is {size}. Install now?")
    if ask and not slicer.util.confirmOkCancelDisplay(question.format(names=names, size=_size(wanted)), "TaskDenoise"):
        raise InputError(_("Nothing was installed, and this needs {names}.").format(names=names))
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        installed = {found.name: found.version for found in reversed(list(metadata.distributions())) if found.name}
        constraints.write_text("".join(f"{name}=={version}\n" for name, version in installed.items()), "utf-8")
        try:
            if "torch" in wanted:
                _install_torch(constraints)
            _install(missing(wanted), constraints)
        except subprocess.CalledProcessError as error:
            raise InputError(
                _("The installation failed. Check the network and the free disk space, and try again.")
            ) from error
    if still := missing(packages):
        message = _("{names} could not be installed. Slicer's log has the details.")
        raise InputError(message.format(names=", ".join(still)))


def _install(packages: Sequence[str], constraints: Path) -> None:
    slicer.packaging.pip_ensure(
        list(packages), constraints=constraints, prompt_install=False, prompt_restart=False, requester="TaskDenoise"
    )
    importlib.invalidate_caches()


def _install_torch(constraints: Path) -> None:
    if hasattr(slicer.modules, "pytorchutils"):
        import PyTorchUtils

        with _environment("PIP_CONSTRAINT", f"{os.environ.get('PIP_CONSTRAINT', '')} {constraints.as_uri()}".strip()):
            PyTorchUtils.PyTorchUtilsLogic().installTorch(askConfirmation=False)
    elif sys.platform == "linux" and not _has_nvidia_gpu():  # only Linux gets CUDA's libraries from PyPI
        with _environment("PIP_INDEX_URL", CPU_INDEX):
            _install(["torch"], constraints)
    else:
        _install(["torch"], constraints)


@contextmanager
def _environment(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


def _has_nvidia_gpu() -> bool:
    return shutil.which("nvidia-smi") is not None


def _size(packages: Sequence[str]) -> str:
    can_get_cuda = sys.platform == "linux" or hasattr(slicer.modules, "pytorchutils")
    if "torch" in packages and can_get_cuda and _has_nvidia_gpu():
        return _("about 3 GB")
    megabytes = sum(_MEGABYTES.get(name, 0) for name in packages) + 200 * ("torch" in packages)
    return _("about {number} MB").format(number=megabytes if megabytes < 100 else round(megabytes, -1))
