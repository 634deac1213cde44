"""Which slices of a folder make one volume, and what happens to one that is damaged."""

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from scipy.spatial.transform import Rotation

import taskdenoise as td
from taskdenoise.io.dicom_series import stacks_in
from taskdenoise.io.folders import files_below
from taskdenoise.io.reading import read_volume
from taskdenoise.io.volume_files import check_file_can_hold
from Testing.io.specimens import ct_voxels, dicom_slice, enhanced, write_slices

TRAITS = {
    "AcquisitionNumber": (1, 2),
    "AcquisitionTime": ("101500", "101610"),
    "ImageType": (["ORIGINAL", "PRIMARY", "M"], ["ORIGINAL", "PRIMARY", "P"]),
    "SeriesNumber": (2, 3),
    "StudyInstanceUID": ("2.25.1", "2.25.4"),
    "EchoNumbers": (1, 2),
    "EchoTime": (2.46, 4.92),
    "InversionTime": (100, 900),
    "TemporalPositionIdentifier": (1, 2),
    "TriggerTime": (0, 400),
    "DiffusionBValue": (0.0, 800.0),
    "DiffusionGradientOrientation": ([0.0, 1.0, 0.0], [1.0, 0.0, 0.0]),
}


def at(k, height, **tags):
    return dicom_slice(k, ImagePositionPatient=[0, 0, height], **tags)


def numbers_of(folder):
    return [[item.number for item in stack.slices] for stack in stacks_in(files_below(folder))]


def patch(file, old, new):
    data = file.read_bytes()
    assert old in data and len(old) == len(new)
    file.write_bytes(data.replace(old, new))


