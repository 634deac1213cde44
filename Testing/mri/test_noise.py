import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import taskdenoise as td
from taskdenoise.core.blur import blur
from taskdenoise.core.resampling import resize
from taskdenoise.io import samples
from taskdenoise.mri.covariance import noise_covariance, sample_covariance, whitening_matrix
from taskdenoise.mri.filtering import Filtering
from taskdenoise.mri.noise import _levels, read_noise
from taskdenoise.mri.noise_spectrum import Grain
from taskdenoise.mri.scan import MriScan
from taskdenoise.mri.simulation import coil_noise, complex_noise, random_covariance, simulate_scan
from Testing.phantoms import radius, rms
from Testing.scanner_steps import AFTER_MAGNITUDE, BEFORE_MAGNITUDE, NOISIER_IN_THE_MIDDLE, STEPS, scan_after


@pytest.fixture
def body(abdomen):
    """With air round it."""
    return abdomen[:, :, :128] * (radius(128) < 50)


def neighbours_alike(noise):
    return np.mean(noise[..., 1:] * noise[..., :-1]) / np.mean(noise**2)


@pytest.mark.parametrize("as_magnitude", [False, True])
@pytest.mark.parametrize("step", [step for step in STEPS if step != NOISIER_IN_THE_MIDDLE])
def test_the_noise_level_is_right_however_the_image_was_made(step, as_magnitude, body, rng):
    image, _ = scan_after(step, np.repeat(body, 4, 0), 5, rng, as_magnitude=as_magnitude)
    before, after = (steps.get(step, np.asarray) for steps in (BEFORE_MAGNITUDE, AFTER_MAGNITUDE))
    true, found = after(before(complex_noise((4, 128, 128), rng)).real), read_noise(image)
    assert found.typical == pytest.approx(true.std(), rel=0.05 if step == "Plain" else 0.25)
    assert neighbours_alike(found.draw(true.shape, rng).real) == pytest.approx(neighbours_alike(true), abs=0.12)


@pytest.mark.parametrize("kind", [np.asarray, np.abs])
def test_a_mask_does_not_lower_the_noise_level(kind, abdomen, rng):
    image, _ = scan_after("Plain", np.repeat(abdomen[:, :, :128], 4, 0), 5, rng, as_magnitude=False)
    assert read_noise(kind(image) * (radius(128) < 45)).typical == pytest.approx(1, abs=0.08)


def test_padding_just_above_zero_is_padding_too(body, rng):
    image, _ = scan_after("Zero-filled twice", body, 5, rng, as_magnitude=True)
    padded = np.pad(image, ((0, 0), (50, 50), (0, 0))).astype(np.float32)
    np.testing.assert_allclose(td.denoise_mri(padded + 6e-5), td.denoise_mri(padded), atol=0.01)


@pytest.mark.parametrize("as_magnitude", [False, True])
@pytest.mark.parametrize("step", ["Cosine filter", "Linear, 1.5 times", NOISIER_IN_THE_MIDDLE])
def test_filtered_or_uneven_noise_is_removed(step, as_magnitude, body, rng):
    image, truth = scan_after(step, body, 4, rng, as_magnitude=as_magnitude)
    middle = radius(len(truth[0])) < len(truth[0]) / 4
    before, after = (rms((np.abs(x) - truth)[0, middle]) for x in (image, td.denoise_mri(image, look="smooth")))
    assert after < 0.62 * before


@pytest.mark.parametrize("kind", [np.abs, np.asarray])
def test_one_small_slice_that_was_zero_filled_is_denoised(kind, rng):
    truth = 4.0 * (radius(56) < 18) + 0j
    image, truth = (resize(values, (168, 168)) for values in (truth + complex_noise(truth.shape, rng), truth))
    assert rms(np.abs(td.denoise_mri(kind(image), look="smooth")) - np.abs(truth)) < 0.6 * rms(
        np.abs(image) - np.abs(truth)
    )


@pytest.mark.parametrize("step", STEPS)
def test_a_textured_crop_with_no_air_is_never_made_worse(step, abdomen, rng):
    image, truth = scan_after(step, abdomen, 8, rng, as_magnitude=True)
    assert rms(td.denoise_mri(image) - truth) < rms(image - truth)


