import re
import shutil
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset

import taskdenoise as td
from taskdenoise.io.reading import read_volume
from Testing.phantoms import read_voxels, rms, write_image, write_series


def errors_in(path):
    if sys.platform == "win32":
        pytest.skip("dciodvfy is not installed on Windows.")
    lines = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr.splitlines()
    assert lines
    return {line for line in lines if line.startswith("Error")}


def test_slices_are_sorted_rescaled_one_by_one_and_copies_ignored(tmp_path):
    def rescale(dataset, k):
        dataset.RescaleSlope, dataset.RescaleIntercept = 1 + k / 2, -1024 - k

    folder = write_series(tmp_path / "a scán", [6, 2, 4], change=rescale)
    shutil.copy(next(folder.iterdir()), folder / "copy")
    (folder / "notes.txt").write_text("not DICOM")
    volume = read_volume(folder)
    for image, source in zip(volume.voxels, volume.sources, strict=True):
        dataset = pydicom.dcmread(source.path)
        np.testing.assert_array_equal(image, pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset))
    assert volume.origin.tolist() == [0, 0, 2] and volume.steps[0].tolist() == [0, 0, 2]


def test_compressed_slices_read_as_plain_ones(tmp_path):
    packed = write_series(
        tmp_path / "packed", [0, 1], change=lambda dataset, _: dataset.compress(pydicom.uid.RLELossless)
    )
    np.testing.assert_array_equal(
        read_volume(packed).voxels, read_volume(write_series(tmp_path / "plain", [0, 1])).voxels
    )


def test_a_multi_frame_file_is_read_and_exported(tmp_path, command):
    dataset = pydicom.dcmread(next(write_series(tmp_path / "one", [0]).iterdir()))
    stored = dataset.pixel_array
    dataset.SOPClassUID = dataset.file_meta.MediaStorageSOPClassUID = pydicom.uid.EnhancedCTImageStorage
    dataset.NumberOfFrames, dataset.PixelData, dataset.PerFrameFunctionalGroupsSequence = 3, stored.tobytes() * 3, []
    for k in range(3):
        frame, place, scale = Dataset(), Dataset(), Dataset()
        place.ImagePositionPatient, scale.RescaleSlope, scale.RescaleIntercept = [0, 0, -2 * k], 1, -1024 + k
        frame.PlanePositionSequence, frame.PixelValueTransformationSequence = [place], [scale]
        frame.MREchoSequence = [Dataset()]
        frame.MREchoSequence[0].EffectiveEchoTime = 2.46
        dataset.PerFrameFunctionalGroupsSequence.append(frame)
    del dataset.RescaleSlope, dataset.RescaleIntercept, dataset.ImagePositionPatient
    dataset.save_as(tmp_path / "all.dcm")
    command("ct", tmp_path / "all.dcm", tmp_path / "out", "--strength", 0)
    for volume in map(read_volume, (tmp_path / "all.dcm", tmp_path / "out")):
        np.testing.assert_array_equal(volume.voxels, stored - np.array([1022, 1023, 1024])[:, None, None])
        assert volume.origin.tolist() == [0, 0, -4]
    assert pydicom.dcmread(volume.sources[0].path).EchoTime == 2.46


def test_localizers_are_left_out_and_series_are_listed(tmp_path, command):
    write_series(tmp_path / "in", [0, 2])
    write_series(
        tmp_path / "in",
        [0],
        series=2,
        change=lambda d, _: setattr(d, "ImageType", ["ORIGINAL", "PRIMARY", "LOCALIZER"]),
    )
    assert len(read_volume(tmp_path / "in").voxels) == 2
    write_series(tmp_path / "in", [0, 2, 4], series=3)
    command("ct", tmp_path / "in", tmp_path / "out.nrrd", refusal="--series 2: CT series 3")
    assert len(read_volume(tmp_path / "in", series=2).voxels) == 3


