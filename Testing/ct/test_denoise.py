from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, optimize

import taskdenoise as td
from taskdenoise.core.blur import blur
from taskdenoise.denoisers import ct
from taskdenoise.denoisers.settings import CT_MODELS
from taskdenoise.io import samples
from taskdenoise.runtime import runner, tiles
from taskdenoise.runtime.devices import DeviceChoice
from taskdenoise.runtime.parallel import slice_threads
from Testing.phantoms import body, radius, rms

SPACING = (2.0, 0.7, 0.7)
TISSUE = radius(96) < 30


@pytest.mark.parametrize("model", CT_MODELS)
def test_every_model_brings_a_real_slice_closer_to_the_truth(model):
    truth, noisy = (volume.voxels[0, 200:360, 60:260] for volume in (samples.head(), samples.low_dose_head()))
    smooth, natural = (rms(td.denoise_ct(noisy, model=model, look=look) - truth) for look in ("smooth", "natural"))
    assert smooth < 0.7 * rms(noisy - truth) and smooth < natural < 0.75 * rms(noisy - truth)


def test_slices_of_unknown_spacing_are_not_taken_to_be_thin():
    np.testing.assert_array_equal(td.denoise_ct(body(5)), td.denoise_ct(body(5), (3, 1, 1)))


@pytest.mark.parametrize("factor", [2.5, 3.5])
def test_noise_far_coarser_than_the_pixels_is_removed_too(factor):
    clean = body(3, 96, noise=0)
    noisy = td.simulate_low_dose(clean, 0.7, td.Dose(4e3, "hann"), 0)
    clean, noisy = (ndimage.zoom(hu.astype(np.float32), (1, factor, factor)) for hu in (clean, noisy))
    tissue = radius(len(clean[0])) < 28 * factor
    result = td.denoise_ct(noisy, (2.0, 0.7 / factor, 0.7 / factor), look="smooth")
    assert rms((result - clean)[:, tissue]) < 0.45 * rms((noisy - clean)[:, tissue])


def test_noise_falls_the_mean_stays_and_the_input_is_untouched():
    hu = body()
    hu.flags.writeable = False
    result = td.denoise_ct(hu, SPACING, look="smooth")
    assert result.dtype == np.float32
    assert result[:, TISSUE].std() < 0.25 * 30
    assert abs((result - hu)[:, TISSUE].mean()) < 0.3


@pytest.mark.parametrize("lesion", [400 * np.exp(-(radius(96) ** 2) / 2), 20.0 * (radius(96) * 0.7 <= 5)])
def test_a_lesion_keeps_its_contrast_and_stays_in_its_slice(lesion):
    only_middle = np.array([0, 1, 0])[:, None, None] * lesion
    pairs = [[td.denoise_ct(body(seed=seed) + added, SPACING) for added in (only_middle, 0)] for seed in range(12)]
    kept = (
        np.mean([present - absent for present, absent in pairs], axis=0)[:, lesion == lesion.max()].mean(1)
        / lesion.max()
    )
    assert kept[1] > 0.8
    assert np.abs(kept[[0, 2]]).max() < 0.04


def test_metal_on_an_extended_scale_keeps_its_value_and_the_tissue_round_it_loses_its_noise():
    metal = blur(30000.0 * (radius(96) < 6), 0.8)
    error = td.denoise_ct(body() + metal, SPACING, look="smooth") - body(noise=0) - metal
    assert rms(error[:, TISSUE & (radius(96) > 10)]) < 5 and rms(error[:, radius(96) < 10]) < 35


def test_a_scan_saved_with_a_window_is_denoised():
    truth, noisy = (volume.voxels[0].clip(-160, 240) for volume in (samples.head(), samples.low_dose_head()))
    assert rms(td.denoise_ct(noisy, look="smooth") - truth) < 0.65 * rms(noisy - truth)


def test_a_noise_free_scan_comes_back_almost_unchanged():
    hu = ndimage.gaussian_filter(body(noise=0) + 20 * (radius(96) < 8), (0, 0.7, 0.7))
    assert rms(td.denoise_ct(hu, SPACING) - hu) < 1


