import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import taskdenoise as td
from taskdenoise.core.blur import blur
from taskdenoise.mri.cdlnet import CdlNet, cosine_filters
from taskdenoise.mri.simulation import (
    coil_noise,
    complex_noise,
    random_covariance,
    ring_of_coils,
    simulate_scan,
)
from taskdenoise.mri.sources import with_phase
from taskdenoise.training.coil2coil import draw_pair, draw_window, prepare_scan
from Testing.phantoms import radius, rms


@pytest.mark.parametrize("options", [{}, {"zero_fill": 2}, {"disc": True}, {"roughness": 1}])
def test_every_path_halves_the_error(options, abdomen, rng):
    single, coils = (simulate_scan(abdomen, 4, rng, coils=count, **options) for count in (1, 8))
    image, truth = single.coils[0], np.abs(single.truth)
    before = rms(np.abs(image) - truth)
    assert rms(td.denoise_mri(image, look="smooth") - single.maps * single.truth) < 0.5 * rms(
        image - single.maps * single.truth
    )
    assert rms(td.denoise_mri(np.abs(image), look="smooth") - truth) < 0.6 * before
    assert rms(np.abs(td.denoise_coils(coils.coils, look="smooth")) - np.abs(coils.truth)) < 0.5 * before


@pytest.mark.parametrize("factor", [1e-6, 1e6, np.exp(2.1j)])
def test_scale_and_global_phase_pass_straight_through(factor, abdomen, rng):
    coils = simulate_scan(np.repeat(abdomen[:, :64, :80], 2, 0), 5, rng, coils=4).coils
    for denoise, data, scale in (
        (td.denoise_coils, coils, factor),
        (td.denoise_mri, coils[0], factor),
        (td.denoise_mri, np.abs(coils[0]), abs(factor)),
    ):
        expected = denoise(data)
        assert rms(denoise(data * scale) / scale - expected) < 2e-3 * rms(expected)


def test_dark_lung_loses_its_noise_floor_and_is_not_masked(rng):
    lung = radius(96) < 24
    truth = np.where(lung, 0.7, 10 * (radius(96) < 44))[None]
    scan = simulate_scan(truth, 9, rng)
    noisy = truth + complex_noise(truth.shape, rng)
    assert np.abs(noisy)[:, lung].mean() > 1.3
    for result in (td.denoise_coils(scan.coils), td.denoise_mri(noisy)):
        assert np.abs(result)[:, radius(96) < 18].mean() == pytest.approx(0.7, abs=0.25)
    assert td.denoise_mri(np.abs(noisy))[:, radius(96) < 18].mean() == pytest.approx(0.7, abs=0.15)


def test_whitening_helps_when_coils_share_their_noise_and_keeps_the_scale(abdomen, rng):
    scan = simulate_scan(abdomen, 1000, rng)
    covariance = random_covariance(8, rng) * np.outer(*[np.array([1, 1, 6, 1, 1, 1, 5, 1])] * 2) * 15**2
    coils, truth = scan.coils + coil_noise(covariance, scan.truth.shape, rng), np.abs(scan.truth)
    plain = np.abs(td.denoise_coils(coils, whiten=False))
    for noise_scan in (None, 1e3 * coil_noise(covariance, (2000,), rng)):
        whitened = np.abs(td.denoise_coils(coils, noise_scan=noise_scan))
        assert rms(whitened - truth) < 0.8 * rms(plain - truth)
        assert whitened.mean() == pytest.approx(truth.mean(), rel=0.03)


@pytest.mark.parametrize("count", [1, 3, 64])
def test_an_empty_slice_a_dead_coil_and_odd_sizes_work(count, abdomen, rng):
    scan = simulate_scan(np.repeat(abdomen[:, 30:91, 40:115], 3, 0), 6, rng, coils=count)
    coils = np.concatenate([scan.coils, 0 * scan.coils[:1]])
    coils[:, 1] = 0
    result = td.denoise_coils(coils)
    assert not result[1].any()
    assert rms(np.abs(result[0]) - np.abs(scan.truth[0])) < 0.13 * rms(scan.truth)


@given(st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(1, 40)))
def test_any_size_gives_a_finite_result_of_the_same_kind(shape):
    image = 5 + complex_noise((2, *shape), np.random.default_rng(0))
    for result, dtype in (
        (td.denoise_coils(image), "c8"),
        (td.denoise_mri(image[0]), "c8"),
        (td.denoise_mri(np.abs(image[0])), "f4"),
    ):
        assert result.shape == shape and result.dtype == dtype and np.isfinite(result).all()


