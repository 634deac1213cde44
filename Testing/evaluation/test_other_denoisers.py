"""Denoisers that the user supplies, whether they can be called or not, and the dose that they save."""

import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import taskdenoise as td
from taskdenoise.evaluation.classical import Diffusion, median_slice
from Testing.phantoms import body, read_voxels, write_image

SPACING, SCAN = (3.0, 0.7, 0.7), body(1, 160)
SPECK = [td.Lesion("speck", (0, 80, 80), "calcification", 40)]
QUICK = {"realisations": 32, "sigmas": [0], "redcnn": False}


def blurred(volume, spacing_mm):
    return ndimage.gaussian_filter(volume, (0, 1, 1))


def test_a_denoiser_that_does_nothing_scores_as_none_and_saves_no_dose():
    found = td.evaluate(SCAN, SPACING, SPECK, {"idle": lambda volume, _: volume}, doses=[50], ctdi_vol_mgy=8, **QUICK)
    (lesion,) = found.lesions
    none, _, idle = lesion.main_rows
    assert vars(idle) == vars(none) | {"method": "idle"}
    assert lesion.dose_curve("idle").saved == pytest.approx((0, 0, 0), abs=1e-6)
    assert "CTDIvol 8 mGy instead of 8), so it saves no dose." in str(found)
    half, whole = lesion.dose_curve("none").d_prime
    assert half == pytest.approx(whole / np.sqrt(2), rel=0.01)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda volume, _: 1 / 0, "failed with ZeroDivisionError"),
        (lambda volume: volume, "failed with TypeError"),
        (lambda volume, _: volume[0], r"returned the shape \(192, 192\)"),
        (lambda volume, _: volume * np.nan, "not finite"),
        (lambda volume, _: None, "not NoneType"),
        ("no_such_module:function", "cannot be loaded"),
    ],
)
def test_a_broken_denoiser_is_named_with_the_cause(function, cause):
    with pytest.raises(td.InputError, match=cause):
        td.evaluate(SCAN, SPACING, SPECK, {"theirs": function}, **QUICK)


def test_the_classical_filters_are_itks():
    volume, spacing = body(7, 40), (1.0, 0.8, 0.8)
    image = sitk.GetImageFromArray(volume)
    image.SetSpacing(spacing[::-1])
    median, diffused = sitk.Median(image), sitk.GradientAnisotropicDiffusion(image, 0.0625, 1.0, 1, 5)
    for index in (0, 3):
        np.testing.assert_array_equal(median_slice(volume, index), sitk.GetArrayFromImage(median)[index])
        own = Diffusion(volume, spacing).slice(volume, index)
        np.testing.assert_allclose(own, sitk.GetArrayFromImage(diffused)[index], atol=0.05)


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written") / "trials"
    td.write_trials(SCAN, SPACING, SPECK, folder, doses=[20], **QUICK)
    return folder


def run_tool(trials, folder, function, suffix=".nrrd"):
    folder.mkdir()
    for path in (trials / "scans").iterdir():
        write_image(folder / f"{path.stem}{suffix}", function(read_voxels(path), path.name))
    return folder


def test_a_tool_scores_alike_through_files_and_as_a_function(trials, tmp_path):
    returned = run_tool(trials, tmp_path / "a", blurred, "_filtered.nii.gz")
    by_file = td.score_trials(trials, {"soft": returned, "idle": trials}).lesions[0].main_rows
    called = td.evaluate(SCAN, SPACING, SPECK, {"soft": blurred}, **QUICK).lesions[0].main_rows
    assert [row.d_prime for row in by_file[:3]] == pytest.approx([row.d_prime for row in called], rel=1e-4)
    assert by_file[3].d_prime == by_file[0].d_prime


def test_averaging_four_independent_repeats_saves_three_quarters_of_the_dose(tmp_path):
    folders = [tmp_path / str(seed) for seed in range(4)]
    for seed, folder in enumerate(folders):
        td.write_trials(SCAN, SPACING, SPECK, folder, doses=[20], seed=seed, realisations=64)

    def averaged(_, name):
        return np.mean([read_voxels(folder / "scans" / name) for folder in folders], 0)

    found = td.score_trials(folders[0], {"four": run_tool(folders[0], tmp_path / "four", averaged)})
    _, low, high = found.lesions[0].dose_curve("four").saved
    assert 50 < low < 75 < high < 90


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda volume, _: volume[:, ::2, ::2], "Do not resample"),
        (lambda volume, _: volume[:, ::-1], "flipped"),
        (lambda volume, _: volume + 1024, "units"),
    ],
)
def test_results_that_do_not_match_their_scans_are_refused(trials, tmp_path, function, cause):
    with pytest.raises(td.InputError, match=cause):
        td.score_trials(trials, {"theirs": run_tool(trials, tmp_path / "a", function)})


def test_missing_files_are_named_and_a_used_folder_is_kept(trials, tmp_path):
    copy = shutil.copytree(trials, tmp_path / "copy")
    (copy / "scans" / "lesion-1_dose-20_scan-1_with.nrrd").unlink()
    with pytest.raises(td.InputError, match='"lesion-1_dose-20_scan-1_with" in its name, and has 0'):
        td.score_trials(trials, {"theirs": copy})
    with pytest.raises(td.InputError, match="in use"):
        td.write_trials(SCAN, SPACING, SPECK, copy, **QUICK)
    (copy / "truth.npz").write_bytes(b"PK")
    with pytest.raises(td.InputError, match="unchanged"):
        td.score_trials(copy, {"theirs": trials})
