"""One small valid scan in every format that we read, each written by the format's own library where it has one."""

import contextlib
import gzip
import io
import struct

import h5py
import imagecodecs
import ismrmrd
import nibabel
import nrrd
import numpy as np
import pydicom
import scipy.io
import SimpleITK as sitk
import twixtools
from pydicom import Dataset, encaps, uid

from Testing.phantoms import body, radius

SIZE = 32


def ct_voxels():
    return body(3, SIZE).astype(np.int16)


def coil_images():
    """[2, 1, y, x]"""
    noise = np.random.default_rng(0).normal(size=(2, 1, SIZE, SIZE, 2)) @ [1, 1j]
    return (20 * (radius(SIZE) < 12) * np.array([1, 1j])[:, None, None, None] + noise).astype(np.complex64)


def kspace_of(images, axes=(-2, -1)):
    spectrum = np.fft.fftn(np.fft.ifftshift(images, axes), axes=axes, norm="ortho")
    return np.fft.fftshift(spectrum, axes).astype(np.complex64)


def dicom_slice(k, **tags):
    """Slice `k` of a CT series, 2 mm from the last. A tag given as None is left out."""
    dataset = Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.set_pixel_data(ct_voxels()[k % 3] + np.int16(1024), "MONOCHROME2", 16, generate_instance_uid=False)
    reference = Dataset()
    reference.ReferencedSOPInstanceUID = "2.25.7"
    reference.private_block(0x0009, "Maker", create=True).add_new(1, "LO", "secret")
    usual = {
        **{"SOPClassUID": uid.CTImageStorage, "SOPInstanceUID": f"2.25.10{k}", "SpecificCharacterSet": "ISO_IR 100"},
        **{"StudyInstanceUID": "2.25.1", "SeriesInstanceUID": "2.25.2", "FrameOfReferenceUID": "2.25.3"},
        **{"PatientName": "Phantom^É", "PatientID": "1", "PatientWeight": 70.5, "StudyDate": "20240102"},
        **{"Modality": "CT", "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"], "ReferencedImageSequence": [reference]},
        **{"SeriesNumber": 2, "InstanceNumber": k + 1, "AcquisitionNumber": 1, "AcquisitionTime": "101500"},
        **{"ImagePositionPatient": [0, 0, 2 * k], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "SliceThickness": 2},
        **{"PixelSpacing": [0.8, 0.8], "RescaleSlope": 1, "RescaleIntercept": -1024, "WindowCenter": 40},
    }
    for keyword, value in (usual | tags).items():
        if value is not None:
            setattr(dataset, keyword, value)
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    return dataset


