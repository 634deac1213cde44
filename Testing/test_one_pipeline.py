"""Every interface denoises through one pipeline, which takes any denoiser."""

import time
from dataclasses import asdict
from functools import partial
from threading import Thread

import numpy as np
import pytest
from distributed import LocalCluster
from scipy import ndimage
from threadpoolctl import threadpool_info, threadpool_limits

import taskdenoise as td
from taskdenoise import pipeline
from taskdenoise.core.errors import explain, option
from taskdenoise.core.planes import acquired_planes
from taskdenoise.denoisers.interface import Analysis, Denoiser, Scan
from taskdenoise.denoisers.settings import CT_MODELS, LOOKS, CtSettings
from taskdenoise.denoisers.supplied import SuppliedDenoiser
from taskdenoise.io.reading import read_volume
from taskdenoise.mri.simulation import simulate_scan
from taskdenoise.runtime.weight_files import read_model
from taskdenoise.worker import preview_job, preview_sources
from taskdenoise.worker.channel import Cancelled, Channel
from taskdenoise.worker.preview_state import PreviewState
from Testing.phantoms import body, write_image

PLANES = acquired_planes((2.0, 0.7, 0.7))
CONTROLS = {"sigma": "Sigma", "strength": "Strength", "model": "Model", "look": "Look", "whiten": "Whiten"}


@pytest.fixture(scope="module")
def scheduler():
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, dashboard_address=None, **loopback
    ) as cluster:
        yield cluster.scheduler_address


def flags(chosen):
    for name, value in chosen.items():
        flag = name.replace("_", "-")
        yield from [f"--{'' if value else 'no-'}{flag}"] if isinstance(value, bool) else [f"--{flag}", value]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["ct", "mri"])
def test_every_interface_gives_the_same_numbers(kind, seed, command, scheduler, host, user, abdomen, tmp_path):
    from slicer.util import arrayFromVolume

    from Testing.panels.steps import apply

    rng, folder = np.random.default_rng(seed), tmp_path / "in"
    chosen = {"look": LOOKS[seed % 2], "strength": int(rng.integers(3, 10)) / 10}
    panel = host.select("SigmaDenoise" if kind == "ct" else "SNACDL")
    folder.mkdir()
    if kind == "ct":
        chosen |= {"model": CT_MODELS[seed], "sigma": int(rng.integers(0, 30)) / 10}
        hu = body(4, 64, seed=seed)
        node, expected = (
            host.load(path := write_image(folder / "a.nrrd", hu)),
            td.denoise_ct(hu, (2, 0.7, 0.7), **chosen),
        )
    else:
        chosen |= {"whiten": seed == 2, "noise_factor": int(rng.integers(6, 15)) / 10}
        np.save(path := folder / "a.npy", coils := simulate_scan(abdomen[:, :64, :80], 5, rng, coils=4).coils)
        node, expected = panel.logic.load_raw(path), np.abs(td.denoise_coils(coils, **chosen))

    command(kind, path, tmp_path / "out.nrrd", *flags(chosen))
    command("batch", kind, folder, tmp_path / "batch", "--scheduler", scheduler, *flags(chosen))
    found = {name: read_volume(next(tmp_path.glob(name))).voxels for name in ("out.nrrd", "batch/*.nrrd")}
    panel.ui.inputSelector.setCurrentNode(node)
    for name, value in chosen.items():
        panel.controls[CONTROLS.get(name, "NoisePercent")] = value if name in CONTROLS else round(100 * value)
    apply(user, panel)
    applied = panel.outputs.current()[0]
    found["panel"], recorded = arrayFromVolume(applied).copy(), provenance_of(applied)
    console = panel.logic.denoise(node, **chosen)[0]
    found["console"] = arrayFromVolume(console)
    for name, result in found.items():
        np.testing.assert_allclose(result, expected, atol=1e-4 * np.abs(expected).max(), err_msg=name)
    assert recorded == provenance_of(console)


def provenance_of(node):
    names = ("Model", "WeightsSha256", "Look", "Strength", "Sigma", "Whiten", "NoiseLevelUsed", "NoiseWeightsSha256")
    return {name: node.GetAttribute(f"TaskDenoise.{name}") for name in names}


