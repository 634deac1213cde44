import struct

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
from pydicom import uid

import taskdenoise as td
from taskdenoise.core.provenance import Provenance
from taskdenoise.io.dicom_export import export_over_source
from taskdenoise.io.dicom_writer import write_dicom_series
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.reading import read_frames
from taskdenoise.io.volume_files import write_volume_file
from taskdenoise.mri.checks import check_image, is_signed
from Testing.io.specimens import SIZE, dicom_slice, enhanced, write_slices
from Testing.io.test_dicom import errors_in
from Testing.phantoms import body, radius

MR = {"Modality": "MR", "ImageType": ["ORIGINAL", "PRIMARY", "M"], "RescaleIntercept": 0, "Manufacturer": "SIEMENS"}
GRADIENTS = [(0, 0, 0, 0), (1000, 0, 1, 0), (500, 0.6, 0, 0.8), (0, 0, 0, 0)]
RECORD = Provenance("snacdl", "0")


def voxels_of(turn):
    noise = np.random.default_rng(turn).normal(0, 10, (3, SIZE, SIZE))
    return np.abs((radius(SIZE) < 12) * (400 - 50 * turn) + noise).astype(np.int16)


def image(number, pixels, height=0, **tags):
    placed = {"SOPClassUID": uid.MRImageStorage, "ImagePositionPatient": [0, 0, height]}
    dataset = dicom_slice(number, **(MR | placed | tags))
    dataset.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
    return dataset


def with_gradient(dataset, turn):
    block = dataset.private_block(0x0019, "SIEMENS MR HEADER", create=True)
    block.add_new(0x0C, "IS", GRADIENTS[turn][0])
    block.add_new(0x0E, "FD", list(GRADIENTS[turn][1:]))
    dataset.AcquisitionNumber, dataset.AcquisitionTime = turn + 1, f"1015{3 * turn:02}"
    return dataset


def plain():
    return [with_gradient(image(3 * t + k, voxels_of(t)[k], 2 * k), t) for t in range(4) for k in range(3)]


def multi_frame():
    def groups(turn):
        direction = pydicom.Dataset()
        direction.DiffusionGradientOrientation = list(GRADIENTS[turn][1:])
        return {
            "MRDiffusionSequence": {
                "DiffusionBValue": GRADIENTS[turn][0],
                "DiffusionGradientDirectionSequence": [direction],
            },
            "FrameContentSequence": {
                "TemporalPositionIndex": turn + 1,
                "FrameAcquisitionDateTime": f"202401021015{3 * turn:02}",
            },
        }

    dataset = enhanced([(2 * k, groups(t)) for k in range(3) for t in range(4)], **MR)
    dataset.PixelData = np.stack([voxels_of(t) for t in range(4)], 1).tobytes()
    return [dataset]


def mosaics():
    """The tiles run downwards, which only the private header says."""

    def field(name, vr, *values):
        items = b"".join(struct.pack("<4i8s", 8, 8, 77, 8, str(value).encode()) for value in values)
        return struct.pack("<64si4s3i", name, len(values), vr, 0, len(values), 77) + items

    fields = field(b"NumberOfImagesInMosaic", b"US", 3) + field(b"SliceNormalVector", b"FD", 0, 0, -1)
    for turn in range(4):
        top, middle, bottom = voxels_of(turn)[::-1]
        dataset = image(turn, np.block([[top, middle], [bottom, 0 * top]]), SpacingBetweenSlices=2)
        dataset.ImageType, dataset.ImagePositionPatient = [*MR["ImageType"], "MOSAIC"], [-12.8, -12.8, 4]
        header = b"SV10\4\3\2\1" + struct.pack("<2I", 2, 77) + fields
        dataset.private_block(0x0029, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", header)
        yield with_gradient(dataset, turn)


def check_is_the_series(frames):
    np.testing.assert_allclose([frame.voxels for frame in frames], list(map(voxels_of, range(4))), atol=0.01)
    np.testing.assert_allclose([frame.diffusion for frame in frames], GRADIENTS, atol=1e-6)
    np.testing.assert_allclose(frames[0].origin, 0, atol=1e-6)
    np.testing.assert_allclose(frames[0].steps, [[0, 0, 2], [0, 0.8, 0], [0.8, 0, 0]], atol=1e-6)
    assert frames[0].time_step == 3


@pytest.mark.parametrize("stored_as", [plain, multi_frame, mosaics])
def test_a_series_is_one_input_and_is_written_back_with_its_b_values_and_timing(tmp_path, stored_as):
    frames = read_frames(write_slices(tmp_path / "in", list(stored_as())[::-1]))
    check_is_the_series(frames)
    write_dicom_series(frames, tmp_path / "out", RECORD, "denoised", "2.25.9")
    check_is_the_series(read_frames(tmp_path / "out"))
    last = pydicom.dcmread(tmp_path / "out" / "00012.dcm")
    assert last.AcquisitionTime.startswith("101509") and "MOSAIC" not in last.ImageType
    assert errors_in(tmp_path / "out" / "00012.dcm") <= errors_in(write_slices(tmp_path / "one", plain()[:1]) / "0.dcm")


def test_a_frame_that_lacks_a_slice_stops_the_series(tmp_path):
    with pytest.raises(td.InputError, match="has 2 slices, where others of its series have 3"):
        read_frames(write_slices(tmp_path, plain()[:5] + plain()[6:]))


def test_a_series_is_one_choice_among_others_and_its_frames_keep_their_numbers(tmp_path):
    other = image(20, voxels_of(0)[0], SeriesInstanceUID="2.25.8", SeriesNumber=9)
    write_slices(tmp_path, [*plain(), other])
    with pytest.raises(td.InputError, match=r"holds 2 series(.|\n)*4 frames"):
        read_frames(tmp_path)
    check_is_the_series(read_frames(tmp_path, "1-4"))
    assert len(read_frames(tmp_path, 2)) == 1


def test_a_diffusion_series_keeps_its_gradients_in_nrrd(tmp_path):
    write_volume_file(read_frames(write_slices(tmp_path / "in", plain())), tmp_path / "a.nrrd", {})
    write_volume_file(read_frames(tmp_path / "a.nrrd"), tmp_path / "b.nrrd", {})
    header = nrrd.read_header(str(tmp_path / "b.nrrd"))
    gradient = np.array(header["DWMRI_gradient_0002"].split(), float)
    assert float(header["DWMRI_b-value"]) * gradient @ gradient == pytest.approx(500)
    np.testing.assert_allclose(gradient / np.linalg.norm(gradient), GRADIENTS[2][1:])


def test_a_diffusion_series_gets_its_gradients_beside_a_nifti_and_never_over_the_users(tmp_path, command):
    folder = write_slices(tmp_path / "in", plain())
    for _ in range(2):
        command("mri", folder, tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "a.bval"), [0, 1000, 500, 0])
    np.testing.assert_allclose(np.loadtxt(tmp_path / "a.bvec").T, np.array(GRADIENTS)[:, 1:] * [-1, 1, 1])
    (tmp_path / "b.bvec").write_text("mine")
    command("mri", folder, tmp_path / "b.nii", refusal="did not write")
    assert (tmp_path / "b.bvec").read_text() == "mine"