@pytest.mark.parametrize("model", ["fast", "scnn"])
@pytest.mark.parametrize("sigma", [1, 2.7, 8])
def test_sigma_is_the_blur(model, sigma):
    clean = body(1, 128, noise=0)[0]
    result = td.denoise_ct(body(1, 128, noise=10)[0], sigma=sigma, model=model)
    fit = optimize.minimize_scalar(lambda width: rms(ndimage.gaussian_filter(clean, width) - result), bounds=(0.3, 12))
    assert fit.x == pytest.approx(sigma, rel=0.1)


@given(st.floats(0, 8), st.integers(1, 40), st.integers(1, 40))
def test_blur_is_scipys_gaussian_filter(sigma, height, width):
    image = np.random.default_rng(0).normal(size=(height, width))
    np.testing.assert_allclose(blur(image, sigma), ndimage.gaussian_filter(image, sigma), atol=1e-5)


def test_strength_blends_input_and_result():
    hu = body()
    np.testing.assert_array_equal(td.denoise_ct(hu, SPACING, 1, strength=0), hu)
    np.testing.assert_allclose(
        td.denoise_ct(hu, SPACING, 1, 0.25), 0.75 * hu + 0.25 * td.denoise_ct(hu, SPACING, 1), atol=1e-3
    )


@pytest.mark.parametrize("value", [-1000, -1024, -1500, -2048, -3024, -32768])
@pytest.mark.parametrize("sigma", [0, 4])
def test_padding_comes_back_as_it_went_in_and_does_not_bleed(value, sigma):
    field = radius(96) < 46
    anatomy = np.where(np.arange(96) > 55, body(noise=0) * 0 + 40, body(noise=0)) + body() - body(noise=0)
    result = td.denoise_ct(np.where(field, anatomy, value).astype(np.int16), SPACING, sigma)
    assert np.all(result[:, ~field] == value)
    assert abs(result[:, field & (radius(96) > 43) & (np.arange(96) > 75)].mean() - 40) < 5


def test_noise_clipped_at_the_padding_value_is_still_denoised():
    hu = np.where(radius(96) < 46, np.maximum(body() - 1000 * (radius(96) < 25), -1024), -1024)
    assert td.denoise_ct(hu, SPACING)[:, radius(96) < 18].std() < 0.5 * hu[:, radius(96) < 18].std()


@given(
    st.tuples(st.integers(1, 4), st.integers(1, 45), st.integers(2, 45)),
    st.sampled_from(["i2", ">i2", "i4", "f4", "f8"]),
)
def test_any_size_and_type_gives_what_its_float_copy_gives(shape, dtype):
    hu = np.random.default_rng(0).integers(-1100, 32767, shape)
    result = td.denoise_ct(hu.astype(dtype), SPACING, 1, assume_hu=True)
    assert result.shape == shape and np.isfinite(result).all()
    np.testing.assert_allclose(result, td.denoise_ct(hu.astype("f4"), SPACING, 1, assume_hu=True), atol=0.02)


@given(st.permutations(range(3)), st.tuples(st.booleans(), st.booleans(), st.booleans()))
def test_the_order_and_direction_of_axes_do_not_matter(order, flips):
    hu, flipped = body(4, 48)[:, :, 3:], tuple(np.flatnonzero(flips))
    directions = np.eye(3)[::-1] * np.where(flips, -1, 1)[:, None]
    result = td.denoise_ct(
        np.flip(hu, flipped).transpose(order), np.take(SPACING, order), 1, directions=directions[order]
    )
    np.testing.assert_allclose(result, np.flip(td.denoise_ct(hu, SPACING, 1), flipped).transpose(order), atol=1e-2)


@pytest.mark.parametrize(
    ("spacing", "across"), [((0.5, 0.8, 0.8), 0), ((1, 1, 1), 0), ((0.7, 3, 0.7), 1), ((0.8, 0.7, 3), 2)]
)
def test_sigma_blurs_in_the_plane_of_the_fine_spacings(spacing, across):
    hu = np.full((24, 24, 24), -500.0)
    hu[12, 12, 12] = 2000
    spread = np.abs(td.denoise_ct(hu, spacing, 2, assume_hu=True) + 500) > 10
    assert np.count_nonzero(np.moveaxis(spread, across, 0).any((1, 2))) == 1 < spread.sum()


