"""Faults that users of similar tools report, each from file to file."""

import tracemalloc

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

import taskdenoise as td
from taskdenoise.io.reading import read_volume
from taskdenoise.mri.simulation import simulate_scan
from Testing.phantoms import body, radius, read_voxels, rms, write_image

MIDDLE = radius(96) < 25


@pytest.fixture
def denoise(tmp_path, command):
    def run(voxels, *options, kind="ct", out="out.nrrd", refusal=None):
        command(kind, write_image(tmp_path / "in.nrrd", voxels), tmp_path / out, *options, refusal=refusal)
        return (tmp_path / out).exists() and read_volume(tmp_path / out).voxels

    return run


def test_stored_values_are_not_taken_for_hounsfield_units(denoise):
    assert denoise((body() + 1024).clip(min=0).astype(np.uint16), refusal="rescale intercept") is False


def test_a_picture_from_0_to_255_is_refused(denoise):
    assert denoise(np.interp(body(), [-160, 240], [0, 255]).astype(np.uint8), refusal="not Hounsfield") is False


def test_padding_does_not_bleed_into_anatomy_that_touches_it(denoise):
    field = radius(96) < 38
    result = denoise(np.where(field, body() - 100 * MIDDLE, -3024).astype(np.int16), "--sigma", 4)
    assert np.all(result[:, ~field] == -3024)
    assert result[:, field & (radius(96) > 35)].mean() == pytest.approx(40, abs=5)


@pytest.mark.parametrize("out", ["out.nrrd", "dicom"])
def test_metal_beside_the_lowest_padding_does_not_overflow_int16(out, denoise, tmp_path):
    hu = np.where(radius(96) < 46, np.where(radius(96) < 6, 32767, body()), -32768).astype(np.int16)
    result = denoise(hu, "--residual", tmp_path / "rest.nrrd", out=out)
    assert result[:, radius(96) < 4].min() > 31000 and result[:, radius(96) >= 46].max() < -32700
    np.testing.assert_allclose(result + read_voxels(tmp_path / "rest.nrrd"), hu, atol=1.01)


def test_a_512_by_551_matrix_is_denoised_to_its_last_column(denoise):
    hu, clean = (np.roll(body(1, 551, noise)[:, :512], 275, 2) for noise in (30, 0))
    smooth, natural = (denoise(hu, "--look", look) - clean for look in ("smooth", "natural"))
    assert smooth.shape == (1, 512, 551) and rms(smooth[:, 200:350, -7:]) < 12
    assert rms(natural[:, 200:350, -7:]) < 1.1 * rms(natural[:, 200:350, -40:-20])


def test_a_flipped_and_scaled_nifti_keeps_its_orientation_and_its_values(tmp_path, command):
    hu = body().T + 300 * (np.arange(96) < 30)[:, None, None]
    image = nibabel.Nifti1Image(hu, np.array([[0, -0.7, 0, 9], [-0.7, 0, 0, 4], [0, 0, -2, 1], [0, 0, 0, 1]]))
    image.set_data_dtype(np.uint16)  # stored with a slope and an intercept
    image.to_filename(tmp_path / "in.nii")
    command("ct", tmp_path / "in.nii", tmp_path / "out.nii")
    result = nibabel.load(tmp_path / "out.nii")
    np.testing.assert_allclose(result.affine, image.affine, atol=1e-5)
    assert abs((result.get_fdata() - hu).mean()) < 1 and rms(result.get_fdata() - hu) < 35


def test_mr_below_one_is_not_truncated_in_dicom(denoise, abdomen):
    assert rms(denoise(abdomen * 1e-4, "--strength", 0, kind="mri", out="dicom") * 1e4 - abdomen) < 1e-4 * rms(abdomen)


def test_no_coil_mask_cuts_a_hole_in_the_thorax(tmp_path, command, rng):
    thorax = np.where(radius(96) < 34, 0.06, 1.0) * (radius(96) < 45)
    np.save(tmp_path / "raw.npy", simulate_scan(thorax[None], 12, rng).coils)
    command("mri", tmp_path / "raw.npy", tmp_path / "out.nrrd")
    lung = read_voxels(tmp_path / "out.nrrd")[0, MIDDLE]
    assert lung.min() > 0 and lung.mean() == pytest.approx(0.06, rel=0.2)


def test_rays_that_no_photon_survives_give_no_nan():
    starved = td.simulate_low_dose(body(1, noise=0) + 30000 * MIDDLE, 3.0, td.Dose(1))
    assert np.isfinite(starved).all() and np.isfinite(td.denoise_ct(starved, assume_hu=True)).all()


def test_working_memory_does_not_grow_with_the_slices():
    def beyond_the_result(count):
        hu = np.broadcast_to(body(1, 128).astype(np.int16), (count, 128, 128))
        tracemalloc.start()
        size, peak = td.denoise_ct(hu).nbytes, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - size, size

    beyond_the_result(1)
    (few, _), (many, size) = beyond_the_result(20), beyond_the_result(200)
    assert many - few < 0.25 * size


def test_coils_are_not_taken_for_slices(tmp_path, command, abdomen, rng):
    coils = simulate_scan(abdomen, 6, rng).coils
    np.save(tmp_path / "raw.npy", coils[:, 0])
    command("mri", tmp_path / "raw.npy", tmp_path / "out.nrrd", refusal="coils from slices")
    command("mri", tmp_path / "raw.npy", tmp_path / "out.nrrd", "--axes", "coil,y,x")
    assert sitk.ReadImage(tmp_path / "out.nrrd").GetSize() == (160, 128, 1)
    with pytest.raises(td.InputError, match="coil, z, y, x"):
        td.denoise_coils(coils[:, 0])
