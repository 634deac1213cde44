"""Volumes of thin slices, and the abstract's own network."""

import numpy as np
import pytest
from scipy import ndimage

import taskdenoise as td
from taskdenoise.core.planes import acquired_planes
from taskdenoise.denoisers.interface import Scan, load_denoiser
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.mri.simulation import complex_noise, simulate_scan
from taskdenoise.mri.sources import without_phase
from Testing.phantoms import radius, rms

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
