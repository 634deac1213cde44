from dataclasses import replace

import numpy as np
import pytest

import taskdenoise as td
from taskdenoise.core.planes import acquired_planes
from taskdenoise.denoisers.interface import Scan
from taskdenoise.mri.simulation import simulate_scan
from taskdenoise.runtime.weight_files import read_model
from taskdenoise.training import adaptation, held_back, mri
from taskdenoise.training.advice import advice
from taskdenoise.training.coil2coil import PreparedScan
from taskdenoise.training.held_back import Gain
from Testing.io.test_raw import kspace_of


@pytest.fixture
def scan(abdomen, rng, monkeypatch):
    monkeypatch.setattr(mri, "_VALIDATION_BATCHES", 1)
    coils = simulate_scan(np.repeat(abdomen[:, :64, :64], 4, 0), 10, rng, coils=4).coils
    return Scan(coils, acquired_planes((5, 1, 1)), "It")


def test_adapting_saves_a_model_only_if_it_is_better(scan, tmp_path, monkeypatch):
    monkeypatch.setattr(adaptation, "_RATE", 2.0)
    saved, outcome = adaptation.adapt([scan], tmp_path, "ruined", steps=6)
    assert not saved and "Nothing was saved" in outcome and "4 slices are few" in outcome
    assert not list(tmp_path.iterdir())

    blunted = read_model("snacdl")
    blunted.arrays["fine.synthesis.5"] = 0.7 * blunted.arrays["fine.synthesis.5"]
    monkeypatch.setattr(adaptation, "read_model", lambda model, path=None: read_model(model, path) if path else blunted)
    monkeypatch.setattr(adaptation, "_RATE", 0.02)
    assert adaptation.adapt([scan], tmp_path, "mended", steps=12)[0]
    for name, cause in (("mended", "already"), ("../x", "letters")):
        with pytest.raises(td.InputError, match=cause):
            adaptation.adapt([scan], tmp_path, name)


def test_the_gain_found_without_a_clean_image_is_the_true_one(rng, monkeypatch):
    """Stand-in networks keep all of the noise, or 0.8 of it, which leaves 0.64 of its power."""
    noise = rng.normal(size=(6, 2, 128, 128, 2)) @ [1, 1j]
    scan = PreparedScan(20 / 6 + noise / 6**0.5, np.full(noise.shape, 1 / 6), 0, b"")
    clean = 20 * (4 / 6) ** 0.5
    monkeypatch.setattr(held_back, "_denoised", lambda kept, given, _: clean + kept * (given - clean))
    for errors in held_back.tile_errors([1.0, 0.8], [scan], None)[0]:
        gain = Gain.of(errors)
        assert abs(gain.share - 0.36) < 3 * gain.doubt < 0.06


def test_a_doubtful_gain_or_a_loss_in_one_scan_saves_nothing():
    clear = Gain(0.2, 0.01)
    assert not adaptation._obstacle(clear, [clear, Gain(-0.01, 0.02)], 20)
    assert "suits these scans" in adaptation._obstacle(Gain(0.2, 0.1), [clear], 20)
    assert "got worse" in adaptation._obstacle(clear, [clear, Gain(-0.1, 0.02)], 20)


def test_coils_that_share_their_noise_are_not_learnt_from(scan, tmp_path, command):
    assert "1 of the scans" in advice([scan, replace(scan, noise_gain=np.ones((4, 2, 2, 2)))])
    lines = np.arange(64) - 32
    np.save(tmp_path / "a.npy", kspace_of(scan.slices[:, :1]) * ((lines % 2 == 0) | (np.abs(lines) < 9))[:, None])
    for kind in ("adapt", "mri"):
        command("train", kind, tmp_path, tmp_path / "out", refusal="accelerated")
    np.save(tmp_path / "b.npy", scan.slices)
    said = command("train", "adapt", tmp_path, tmp_path / "out", "--steps", 1)
    assert "Adapting to 4 slices" in said and "Nothing was saved" in said
