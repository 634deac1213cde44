import numpy as np
import pytest
from scipy import ndimage

from taskdenoise.mri.coils import noise_covariance, whitening_matrix
from taskdenoise.mri.noise import estimate_noise, sample_covariance
from taskdenoise.mri.simulation import coil_noise, random_covariance, simulate_scan
from Testing.phantoms import radius


@pytest.mark.parametrize("kind", [np.asarray, np.abs])
@pytest.mark.parametrize("how", ["plain", "disc", "zero-filled", "masked", "spline"])
def test_the_noise_level_is_right_however_the_image_was_made(kind, how, abdomen, rng):
    anatomy = np.repeat(abdomen[:, :, :128], 4, 0)
    scan = simulate_scan(anatomy, 5, rng, coils=1, disc=how == "disc", zero_fill=2 if how == "zero-filled" else 1)
    image = kind(scan.coils[0]) * (radius(128) < 45 if how == "masked" else 1)
    image = ndimage.zoom(image, (1, 2, 2)) if how == "spline" else image
    found = estimate_noise(image)
    assert found.level == pytest.approx(np.sqrt(scan.covariance.real[0, 0]), rel=0.16 if how == "spline" else 0.08)
    assert found.acquired == pytest.approx((128, 128), rel=0.1)


def test_slices_that_share_their_noise_are_not_used_as_neighbours(abdomen, rng):
    slices = simulate_scan(np.repeat(abdomen, 4, 0), 4, rng, coils=1).coils[0]
    assert estimate_noise(slices).neighbour_step == 1
    assert estimate_noise(slices[[0, 0, 1, 1]]).neighbour_step == 2
    assert estimate_noise(slices[[0, 0, 0, 0]]).neighbour_step == 0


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
