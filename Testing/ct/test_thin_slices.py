"""`fast` in three dimensions."""

import weakref
from functools import partial

import numpy as np
import pytest
import torch
from scipy import ndimage

import taskdenoise as td
from benchmarks.ct_thin_lesions import METHODS, edge_width
from benchmarks.lesion_pictures import ct_noise
from benchmarks.sphere_scores import SphereTrial, flat_stack, grain_lengths
from taskdenoise.core.planes import choose_planes
from taskdenoise.ct import thin_stream
from taskdenoise.ct.networks import FastNetworks
from taskdenoise.ct.thin_network import Voxel
from taskdenoise.denoisers import ct, thin
from taskdenoise.denoisers.interface import Scan, load_denoiser
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.runtime.streaming import Stage, mirrored, streamed
from taskdenoise.runtime.tensors import load_state, to_array, to_tensor
from taskdenoise.runtime.weight_files import read_model, write_weights
from Testing.phantoms import body, radius, rms, write_image

THIN = (1.0, 0.7, 0.7)


def smooth(hu, spacing=THIN, **options):
    return td.denoise_ct(hu, spacing, look="smooth", assume_hu=True, **options)


@pytest.fixture
def weights_without_3d(tmp_path):
    shipped = read_model("fast")
    options = {key: value for key, value in shipped.description["options"].items() if key != "thin"}
    arrays = {name: array for name, array in shipped.arrays.items() if not name.startswith("thin.")}
    write_weights(tmp_path / "flat.safetensors", arrays, {"model": "fast", "options": options})
    return tmp_path / "flat.safetensors"


def test_streaming_gives_what_whole_volumes_do_and_each_stage_sees_a_slice_once(rng):
    seen = []

    def run(state, *near):
        seen.append(len(state[0]))
        return (state[0] + sum(k * each for k, each in enumerate(near, 2)),)

    for _ in range(40):
        count, depth, slab = (int(n) for n in rng.integers((2, 1, 1), (20, 5, 6)))
        stages = [Stage(run, int(reach)) for reach in rng.integers(4, size=depth)]
        values = expected = torch.tensor(rng.integers(9, size=(count, 2, 3)))
        for _, reach in stages:
            lags = [lag for lag in range(-reach, reach + 1) if lag]
            (expected,) = run([expected], *(expected[[mirrored(k + lag, count) for k in range(count)]] for lag in lags))
        start = int(rng.integers(count))
        wanted = range(start, int(rng.integers(start, count)) + 1)
        seen.clear()
        read = partial(map, [(each,) for each in values].__getitem__)
        made = [each for (each,) in streamed(stages, read, wanted, count, slab=slab)]
        assert torch.equal(torch.stack(made), expected[wanted.start : wanted.stop])
        assert sum(seen) <= 2 * depth * count and max(seen) <= 2 * slab


def test_streaming_holds_only_a_few_slices():
    alive = weakref.WeakSet()

    def read(indices):
        for _ in indices:
            alive.add(image := torch.zeros(1))
            yield (image,)

    stages = [Stage(lambda state, before, after: (before + after,), 1)] * 4
    assert max(len(alive) for _ in streamed(stages, read, range(200), 200, slab=1)) <= 4


@pytest.mark.parametrize("spacing", [THIN, (3, 0.7, 0.7)])
def test_slabs_as_long_as_a_gpus_give_what_single_slices_do(spacing, monkeypatch):
    hu = body(11, 44)
    hu[:, :6] = -3024
    one_by_one = td.denoise_ct(hu, spacing)
    for module in (ct, thin, thin_stream):
        monkeypatch.setattr(module, "slab_length", lambda _: 4)
    assert rms(td.denoise_ct(hu, spacing) - one_by_one) < 0.2  # the CPU may work in bfloat16


@pytest.mark.parametrize("count", [2, 3, 8])
def test_the_network_streams_what_it_was_trained_to_give(count):
    hu, network = to_tensor(body(count, 32)), FastNetworks(**read_model("fast").description["options"])
    load_state(network, read_model("fast").arrays)
    trained = network.thin.volumes(hu[:, None], torch.tensor([Voxel(*THIN[:2]).encoded()]), torch.float32)
    assert rms(to_array(trained[:, 0]) - smooth(to_array(hu))) < 0.4


@pytest.mark.parametrize("spacing", [THIN, (0.5, 0.7, 0.7)])
def test_a_slice_is_the_same_however_the_volume_is_split_and_reads_no_further_than_stated(spacing):
    hu, settings = body(34, 44), CtSettings()
    denoiser, planes = load_denoiser(settings), choose_planes(hu.shape, spacing)
    whole = td.denoise_ct(hu, spacing)
    (analysis,) = denoiser.analyse([Scan(hu, planes, "")], settings)
    for part in (range(1), range(9, 12), range(33, 34)):
        made = [maps["natural"] for maps in analysis.maps(part, settings)]
        np.testing.assert_allclose(made, whole[part], atol=1e-3)
    reach = denoiser.reach(planes)
    hu[: 17 - reach] = hu[18 + reach :] = np.nan
    np.testing.assert_allclose(next(analysis.maps(range(17, 18), settings))["natural"], whole[17], atol=1e-3)


def test_an_evaluations_batch_gives_what_each_volume_would():
    volumes, settings = np.array([body(6, 48, seed=seed) for seed in range(2)]), CtSettings()
    made = load_denoiser(settings).trials(volumes, 2, choose_planes(volumes.shape[1:], THIN), settings)
    assert rms(made["natural"] - [td.denoise_ct(hu, THIN)[2] for hu in volumes]) < 0.2