@pytest.mark.parametrize("snr", [100, 1000, 10000])
@pytest.mark.parametrize("kind", [np.abs, np.asarray])
def test_a_bright_edge_leaves_no_ring_in_a_scan_with_little_noise(snr, kind, rng):
    truth = snr * (radius(128) < 48) * (1 + np.arange(128) / 128)
    result = td.denoise_mri(kind(truth + complex_noise(truth.shape, rng)))
    error, inside = np.abs(result) - truth, radius(128) < 38
    assert rms(error[inside]) < 1 and rms(blur(error, 3.0)[inside]) < 0.15


@pytest.mark.parametrize(("signal", "within"), [(0, 0.1), (0.7, 0.15)])
def test_a_wide_dim_part_of_a_magnitude_is_told_from_air(signal, within, rng):
    truth = np.where(radius(160) < 40, 8, signal)
    result = td.denoise_mri(np.abs(truth + complex_noise(truth.shape, rng)))
    assert result[radius(160) > 50].mean() == pytest.approx(signal, abs=within)


@pytest.mark.parametrize("zero_fill", [1, 2])
def test_a_transform_without_its_shift_changes_only_the_phase(zero_fill, abdomen, rng):
    scan = simulate_scan(abdomen[:, :64, :96], 5, rng, zero_fill=zero_fill)
    signs = (-1.0) ** np.indices(scan.truth.shape).sum(0)
    for denoise, given_data in ((td.denoise_coils, scan.coils), (td.denoise_mri, scan.coils[0])):
        expected = denoise(given_data)
        assert rms(denoise(given_data * signs) * signs - expected) < 0.01 * rms(expected)


@pytest.mark.parametrize("turn", [0, 1])
def test_a_magnitude_with_no_phase_or_a_smooth_one_is_denoised_as_a_magnitude(turn, abdomen, rng):
    magnitude = np.abs(simulate_scan(abdomen, 5, rng, coils=1).coils[0])
    phase = np.exp(1j * turn * np.linspace(1, 3, magnitude.shape[2]))
    expected = td.denoise_mri(magnitude)
    assert rms(td.denoise_mri(magnitude * phase) - expected * phase) < 1e-3 * rms(expected)


def test_a_small_faint_object_survives_the_combination_of_coils(rng):
    truth = 1.2 * (radius(160) < 12)
    coils = (ring_of_coils(8, truth.shape, rng) * truth + complex_noise((8, *truth.shape), rng))[:, None]
    assert np.abs(td.denoise_coils(coils))[0, radius(160) < 8].mean() == pytest.approx(1.2, rel=0.2)


@pytest.mark.parametrize("whiten", [True, False])
def test_anatomy_that_wraps_round_hides_nothing_beneath_it(whiten, rng):
    y, x = np.indices((96, 140))
    stripes_then_an_arm = np.where(x < 100, 60 * (y % 24 < 6), 60j)
    wide = (ring_of_coils(8, x.shape, rng) * stripes_then_an_arm)[:, None]
    wrapped = wide[..., :100].copy()
    wrapped[..., :40] += wide[..., 100:]
    result = td.denoise_coils(wrapped + complex_noise(wrapped.shape, rng), whiten)
    assert rms((np.abs(result) - np.linalg.norm(wrapped, axis=0))[..., :40]) < 1


def test_a_mask_stays_zero_but_a_zero_from_rounding_does_not(rng):
    image = np.rint(1.5 * np.abs(1 + complex_noise((128, 128), rng))) * (radius(128) < 55)
    result, inside = td.denoise_mri(image), radius(128) < 50
    assert not result[radius(128) >= 55].any()
    assert np.mean(result[inside] == 0) < 0.1 * np.mean(image[inside] == 0)


def test_a_small_negative_part_of_an_image_keeps_its_sign(rng):
    truth = np.select([radius(128) < 7, radius(128) < 50], [-20, 15])
    image = np.where(truth == 0, np.abs(complex_noise(truth.shape, rng)), truth + rng.standard_normal(truth.shape))
    assert td.denoise_mri(image)[radius(128) < 7].mean() == pytest.approx(-20, abs=0.5)


