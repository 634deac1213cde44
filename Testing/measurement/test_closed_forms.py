"""Measurements of a phantom whose blur and noise are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, special

import taskdenoise as td
from benchmarks.known_phantom import Phantom, gaussian_blur, ramp_and_hann, sharpening_blur, white

ROD = (40.3, 41.6, 16, 150)
FAINT = (40, 104, 5, 5)
TWO = Phantom((ROD, FAINT), size=144)


def described(*inserts):
    return [td.Insert(each[:2], *each[2:]) for each in inserts]


@pytest.mark.parametrize("texture", [white, ramp_and_hann])
@pytest.mark.parametrize("pixel_mm", [(0.5, 0.5), (0.5, 0.4)])
def test_the_spectrum_is_the_known_one_and_integrates_to_the_variance(texture, pixel_mm, rng):
    phantom = Phantom(texture=texture, size=128, pixel_mm=pixel_mm)
    shading = 5 * np.linspace(-1, 1, 128) ** 2
    noise = td.measure(phantom.noise(120, rng) + shading, phantom.spacing_mm).noise
    known = phantom.spectrum(np.array(noise.frequencies))
    np.testing.assert_allclose(noise.spectrum[4:30], known[4:30], atol=0.05 * known.max())
    cell = 1 / (noise.size**2 * np.prod(pixel_mm))
    assert np.sum(noise.spectrum_2d) * cell == pytest.approx(noise.sd**2) == noise.integral
    assert noise.sd == pytest.approx(phantom.sd, rel=0.01)
    if texture is ramp_and_hann:
        fine = np.linspace(0, 1, 1000)
        assert noise.peak_frequency == pytest.approx(fine[ramp_and_hann(fine).argmax()], rel=0.05)
        assert noise.mean_frequency == pytest.approx(np.average(fine, weights=ramp_and_hann(fine)), rel=0.05)


def test_repeated_scans_leave_their_common_texture_out_of_the_noise(rng):
    scans = rng.normal(0, 10, (2, 6, 64, 64)) + rng.normal(0, 30, (64, 64))
    assert td.measure(scans, (1, 1, 1), noise_at=[(32, 32)]).noise.sd == pytest.approx(10, rel=0.03)


@pytest.mark.parametrize("blur", [gaussian_blur(0.45), gaussian_blur(0.9), sharpening_blur])
@pytest.mark.parametrize("contrast", [200, -200])
def test_the_transfer_function_is_the_known_blur(blur, contrast, rng):
    phantom = Phantom(((47.3, 48.5, 20, contrast),), blur, size=96)
    (insert,) = td.measure(phantom.scan(10, rng), phantom.spacing_mm).inserts
    np.testing.assert_allclose(insert.transfer[:50], blur(np.array(insert.frequencies[:50])), atol=0.05)
    assert insert.f50 == pytest.approx(phantom.falls_to(0.5), rel=0.03)
    assert insert.at[1:] == pytest.approx([47.3, 48.5], abs=0.05) and insert.slices == [0, 9]
    assert (insert.diameter_mm, insert.contrast) == pytest.approx((20, contrast), rel=0.02)


def test_a_tilted_rod_and_a_phantom_that_moved_are_not_taken_for_blur(rng):
    rods = [[Phantom(((48 + z / 5, 48 + moved, 20, 200),), size=96) for z in range(8)] for moved in (-0.7, 0.7)]
    scans = np.array([[rod.scan(1, rng)[0] for rod in scan] for scan in rods])
    (insert,) = td.measure(scans, rods[0][0].spacing_mm, slices=(0, 7), inserts=[td.Insert((48.7, 48), 20)]).inserts
    assert insert.f50 == pytest.approx(rods[0][0].falls_to(0.5), rel=0.03)


def test_an_object_beside_a_rod_is_left_out_of_its_edge(rng):
    phantom = Phantom(((48, 48, 20, 500),), size=96)
    scan = phantom.scan(4, rng)
    scan[:, 42:54, 76:90] += 500
    (insert,) = td.measure(scan, phantom.spacing_mm, inserts=[td.Insert((48, 48), 20)]).inserts
    assert insert.f50 == pytest.approx(phantom.falls_to(0.5), rel=0.03)


@pytest.mark.parametrize("slices", [None, (0, 2)])
def test_a_cone_is_not_taken_for_a_blurred_rod(slices, rng):
    layers = [Phantom(((48, 48, 16 + z / 3, 500),), size=96).scan(1, rng)[0] for z in range(15)]
    scan = np.reshape(layers, (3, 5, 96, 96)).mean(1)
    (insert,) = td.measure(scan, Phantom().spacing_mm, inserts=[td.Insert((48, 48), 18)], slices=slices).inserts
    assert insert.f50 is None and "tapers" in insert.note


@pytest.mark.parametrize(("insert", "reason"), [((48, 48, 16, 15), "total CNR"), ((48, 48, 3, 300), "too small")])
def test_an_insert_that_cannot_give_a_transfer_function_says_why(insert, reason, rng):
    phantom = Phantom((insert,), size=96)
    (found,) = td.measure(phantom.scan(4, rng), phantom.spacing_mm, inserts=described(insert)).inserts
    assert found.f50 is None and not found.transfer and reason in found.note


def test_direct_and_fourier_d_prime_are_the_closed_form_in_a_linear_system(rng):
    found = td.measure(
        TWO.scan(450, rng),
        TWO.spacing_mm,
        absent=TWO.noise(450, rng),
        inserts=described(ROD, FAINT),
        noise_at=[(40, 104), (104, 104)],
    )
    faint, known = found.inserts[1], TWO.d_prime(*FAINT[2:])
    assert faint.low < known < faint.high and faint.high - faint.low < 0.15 * known
    assert faint.fourier_d_prime == pytest.approx(known, rel=0.05) and faint.transfer_from == "Insert 1"
    assert faint.auc == pytest.approx(special.ndtr(known / 2**0.5), abs=0.015)
    assert "agrees" in str(found) and "disagrees" not in str(found)


def test_a_filter_that_fades_only_faint_inserts_makes_the_two_disagree(rng):
    faded = replace(TWO, inserts=(ROD, (*FAINT[:3], FAINT[3] / 2)))
    found = td.measure(faded.scan(60, rng), TWO.spacing_mm, absent=TWO.noise(60, rng), inserts=described(ROD, FAINT))
    assert [each.fourier_disagrees for each in found.inserts] == [False, True]
    assert str(found).startswith("Insert 2: the Fourier d' (") and "Trust the direct d'" in str(found)


def test_another_background_level_is_not_taken_for_an_insert(rng):
    present, absent = rng.normal(50, 10, (100, 40, 40)), rng.normal(10, 10, (70, 40, 40))
    (found,) = td.measure(present, (1, 1, 1), absent=absent, inserts=[td.Insert((20, 20), 6, 5)]).inserts
    assert found.low < 0 < found.high


def test_slices_that_share_their_noise_widen_the_interval(rng):
    def width(noise):
        (found,) = td.measure(noise[0], (1, 1, 1), absent=noise[1], inserts=[td.Insert((16, 16), 4, 1)]).inserts
        return found.high - found.low

    noise = rng.normal(size=(2, 200, 32, 32))
    assert width(ndimage.uniform_filter1d(noise, 4, axis=1)) / width(noise) == pytest.approx(2, rel=0.1)


def test_error_and_bias_are_split_by_tissue_and_leave_padding_out(rng):
    truth = np.full((4, 96, 96), -1000.0)
    truth[:, 16:80, 16:48], truth[:, 16:80, 48:80], truth[:, :, :4] = -100, 40, -3024
    scans = truth + 5 * (truth == 40) + rng.normal(0, 20, (3, *truth.shape))
    found = td.measure(scans, (1, 1, 1), reference=truth)
    errors = {each.region: each for each in found.errors}
    assert errors["All"].voxels == 4 * 96 * 92 and not found.inserts and not found.noise
    soft = errors["Soft tissue"]
    assert (soft.bias, soft.systematic, soft.noise, soft.rmse) == pytest.approx((5, 5, 20, 425**0.5), abs=0.8)
    (masked, *_) = td.measure(scans[0], (1, 1, 1), reference=truth, mask=truth == -100).errors
    difference = (scans[0] - truth)[truth == -100]
    assert (masked.bias, masked.mae) == pytest.approx((difference.mean(), np.abs(difference).mean()))


def test_the_references_own_noise_is_not_read_as_a_tissues_bias(rng):
    truth = np.where(np.arange(128) < 16, -1000.0, -30.0) * np.ones((4, 128, 1))
    errors = td.measure(truth, (1, 1, 1), reference=truth + rng.normal(0, 20, truth.shape)).errors
    assert len(errors) == 4 and max(abs(each.bias) for each in errors) < 0.6
