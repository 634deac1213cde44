"""Volume files read as nibabel, pynrrd and ITK read them, and outputs keep what their source said."""

import tracemalloc

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import taskdenoise as td
from taskdenoise.io.reading import read_frames, read_volume
from taskdenoise.io.volume_files import write_volume_file
from Testing.io.specimens import ct_voxels

AFFINE = nibabel.affines.from_matvec(Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix() * [-0.8, 0.7, 2], [5, -6, 7])


def affine_of(volume):
    return nibabel.affines.from_matvec((volume.steps[::-1] * (-1, -1, 1)).T, volume.origin * (-1, -1, 1))


@pytest.mark.parametrize(("unit", "mm"), [("mm", 1), ("micron", 1e-3), ("meter", 1e3)])
@pytest.mark.parametrize(
    ("kind", "name"), [(nibabel.Nifti1Image, "a.nii.gz"), (nibabel.Nifti2Image, "a.nii"), (nibabel.Nifti1Pair, "a.img")]
)
def test_nifti_keeps_its_space_units_and_timing(kind, name, unit, mm, tmp_path):
    image = kind(np.stack([ct_voxels().T] * 2, -1) / 3, None, dtype=np.int16)
    image.set_qform(np.diag([1.5, 1.5, 10, 1]), "scanner")
    image.set_sform(AFFINE + np.eye(4, k=1) * 2e-4 * (np.arange(4) < 3), "mni")
    image.header.set_xyzt_units(unit, "msec")
    image.header["pixdim"][4], image.header["toffset"] = 2500, 40
    (tmp_path / "a.nii").write_bytes(b"a twin that is not to be read")
    image.to_filename(tmp_path / name)
    source, frames = nibabel.load(tmp_path / name), read_frames(tmp_path / name)
    np.testing.assert_allclose([frame.voxels for frame in frames], source.get_fdata().T, rtol=1e-6)
    np.testing.assert_allclose(affine_of(frames[0])[:3], source.affine[:3] * mm)
    for out in ("out.nii.gz", "out.nrrd"):
        write_volume_file(frames, tmp_path / out)
        again = read_frames(tmp_path / out)[1]
        assert again.lies_on(frames[1]) and again.time_step == 2.5
    result = nibabel.load(tmp_path / "out.nii.gz")
    np.testing.assert_allclose(result.get_fdata(), source.get_fdata(), rtol=1e-6)
    for field in ("sform_code", "qform_code", "xyzt_units", "pixdim", "toffset", "srow_y", "quatern_b"):
        np.testing.assert_array_equal(result.header[field], source.header[field])


def test_an_analyze_pair_lies_where_nibabel_puts_it(tmp_path):
    nibabel.Spm2AnalyzeImage(ct_voxels().T, AFFINE).to_filename(tmp_path / "a.img")
    for _ in range(2):
        volume = read_volume(tmp_path / "a.hdr")
        np.testing.assert_array_equal(volume.voxels, ct_voxels())
        np.testing.assert_allclose(affine_of(volume), nibabel.load(tmp_path / "a.hdr").affine)
        (tmp_path / "a.mat").unlink(missing_ok=True)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
@pytest.mark.parametrize("axis", [0, 3])
def test_an_nrrd_series_keeps_its_axes_space_and_units(axis, encoding, tmp_path):
    values = np.stack([ct_voxels().T + k for k in range(4)], axis).astype(">i2")
    header = {
        "space": "right-anterior-superior",
        "space directions": np.insert(AFFINE[:3, :3].T, axis, np.nan, 0),
        "space origin": AFFINE[:3, 3],
        "space units": ["microns"] * 3,
        "kinds": np.insert(np.array(["domain"] * 3), axis, "list").tolist(),
        f"axis {axis} index values": "0 5 10 20",
    }
    nrrd.write(str(tmp_path / "a.nhdr"), values, header | {"encoding": encoding})
    frames = read_frames(tmp_path / "a.nhdr")
    np.testing.assert_array_equal(frames[3].voxels, ct_voxels() + 3)
    np.testing.assert_allclose(affine_of(frames[0])[:3], AFFINE[:3] / 1000)
    write_volume_file(frames, tmp_path / "out.nrrd")
    written, kept = nrrd.read(str(tmp_path / "out.nrrd"))
    np.testing.assert_array_equal(written, values)
    for field, value in header.items():
        np.testing.assert_array_equal(kept[field], value)


def test_slices_in_files_of_their_own_are_joined(tmp_path):
    for k, image in enumerate(ct_voxels()):
        image.tofile(tmp_path / f"s{k:02}.raw")
    nhdr = "NRRD0004\ntype: short\ndimension: 3\nsizes: 32 32 3\nspacings: 1 1 4\n"
    nhdr += "endian: little\nencoding: raw\ndata file: "
    mhd = "NDims = 3\nDimSize = 32 32 3\nElementSpacing = 1 1 4\nElementType = MET_SHORT\nElementDataFile = "
    for name, start in (("a.nhdr", nhdr), ("a.mhd", mhd)):
        for files in ("s%02d.raw 0 2 1\n", "LIST\ns00.raw\ns01.raw\ns02.raw\n"):
            (tmp_path / name).write_text(start + files)
            np.testing.assert_array_equal((volume := read_volume(tmp_path / name)).voxels, ct_voxels())
            assert volume.spacing_mm == (4, 1, 1)


@pytest.mark.parametrize("name", ["a.mha", "a.nrrd", "a.nii.gz"])
def test_a_flipped_byte_in_compressed_voxels_never_passes(name, tmp_path, rng):
    sitk.WriteImage(sitk.GetImageFromArray(ct_voxels()), str(tmp_path / name), True)
    np.testing.assert_array_equal(read_volume(tmp_path / name).voxels, ct_voxels())
    whole = (tmp_path / name).read_bytes()
    for place in rng.integers(600, len(whole), 60):
        (tmp_path / name).write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        with pytest.raises(td.InputError, match="cannot be read"):
            read_volume(tmp_path / name)


@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_a_tiny_file_that_claims_gigabytes_allocates_none(encoding, tmp_path):
    nrrd.write(str(path := tmp_path / "a.nrrd"), ct_voxels(), {"encoding": encoding})
    path.write_bytes(path.read_bytes().replace(b"sizes: 3 32 32", b"sizes: 1000 1000 1000"))
    tracemalloc.start()
    with pytest.raises(td.InputError, match="cut off"):
        read_volume(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7


def test_decimal_commas_in_an_nrrd_are_not_taken_for_a_fourth_axis(tmp_path):
    nrrd.write(str(path := tmp_path / "a.nrrd"), ct_voxels(), {"space": "LPS", "space directions": np.eye(3) / 2})
    path.write_bytes(path.read_bytes().replace(b"0.5", b"0,5", 3))
    with pytest.raises(td.InputError, match="decimal commas"):
        read_volume(path)


def test_a_metaimage_keeps_its_unit_of_length(tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(ct_voxels()), str(path := tmp_path / "a.mha"))
    path.write_bytes(b"DistanceUnits = um\n" + path.read_bytes())
    write_volume_file(read_frames(path), tmp_path / "out.mha")
    assert read_volume(tmp_path / "out.mha").spacing_mm == (0.001,) * 3
    assert sitk.ReadImage(tmp_path / "out.mha").GetSpacing() == (1, 1, 1)