def test_bfloat16_changes_far_less_than_a_hounsfield_unit(monkeypatch):
    results = []
    for precision in (torch.bfloat16, torch.float32):
        monkeypatch.setattr(thin_stream, "fastest_precision", lambda _, precision=precision: precision)
        results.append(smooth(body(3, 48)))
    assert 0 < rms(np.subtract(*results)) < 0.4


def test_lone_and_thick_slices_do_not_use_the_3d_network(weights_without_3d):
    for hu, spacing in ((body(1), THIN), (body(4), (2.0, 0.7, 0.7))):
        np.testing.assert_array_equal(smooth(hu, spacing), smooth(hu, spacing, weights=weights_without_3d))


def test_the_3d_network_follows_thin_vessels_better(weights_without_3d, rng):
    z, y, x = np.mgrid[:14, :64, :64]
    clean = ndimage.gaussian_filter(40 + 70.0 * (np.hypot((y + z / 3) % 16 - 8, x % 16 - 8) < 2), 0.6)
    noisy = flat_stack("Hann", clean.shape, rng).noisy - 40 + clean
    assert rms(smooth(noisy) - clean) < 0.97 * rms(smooth(noisy, weights=weights_without_3d) - clean)


def test_a_sphere_gains_from_the_slices_that_it_spans_and_the_noise_is_not_drawn_out(rng):
    stack, natural = flat_stack("Hann", (13, 416, 416), rng), METHODS["`natural`"]
    trial = SphereTrial(stack, 6, rounds=2)
    found, kept = trial.score(natural)
    assert found > 1.2 * trial.score(lambda _, hu: hu)[0] and kept > 0.65  # so few sites leave d' uncertain by 0.07
    before, after = (stack.noise_in(hu) for hu in (stack.noisy, natural(stack, stack.noisy)))
    assert after.std() < 0.5 * before.std()
    assert np.divide(*grain_lengths(after, THIN)) == pytest.approx(np.divide(*grain_lengths(before, THIN)), rel=0.15)


@pytest.mark.parametrize("diameter_mm", [6, 12])
def test_a_disc_that_lies_in_one_slice_stays_as_detectable(diameter_mm, rng):
    trial = SphereTrial(flat_stack("Hann", (13, 448, 448), rng), diameter_mm, rounds=2, flat=True)
    assert trial.score(METHODS["`natural`"])[0] >= 0.95 * trial.score(lambda _, hu: hu)[0]


@pytest.mark.parametrize(("correlation", "thickness_mm"), [(0.25, 1.0), (0.7, 1.97)])
def test_the_thickness_is_read_from_the_noise(correlation, thickness_mm, rng):
    hu = flat_stack("Hann", (8, 96, 96), rng, correlation=correlation).noisy
    assert td.slice_thickness(hu, THIN) == pytest.approx(thickness_mm, rel=0.06)
    assert td.slice_thickness(hu[:1], THIN) is td.slice_thickness(0 * hu, THIN) is None


def test_the_thickness_is_shown_and_a_given_one_is_used_and_recorded(command, tmp_path):
    hu = body(6, 64) + ndimage.gaussian_filter(np.roll(body(6, 64, seed=1) - body(6, 64, noise=0), 9, 1), (1, 0, 0))
    scan = write_image(tmp_path / "in.nrrd", hu, THIN[::-1])
    assert f"slices {td.slice_thickness(hu, THIN):.2g} mm thick" in command("ct", scan, tmp_path / "read.nrrd")
    command("ct", scan, tmp_path / "given.nrrd", "--slice-thickness-mm", 3)
    assert b"SliceThickness:=3.0" in (tmp_path / "given.nrrd").read_bytes()
    command("ct", scan, tmp_path / "wrong.nrrd", "--slice-thickness-mm", 0, refusal="slice thickness must be")


def test_the_true_thickness_gives_what_the_estimate_does_and_a_false_one_leaves_more_noise(rng):
    hu = flat_stack("Hann", (8, 64, 64), rng, correlation=0.7).noisy
    read, true, false = (smooth(hu, slice_thickness_mm=mm) - 40 for mm in (None, 2, 0.5))
    assert rms(true - read) < 0.25 * rms(false - read) and rms(false) > 1.1 * rms(read)


def test_a_strong_edge_along_z_stays_sharp(rng):
    edge = ndimage.gaussian_filter1d((np.arange(16) >= 8) * 1.0, 0.5)
    hu = flat_stack("Hann", (16, 64, 64), rng).noisy + 400 * edge[:, None, None] * (radius(64) < 20)
    assert edge_width(td.denoise_ct(hu, THIN, assume_hu=True)[:, radius(64) < 16].mean(1)) < 1.1 * edge_width(edge)


def test_blank_slices_neither_change_nor_harm_their_neighbours():
    hu = body(10, 64)
    usual = rms(smooth(hu)[4:] - body(6, 64, noise=0))
    hu[:4] = -1000
    result = smooth(hu)
    assert rms(result[:4] + 1000) < 3 and rms(result[4:] - body(6, 64, noise=0)) < 1.1 * usual


@pytest.mark.parametrize(("zoom", "pixel_mm"), [(2, 0.4), (2.5, 0.3)])
def test_coarse_noise_is_removed_on_both_sides_of_a_pixel_size(zoom, pixel_mm, rng):
    hu = 40 + np.array([ndimage.zoom(ct_noise("Hann", (48, 48), rng)[0], zoom) for _ in range(8)])
    finer, coarser = (rms(smooth(hu, (1, size, size)) - 40) for size in (pixel_mm - 0.001, pixel_mm))
    assert max(finer, coarser) < 7 and (pixel_mm < 0.4 or abs(finer - coarser) < 0.2)
