import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taskdenoise as td
from taskdenoise.core.volume import Volume
from taskdenoise.mri.noise_model import WHITE, NoiseModel
from taskdenoise.mri.noise_scan import measured_noise
from taskdenoise.mri.simulation import complex_noise
from taskdenoise.mri.supplied_noise import with_known_noise
from Testing.phantoms import radius, rms

LEVEL = np.array([1, 1, 3, 3])[:, None, None] * np.linspace(20, 50, 96) * np.ones((96, 1))
HALF_OF_THE_ROWS = 2 * WHITE * (np.arange(16) < 8)[:, None]


def test_a_complex_noise_scan_gives_its_level_spectrum_and_correlation(rng):
    noise = LEVEL * NoiseModel(LEVEL, HALF_OF_THE_ROWS, 0.5, 0, LEVEL == 0).draw((2, *LEVEL.shape), rng)
    for images in (noise, noise.real):
        found = measured_noise(images, "")
        assert rms(found.level / LEVEL - 1) < 0.05 and found.floor == 0
        assert found.slice_correlation == pytest.approx(0.5, abs=0.03)
        assert found.spectrum[:7].mean() == pytest.approx(2, abs=0.1) and found.spectrum[9:].max() < 0.05


@pytest.mark.parametrize("coils", [1, 8])
def test_a_magnitude_noise_scan_gives_its_level_and_floor_within_its_mask(coils, rng):
    inside = radius(96) < 40
    noise = (LEVEL * np.linalg.norm(complex_noise((coils, 1, *LEVEL.shape), rng), axis=0) * inside).round()
    found = measured_noise(noise.astype(np.uint16), "")
    assert found.floor == pytest.approx(coils**0.5, rel=0.03) and found.slice_correlation < 0.15
    assert rms((found.level / LEVEL - 1)[:, inside]) < 0.04 and not found.level[:, radius(96) > 42].any()


@pytest.mark.parametrize("snr", [3, 30])
def test_a_scan_of_anatomy_is_no_noise_scan(snr, abdomen, rng):
    image = abdomen + abdomen.mean() / snr * complex_noise(abdomen.shape, rng)
    for images in (image, np.abs(image), np.ones(image.shape)):
        with pytest.raises(td.InputError, match="shows an object"):
            measured_noise(images[None], "It")


@given(st.permutations(range(3)), st.sets(st.integers(0, 2)))
def test_a_map_is_put_on_the_scan_however_its_axes_are_stored(order, flipped):
    level = np.random.default_rng(0).uniform(1, 2, (4, 5, 6)).astype(np.float32)
    scan = Volume(9 * level, np.array([[0, 3.0, 0], [0, 0, -1], [1, 0, 0]]), np.array([5.0, 6, 7]), "The scan")
    signs = np.array([-1 if axis in flipped else 1 for axis in range(3)])
    origin = scan.origin + ((signs < 0) * np.subtract(level.shape, 1)) @ scan.steps
    stored = np.flip(level, tuple(flipped)).transpose(order), (scan.steps * signs[:, None])[order]
    (found,) = with_known_noise([scan], level_map=[Volume(*stored, origin, "The map")])
    np.testing.assert_array_equal(found.known_noise.level, scan.planes.view(level))
    with pytest.raises(td.InputError, match="same voxels"):
        with_known_noise([scan], level_map=[Volume(*stored, origin + 1, "The map")])
