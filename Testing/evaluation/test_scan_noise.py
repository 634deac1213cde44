"""Reading a scan's noise, and refusing one that was denoised."""

import numpy as np
import pytest
from scipy import fft, ndimage, signal
from skimage.restoration import denoise_tv_chambolle

import taskdenoise as td
from taskdenoise.evaluation.api import study_of
from taskdenoise.evaluation.local_noise import frequencies
from taskdenoise.io import samples
from Testing.phantoms import body, radius

SPACING, QUICK = (3.0, 0.7, 0.7), {"realisations": 24, "sigmas": [0], "redcnn": False}
LESION = 10 * np.exp(-(radius(33) ** 2) / 32)


def plain_row(hu, **options):
    return td.evaluate(hu, SPACING, [(len(hu) // 2, 96, 96)], **QUICK, **options).rows[0]


def noise_with(exponent, slices, rng):
    frequency = np.hypot(*frequencies(192))
    gain = frequency ** (exponent / 2) * np.exp(-((frequency / 0.3) ** 2))
    noise = fft.ifft2(fft.fft2(rng.normal(size=(slices, 192, 192))) * gain).real
    return 25 * noise / noise.std()


@pytest.mark.parametrize("exponent", [0, 1])
def test_a_wide_lesions_d_prime_follows_the_coarse_noise(exponent, rng):
    noise = noise_with(exponent, 30, rng)
    real = (LESION**2).sum() / signal.fftconvolve(noise, LESION[None], "valid").std()
    row = plain_row(body(5, 192, noise=0) + noise[:5])
    assert row.d_prime == pytest.approx(real, rel=0.12) and row.low < real < row.high


def test_streaks_at_a_lesion_that_the_simulation_leaves_out_are_told_of(rng):
    even = body(5, 192, noise=0) + noise_with(1, 5, rng)
    rows = ndimage.gaussian_filter1d(rng.normal(size=(5, 192)), 3)
    streaked = even + 15 * (rows / rows.std())[..., None] * (radius(192) < 24)
    (plain,), (among,) = (td.evaluate(hu, SPACING, [(2, 96, 96)], **QUICK).lesions for hu in (even, streaked))
    assert plain.facts["spread_over_noise"] == pytest.approx(1, abs=0.4) and not plain.warnings
    assert among.facts["spread_over_noise"] > 2 and "streaks" in among.warnings[0]


def test_a_constant_fill_is_not_read_as_quiet_tissue(rng):
    hu = body(3, 192, noise=0) + noise_with(1, 3, rng)
    filled = np.where(radius(192) < 70, hu, 0)
    assert plain_row(filled, assume_hu=True).d_prime == pytest.approx(plain_row(hu).d_prime, rel=0.12)


@pytest.mark.parametrize(
    "denoise",
    [
        lambda hu: td.denoise_ct(hu, SPACING, look="smooth") + 1,
        lambda hu: denoise_tv_chambolle(hu, 25, channel_axis=0, max_num_iter=25),
        lambda hu: ndimage.median_filter(hu, 3),
    ],
)
def test_noise_that_has_been_through_a_nonlinear_filter_is_refused(denoise, rng):
    with pytest.raises(td.InputError, match=r"denoised already.*compare.*assume_original=True"):
        plain_row(denoise(body(3, 192, noise=0) + noise_with(1, 3, rng)))


def test_mr_is_refused_after_a_nonlinear_filter_but_not_after_a_linear_one(rng):
    def prepared(image, **options):
        return study_of(image[None], SPACING, [(0, 80, 80)], "MR", None, options).experiments

    anatomy = samples.abdomen().voxels[0, 70:230, 160:320]
    level = anatomy.mean() / 4
    noisy = np.hypot(anatomy + rng.normal(0, level, anatomy.shape), rng.normal(0, level, anatomy.shape))
    assert prepared(ndimage.gaussian_filter(noisy, 0.7)) and prepared(ndimage.zoom(noisy, 1.5, order=1))
    filtered = denoise_tv_chambolle(noisy, level, max_num_iter=25)
    with pytest.raises(td.InputError, match=r"denoised already.*assume_original=True"):
        prepared(filtered)
    assert prepared(filtered, assume_original=True)


def test_our_own_result_is_refused_as_an_array_but_its_input_is_not():
    hu = body(1, 192, seed=77)
    with pytest.raises(td.InputError, match="made by TaskDenoise"):
        plain_row(td.denoise_ct(hu, SPACING))
    assert plain_row(td.denoise_ct(hu, SPACING, strength=0)) == plain_row(hu)
