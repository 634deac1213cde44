"""Raw MRI that is incomplete, unusual or ambiguous."""

import h5py
import numpy as np
import pytest
import scipy.io

import taskdenoise as td
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.raw import ArrayHints
from Testing.io.specimens import (
    SIZE,
    cartesian_lines,
    coil_images,
    dicom_slice,
    ismrmrd_header,
    kspace_of,
    twix_lines,
    write_ismrmrd,
    write_slices,
    write_twix,
)
from Testing.phantoms import radius, write_image

COILS = coil_images()
LINES = cartesian_lines(kspace_of(COILS)[:, 0])


def assert_same(volume, images):
    np.testing.assert_allclose(volume.voxels, images, atol=1e-3)


def test_a_scan_that_stops_before_the_centre_is_refused_but_partial_fourier_is_not(tmp_path):
    def files(count):
        np.save(tmp_path / f"{count}.npy", kspace_of(COILS) * (np.arange(SIZE) < count)[:, None])
        yield tmp_path / f"{count}.npy", ArrayHints(domain="kspace")
        yield write_ismrmrd(tmp_path / f"{count}.h5", LINES[:count]), ArrayHints()
        yield write_twix(tmp_path / f"{count}.dat", twix_lines(COILS)[:count]), ArrayHints()

    for path, hints in files(14):
        with pytest.raises(td.InputError, match="centre of k-space"):
            read_mri(path, hints)
    assert all(read_mri(path, hints)[0].voxels.shape == COILS.shape for path, hints in files(22))


def test_a_twix_file_that_is_cut_off_past_the_centre_is_refused(tmp_path):
    path = write_twix(tmp_path / "a.dat", twix_lines(COILS))
    path.write_bytes(path.read_bytes()[:-6000])
    with pytest.raises(td.InputError, match="cannot be read"):
        read_mri(path)


@pytest.mark.parametrize(("counter", "scales"), [("Ida", [1, 3]), ("Ide", [1, 3]), ("Ave", [2])])
def test_free_counters_are_frames_and_averages_are_averaged(counter, scales, tmp_path):
    frames = read_mri(write_twix(tmp_path / "a.dat", twix_lines(COILS) + twix_lines(3 * COILS, **{counter: 1})))
    for frame, scale in zip(frames, scales, strict=True):
        assert_same(frame, scale * COILS)


@pytest.mark.parametrize("centre", [10, 15, 20])
def test_the_centre_line_is_wherever_the_header_says(centre, tmp_path):
    lines = cartesian_lines(np.roll(kspace_of(COILS)[:, 0], centre - SIZE // 2, 1))
    (volume,) = read_mri(write_ismrmrd(tmp_path / "a.h5", lines, ismrmrd_header(centre=centre, thickness=(4.5, 3))))
    assert_same(volume, COILS)
    assert volume.spacing_mm == (3, 2, 2)


def test_more_lines_than_the_matrix_give_finer_voxels(tmp_path):
    (volume,) = read_mri(write_ismrmrd(tmp_path / "a.h5", LINES, ismrmrd_header((SIZE, 28, 1), centre=16)))
    assert_same(volume, COILS)
    assert volume.spacing_mm == (3, 2, 2)


def test_the_scan_is_found_among_other_groups(tmp_path):
    path = write_ismrmrd(tmp_path / "a.h5", LINES)
    write_ismrmrd(path, [], noise=COILS[:, 0, 0], group="noise")
    write_ismrmrd(path, cartesian_lines(kspace_of(2 * COILS)[:, 0]), group="reference")
    with h5py.File(path, "a") as file:
        file["images/data"], file["images/xml"], file["gone"] = np.ones(3), "", h5py.SoftLink("/nowhere")
    assert_same(read_mri(path)[0], COILS)
    assert_same(read_mri(path, ArrayHints(variable="reference"))[0], 2 * COILS)


@pytest.mark.parametrize("noise", [np.zeros((2, 256)), COILS[:, 0, 0, :3], np.full((2, 64), np.nan)])
def test_a_useless_noise_scan_is_passed_over_aloud(noise, tmp_path):
    (volume,) = read_mri(write_ismrmrd(tmp_path / "a.h5", LINES, noise=noise))
    assert volume.noise_scan is None and "noise is read from the images" in volume.note


def test_axes_are_obeyed_or_refused(tmp_path):
    with h5py.File(tmp_path / "fast.h5", "w") as file:
        file["kspace"] = kspace_of(COILS)
    COILS.transpose(2, 3, 0, 1).tofile(tmp_path / "a.cfl")
    (tmp_path / "a.hdr").write_text(f"1 2 {SIZE} {SIZE}")
    assert_same(read_mri(tmp_path / "fast.h5", ArrayHints("coil,z,y,x"))[0], COILS)
    assert_same(read_mri(tmp_path / "a.cfl", ArrayHints("coil,x,y"))[0], COILS)
    for path in (write_ismrmrd(tmp_path / "a.h5", LINES), write_image(tmp_path / "a.nii", np.abs(COILS[0]))):
        with pytest.raises(td.InputError, match="axes= does not apply"):
            read_mri(path, ArrayHints("coil,y,x"))


def test_the_fields_of_a_struct_are_offered(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"scan": {"fov": 3, "parts": {"images": COILS, "twice": 2 * COILS}}})
    with pytest.raises(td.InputError, match=r"'scan\.parts\.images', 'scan\.parts\.twice'"):
        read_mri(tmp_path / "a.mat")
    for name in ("twice", "scan.parts.twice"):
        assert_same(read_mri(tmp_path / "a.mat", ArrayHints("coil,z,y,x", variable=name))[0], 2 * COILS)


@pytest.mark.parametrize(("turn", "start"), [(2, -1), (1, 0), (2 * np.pi, 0), (360, -180), (4096, 0)])
def test_a_phase_in_any_unit_joins_its_magnitude_and_is_never_taken_for_one(turn, start, tmp_path, rng):
    image = 20j * (radius(64) < 24) + rng.normal(size=(3, 64, 64, 2)) @ [1, 1j]
    magnitude = write_image(tmp_path / "m.nii", np.abs(image))
    phase = write_image(tmp_path / "p.nii", (np.angle(image) * turn / (2 * np.pi) - start) % turn + start)
    np.testing.assert_allclose(read_mri(magnitude, phase=phase)[0].voxels, image, atol=0.01)
    with pytest.raises(td.InputError, match="phase image"):
        read_mri(phase)


@pytest.mark.parametrize(("letter", "part"), [("P", "the phase part"), ("ADC", "computed map")])
def test_dicom_that_says_it_is_a_phase_or_a_map_is_refused(letter, part, tmp_path):
    write_slices(
        tmp_path, [dicom_slice(0, Modality="MR", RescaleIntercept=500, ImageType=["ORIGINAL", "PRIMARY", letter])]
    )
    with pytest.raises(td.InputError, match=part):
        read_mri(tmp_path)
