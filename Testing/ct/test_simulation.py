import numpy as np
import pytest
from scipy import ndimage
from skimage.transform import iradon, radon

import taskdenoise as td
from taskdenoise.ct.projection import parallel_beam
from taskdenoise.ct.simulation import Dose, SliceScan
from Testing.phantoms import body, radius, rms


def test_projection_matches_scikit_image(rng):
    image = (ndimage.gaussian_filter(rng.normal(size=(96, 96)), 1.5) + 0.3) * (radius(96) < 40)
    beam = parallel_beam(96, 90)
    ours = beam.project(image)[:, beam.detectors // 2 - 48 :][:, :96]
    assert rms(ours - radon(image, 2.0 * np.arange(90)).T) < 0.003 * ours.max()


@pytest.mark.parametrize("name", ["ramp", "hann"])
def test_reconstruction_of_noise_matches_scikit_image(name, rng):
    beam = parallel_beam(96, 90)
    sinogram = rng.normal(size=(90, beam.detectors))
    theirs = iradon(sinogram.T, 2.0 * np.arange(90), 96, name, circle=False)
    ours = beam.reconstruct(sinogram, name)
    assert rms(ours - theirs) < 0.12 * rms(theirs)
    assert rms(ours) == pytest.approx(rms(theirs), rel=0.02)


@pytest.mark.parametrize("photons", [1e4, 1e5])
def test_noise_at_the_centre_of_a_water_disc_is_what_theory_predicts(photons, rng):
    pixel_mm, views = 2.0, 360
    scan = SliceScan(np.where(radius(128) < 50, 0.0, -1000.0), pixel_mm, views)
    measured = rms([scan.noise(Dose(photons), rng)[radius(128) < 10] for _ in range(25)])
    # A ramp-filtered view has variance 1/12 and covariance -1/(2 pi^2) at lag one; interpolation mixes the two.
    per_view = 2 / 3 / 12 - 1 / 3 / (2 * np.pi**2)
    variance = np.pi**2 / views * per_view * np.exp(0.02 * 100 * pixel_mm) / photons
    assert measured == pytest.approx(1000 * np.sqrt(variance) / (0.02 * pixel_mm), rel=0.04)


@pytest.mark.parametrize("name", ["ramp", "hann"])
def test_the_local_spectrum_predicts_the_noise_and_its_streaks(name, rng):
    y, x = np.mgrid[:128, :128] - 64
    scan, dose = SliceScan(np.where(np.hypot(x + y / 2, 1.8 * y) < 50, 0.0, -1000.0), 2.0, 360), Dose(2e4, name)
    draws = np.array([scan.noise(dose, rng)[54:74, 64:84] for _ in range(40)])
    covariance = np.fft.ifft2(scan.local_spectrum(dose, 64, 74, 32)).real
    for lag in ((0, 0), (0, 1), (1, 0), (1, 1), (1, -1)):
        measured = np.mean((draws * np.roll(draws, lag, (1, 2)))[:, 1:-1, 1:-1])
        assert measured == pytest.approx(covariance[lag], abs=0.07 * covariance[0, 0])


def test_simulation_is_seeded_and_leaves_padding_alone():
    hu = np.where(radius(96) < 47, body(2, noise=0), -2048)[:, :, 4:]
    noisy = td.simulate_low_dose(hu, 2.0, seed=3)
    assert np.array_equal(noisy, td.simulate_low_dose(hu, 2.0, seed=3))
    assert np.array_equal(noisy == hu, hu == -2048)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hu": np.zeros(9)}, "shape"),
        ({"hu": np.zeros((0, 9))}, "empty"),
        ({"hu": np.zeros((9, 9), complex)}, "real numbers"),
        ({"hu": np.full((9, 9), np.nan)}, "NaN"),
        ({"hu": np.zeros((1, 5000))}, "too large"),
        *(({"pixel_mm": size}, "pixel_mm") for size in (0, -1, np.nan, "1", (1, 1))),
        ({"dose": 1e4}, "must be a Dose"),
        *(({"seed": seed}, "seed") for seed in (-1, 0.5)),
    ],
)
def test_a_bad_argument_is_named(change, cause):
    with pytest.raises(td.InputError, match=cause):
        td.simulate_low_dose(**{"hu": body(1, 32), "pixel_mm": 1.0, **change})
