"""Installing packages on first use, without changing any that Slicer or another extension already has."""

import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import slicer
import slicer.packaging

from taskdenoise.core.errors import InputError

DENOISING = ("torch", "safetensors")
_MEGABYTES = {"safetensors": 1, "matplotlib": 15, "h5py": 5, "twixtools": 20, "sigpy": 65}


def readers_for(path: Path) -> list[str]:
    """Return the packages that a raw file needs. Gridding needs sigpy, which has no wheels for Intel Macs."""
    suffix = path.suffix.lower()
    if suffix in (".h5", ".hdf5", ".mrd"):
        return ["h5py"] + ["sigpy"] * (sys.platform != "darwin")
    return {".dat": ["twixtools"], ".mat": ["h5py"]}.get(suffix, [])


def missing(packages: Sequence[str] = DENOISING) -> list[str]:
    return [name for name in packages if not slicer.packaging.pip_check(name)]


def ensure(packages: Sequence[str] = DENOISING, *, ask: bool = True) -> None:
    """Ask once, and install with progress. Raises `InputError` if the user declines or it fails."""
    if not (wanted := missing(packages)):
        return
    question = f"TaskDenoise needs {', '.join(wanted)}. The download is {_download_size(wanted)}. Install now?"
    if ask and not slicer.util.confirmOkCancelDisplay(question, "TaskDenoise"):
        raise InputError(f"Nothing was installed, and this needs {', '.join(wanted)}.")
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        installed = {found.name: found.version for found in reversed(list(metadata.distributions())) if found.name}
        constraints.write_text("".join(f"{name}=={version}\n" for name, version in installed.items()))
        try:
            if "torch" in wanted and hasattr(slicer.modules, "pytorchutils"):
                _install_torch_for_this_gpu(constraints)
            slicer.packaging.pip_ensure(
                wanted, constraints=constraints, prompt_install=False, prompt_restart=False, requester="TaskDenoise"
            )
        except subprocess.CalledProcessError as error:
            raise InputError(
                "The installation failed. Check the network and the free disk space, and try again."
            ) from error
    importlib.invalidate_caches()
    if still := missing(packages):
        raise InputError(f"{', '.join(still)} could not be installed. Slicer's log has the details.")


def _install_torch_for_this_gpu(constraints: Path) -> None:
    import PyTorchUtils

    before = os.environ.get("PIP_CONSTRAINT", "")
    os.environ["PIP_CONSTRAINT"] = f"{before} {constraints.as_uri()}".strip()
    try:
        PyTorchUtils.PyTorchUtilsLogic().installTorch(askConfirmation=False)
    finally:
        os.environ["PIP_CONSTRAINT"] = before


def _download_size(packages: Sequence[str]) -> str:
    small = sum(_MEGABYTES.get(name, 0) for name in packages)
    if "torch" not in packages:
        return f"about {small} MB"
    if hasattr(slicer.modules, "pytorchutils"):
        return "about 200 MB, or 3 GB if there is an NVIDIA GPU"
    return "about 3 GB" if sys.platform == "linux" else "about 200 MB"