def test_frames_exported_in_another_order_get_their_own_b_values(tmp_path):
    files = list(map(str, write_slices(tmp_path / "in", plain()).iterdir()))
    voxels = np.array([voxels_of(turn) for turn in (2, 0, 3, 1)], np.float32)
    given = voxels, [[0, 0, 2], [0, 0.8, 0], [0.8, 0, 0]], [0, 0, 0], files, RECORD.fields("denoised")
    export_over_source(*given, str(tmp_path / "out"), voxels.sum((1, 2, 3)).tolist())
    check_is_the_series(read_frames(tmp_path / "out"))
    with pytest.raises(td.InputError, match="not those of its DICOM source"):
        export_over_source(*given, str(tmp_path / "other"), [1, 2, 3, 4])


def test_a_real_and_an_imaginary_part_are_found_in_one_folder_and_give_a_magnitude(tmp_path, command, rng):
    scan = (voxels_of(0) * np.exp(0.05j * np.arange(SIZE)) + rng.normal(0, 10, (3, SIZE, SIZE, 2)) @ [1, 1j]).round()
    parts = [("I", scan.imag), ("R", scan.real)]
    datasets = [
        image(3 * turn + k, part[k].astype(np.int16), 2 * k, ImageType=["ORIGINAL", "PRIMARY", letter])
        for turn, (letter, part) in enumerate(parts)
        for k in range(3)
    ]
    folder = write_slices(tmp_path / "in", datasets)
    np.testing.assert_array_equal(read_mri(folder, imaginary=folder)[0].voxels, scan)
    command("mri", folder, tmp_path / "out", "--imaginary", folder, "--strength", 0)
    (written,) = read_frames(tmp_path / "out")
    assert written.component == "magnitude"
    np.testing.assert_allclose(written.voxels, np.abs(scan), atol=0.02)


def test_a_real_part_alone_is_read_as_a_signed_image(tmp_path):
    signed = voxels_of(0) - 20
    slices = [image(k, signed[k], 2 * k, ImageType=["ORIGINAL", "PRIMARY", "R"]) for k in range(3)]
    np.testing.assert_array_equal(read_mri(write_slices(tmp_path, slices))[0].voxels, signed)


def test_a_part_is_not_its_own_partner(tmp_path, command):
    nibabel.Nifti1Image(voxels_of(0).T, np.eye(4)).to_filename(path := tmp_path / "a.nii")
    command("mri", path, tmp_path / "b.nii", "--imaginary", path, refusal="its own imaginary part")
    command("mri", path, tmp_path / "b.nii", "--imaginary", path, "--phase", path, refusal="Give one")


def test_a_signed_image_is_told_from_a_magnitude_and_from_ct(abdomen, rng):
    noise = rng.normal(0, 20, abdomen.shape)
    in_air = np.pad(abdomen, ((0, 0), (30, 30), (30, 30)))
    assert not is_signed(np.abs(abdomen + noise) - 2)  # as interpolation leaves it
    for signed in (abdomen - np.median(abdomen) + noise, in_air + rng.normal(0, 5, in_air.shape)):
        assert is_signed(signed)
        check_image(signed, "It")
    with pytest.raises(td.InputError, match="looks like CT"):
        check_image(body(), "It")