def test_the_result_does_not_depend_on_how_the_volume_is_split(monkeypatch):
    hu = np.tile(body(7, 96), (1, 1, 5))[:, 30:62]
    whole = td.denoise_ct(hu, SPACING)
    np.testing.assert_allclose(td.denoise_ct(hu[1:6], SPACING)[1:-1], whole[2:5], atol=1e-3)
    monkeypatch.setattr(tiles, "_LARGEST_WHOLE", 100)
    monkeypatch.setattr(tiles, "_TILE", 96)
    np.testing.assert_allclose(td.denoise_ct(hu, SPACING), whole, atol=1e-2)


def test_a_failing_gpu_hands_over_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(ct, "slab_length", lambda _: 2)  # the same on both, since it changes the rounding
    expected = td.denoise_ct(body(), SPACING)
    monkeypatch.setattr(runner, "choose_device", lambda *_, **__: DeviceChoice(torch.device("meta"), "holds no data"))
    np.testing.assert_array_equal(td.denoise_ct(body(), SPACING), expected)
    assert "CPU: the GPU failed" in caplog.text


def test_a_call_leaves_torch_as_it_found_it():
    before = torch.get_num_threads(), torch.random.get_rng_state()
    td.denoise_ct(body(), SPACING)
    assert torch.get_num_threads() == before[0] and torch.equal(torch.random.get_rng_state(), before[1])


def test_padding_blurred_by_lossy_compression_is_still_hounsfield_units(rng):
    hu = np.where(radius(96) < 48, body(1, 96), rng.normal(-3000, 60, (96, 96)))
    assert rms((td.denoise_ct(hu, SPACING) - hu)[:, radius(96) < 40]) < 40


def with_one_nan():
    hu = body(40, 96)
    hu[33, 51, 47] = np.nan
    return hu


@pytest.mark.parametrize(
    ("hu", "options", "cause"),
    [
        (np.clip(body() + 1024, 0, None), {}, "stored values"),
        (np.clip(body() + 160, 0, 255).astype(np.uint8), {}, "not Hounsfield units"),
        (body() / 1000, {}, "not Hounsfield units"),
        (samples.abdomen().voxels, {}, "not Hounsfield units"),
        (np.random.default_rng(0).uniform(-4096, 4096, (2, 64, 64)), {}, "not Hounsfield units"),
        (np.zeros((2, 16, 16, 3)), {}, "colour"),
        (body().astype(complex), {}, "real numbers"),
        (with_one_nan(), {}, "NaN"),
        (np.zeros((0, 16, 16)), {}, "empty"),
        (np.zeros((2, 16, 16)), {}, "empty"),
        (np.broadcast_to(0, (5000, 1000, 1000)), {}, "limit"),
        (body(), {"sigma": 8.1}, "Sigma"),
        (body(), {"sigma": np.nan}, "Sigma"),
        (body(), {"strength": -0.1}, "Strength"),
        (body(), {"model": "best"}, "model"),
        (body(), {"spacing_mm": (1, 0, 1)}, "spacing"),
        (body(), {"weights": __file__}, "not a TaskDenoise weights file"),
    ],
)
def test_bad_input_is_refused_with_its_cause(hu, options, cause):
    with pytest.raises(td.InputError, match=cause):
        td.denoise_ct(hu, **options)


def test_a_crop_with_no_air_can_be_denoised():
    liver = body()[:, 30:66, 30:66]
    assert td.denoise_ct(liver, SPACING, look="smooth").std() < 10
    assert td.denoise_ct(liver + 200, SPACING, assume_hu=True, look="smooth").std() < 10


def test_one_jobs_threads_do_not_take_cores_from_the_next():
    def pool_size():
        with slice_threads() as (pool, count):
            return count, pool.submit(torch.get_num_threads).result()

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    with slice_threads() as (first, _), ThreadPoolExecutor(1) as other_job:
        first.submit(int).result()
        found = other_job.submit(pool_size).result()
    torch.set_num_threads(before)
    assert found == (3, 1)