@pytest.mark.parametrize("step", ["Zero-filled twice", "Cosine filter", "Linear, 1.5 times"])
def test_a_sharp_scan_of_high_snr_keeps_its_detail(step, rng):
    image, truth = scan_after(step, np.abs(resize(samples.abdomen().voxels, (150, 242))), 45, rng, as_magnitude=True)
    tissue = truth > 11  # at a higher SNR, the sample's own noise would outweigh the noise added
    assert rms((td.denoise_mri(image) - truth)[tissue]) < rms((image - truth)[tissue])


@pytest.mark.parametrize("step", ["Zero-filled twice", "Cosine filter", "Linear, 1.5 times"])
def test_the_dark_side_of_a_bright_filtered_edge_stays_dark(step, rng):
    image, _ = scan_after(step, 1.0 * (radius(96) < 30)[None], 400, rng, as_magnitude=True)
    assert np.abs(td.denoise_mri(image) - image).max() < 8


def test_noise_that_fills_only_a_disc_of_k_space_is_removed_as_well_as_white_noise(body):
    errors = []
    for step in ("Plain", "A disc of k-space"):
        image, truth = scan_after(step, body, 4, np.random.default_rng(0), as_magnitude=False)
        errors.append(rms((np.abs(td.denoise_mri(image, look="smooth")) - truth)[0, radius(128) < 45]))
    assert errors[1] < 1.02 * errors[0]


@pytest.mark.parametrize("factor", [1e-6, 1e6 * np.exp(2j)])
def test_scale_and_global_phase_pass_through_a_filtered_scan(factor, body, rng):
    image, _ = scan_after("Fermi filter", body, 4, rng, as_magnitude=False)
    expected = td.denoise_mri(image)
    assert rms(td.denoise_mri(image * factor) / factor - expected) < 2e-3 * rms(expected)


@pytest.mark.parametrize("kind", [np.asarray, np.abs])
def test_a_mask_too_narrow_for_the_noise_reader_still_gives_a_level(kind, rng):
    cord = kind(8 + complex_noise((4, 96, 64), rng)) * (np.abs(np.arange(64) - 32) < 7)
    assert read_noise(cord).typical == pytest.approx(1, abs=0.1)


def test_dim_tissue_in_the_corners_is_not_taken_for_air(body, rng):
    image = np.abs(5 + 12 * body / body.max() + complex_noise(body.shape, rng))
    assert td.denoise_mri(image)[0, radius(128) > 56].mean() == pytest.approx(5, abs=0.15)


def test_smooth_texture_is_not_taken_for_filtered_noise(abdomen, rng):
    texture = abdomen * np.exp(1.5 * blur(rng.standard_normal(abdomen.shape), 2.0))
    image, truth = scan_after("Plain", texture, 60, rng, as_magnitude=True)
    assert read_noise(image).typical < 2
    assert rms(td.denoise_mri(image) - truth) < rms(image - truth)


def test_the_level_shown_and_the_level_given_are_those_of_a_pixel(abdomen, rng):
    image, _ = scan_after("Cosine filter", np.repeat(abdomen, 2, 0), 5, rng, as_magnitude=False)
    true = float(BEFORE_MAGNITUDE["Cosine filter"](complex_noise(image.shape, rng)).real.std())
    assert MriScan(image, "it").noise.typical == pytest.approx(true, rel=0.08)
    assert rms(td.denoise_mri(image, noise_level=true) - td.denoise_mri(image)) < 0.1 * true


def test_the_noise_that_slices_share_is_read(abdomen, rng):
    slices = simulate_scan(np.repeat(abdomen, 4, 0), 4, rng, coils=1).coils[0]
    assert read_noise(slices).slice_correlation < 0.1
    assert read_noise(slices[:-1] + slices[1:]).slice_correlation == pytest.approx(0.5, abs=0.15)
    assert read_noise(slices[[0, 0, 0, 0]]).slice_correlation > 0.85