def test_a_spike_disturbs_nothing_beyond_its_own_edge(abdomen, rng):
    image = simulate_scan(abdomen, 6, rng, coils=1).coils[0, 0]
    spiked, plain = image.copy(), td.denoise_mri(image)
    spiked[64, 64] = 1000 * np.abs(image).max()
    result, around = td.denoise_mri(spiked), (radius(128) > 8) & (radius(128) < 30)
    assert result[64, 64] == pytest.approx(spiked[64, 64], rel=1e-3)
    assert rms((result - plain)[:, :128][around]) < 0.15 * rms(image - plain)


def test_a_bright_neighbouring_slice_does_not_show_through(rng):
    truth = np.full((3, 96, 96), 30.0)
    truth[0] += 1000 * (radius(96) < 30) * (np.arange(96) % 12 < 5)
    result = td.denoise_mri(np.abs(truth + complex_noise(truth.shape, rng)))
    assert rms((result - truth)[1, radius(96) < 25]) < 1


def test_maps_span_the_coils_everywhere(abdomen, rng):
    scan = simulate_scan(abdomen, 20, rng)
    maps, clean = td.sensitivity_maps(scan.coils), scan.maps[:, None] * scan.truth
    np.testing.assert_allclose(np.linalg.norm(maps, axis=0), 1, atol=1e-4)
    assert rms(clean - maps * (maps.conj() * clean).sum(0)) < 0.025 * rms(clean)


def test_the_two_halves_of_coil2coil_have_unit_and_independent_noise(rng):
    scan = prepare_scan(simulate_scan(np.ones((1, 96, 96)), 5, rng, roughness=0).coils, None, "flat")
    pairs = [draw_pair(scan, draw_window(scan, 56, rng), rng, add_noise=False) for _ in range(6)]
    inputs, targets = (
        np.diff(images, 2) / np.sqrt(12) for images in ([p.inputs[0] for p in pairs], [p.target for p in pairs])
    )
    assert rms(inputs) == pytest.approx(1, rel=0.08)
    assert abs(np.vdot(inputs, targets)) < 0.06 * np.linalg.norm(inputs) * np.linalg.norm(targets)


def test_cdlnet_thresholds_follow_the_noise_map_and_shrinkage_keeps_the_phase():
    torch.manual_seed(0)
    network, image = CdlNet(cosine_filters(4), 3, is_complex=True, context=8), torch.randn(1, 2, 32, 32)
    sigma = torch.where(torch.arange(32) < 16, 0.0, 5.0).expand(1, 1, 32, 32)
    result, turned = (network(x, sigma, sigma) for x in (image, torch.stack([-image[:, 1], image[:, 0]], 1)))
    assert result[..., 24:].abs().mean() < 0.1 * result[..., :8].abs().mean()
    torch.testing.assert_close(turned, torch.stack([-result[:, 1], result[:, 0]], 1))


@pytest.mark.parametrize(
    ("scale", "offset"), [(1, 0), (4096 / np.pi, 0), (2048 / np.pi, 2048), (180 / np.pi, 0), (1000, 0)]
)
def test_a_phase_is_understood_in_any_usual_unit(scale, offset, rng):
    image = complex_noise((2, 40, 40), rng)
    joined = with_phase(np.abs(image), np.angle(image) * scale + offset, "it")
    assert abs(np.vdot(joined, image)) == pytest.approx(np.vdot(image, image).real, rel=1e-4)


def test_bad_input_is_refused_with_its_cause(abdomen, rng):
    coils = simulate_scan(abdomen, 10, rng, coils=2).coils
    for call, cause in (
        (lambda: td.denoise_mri(abdomen - 1000), "never negative"),
        (lambda: td.denoise_mri(abdomen * np.nan), "NaN"),
        (lambda: td.denoise_mri(coils), "denoise_coils"),
        (lambda: td.denoise_mri(abdomen, noise_level=0), "noise level"),
        (lambda: td.denoise_coils(np.abs(coils)), "must be complex"),
        (lambda: td.denoise_coils(np.fft.fft2(coils)), "k-space"),
        (lambda: td.denoise_coils(coils, noise_scan=np.ones((3, 100))), "noise scan"),
        (lambda: with_phase(abdomen, abdomen + 1, "it"), "neither radians"),
    ):
        with pytest.raises(td.InputError, match=cause):
            call()