@pytest.mark.parametrize("change", [lambda d, k: setattr(d, "AcquisitionNumber", k // 3), lambda d, k: None])
def test_repeated_positions_are_never_stacked(change, tmp_path):
    write_series(tmp_path, [0, 2, 4, 0, 2, 4], change=change)
    with pytest.raises(td.InputError, match="2 series or acquisitions"):
        read_volume(tmp_path)
    assert np.all(read_volume(tmp_path, 2).voxels - read_volume(tmp_path, 1).voxels == 3)


def test_the_list_tells_echoes_and_phase_from_magnitude(tmp_path):
    def label(dataset, k):
        dataset.ImageType, dataset.EchoTime = ["ORIGINAL", "PRIMARY", "MMP"[k // 2]], (5, 7.5, 7.5)[k // 2]
        dataset.InstanceNumber = k + 1

    write_series(tmp_path, [0, 2] * 3, change=label)
    with pytest.raises(td.InputError) as refusal:
        read_volume(tmp_path)
    wanted = ("magnitude, TE 5 ms", "magnitude, TE 7.5 ms", "phase, TE 7.5 ms")
    for k, line in enumerate(str(refusal.value).splitlines()[1:]):
        assert wanted[k] in line and line.endswith(f"from image {2 * k + 1}")


def test_a_mosaic_is_not_taken_for_one_slice(tmp_path):
    write_series(tmp_path, [0], change=lambda d, _: setattr(d, "ImageType", ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]))
    with pytest.raises(td.InputError, match="mosaic"):
        read_volume(tmp_path)


def test_tilt_and_uneven_spacing_are_kept_or_refused(tmp_path, command):
    tilted = write_series(tmp_path / "tilted", [(0, k, 3 * k) for k in range(3)])
    command("ct", tilted, tmp_path / "out.nrrd")
    assert sitk.ReadImage(tmp_path / "out.nrrd").TransformIndexToPhysicalPoint((0, 0, 2)) == pytest.approx((0, 2, 6))
    command("ct", tilted, tmp_path / "out.nii", refusal="gantry tilt")
    uneven = write_series(tmp_path / "uneven", [0, 2, 7])
    command("ct", uneven, tmp_path / "other.nrrd", refusal="from 2 to 5 mm apart")
    command("ct", uneven, tmp_path / "series")
    assert [source.position[2] for source in read_volume(tmp_path / "series").sources] == [0, 2, 7]


@pytest.mark.parametrize("length", [400, 20000])
def test_a_cut_off_slice_is_named(length, tmp_path, command):
    file = max(write_series(tmp_path / "in", [0, 2, 4]).iterdir())
    file.write_bytes(file.read_bytes()[:length])
    command("ct", tmp_path / "in", tmp_path / "out.nrrd", refusal=file.name)


def test_export_is_a_valid_derived_series_over_its_source(tmp_path, command):
    source = read_volume(
        write_series(tmp_path / "in", [0, 2, 4], change=lambda d, _: d.add_new("LargestImagePixelValue", "SS", 9))
    )
    command("ct", tmp_path / "in", tmp_path / "out", "--sigma", 1, "--residual", tmp_path / "rest")
    result, rest = read_volume(tmp_path / "out"), read_volume(tmp_path / "rest")
    assert result.lies_on(source)
    np.testing.assert_array_equal(result.voxels, np.rint(td.denoise_ct(source.voxels, source.spacing_mm, 1)))
    np.testing.assert_allclose(result.voxels + rest.voxels, source.voxels, atol=1)
    old, new = (pydicom.dcmread(volume.sources[1].path) for volume in (source, result))
    assert (new.StudyInstanceUID, new.FrameOfReferenceUID) == (old.StudyInstanceUID, old.FrameOfReferenceUID)
    assert new.SeriesInstanceUID != old.SeriesInstanceUID and new.SOPInstanceUID != old.SOPInstanceUID
    assert new.SourceImageSequence[0].ReferencedSOPInstanceUID == old.SOPInstanceUID
    assert new.ImageType[0] == "DERIVED" and re.match(r"Denoised \(TaskDenoise fast .*sigma 1.0", new.SeriesDescription)
    assert "LargestImagePixelValue" not in new and not any(element.is_private for element in new)
    assert errors_in(result.sources[1].path) <= errors_in(source.sources[1].path)


@pytest.mark.parametrize("scale", [1e-5, 1e4])
def test_float_mr_is_neither_truncated_nor_wrapped_on_export(scale, abdomen, tmp_path, command):
    path = write_image(tmp_path / "in.nii", abdomen * np.float32(scale))
    command("mri", path, tmp_path / "out", "--strength", 0)
    exported = read_volume(tmp_path / "out")
    assert rms(exported.voxels - read_voxels(path)) < 1e-4 * rms(exported.voxels)
    assert not errors_in(exported.sources[0].path)
    command("ct", tmp_path / "out", tmp_path / "out.nrrd", refusal="modality is MR")
