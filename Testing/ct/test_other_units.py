import csv

import numpy as np
import pydicom
import pytest

import taskdenoise as td
from taskdenoise.io.reading import read_volume
from Testing.phantoms import body, radius, rms, write_image, write_series

TISSUE = radius(96) < 35


@pytest.mark.parametrize(("size", "water"), [(2e-5, 0.02), (11.0, 30000.0), (3e6, -4e9)])
def test_ct_on_any_scale_is_denoised_as_it_would_be_in_hu(size, water):
    hu = body(1)
    wanted = td.denoise_ct(hu)
    declared = td.denoise_ct(hu * size + water, air=water - 1000 * size, water=water)
    np.testing.assert_allclose((declared - water) / size, wanted, atol=0.05)
    estimated = td.denoise_ct(hu * size + water, not_hu=True)
    assert rms(((estimated - water) / size - wanted)[:, TISSUE]) < 0.1 * rms(hu - wanted)


def test_a_crop_without_air_needs_no_scale_either():
    crop = body(1)[:, 24:72, 24:72]
    left = td.denoise_ct(crop * 7 + 9000, not_hu=True, look="smooth") - 9280
    assert rms(left) < 0.25 * 7 * 30


@pytest.mark.parametrize("wrong", [{"air": 5, "water": 5}, {"air": "0"}, {"air": 1e9}, {"not_hu": 1, "assume_hu": 1}])
def test_a_scale_that_cannot_be_is_refused(wrong):
    with pytest.raises(td.InputError, match=r"(?i)air|contradict"):
        td.denoise_ct(body(1), **wrong)


def test_a_map_is_refused_unless_declared_and_then_keeps_its_steps_and_unit(tmp_path, command):
    def iodine(dataset, k):
        dataset.RescaleSlope, dataset.RescaleIntercept, dataset.RescaleType = 0.01, -10.24, "MGML"

    source = write_series(tmp_path / "in", [0], change=iodine)
    for words in ([], ["--assume-hu"]):
        command("ct", source, tmp_path / "out", *words, refusal="'MGML', not in Hounsfield units")
    assert "Took air at" in command("ct", source, tmp_path / "out", "--not-hu", "--strength", 0)
    np.testing.assert_allclose(read_volume(tmp_path / "out").voxels, read_volume(source).voxels, atol=0.001)
    assert pydicom.dcmread(tmp_path / "out/00001.dcm").RescaleType == "MGML"


def test_an_evaluation_in_other_units_finds_what_it_finds_in_hu(tmp_path, command):
    found = []
    for name, size, water, scale in (("hu", 1, 0, []), ("own", 4, 5000, ["--air", 1000, "--water", 5000])):
        source, table = write_image(tmp_path / f"{name}.nrrd", body(1) * size + water), tmp_path / f"{name}.csv"
        lesion = ["--at", 48, 48, 0, "--lesion", "calcification", "--contrast", 60 * size]
        said = command("evaluate", source, *lesion, "--realisations", 24, "--no-redcnn", "--csv", table, *scale)
        assert "(CT)" in said
        found.append([(row["d_prime"], row["variance"]) for row in csv.DictReader(table.read_text().splitlines())])
    np.testing.assert_allclose(np.array(found[1], float), np.array(found[0], float) * (1, 16), rtol=0.01)
    command("evaluate", source, *lesion, "--modality", "CT", refusal="--not-hu")


@pytest.mark.parametrize("outside", [-1000, -3024, 0])
@pytest.mark.parametrize("size", [6, 25])
def test_ct_inside_a_mask_is_denoised_to_its_rim(outside, size):
    whole, inside = 40 + np.random.default_rng(0).normal(0, 30, (3, 96, 96)), radius(96) < size
    masked, rim = np.where(inside, whole, outside), inside & (radius(96) > size - 3)
    removed, usual = (hu - td.denoise_ct(hu, assume_hu=True) for hu in (masked, whole))
    assert rms(removed[:, rim]) > 0.8 * rms(usual[:, rim]) and abs(removed[:, rim].mean()) < 6
    assert np.abs(removed[:, ~inside]).max() < 1e-3
