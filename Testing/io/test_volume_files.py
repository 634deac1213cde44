import struct

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import taskdenoise as td
from taskdenoise.cli import outputs
from taskdenoise.io.reading import read_volume
from Testing.phantoms import body, read_voxels, write_image


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd"])
def test_geometry_is_kept_exactly(suffix, tmp_path, command):
    hu = body(3, 48)[:, :, 5:].astype(np.int16)
    source = write_image(tmp_path / f"in{suffix}", hu, direction=Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix())
    out = tmp_path / "a b" / f"out{suffix}"
    command("ct", source, out, "--residual", tmp_path / "rest.nrrd", "--figure", tmp_path / "a.png")
    before, after = sitk.ReadImage(source), sitk.ReadImage(out)
    for name in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(after, name)() == pytest.approx(getattr(before, name)(), abs=1e-6)
    np.testing.assert_allclose(read_voxels(out), td.denoise_ct(hu, (2, 0.7, 0.7)), atol=1e-3)
    np.testing.assert_allclose(read_voxels(out) + read_voxels(tmp_path / "rest.nrrd"), hu, atol=1e-3)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("suffix", [".NRRD", ".NII", ".NII.GZ", ".MHA"])
def test_upper_case_suffixes_work(suffix, tmp_path, command):
    source = write_image(tmp_path / f"a{suffix.lower()}", body(2, 48)).rename(tmp_path / f"IN{suffix}")
    command("ct", source, tmp_path / f"OUT{suffix}", "--strength", 0)
    np.testing.assert_array_equal(read_volume(tmp_path / f"OUT{suffix}").voxels, body(2, 48))


def test_a_4d_file_is_denoised_frame_by_frame(tmp_path, command):
    frames = np.array([body(2, 48, seed=seed) for seed in range(2)])
    write_image(tmp_path / "in.nii", frames, (0.7, 0.7, 2, 1.5), origin=(0, 0, 0, 0))
    command("ct", tmp_path / "in.nii", tmp_path / "out.nii")
    np.testing.assert_allclose(read_voxels(tmp_path / "out.nii")[1], td.denoise_ct(frames[1], (2, 0.7, 0.7)), atol=1e-3)
    assert sitk.ReadImage(tmp_path / "out.nii").GetSpacing()[3] == 1.5


def test_a_nifti_with_two_geometries_follows_its_sform(tmp_path):
    path = write_image(tmp_path / "in.nii", body(2, 48))
    header = bytearray(path.read_bytes())
    struct.pack_into("<f", header, 292, 55.0)
    path.write_bytes(header)
    assert read_volume(path).origin[0] == -55
    struct.pack_into("<h", header, 254, 2)
    path.write_bytes(header)
    assert read_volume(path).origin[0] == -55


def test_nan_in_a_nifti_is_not_taken_for_water(tmp_path):
    with pytest.raises(td.InputError, match="NaN"):
        read_volume(write_image(tmp_path / "in.nii.gz", np.where(body() > 130, np.nan, body())))


@pytest.mark.parametrize("suffix", [".nrrd", ".nii", ".nii.gz", ".mha"])
def test_a_cut_off_file_is_refused(suffix, tmp_path):
    path = write_image(tmp_path / f"in{suffix}", body())
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(td.InputError, match="cannot be read"):
        read_volume(path)


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    (tmp_path / "in.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\nendian: little\n\n"
    )
    with pytest.raises(td.InputError, match="limit"):
        read_volume(tmp_path / "in.nrrd")


def test_nothing_is_written_over_an_input_or_another_output(tmp_path, command):
    source = write_image(tmp_path / "in.mhd", body(2, 48))
    (tmp_path / "link.mhd").hardlink_to(source)
    for out in ("in.mhd", "link.mhd", "in.nhdr"):
        command("ct", source, tmp_path / out, refusal="overwrite an input")
    command("ct", source, tmp_path / "a.nii", "--residual", tmp_path / "a.nii", refusal="another output")
    command("ct", source, tmp_path, refusal="in use")
    command("ct", source, tmp_path / "a.png", refusal="neither a volume file")


@pytest.mark.parametrize(
    ("failure", "message"), [(OSError("No space left on device"), "No space"), (KeyboardInterrupt(), "Aborted")]
)
def test_a_full_disk_or_an_interrupt_leaves_nothing_new_and_keeps_the_old(
    failure, message, tmp_path, command, monkeypatch
):
    def fail_on_the_residual(frames, path, keys):
        path.write_text("half")
        if keys["TaskDenoise.Role"] == "residual":
            raise failure

    source = write_image(tmp_path / "in.nrrd", body(2, 48))
    command("ct", source, tmp_path / "out.nrrd", "--strength", 0)
    old = (tmp_path / "out.nrrd").read_bytes()
    monkeypatch.setattr(outputs, "write_volume_file", fail_on_the_residual)
    command("ct", source, tmp_path / "out.nrrd", "--residual", tmp_path / "rest.nrrd", refusal=message)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.nrrd", "out.nrrd"]
    assert (tmp_path / "out.nrrd").read_bytes() == old


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz", ".mha"])
def test_an_earlier_result_is_replaced_but_another_scan_is_not(suffix, tmp_path, command):
    one, other = (write_image(tmp_path / f"{seed}{suffix}", body(1, seed=seed)) for seed in (1, 2))
    command("ct", one, other, refusal="did not write")
    np.testing.assert_array_equal(read_voxels(other), body(1, seed=2))
    for source in (one, other):
        command("ct", source, tmp_path / f"out{suffix}", "--strength", 0)
    np.testing.assert_array_equal(read_voxels(tmp_path / f"out{suffix}"), body(1, seed=2))
