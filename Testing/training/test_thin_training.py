import numpy as np
import pytest

from taskdenoise.ct.thin_network import Voxel
from taskdenoise.runtime.weight_files import read_model, read_weights
from taskdenoise.training import ct, ct_thin
from taskdenoise.training.ct_thin_examples import draw_example, prepare_slab
from Testing.phantoms import body, write_image


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.setattr(ct, "_VALIDATION_EXAMPLES", 2)
    monkeypatch.setattr(ct_thin, "_VALIDATION_BATCHES", 2)
    (tmp_path / "data").mkdir()
    for k in range(2):
        write_image(tmp_path / "data" / f"patient{k}.nrrd", body(5, 64, noise=10, seed=k), (2, 2, 2))
    return tmp_path / "data"


def test_thin_training_changes_only_the_3d_network_and_plain_training_drops_it(scans, tmp_path, command):
    briefly = ("--steps", 2, "--batch", 1, "--start-from", "shipped")
    command("train", "ct", scans, tmp_path / "thin", "--thin", *briefly)
    before, after = read_model("fast").arrays, read_weights(tmp_path / "thin/fast.safetensors").arrays
    changed = [name for name in before if not np.array_equal(before[name], after[name])]
    assert len(changed) > 20 and all(name.startswith("thin.") for name in changed)
    command("train", "ct", scans, tmp_path / "plain", *briefly)
    assert not any(name.startswith("thin.") for name in read_weights(tmp_path / "plain/fast.safetensors").arrays)


def test_thin_training_says_what_it_lacks(tmp_path, command):
    (tmp_path / "data").mkdir()
    write_image(tmp_path / "data/thick.nrrd", body(5, 64), (2, 2, 5))
    arguments = ("train", "ct", tmp_path / "data", tmp_path / "out", "--thin")
    command(*arguments, refusal="--start-from")
    command(*arguments, "--start-from", "shipped", refusal="mm apart")


def test_examples_are_finite_and_span_voxel_sizes_and_shared_noise(rng):
    slab = prepare_slab(body(24, 48, noise=2), Voxel(0.5, 0.8), rng)
    examples = [draw_example(slab, 6, 32, 4, rng) for _ in range(80)]
    assert all(np.isfinite([one.noisy, one.target, *one.lesions]).all() for one in examples)
    steps, pixels = np.transpose([one.voxel[:2] for one in examples])
    assert steps.min() < 0.6 and steps.max() > 1.4 and pixels.min() < 0.4 and pixels.max() > 0.9
    noises = [noise for one in examples if (noise := one.noisy - one.target).std() > 10]
    shared = [np.mean(noise[1:] * noise[:-1]) / noise.var() for noise in noises]
    assert min(shared) < 0.1 and max(shared) > 0.7