_ENCODERS = {
    uid.JPEGLosslessSV1: lambda stored: imagecodecs.jpeg8_encode(stored, lossless=True, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda stored: imagecodecs.jpeg2k_encode(stored, codecformat="j2k", reversible=True),
}


def write_slices(folder, datasets, syntax=uid.ExplicitVRLittleEndian, *, preamble=True):
    folder.mkdir(parents=True, exist_ok=True)
    for k, dataset in enumerate(datasets):
        if syntax == uid.RLELossless:
            dataset.compress(syntax, generate_instance_uid=False)
        elif syntax in _ENCODERS:
            dataset.PixelData = encaps.encapsulate([_ENCODERS[syntax](dataset.pixel_array.view(np.uint16))])
            dataset["PixelData"].VR = "OB"
        elif syntax == uid.ExplicitVRBigEndian:
            dataset.PixelData = dataset.pixel_array.byteswap().tobytes()
        dataset.file_meta.TransferSyntaxUID = syntax
        if not preamble:
            del dataset.file_meta
        encoding = {"implicit_vr": syntax.is_implicit_VR, "little_endian": syntax.is_little_endian}
        pydicom.dcmwrite(folder / f"{k}.dcm", dataset, enforce_file_format=preamble, **encoding)
    return folder


def enhanced(frames, **tags):
    """One multi-frame file. Each frame is its position along z, and its tags by functional group."""
    dataset = dicom_slice(0, SOPClassUID=uid.EnhancedCTImageStorage, ImagePositionPatient=None, **tags)
    dataset.NumberOfFrames, dataset.PerFrameFunctionalGroupsSequence = len(frames), []
    dataset.PixelData = b"".join(dicom_slice(k).PixelData for k in range(len(frames)))
    for height, groups in frames:
        dataset.PerFrameFunctionalGroupsSequence.append(frame := Dataset())
        for group, values in {"PlanePositionSequence": {"ImagePositionPatient": [0, 0, height]}, **groups}.items():
            setattr(frame, group, [item := Dataset()])
            item.update(values)
    return dataset


def ismrmrd_header(matrix=(SIZE, SIZE, 1), thickness=(3, 3), centre=None, trajectory="cartesian"):
    spaces = "".join(
        "<{0}><matrixSize><x>{1}</x><y>{2}</y><z>{3}</z></matrixSize>"
        "<fieldOfView_mm><x>64</x><y>64</y><z>{4}</z></fieldOfView_mm></{0}>".format(space, *matrix, size)
        for space, size in zip(("encodedSpace", "reconSpace"), thickness, strict=True)
    )
    centre = matrix[1] // 2 if centre is None else centre
    line = f"<kspace_encoding_step_1><center>{centre}</center></kspace_encoding_step_1>"
    encoding = f"{spaces}<encodingLimits>{line}</encodingLimits><trajectory>{trajectory}</trajectory>"
    return f'<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD"><encoding>{encoding}</encoding></ismrmrdHeader>'


def cartesian_lines(kspace, **counters):
    """Take [coil, line, sample]. Return each readout with its counters."""
    return [(kspace[:, line], {"kspace_encode_step_1": line, **counters}) for line in range(kspace.shape[1])]


def write_ismrmrd(path, readouts, header=None, noise=None, group="dataset", trajectories=None):
    with ismrmrd.Dataset(path, group) as file:
        file.write_xml_header(header or ismrmrd_header())
        if noise is not None:
            found = ismrmrd.Acquisition.from_array(np.ascontiguousarray(noise, np.complex64))
            found.set_flag(ismrmrd.ACQ_IS_NOISE_MEASUREMENT)
            file.append_acquisition(found)
        for k, (samples, counters) in enumerate(readouts):
            path_taken = None if trajectories is None else trajectories[k]
            found = ismrmrd.Acquisition.from_array(np.ascontiguousarray(samples, np.complex64), path_taken)
            for counter, value in counters.items():
                setattr(found.idx, counter, value)
            file.append_acquisition(found)
    return path


def write_twix(path, readouts):
    """Each readout is [coil, 2 * SIZE] samples, with its counters as Siemens names them."""
    protocol = {
        **{"sKSpace.ucTrajectory": 1, "sKSpace.ucDimension": 2},
        **{"sKSpace.lBaseResolution": SIZE, "sKSpace.lPhaseEncodingLines": SIZE},
        **{
            f"sSliceArray.asSlice[0].d{key}": mm for key, mm in (("Thickness", 3), ("PhaseFOV", 64), ("ReadoutFOV", 64))
        },
    }
    lines = "".join(f"{key} = {value}\n" for key, value in protocol.items())
    text = f"### ASCCONV BEGIN ###\n{lines}### ASCCONV END ###\n".encode()
    buffer = b"MeasYaps\0" + struct.pack("<I", len(text)) + text
    header = struct.pack("<II", 512, 1) + buffer.ljust(504, b"\0")
    blocks = []
    for samples, counters in readouts:
        blocks.append(block := twixtools.mdb.Mdb_local(np.ascontiguousarray(samples, np.complex64)))
        block.mdh.CenterCol, block.mdh.CenterLin, block.mdh.SliceData.Quaternion[0] = SIZE, SIZE // 2, 1
        for counter, value in counters.items():
            setattr(block.mdh.Counter, counter, value)
    with contextlib.redirect_stdout(io.StringIO()):
        twixtools.write_twix([{"hdr_str": np.frombuffer(header, "S1"), "mdb": blocks}], str(path))
    return path


def twix_lines(images, **counters):
    kspace = kspace_of(np.pad(images[:, 0], ((0, 0), (0, 0), (SIZE // 2, SIZE // 2))))
    return [(kspace[:, line], {"Lin": line, **counters}) for line in range(SIZE)]


def write_all(folder):
    """Yield each specimen's name, modality, input path and array axes. Each has a folder to itself."""

    def home(name):
        (folder / name).mkdir(parents=True)
        return folder / name

    plain = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian)
    for syntax in (*plain, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, *_ENCODERS):
        yield syntax.keyword, "ct", write_slices(home(syntax.keyword), map(dicom_slice, range(3)), syntax), None
    yield "one-slice", "ct", write_slices(home("one-slice"), [dicom_slice(0)]), None
    yield (
        "no-preamble",
        "ct",
        write_slices(home("no-preamble"), map(dicom_slice, range(3)), plain[1], preamble=False),
        None,
    )
    yield "enhanced", "ct", write_slices(home("enhanced"), [enhanced([(2 * k, {}) for k in range(3)])]), None

    hu, affine = ct_voxels(), np.diag([0.8, 0.8, 2, 1])
    images = {"a.nii": nibabel.Nifti1Image, "a.nii.gz": nibabel.Nifti1Image, "second.nii": nibabel.Nifti2Image}
    for name, kind in (images | {"pair.hdr": nibabel.Nifti1Pair, "analyze.hdr": nibabel.Spm2AnalyzeImage}).items():
        kind(hu.T, affine).to_filename(path := home(name) / name)
        if name.endswith(".gz"):
            path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()), mtime=0))
        yield name, "ct", path, None
    space = {"space": "RAS", "space directions": affine[:3, :3], "space origin": [1, 2, 3], "kinds": ["domain"] * 3}
    for name in ("raw.nrrd", "gzip.nrrd", "bzip2.nrrd", "ascii.nrrd", "raw.nhdr"):
        nrrd.write(str(path := home(name) / name), hu.T, space | {"encoding": name.split(".")[0]})
        yield name, "ct", path, None
    for name in ("a.mha", "packed.mha", "a.mhd"):
        sitk.WriteImage(sitk.GetImageFromArray(hu), str(path := home(name) / name), name.startswith("packed"))
        yield name, "ct", path, None

    coils, kspace = coil_images(), kspace_of(coil_images())
    frames = {
        "space directions": [[np.nan] * 3, *affine[:3, :3]],
        "kinds": ["list", *space["kinds"]],
        "encoding": "raw",
    }
    nrrd.write(str(path := home("frames.nrrd") / "a.nrrd"), np.abs(coils).transpose(0, 3, 2, 1), space | frames)
    yield "frames.nrrd", "mri", path, None
    np.save(path := home("npy") / "a.npy", coils)
    yield "npy", "mri", path, None
    np.savez_compressed(path := home("npz") / "a.npz", kspace=kspace)
    yield "npz", "mri", path, None
    for name, held in (
        ("mat", coils[:, 0]),
        ("packed.mat", coils[:, 0]),
        ("struct.mat", {"images": coils[:, 0], "fov": 3}),
    ):
        scipy.io.savemat(path := home(name) / "a.mat", {"scan": held}, do_compression=name.startswith("packed"))
        yield name, "mri", path, "coil,y,x"
    with h5py.File(path := home("hdf5.mat") / "a.mat", "w", userblock_size=512) as file:
        file["scan"] = np.abs(coils[0, 0])
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3".ljust(124) + b"\0\2IM")
    yield "hdf5.mat", "mri", path, None
    kspace.tofile(path := home("bart") / "a.cfl")
    path.with_suffix(".hdr").write_text(f"# Dimensions\n{SIZE} {SIZE} 1 2\n")
    yield "bart", "mri", path, None
    with h5py.File(path := home("fastmri") / "a.h5", "w") as file:
        file["kspace"], file["ismrmrd_header"] = kspace.swapaxes(0, 1), ismrmrd_header()
    yield "fastmri", "mri", path, None
    yield (
        "ismrmrd",
        "mri",
        write_ismrmrd(home("ismrmrd") / "a.h5", cartesian_lines(kspace[:, 0]), noise=coils[:, 0, 0]),
        None,
    )
    yield "twix", "mri", write_twix(home("twix") / "a.dat", twix_lines(coils)), None
    ends = np.exp(1j * np.pi * np.arange(40) / 40)[:, None] * np.arange(-SIZE // 2, SIZE // 2)
    spokes, (y, x) = np.stack([ends.real, ends.imag], -1).astype("f4"), np.mgrid[:SIZE, :SIZE] - SIZE // 2
    waves = np.exp(-2j * np.pi * (ends.real[..., None, None] * x + ends.imag[..., None, None] * y) / SIZE)
    lines = cartesian_lines(np.einsum("cyx,lsyx->cls", coils[:, 0], waves) / SIZE)
    header = ismrmrd_header(trajectory="radial")
    yield "radial", "mri", write_ismrmrd(home("radial") / "a.h5", lines, header, trajectories=spokes), None
