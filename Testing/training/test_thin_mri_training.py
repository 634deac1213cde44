import numpy as np
import pytest
from scipy import ndimage

from taskdenoise.runtime.weight_files import read_model
from taskdenoise.training import mri_synthetic
from Testing.phantoms import write_image


@pytest.fixture
def organs(rng):
    field = ndimage.gaussian_filter(rng.standard_normal((16, 48, 48)), 3)
    return 100 + 30 * np.tanh(3 * field / field.std())


def test_the_network_for_thin_slices_learns_from_the_command(organs, tmp_path, command, monkeypatch):
    monkeypatch.setattr(mri_synthetic, "_DRAWN", (16, 64, 64))
    for k in range(2):
        write_image(tmp_path / f"patient{k}.nrrd", organs + k, (1, 1, 1))
    gains = []
    for steps in (1, 25):
        output = tmp_path / f"{steps}.safetensors"
        command("train", "mri-thin", tmp_path, output, "--steps", steps, "--batch", 1, "--simulate", 1, "--rate", 0.02)
        gains.append(read_model("mri-thin", output).description["validation"]["gain_db"])
    assert gains[1] > gains[0] + 0.5


def test_thick_slices_cannot_train_it(organs, tmp_path, command):
    write_image(tmp_path / "patient1.nrrd", organs, (5, 1, 1))
    command("train", "mri-thin", tmp_path, tmp_path / "a.safetensors", refusal="thin slices")
