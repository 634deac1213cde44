"""These run only where there is an NVIDIA GPU."""

import time

import numpy as np
import pytest
import torch

import taskdenoise as td
from taskdenoise.core.planes import acquired_planes, choose_planes
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import CT_MODELS, CtSettings
from taskdenoise.mri.simulation import simulate_scan
from taskdenoise.training.adaptation import adapt
from taskdenoise.worker.client import Worker
from taskdenoise.worker.preview import Preview
from Testing.phantoms import body, rms

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(autouse=True)
def no_retreat_to_the_cpu(caplog):
    yield
    assert not caplog.get_records("call")


@pytest.mark.parametrize("model", CT_MODELS)
def test_ct_is_the_same_on_both_devices(model):
    on_gpu, on_cpu = (
        td.denoise_ct(body(5), (2, 1, 1), sigma=0.5, model=model, device=device) for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.05)


@pytest.mark.parametrize("spacing", [(1, 0.7, 0.7), (0.5, 0.1, 0.1), (3, 0.7, 0.7)])
def test_slabs_of_slices_are_the_same_on_both_devices(spacing):
    hu = body(61, 100)
    hu[:, :10] = -3024
    on_gpu, on_cpu = (td.denoise_ct(hu, spacing, device=device) for device in ("cuda", "cpu"))
    assert rms(on_gpu - on_cpu) < 0.4 and np.all(on_gpu[:, :10] == -3024)  # the CPU may work in bfloat16


@pytest.mark.parametrize("kind", [np.asarray, np.abs])
def test_mri_is_the_same_on_both_devices(kind, rng):
    image = kind(simulate_scan(body(noise=0) + 1000, 5, rng, coils=1).coils[0])
    on_gpu, on_cpu = (td.denoise_mri(image, device=device) for device in ("cuda", "cpu"))
    assert rms(on_gpu - on_cpu) < 1e-3 * rms(image - on_cpu)


@pytest.mark.parametrize("kind", [np.asarray, np.abs])
def test_thin_mr_slices_are_the_same_on_both_devices(kind, rng):
    image = kind(simulate_scan(body(30, noise=0) + 1000, 5, rng, coils=1).coils[0])
    on_gpu, on_cpu = (td.denoise_mri(image, spacing_mm=(1, 1, 1), device=device) for device in ("cuda", "cpu"))
    assert rms(on_gpu - on_cpu) < 0.02 * rms(image - on_cpu)  # the CPU may work in bfloat16


def test_the_worker_previews_on_the_gpu():
    worker, hu = Worker(), body(6)
    planes = choose_planes(hu.shape, (2, 1, 1), None)
    preview = Preview(worker, "CT", hu, planes, "")
    preview.change(CtSettings(sigma=1.0))
    made = []
    for _ in preview.collect(made):
        time.sleep(0.01)
    worker.stop()
    assert preview.news["device"].startswith("GPU")
    np.testing.assert_allclose(made[0][0], td.denoise_ct(hu, (2, 1, 1), sigma=1, device="cpu"), atol=0.05)


def test_adapting_runs_on_the_gpu(tmp_path, rng):
    coils = simulate_scan(body(4, noise=0) + 1000, 10, rng, coils=4).coils
    saved, outcome = adapt([Scan(coils, acquired_planes((5, 1, 1)), "It")], tmp_path, "mine", steps=20, device="cuda")
    assert "held back" in outcome and saved == (tmp_path / "mine.safetensors").exists()


def test_a_gpu_that_runs_out_of_memory_hands_over_to_the_cpu(caplog):
    td.denoise_ct(body(1), device="cuda")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        result = td.denoise_ct(body(1, 512), device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "out of memory" in caplog.text
    caplog.clear()
    np.testing.assert_array_equal(result, td.denoise_ct(body(1, 512), device="cpu"))