@pytest.mark.parametrize("repeats", [2, 6])
def test_repeated_slices_are_still_denoised(repeats, abdomen, rng):
    image, truth = scan_after("Plain", np.repeat(abdomen[:, :96, :96], 6 // repeats, 0), 4, rng, as_magnitude=True)
    image, truth = (np.repeat(values, repeats, 0) for values in (image, truth))
    assert rms(td.denoise_mri(image, look="smooth") - truth) < 0.6 * rms(image - truth)


def test_slices_at_a_tenth_of_the_scale_are_denoised_like_the_others(abdomen, rng):
    image, truth = scan_after("Plain", np.repeat(abdomen[:, :96, :96], 8, 0), 5, rng, as_magnitude=True)
    scales = np.repeat([1, 0.1], 4)[:, None, None]
    even, stepped = (td.denoise_mri(image * each, look="smooth") / each for each in (1, scales))
    assert rms((stepped - truth)[4:]) < 1.12 * rms((even - truth)[4:])


def test_a_stripped_and_resampled_scan_is_denoised(abdomen, rng):
    def moved(values):
        return ndimage.shift(values * (radius(128) < 40), (0, 0.4, 0.3), order=3)

    image, truth = map(moved, scan_after("Plain", abdomen[:, :, :128], 5, rng, as_magnitude=True))
    result, inside = td.denoise_mri(image, look="smooth"), radius(128) < 38
    assert rms((result - truth)[:, inside]) < 0.65 * rms((image - truth)[:, inside])
    np.testing.assert_array_equal(result[:, radius(128) > 50], image[:, radius(128) > 50].astype("f4"))


@pytest.mark.parametrize("order", [1, 3, 5])
def test_the_ripples_round_a_resampled_mask_do_not_hide_the_floor(order, rng):
    stripped = np.abs(3 + complex_noise((2, 144, 144), rng)) * (radius(144) < 52)
    assert td.read_noise(ndimage.rotate(stripped, 5, (1, 2), reshape=False, order=order)).floor >= 1


def test_the_level_does_not_rise_where_the_noise_is_in_doubt(rng):
    image = np.abs(8 + (1 + (radius(96) < 25)) * complex_noise((1, 96, 96), rng)).astype("f4")
    sure, doubtful = (_levels(image, [], Grain(1, Filtering(), doubt=doubt), True)[0] for doubt in (0, 0.3))
    assert sure.max() > 1.5 and doubtful.max() <= 1


@given(st.sampled_from(STEPS), st.integers(20, 70), st.integers(20, 70), st.integers(1, 5), st.floats(1e-6, 1e6))
def test_mirroring_transposing_or_scaling_does_the_same_to_the_level(abdomen, step, height, width, depth, scale):
    anatomy = np.repeat(abdomen[:, 30:, 30:][:, :height, :width], depth, 0)
    image, _ = scan_after(step, anatomy, 6, np.random.default_rng(0), as_magnitude=True)
    level = np.asarray(read_noise(image).level)
    for turn in (np.flip, np.matrix_transpose):
        np.testing.assert_allclose(read_noise(scale * turn(image)).level, scale * turn(level), rtol=0.03)


def test_noise_that_cannot_be_read_is_asked_for_and_then_used(rng):
    image = np.abs(8 + complex_noise((40, 4, 40), rng))
    assert "noise_level" in str(td.InputError(MriScan(image, "it").summary["noise_warning"]))
    np.testing.assert_array_equal(td.denoise_mri(image), image)
    assert rms(td.denoise_mri(image, look="smooth", noise_level=1) - 8) < 0.5


@pytest.mark.parametrize("options", [{}, {"disc": True}, {"zero_fill": 2}])
def test_the_coil_covariance_is_read_from_the_images(options, abdomen, rng):
    scan = simulate_scan(np.repeat(abdomen, 3, 0), 5, rng, **options)
    found, true = (matrix / np.trace(matrix) for matrix in (noise_covariance(scan.coils), scan.covariance))
    assert np.linalg.norm(found - true) < 0.1 * np.linalg.norm(true)


def test_whitened_coil_noise_is_uncorrelated_and_dead_or_copied_coils_are_dropped(rng):
    noise = coil_noise(random_covariance(6, rng), (5000,), rng)
    noise = np.concatenate([noise, 0 * noise[:1], noise[2:3]])
    white = whitening_matrix(sample_covariance(noise)) @ noise
    np.testing.assert_allclose(sample_covariance(white), np.eye(6), atol=1e-4)


@given(st.sampled_from(STEPS), st.integers(8, 70), st.integers(8, 70), st.sampled_from([1, 10, 1e7]), st.booleans())
def test_any_size_step_and_snr_gives_a_finite_result_near_the_input(step, height, width, snr, as_magnitude):
    anatomy = 0.1 + (radius(70) < 25)[None, :height, :width]
    image, _ = scan_after(step, anatomy, snr, np.random.default_rng(0), as_magnitude=as_magnitude)
    assert rms(td.denoise_mri(image) - image) < 3 + 0.05 * snr