@pytest.mark.parametrize("shift", [0, 1, 20], ids=["same positions", "interleaved", "apart"])
@pytest.mark.parametrize("keyword", TRAITS)
def test_whatever_tells_images_apart_parts_their_stacks(keyword, shift, tmp_path):
    kinds = [0, 1, 1, 0, 0, 1]  # so that the order of the images does not give them away
    write_slices(
        tmp_path, [at(k, k // 2 * 2 + shift * n, **{keyword: TRAITS[keyword][n]}) for k, n in enumerate(kinds)]
    )
    assert numbers_of(tmp_path) == [[1, 4, 5], [2, 3, 6]]


def test_frames_of_one_file_are_parted_likewise(tmp_path):
    frames = [(k // 2 * 2, {"MRDiffusionSequence": {"DiffusionBValue": b}}) for k, b in enumerate([0.0, 9.0, 9.0, 0.0])]
    assert numbers_of(write_slices(tmp_path, [enhanced(frames)])) == [[1, 4], [2, 3]]


@pytest.mark.parametrize("slices_a_step", [1, 2])
def test_the_table_steps_of_an_axial_scan_are_one_volume_for_each_pass(slices_a_step, tmp_path):
    steps = [at(k, -2 * (k % 6), AcquisitionNumber=k // slices_a_step) for k in range(12)]
    assert "Joined" in read_volume(write_slices(tmp_path / "once", steps[:6])).note
    assert numbers_of(write_slices(tmp_path / "twice", steps)) == [[6, 5, 4, 3, 2, 1], [12, 11, 10, 9, 8, 7]]


def test_the_user_can_join_what_was_parted(tmp_path):
    write_slices(tmp_path, [dicom_slice(k, AcquisitionNumber=k // 2) for k in range(4)])
    assert [len(read_volume(tmp_path, series).voxels) for series in (2, "1+2")] == [2, 4]
    with pytest.raises(td.InputError, match="share positions"):
        read_volume(tmp_path, "1+1")


def test_unnamed_passes_are_not_mixed_when_one_lacks_a_slice(tmp_path):
    write_slices(tmp_path / "a", [at(k, height) for k, height in enumerate([2, 4, 6, 0, 2, 4, 6])])
    assert numbers_of(tmp_path / "a") == [[1, 2, 3], [4, 5, 6, 7]]
    write_slices(tmp_path / "b", [at(k, height) for k, height in enumerate([0, 0, 2, 4, 4])])
    with pytest.raises(td.InputError, match="nothing tells which belong together"):
        read_volume(tmp_path / "b")


@given(st.integers(0, 999), st.sampled_from([0.625, 1.25, 5]), st.integers(1, 4), st.integers(3, 6))
def test_rounding_neither_splits_nor_refuses_a_series(tmp_path_factory, seed, step, places, cosine_places):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("rounded")
    axes, start = Rotation.random(random_state=seed).as_matrix(), rng.uniform(-200, 200, 3)
    positions = start + step * np.arange(5)[:, None] * np.cross(*axes[:2])
    cosines = (axes[:2].ravel() + rng.uniform(-1, 1, (5, 6)) * 10.0**-cosine_places).round(cosine_places)
    slices = [
        dicom_slice(
            k, ImagePositionPatient=positions[k].round(places).tolist(), ImageOrientationPatient=list(cosines[k])
        )
        for k in range(5)
    ]
    volume = read_volume(write_slices(folder, slices))
    check_file_can_hold(volume, folder / "out.nii")
    np.testing.assert_allclose(volume.origin + 4 * volume.steps[0], positions[4], atol=0.2)


def test_micro_ct_slices_a_few_microns_apart_are_not_repeats(tmp_path):
    write_slices(tmp_path, [at(k, k / 200, PixelSpacing=[0.005, 0.005]) for k in range(4)])
    assert read_volume(tmp_path).spacing_mm == pytest.approx((0.005,) * 3)


@pytest.mark.parametrize(
    "tags",
    [
        lambda k: {"SeriesInstanceUID": f"2.25.9{k}"},
        lambda k: dict.fromkeys(["SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"], f"2.25.9{k}"),
        lambda k: {"SOPInstanceUID": "1"},
        lambda k: {"SpacingBetweenSlices": 0},
    ],
)
def test_odd_tags_leave_one_volume(tags, tmp_path):
    volume = read_volume(write_slices(tmp_path, [dicom_slice(k, **tags(k)) for k in range(3)]))
    np.testing.assert_array_equal(volume.voxels, ct_voxels())
    assert volume.spacing_mm == (2, 0.8, 0.8)


@pytest.mark.parametrize(
    "syntax",
    [
        *(uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian),
        *(uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless),
    ],
)
def test_every_encoding_gives_the_same_voxels_or_is_found_cut_off(syntax, tmp_path):
    write_slices(tmp_path, map(dicom_slice, range(3)), syntax, preamble=syntax != uid.ImplicitVRLittleEndian)
    np.testing.assert_array_equal(read_volume(tmp_path).voxels, ct_voxels())
    (tmp_path / "2.dcm").write_bytes((tmp_path / "2.dcm").read_bytes()[:-200])
    with pytest.raises(td.InputError, match=r"2\.dcm"):
        read_volume(tmp_path)


@pytest.mark.parametrize("suffix", [".dcm", ""])
def test_an_end_slice_cut_off_anywhere_is_named(suffix, tmp_path):
    for file in list(write_slices(tmp_path, map(dicom_slice, range(3))).iterdir()):
        file.rename(tmp_path / f"IM{file.stem}{suffix}")
    whole = (file := tmp_path / f"IM0{suffix}").read_bytes()
    for data in (bytes(len(whole)), *(whole[:length] for length in range(0, 1100, 23))):
        file.write_bytes(data)
        with pytest.raises(td.InputError, match="IM0"):
            read_volume(tmp_path)


@pytest.mark.parametrize(
    "tags",
    [
        {"ImagePositionPatient": None},
        {"PixelSpacing": [0, 1]},
        {"RescaleIntercept": None},
        {"NumberOfFrames": 2 * 10**9},
    ],
)
def test_a_slice_with_a_bad_tag_that_is_needed_is_named_with_it(tags, tmp_path):
    write_slices(tmp_path, [dicom_slice(0, **tags), dicom_slice(1), dicom_slice(2)])
    with pytest.raises(td.InputError, match=rf"0\.dcm.*{next(iter(tags))}"):
        read_volume(tmp_path)


def test_a_derived_series_drops_private_and_bad_tags_and_mends_commas(tmp_path, command):
    source = write_slices(tmp_path / "in", [dicom_slice(0, EchoTime=7.75, KVP=120.5)])
    for old, new in (
        (b"70.5", b"70,5"),
        (b"0.8\\0.8", b"0,8\\0,8"),
        (b"7.75", b"n/a "),
        (b"IS\2\0002 ", b"IS\2\0x "),
    ):
        patch(source / "0.dcm", old, new)
    command("ct", source, tmp_path / "out", "--strength", 0)
    written = pydicom.dcmread(tmp_path / "out/00001.dcm")
    assert (written.PatientWeight, written.PixelSpacing, written.KVP) == (70.5, [0.8, 0.8], 120.5)
    assert (
        written.PatientName == "Phantom^É" and written.ReferencedImageSequence[0].ReferencedSOPInstanceUID == "2.25.7"
    )
    assert "EchoTime" not in written and b"secret" not in (tmp_path / "out/00001.dcm").read_bytes()


def test_a_derived_series_has_one_number_and_study_whatever_its_sources_have(tmp_path, command):
    write_slices(tmp_path / "in", [dicom_slice(k, SeriesNumber=k, StudyInstanceUID=f"2.25.9{k}") for k in range(3)])
    command("ct", tmp_path / "in", tmp_path / "out", "--strength", 0)
    written = map(pydicom.dcmread, files_below(tmp_path / "out"))
    assert {(one.SeriesNumber, one.StudyInstanceUID) for one in written} == {(1000, "2.25.90")}
