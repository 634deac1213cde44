"""Volumes of thin slices, and the abstract's own network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import taskdenoise as td
from taskdenoise.core.planes import acquired_planes
from taskdenoise.denoisers.interface import Scan, load_denoiser
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.mri.simulation import complex_noise, simulate_scan
from taskdenoise.mri.sources import without_phase
from Testing.phantoms import radius, rms
from Testing.scanner_steps import scan_after

THIN, THICK = (1.0, 1.0, 1.0), (4.0, 1.0, 1.0)


@pytest.fixture(scope="module")
def organs():
    field = ndimage.gaussian_filter(np.random.default_rng(1).standard_normal((10, 64, 64)), 3)
    return 4 + 1.5 * np.tanh(3 * field / field.std())


@pytest.mark.parametrize("kind", [np.abs, np.asarray, lambda values: values.real - 4])
def test_thin_slices_help_each_other_and_leave_fewer_bands(kind, organs, rng):
    noisy, truth = kind(organs + complex_noise(organs.shape, rng)), kind(organs)
    thin, thick = (without_phase(td.denoise_mri(noisy, look="smooth", spacing_mm=mm)) - truth for mm in (THIN, THICK))
    assert rms(thin) < 0.98 * rms(thick)
    assert rms(np.diff(thin, axis=0)) < 0.92 * rms(np.diff(thick, axis=0))


@pytest.mark.parametrize("spacing", [THIN, THICK])
def test_a_slice_does_not_depend_on_the_range_that_it_is_asked_in(spacing, organs, rng):
    settings, scan = (
        MriSettings(),
        Scan(np.abs(organs + complex_noise(organs.shape, rng)), acquired_planes(spacing), ""),
    )
    (analysis,) = load_denoiser(settings).analyse([scan], settings)
    whole = list(analysis.maps(range(10), settings))
    for index in (0, 5, 9):
        (alone,) = analysis.maps(range(index, index + 1), settings)
        np.testing.assert_array_equal(alone["natural"], whole[index]["natural"])
    assert ("ThinWeightsSha256" in analysis.found(settings)) == (spacing == THIN)


def test_a_clear_lesion_in_one_thin_slice_stays_there(rng):
    tissue, lesion = 8 + complex_noise((9, 64, 64), rng), 6 * (np.arange(9) == 4)[:, None, None] * (radius(64) < 4)
    without, present = (td.denoise_mri(np.abs(each), spacing_mm=THIN) for each in (tissue, tissue + lesion))
    shares = (present - without)[:, radius(64) < 3].mean(1) / 6
    assert shares[4] > 0.85 and np.abs(np.delete(shares, 4)).max() < 0.08


@pytest.mark.parametrize("kind", [np.abs, np.asarray])
def test_the_plain_cdlnet_denoises(kind, abdomen, rng):
    scan = simulate_scan(abdomen, 4, rng, coils=1)
    noisy, truth = kind(scan.coils[0]), np.abs(scan.truth)
    assert rms(np.abs(td.denoise_mri(noisy, model="cdlnet", look="smooth")) - truth) < 0.62 * rms(np.abs(noisy) - truth)


@pytest.mark.parametrize("kind", [np.abs, np.asarray])
@pytest.mark.parametrize("snr", [30, 3000])
def test_thin_slices_of_a_high_snr_keep_their_edges(kind, snr, rng):
    truth = snr * (np.hypot(np.arange(-6, 6)[:, None, None] * 3, radius(64)) < 16) * (1 + np.arange(64) / 64)
    noisy = kind(truth + complex_noise(truth.shape, rng))
    result = td.denoise_mri(noisy, spacing_mm=THIN, look="smooth", noise=td.Noise(level=np.ones(truth.shape)))
    error, before = (np.abs(each) - truth for each in (result, noisy))
    assert np.abs(error).max() < 6 and rms(error[truth > 0]) < rms(before[truth > 0])


@pytest.mark.parametrize(("signal", "within"), [(0, 0.2), (0.7, 0.15)])
def test_thin_slices_tell_a_dim_part_from_air(signal, within, rng):
    truth = np.where(radius(128) < 32, 8, signal)
    result = td.denoise_mri(np.abs(truth + complex_noise((6, 128, 128), rng)), spacing_mm=THIN)
    assert result[:, radius(128) > 42].mean() == pytest.approx(signal, abs=within)


@pytest.mark.parametrize("as_magnitude", [False, True])
@pytest.mark.parametrize("step", ["Zero-filled twice", "Fermi filter", "Linear, 1.5 times"])
def test_thin_slices_with_filtered_noise_are_denoised(step, as_magnitude, organs, rng):
    anatomy = np.pad(organs[:6], ((0, 0), (8, 8), (8, 8)))
    image, truth = scan_after(step, anatomy, 4, rng, as_magnitude=as_magnitude)
    result, tissue = td.denoise_mri(image, spacing_mm=THIN, look="smooth"), truth > 2
    assert rms((np.abs(result) - truth)[tissue]) < 0.55 * rms((np.abs(image) - truth)[tissue])


@given(st.integers(5, 9), st.integers(8, 40), st.integers(8, 40), st.sampled_from([np.abs, np.asarray, np.real]))
def test_thin_slices_of_any_size_give_the_same_at_any_scale(depth, height, width, kind):
    image = kind(4 + complex_noise((depth, height, width), np.random.default_rng(0)))
    one, other = (td.denoise_mri(image * scale, spacing_mm=THIN, noise_level=scale) / scale for scale in (1, 2**-20))
    assert one.shape == image.shape and rms(one - other) < 0.02
