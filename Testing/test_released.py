"""What version 0.5.0 wrote still opens, and what its manual showed still runs. See also `test_released_scenes`."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import taskdenoise as td
from taskdenoise import pipeline
from taskdenoise.core.planes import acquired_planes
from taskdenoise.core.provenance import Provenance
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.io.reading import read_volume
from taskdenoise.mri.noise_model import KnownNoise
from Testing.phantoms import body, write_image, write_series

RELEASED = Path(__file__).parent / "released" / "0.5.0"


@pytest.mark.parametrize("model", ["fast", "scnn", "snacdl"])
def test_a_users_weights_give_the_same_smooth_result(model):
    """The files hold tiny, untrained networks."""
    chosen = {"model": model, "weights": RELEASED / f"{model}.safetensors", "look": "smooth"}
    with np.load(RELEASED / "results.npz") as then:
        if model == "snacdl":
            noise = KnownNoise(np.load(RELEASED / "noise_level.npy"))  # as that release read it
            scan = Scan(then["magnitude"], acquired_planes((2, 1, 1)), "It", known_noise=noise)
            result = pipeline.denoise([scan], MriSettings(**chosen)).frames[0].result
            np.testing.assert_allclose(result, then[model], atol=0.01)
        else:
            np.testing.assert_allclose(td.denoise_ct(then["hu"], (1, 0.7, 0.7), 0.5, **chosen), then[model], atol=0.05)


def test_a_batch_knows_its_earlier_outputs_and_redoes_them_once(tmp_path, command):
    shutil.unpack_archive(RELEASED / "cohort.zip", tmp_path)
    output = tmp_path / "out" / "a.nrrd_denoised.nrrd"
    lines = output.read_bytes().partition(b"\n\n")[0].decode().splitlines()
    provenance, role = Provenance.from_fields(dict(line.split(":=") for line in lines if ":=" in line))
    assert (provenance.settings["Look"], role) == ("smooth", "denoised")
    smooth, words = read_volume(output).voxels, ("batch", "ct", tmp_path / "in", tmp_path / "out", "--residuals")
    assert "1 denoised" in command(*words, "--look", "smooth")
    np.testing.assert_allclose(read_volume(output).voxels, smooth, atol=0.05)
    assert json.loads(output.with_suffix(".json").read_text())["settings"]["look"] == "smooth"
    assert "1 skipped" in command(*words, "--look", "smooth")


def test_the_manuals_python_runs(host, tmp_path, monkeypatch):
    import slicer

    monkeypatch.chdir(tmp_path)
    exec((RELEASED / "scripting.txt").read_text(), names := {"slicer": slicer})
    assert (tmp_path / "detectability.html").exists() and names["found"].low > 0


def test_the_manuals_commands_run(tmp_path, monkeypatch, command, abdomen):
    monkeypatch.chdir(tmp_path)
    write_series(tmp_path / "dicom_folder", [0, 2])
    write_image(tmp_path / "scan.nii.gz", abdomen)
    write_image(tmp_path / "scan.nrrd", np.repeat(body(1, 480).astype(np.int16), 41, 0), (0.7, 0.7, 20))
    for line in (
        "ct dicom_folder/ denoised.nrrd --sigma 0.5",
        "ct dicom_folder/ denoised.nrrd --strength 0.9 --model redcnn --residual rest.nrrd --figure ct.png",
        "mri scan.nii.gz denoised.nii.gz --no-whiten --residual rest.nii.gz --figure mri.png",
        "evaluate scan.nrrd --at 250 300 40 --report detectability.html --csv all.csv --realisations 24 --no-redcnn",
    ):
        command(*shlex.split(line))
    assert all(Path(name).stat().st_size for name in ("rest.nrrd", "mri.png", "detectability.html", "all.csv"))
