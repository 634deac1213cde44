"""Names beyond ASCII, which Windows spells in more than one way. These tests run on every system."""

import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from taskdenoise.core.resources import shipped_file
from taskdenoise.io.reading import read_volume
from Testing.phantoms import body, write_image, write_series


@pytest.fixture
def folder(tmp_path):
    """Named with letters from both within and beyond the Western code page."""
    folder = tmp_path / "Müller é 患者"
    folder.mkdir()
    return folder


@pytest.fixture
def scan(tmp_path, folder):
    return write_image(tmp_path / "plain.nrrd", body(2, 48)).rename(folder / "tête 頭.nrrd")


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd", ""])
def test_every_format_is_written_and_read_again(suffix, scan, folder, command):
    command("ct", scan, folder / f"résultat 頭{suffix}", "--strength", 0)
    np.testing.assert_allclose(read_volume(folder / f"résultat 頭{suffix}").voxels, body(2, 48), atol=0.51)


def test_dicom_and_weights_are_read(folder, command):
    weights = shutil.copy(shipped_file("weights", "fast.safetensors"), folder / "modèle.safetensors")
    command("ct", write_series(folder / "série", [0, 2]), folder / "a.nrrd", "--weights", weights)
    assert read_volume(folder / "a.nrrd").voxels.shape == (2, 128, 128)


def test_hdf5_is_read(folder, command, abdomen):
    with h5py.File(folder / "données.h5", "w") as file:
        file["kspace"] = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(abdomen[None, :, :48, :48])))
    command("mri", folder / "données.h5", folder / "a.nrrd", "--noise-level", 100)
    assert read_volume(folder / "a.nrrd").voxels.shape == (1, 48, 48)


def test_the_command_succeeds_when_its_output_goes_to_a_file_in_a_code_page(scan, folder):
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}  # as Windows has it for a pipe or a file
    words = [sys.executable, "-m", "taskdenoise", "ct", scan, folder / "out.nrrd"]
    done = subprocess.run(words, env=environment, capture_output=True, encoding="cp1252")
    assert done.returncode == 0 and "Müller" in done.stdout, done.stderr
