from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import taskdenoise as td
from taskdenoise.mri.simulation import simulate_scan
from taskdenoise.runtime.weight_files import read_model, read_weights
from taskdenoise.training import ct, loop, mri
from taskdenoise.training.ct_scans import load_runs
from taskdenoise.training.patients import patient_of, split_by_patient
from Testing.phantoms import body, rms, write_image


@pytest.fixture(autouse=True)
def short_validation(monkeypatch):
    monkeypatch.setattr(ct, "_VALIDATION_EXAMPLES", 8)
    monkeypatch.setattr(mri, "_VALIDATION_BATCHES", 4)


@pytest.fixture
def scans(tmp_path):
    (tmp_path / "data").mkdir()
    for k in range(2):
        write_image(tmp_path / "data" / f"patient{k}.nrrd", body(3, noise=10, seed=k), (2, 2, 2))
    return tmp_path / "data"


def test_training_ct_learns_to_denoise(scans, tmp_path, command):
    assert "validation" in command("train", "ct", scans, tmp_path / "out", "--steps", 70, "--batch", 2, "--rate", 0.02)
    result = td.denoise_ct(body(), weights=tmp_path / "out/fast.safetensors", look="smooth")
    assert rms(result - body(noise=0)) < 0.85 * 30
    command("train", "ct", scans, tmp_path / "out", refusal="finished weights")


@pytest.mark.parametrize("model", ["scnn", "redcnn"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(model, scans, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_STEPS", 2)
    runs = load_runs(scans, 0)

    def train(name, report=lambda *_: None, steps=5):
        loop.train(
            ct.CtTask(model, runs, seed=0, batch=1, device=torch.device("cpu")),
            loop.Schedule(steps),
            tmp_path / name,
            report,
        )

    train("whole.safetensors")
    with pytest.raises(ZeroDivisionError):
        train("broken.safetensors", lambda step, _: 1 / (3 - step))
    with pytest.raises(td.InputError, match="other settings"):
        train("broken.safetensors", steps=6)
    train("broken.safetensors")
    assert read_weights(tmp_path / "broken.safetensors").sha256 == read_weights(tmp_path / "whole.safetensors").sha256


def test_a_time_limit_ends_the_run_with_its_rates_brought_down(scans, tmp_path, monkeypatch, command):
    shares, set_rates, clock = [], loop._set_rates, iter(range(0, 999, 6))
    monkeypatch.setattr(loop, "_WARM_UP_STEPS", 1)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(loop, "_set_rates", lambda *given: shares.append(given[-1]) or set_rates(*given))
    command("train", "ct", scans, tmp_path, "--model", "redcnn", "--batch", 1, "--minutes", 1, "--graph")
    assert read_weights(tmp_path / "redcnn.safetensors").description["step"] == len(shares) == 10
    assert shares == sorted(shares, reverse=True) and shares[0] == 1 and shares[-1] < 0.15


def test_a_patients_scans_stay_on_one_side():
    names = [
        "chest_LIDC-0002_a.nrrd",
        "leg_LIDC-0002_b.nrrd",
        "sub-01_run-1.nii.gz",
        "sub-01_run-2.nii.gz",
        "x/a.nii",
        "x/b.nii",
    ]
    by_patient = {}
    for name in names:
        by_patient.setdefault(patient_of(Path(name)), []).append(name)
    split = split_by_patient(by_patient, 0, str.encode)
    assert len(by_patient) == 3 and split.validation in (names[:2], names[2:4], names[4:])
    assert "LIDC" not in str(split.description)


def test_training_mri_goes_on_from_the_shipped_weights_within_its_constraints(abdomen, tmp_path, command, rng):
    for k in range(2):
        np.save(
            tmp_path / f"patient{k}.npy", simulate_scan(np.repeat(abdomen[:, :64, :64], 2, 0), 10, rng, coils=4).coils
        )
    command(
        "train", "mri", tmp_path, tmp_path / "a.safetensors", "--steps", 4, "--loss", "mse", "--start-from", "shipped"
    )
    trained, shipped = read_weights(tmp_path / "a.safetensors"), read_model("snacdl")
    assert trained.description["started_from"] == shipped.sha256
    assert 0 < rms(trained.arrays["fine.analysis.0"] - shipped.arrays["fine.analysis.0"]) < 1e-3
    assert trained.arrays["fine.tau0"].min() >= 0
    assert np.linalg.norm(trained.arrays["fine.analysis.0"].reshape(64, -1), axis=1).max() <= 1.0001


def test_training_the_noise_reader_learns_to_read_noise(abdomen, tmp_path, command):
    for k in range(2):
        write_image(tmp_path / f"patient{k}.nrrd", abdomen + k)
    errors = []
    for steps in (1, 60):
        output = tmp_path / f"{steps}.safetensors"
        command("train", "mri-noise", tmp_path, output, "--steps", steps, "--batch", 4, "--simulate", 4, "--reuse", 2)
        errors.append(read_model("mri-noise", output).description["validation"]["spectrum_error"])
    assert errors[1] < 0.8 * errors[0]