def test_provenance_names_both_mri_networks_and_the_noise_level_that_was_used(command, tmp_path, rng):
    image = np.abs(60 + 10 * rng.normal(size=(1, 96, 96, 2)).view(complex)[..., 0]).astype(np.float32)
    command("mri", write_image(tmp_path / "in.nrrd", image), tmp_path / "out.nrrd", "--noise-factor", 2)
    header = (tmp_path / "out.nrrd").read_bytes().partition(b"\n\n")[0].decode()
    assert all(read_model(name).sha256 in header for name in ("snacdl", "mri-noise"))
    assert float(header.partition("NoiseLevelUsed:=")[2].split()[0]) == pytest.approx(20, rel=0.1)


class RunningMean(Denoiser, Analysis):
    """Reads three slices each way, and wants long runs, as a network in three dimensions does."""

    def __init__(self):
        self.runs = []

    def reach(self, planes):
        return 3

    def run_length(self, planes):
        return 8

    def analyse(self, series, settings):
        self.slices = series[0].slices
        yield self

    def maps(self, indices, settings):
        self.runs.append(indices)
        return (dict.fromkeys(LOOKS, self.slices[max(0, k - 3) : k + 4].mean(0)) for k in indices)


def running_mean(hu):
    return [hu[max(0, k - 3) : k + 4].mean(0) for k in range(len(hu))]


def test_a_denoiser_that_wants_long_runs_gets_each_slice_once():
    hu, denoiser, counts = body(21, 16), RunningMean(), []
    done = pipeline.denoise([Scan(hu, PLANES, "It")], CtSettings(), lambda k, _: counts.append(k), denoiser=denoiser)
    np.testing.assert_allclose(done.frames[0].result, running_mean(hu), atol=1e-3)
    assert [len(run) for run in denoiser.runs] == [7, 7, 7] and counts == list(range(1, 22))


def test_the_preview_takes_the_slice_on_screen_alone_and_the_rest_in_runs(monkeypatch):
    hu, denoiser, channel = body(30, 16), RunningMean(), Channel(1, lambda message: None)
    arrays = {name: np.zeros(*layout) for name, layout in PreviewState.layout(hu, "CT", False).items()}
    arrays["input"][:], arrays["loaded"][:], arrays["focus"][:], arrays["newest"][:] = hu, 1, 12, 1
    monkeypatch.setattr(preview_job, "attach", lambda address: arrays)
    monkeypatch.setattr(preview_sources, "load_denoiser", lambda settings: denoiser)
    channel.receive({"update": {"settings": asdict(CtSettings()), "number": 1, "key": 1, "frame": 0}})
    job = partial(preview_job.run, channel, "CT", {}, asdict(PLANES), "It")
    (thread := Thread(target=pytest.raises, args=(Cancelled, job))).start()
    deadline = time.monotonic() + 60
    while not arrays["finished_for"].all() and time.monotonic() < deadline:
        time.sleep(0.01)
    channel.receive({"cancel": True})
    thread.join()
    np.testing.assert_allclose(arrays["result"], running_mean(hu), atol=1e-3)
    assert denoiser.runs[0] == range(12, 13) and sorted(map(len, denoiser.runs)) == [1, 1, 4, 8, 8, 8]


def test_a_users_function_takes_sigma_and_strength_like_any_model():
    hu, settings = body(3, 32), CtSettings(sigma=1, strength=0.5)
    median = SuppliedDenoiser("median", lambda volume, spacing_mm: ndimage.median_filter(volume, 3))
    full = ndimage.gaussian_filter(ndimage.median_filter(hu, 3), (0, 1, 1))
    (frame,) = pipeline.denoise([Scan(hu, PLANES, "It")], settings, denoiser=median).frames
    np.testing.assert_allclose(frame.result, (hu + full) / 2, atol=0.01)
    with pytest.raises(td.InputError, match="shape"):
        pipeline.denoise([Scan(hu, PLANES, "It")], settings, denoiser=SuppliedDenoiser("crop", lambda v, _: v[1:]))


def test_an_error_names_an_option_as_each_interface_does():
    error = td.InputError(f"Try {option('axes', 'z,y,x')} or {option('assume_hu', True)}.")
    assert str(error) == 'Try axes="z,y,x" or assume_hu=True.'
    assert explain(error, "cli") == "Try --axes z,y,x or --assume-hu."
    assert explain(error, "panel") == 'Try "Array axes" set to z,y,x or "Values are HU".'


def test_numpy_has_one_thread_during_a_job_and_its_own_number_afterwards():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    during = []
    with threadpool_limits(2, "blas"):
        td.denoise_ct(body(2), progress=lambda *_: during.append(counts()))
        assert during[0] == {1} and counts() == {2}
