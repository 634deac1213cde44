from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import taskdenoise as td
from taskdenoise.evaluation.observers import paired_detectability, scores
from Testing.phantoms import radius

SIGNAL = 0.4 * np.exp(-(radius(16) ** 2) / 8)
FDA_REGIONS = Path(__file__).resolve().parents[3] / "shared/data/observers/lcd_rois.npz"


def coloured(white):
    return white - ndimage.gaussian_filter(white, (0, 2, 2), mode="wrap") / 2


@pytest.mark.parametrize("colour", [lambda white: white, coloured])
def test_d_prime_matches_the_closed_form(colour, rng):
    present, absent = (colour(rng.normal(size=(20000, 16, 16))) for _ in range(2))
    expected = (SIGNAL**2).sum() / np.linalg.norm(colour(SIGNAL[None]))
    assert td.detectability(present + SIGNAL, absent, SIGNAL).d_prime == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("observer", ["npw", "npwe", "cho"])
def test_no_lesion_is_found_where_there_is_none(observer, rng):
    found = td.detectability(*rng.normal(size=(2, 2000, 16, 16)), SIGNAL, observer)
    assert abs(found.d_prime) < 0.1 and found.auc == pytest.approx(0.5, abs=0.03)


def test_in_lumpy_noise_the_other_observers_beat_the_plain_one(rng):
    white, lumps = rng.normal(size=(2, 2, 3000, 16, 16))
    present, absent = white + 12 * ndimage.gaussian_filter(lumps, (0, 0, 4, 4), mode="wrap")
    found = {name: td.detectability(present + SIGNAL, absent, SIGNAL, name) for name in ("npw", "npwe", "cho")}
    assert min(found["cho"].low, found["npwe"].low) > found["npw"].high


@pytest.mark.parametrize("count", [10, 100])
def test_intervals_cover_the_truth_95_times_in_100(count, rng):
    trials = [
        td.detectability(rng.normal(size=(count, 16, 16)) + SIGNAL, rng.normal(size=(count, 16, 16)), SIGNAL)
        for _ in range(500)
    ]
    assert 0.93 <= np.mean([found.low < np.linalg.norm(SIGNAL) < found.high for found in trials]) <= 0.97


def test_paired_intervals_cover_d_prime_and_a_difference(rng):
    one, other = np.linalg.norm(SIGNAL), (SIGNAL**2).sum() / np.linalg.norm(coloured(SIGNAL[None]))
    covered = []
    for _ in range(500):
        white = rng.normal(size=(200, 16, 16))
        first, second = (
            paired_detectability(*scores(noise + SIGNAL, noise, SIGNAL, "npw")) for noise in (white, coloured(white))
        )
        covered.append(
            [
                found.low < truth < found.high
                for found, truth in ((first.interval(), one), ((second - first).interval(), other - one))
            ]
        )
    assert np.all(np.abs(np.mean(covered, axis=0) - 0.95) <= 0.02)


@pytest.mark.parametrize("contrast", [30, 1e3, 1e6])
def test_a_huge_d_prime_still_gets_an_interval(contrast, rng):
    found = td.detectability(rng.normal(size=(50, 16, 16)) + contrast * SIGNAL, rng.normal(size=(50, 16, 16)), SIGNAL)
    assert 0.8 < found.low / found.d_prime < 0.9 and 1.1 < found.high / found.d_prime < 1.2


@pytest.mark.skipif(not FDA_REGIONS.exists(), reason="the FDA's regions are not part of the repository")
@pytest.mark.parametrize(("name", "expected"), [("fbp", -0.73815), ("DL_denoised", 1.45522)])
def test_the_fda_values_are_reproduced(name, expected):
    present, absent = (np.load(FDA_REGIONS)[f"{name}_{part}"].astype(float) for part in ("present", "absent"))
    template = (present[:5] - absent[:5]).mean(0)
    assert td.detectability(present[5:], absent[5:], template).d_prime == pytest.approx(expected, abs=5e-5)


def test_bad_input_is_refused(rng):
    images = rng.normal(size=(4, 16, 16))
    for arguments, cause in (
        ((images, images, SIGNAL[1:]), "template"),
        ((images[:1], images, SIGNAL), "at least"),
        ((0 * images, 0 * images, SIGNAL), "noise"),
    ):
        with pytest.raises(td.InputError, match=cause):
            td.detectability(*arguments)
