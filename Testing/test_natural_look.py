"""The natural look's promises, on a small share of the lesion check."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

import taskdenoise as td
from benchmarks import lesion_pictures as scans
from benchmarks.lesion_check import ct_input, ct_result, mr_input, mr_result, remembered
from benchmarks.lesion_scores import Trial, noise_figures, spots
from Testing.phantoms import body, radius, rms


def share_of_d_prime(trial, show, plain):
    found, kept = trial.score(show)
    return found / trial.score(plain)[0], kept


@pytest.mark.parametrize(("kernel", "most_noise"), [("soft", 0.6), ("Hann", 0.47), ("sharp", 0.37)])
def test_a_small_ct_lesion_stays_detectable_while_the_noise_falls_and_keeps_its_grain(kernel, most_noise, rng):
    pictures = scans.flat_tissue(kernel, 2, rng)
    natural, trial = remembered(partial(ct_result, "natural")), Trial(pictures, 3, ct_input, 600)
    share, kept = share_of_d_prime(trial, natural, ct_input)
    assert share > 0.95 and kept > 0.45
    assert share_of_d_prime(trial, partial(ct_result, "smooth"), ct_input)[0] < 0.9
    left, grain = np.divide(noise_figures(pictures, natural), noise_figures(pictures, ct_input))
    assert left < most_noise and grain > 0.7
    own, gaussian = spots(pictures, natural, [3], draws=2)
    assert own[0] < 1.2 * gaussian[0]


def test_a_ct_lesion_stays_detectable_in_noise_that_does_not_fall_at_low_frequencies(rng):
    pictures = [
        replace(each, noisy=each.truth + 30 * rng.standard_normal(each.truth.shape, np.float32))
        for each in scans.flat_tissue("sharp", 2, rng)
    ]
    natural = remembered(partial(ct_result, "natural"))
    assert share_of_d_prime(Trial(pictures, 3, ct_input, 600), natural, ct_input)[0] > 0.93
    assert noise_figures(pictures, natural)[0] < 0.57 * noise_figures(pictures, ct_input)[0]


def test_a_speck_stays_detectable_where_coarse_texture_hides_it(rng):
    def textured(picture):
        texture = ndimage.gaussian_filter(rng.standard_normal(picture.truth.shape, np.float32), 4)
        noise, _ = scans.ct_noise("Hann", texture.shape, rng, deviation=12)
        return replace(picture, noisy=picture.truth + noise + 4 * texture / texture.std())

    pictures, natural = list(map(textured, scans.flat_tissue("Hann", 1, rng))), partial(ct_result, "natural")
    share, kept = share_of_d_prime(Trial(pictures, 2, ct_input, 500), natural, ct_input)
    assert share > 0.93 and kept > 0.8
    assert noise_figures(pictures, natural)[0] < 0.9 * noise_figures(pictures, ct_input)[0]


@pytest.mark.parametrize("kind", ["magnitude", "complex"])
def test_a_small_mr_lesion_stays_detectable_and_air_gets_no_floor_back(kind, rng):
    pictures = scans.mr_tissue(kind, 6, 4, rng)
    natural = remembered(partial(mr_result, "natural", kind))
    share, kept = share_of_d_prime(Trial(pictures, 2, mr_input, 550), natural, mr_input)
    assert share > 0.93 and kept > 0.4  # so few sites leave d' uncertain by 0.02
    assert noise_figures(pictures, natural)[0] < 0.58 * noise_figures(pictures, mr_input)[0]
    result, air = natural(pictures[0], pictures[0].noisy), pictures[0].truth == 0
    assert result[air].mean() < 0.2 and abs(result[pictures[0].usable].mean() - 6) < 0.05


def test_a_strong_edge_keeps_its_sharpness_and_does_not_ring():
    clean = ndimage.gaussian_filter(body(1, 128, noise=0)[0] + 800 * (radius(128) < 15), 0.6)
    noises = [body(1, 128, seed=seed)[0] - body(1, 128, noise=0)[0] for seed in range(6)]
    natural, smooth = (
        np.mean([td.denoise_ct(clean + sign * noise, look=look) for noise in noises for sign in (1, -1)], 0) - clean
        for look in ("natural", "smooth")
    )
    assert np.abs(natural).max() < np.abs(smooth).max()
    assert rms(natural[(radius(128) > 18) & (radius(128) < 45)]) < 1


def test_noise_far_coarser_than_the_pixels_falls_too(rng):
    noise = ndimage.zoom(scans.ct_noise("Hann", (96, 96), rng)[0], 3)
    tissue = radius(288) < 90
    assert td.denoise_ct(body(1, 288, noise=0)[0] + noise, (0.23, 0.23))[tissue].std() < 0.6 * noise[tissue].std()
