"""Writing a volume as a derived DICOM series."""

from datetime import datetime
from functools import lru_cache
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import DSfloat

from taskdenoise import __version__
from taskdenoise.core.arrays import Array
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.volume import DicomFrame, Volume
from taskdenoise.io.dicom_series import frame_value

_LARGEST_STORED = 32767
_CLASSES = {"CT": uid.CTImageStorage, "MR": uid.MRImageStorage}
# They describe the source's pixels, its encoding or its frames.
_STALE = """SmallestImagePixelValue LargestImagePixelValue SmallestPixelValueInSeries LargestPixelValueInSeries
    IconImageSequence ModalityLUTSequence VOILUTSequence RealWorldValueMappingSequence PixelPaddingValue
    PixelPaddingRangeLimit DerivationCodeSequence NumberOfFrames FrameIncrementPointer PlanarConfiguration
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence DimensionOrganizationSequence
    DimensionIndexSequence DimensionOrganizationType ExtendedOffsetTable ExtendedOffsetTableLengths
    DigitalSignaturesSequence MACParametersSequence InstanceCreatorUID RescaleType""".split()  # noqa: SIM905
_FROM_FRAME = {
    "EchoTime": ("MREchoSequence", "EffectiveEchoTime"),
    "RepetitionTime": ("MRTimingAndRelatedParametersSequence", "RepetitionTime"),
    "FlipAngle": ("MRTimingAndRelatedParametersSequence", "FlipAngle"),
}
# The standard wants these even when they are unknown.
_PRESENT_IF_EMPTY = """PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber
    ReferringPhysicianName Manufacturer PositionReferenceIndicator""".split()  # noqa: SIM905
_MODALITY_DEFAULTS: dict[str, dict[str, str | None]] = {
    "CT": {"KVP": None, "AcquisitionNumber": None},
    "MR": {"ScanningSequence": "RM", "SequenceVariant": "NONE"}
    | dict.fromkeys(["ScanOptions", "MRAcquisitionType", "RepetitionTime", "EchoTime", "EchoTrainLength"]),
}


def new_uid() -> str:
    return uid.generate_uid(None)


def write_dicom_series(volume: Volume, folder: Path, provenance: Provenance, role: str, study_uid: str) -> None:
    """Write one file a slice, in the study of `volume.sources`, or else in a new one with `study_uid`."""
    folder.mkdir()
    now = datetime.now()
    series_uid = new_uid()
    slope = _slope(volume)
    read_header = lru_cache(maxsize=1)(lambda path: pydicom.dcmread(path, stop_before_pixels=True))
    for index, image in enumerate(volume.voxels):
        if volume.sources:
            frame = volume.sources[index]
            dataset = _derived_from(read_header(frame.path), frame, slope, keep_padding=role == "denoised")
        else:
            dataset = _unattached(volume, study_uid)
        _describe(dataset, volume.modality, provenance, role)
        dataset.SeriesInstanceUID, dataset.InstanceNumber = series_uid, index + 1
        dataset.SeriesDate = dataset.ContentDate = dataset.InstanceCreationDate = f"{now:%Y%m%d}"
        dataset.SeriesTime = dataset.ContentTime = dataset.InstanceCreationTime = f"{now:%H%M%S}"
        if "ImagePositionPatient" not in dataset:
            position = volume.sources[index].position if volume.sources else volume.origin + index * volume.steps[0]
            dataset.ImagePositionPatient = _decimals(position)
            dataset.ImageOrientationPatient = _decimals(volume.directions[:0:-1].ravel())
            dataset.PixelSpacing = _decimals(volume.spacing_mm[1:])
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        stored = np.rint(image / slope).astype(np.int16)
        dataset.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
        dataset.RescaleSlope, dataset.RescaleIntercept = _decimals([slope, 0])
        if role == "residual":
            dataset.WindowCenter, dataset.WindowWidth = _decimals([0, max(6 * float(image.std()), 1)])
            dataset.pop("WindowCenterWidthExplanation", None)
        dataset.save_as(folder / f"{index + 1:05}.dcm", enforce_file_format=True)


def _decimals(values: Array | tuple[float, ...] | list[float]) -> list[DSfloat]:
    return [DSfloat(float(value), auto_format=True) for value in values]


def _slope(volume: Volume) -> float:
    """Whole HU where they fit in 16 bits; otherwise the step that uses all of them."""
    largest = max(float(volume.voxels.max()), -float(volume.voxels.min()))
    if largest == 0 or (volume.modality == "CT" and largest <= _LARGEST_STORED):
        return 1.0
    return float(f"{1.001 * largest / _LARGEST_STORED:.5g}")


def _derived_from(source: Dataset, frame: DicomFrame, slope: float, *, keep_padding: bool) -> Dataset:
    dataset = Dataset()
    for element in source:
        overlay_or_length = element.tag.group >> 8 in (0x50, 0x60) or element.tag.element == 0
        if not (element.is_private or overlay_or_length or element.keyword in _STALE):
            dataset.add_new(element.tag, element.VR, element.value)
    dataset.SliceThickness = frame_value(source, frame.index, "PixelMeasuresSequence", "SliceThickness")
    reference = Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = source.SOPClassUID, source.SOPInstanceUID
    if "NumberOfFrames" in source:
        reference.ReferencedFrameNumber = frame.index + 1
        dataset.pop("ImagePositionPatient", None)
        for keyword, place in _FROM_FRAME.items():
            if isinstance(value := frame_value(source, frame.index, *place), float):
                setattr(dataset, keyword, _decimals([value])[0])
        if "IR" not in (source.get("ScanningSequence") or ""):  # a classic image may have it only then
            dataset.pop("InversionTime", None)
    dataset.SourceImageSequence = [reference]
    if keep_padding and isinstance(source.get("PixelPaddingValue"), int):
        stored = source.PixelPaddingValue
        if source.PixelRepresentation and stored > _LARGEST_STORED:  # signed, but written as unsigned
            stored -= 2**16
        padding = round(
            (stored * float(source.get("RescaleSlope", 1)) + float(source.get("RescaleIntercept", 0))) / slope
        )
        if abs(padding) <= _LARGEST_STORED:
            dataset.add_new("PixelPaddingValue", "SS", padding)
    return dataset


def _unattached(volume: Volume, study_uid: str) -> Dataset:
    dataset = Dataset()
    dataset.StudyInstanceUID, dataset.FrameOfReferenceUID = study_uid, f"{study_uid}.1"
    dataset.SliceThickness = _decimals(volume.spacing_mm)[0]
    dataset.PatientPosition = dataset.Laterality = None
    return dataset


def _describe(dataset: Dataset, modality: str, provenance: Provenance, role: str) -> None:
    for keyword, value in (dict.fromkeys(_PRESENT_IF_EMPTY) | _MODALITY_DEFAULTS[modality]).items():
        if keyword not in dataset:
            setattr(dataset, keyword, value)
    dataset.Modality, dataset.SOPClassUID = modality, _CLASSES[modality]
    dataset.SOPInstanceUID = new_uid()
    kind = list(dataset.get("ImageType") or [])[2:3] or ["AXIAL" if modality == "CT" else "OTHER"]
    dataset.ImageType = ["DERIVED", "SECONDARY", *kind]
    dataset.SeriesNumber = (int(dataset.get("SeriesNumber") or 0) + (1000 if role == "denoised" else 2000)) % 2**31
    dataset.SeriesDescription = f"{role.capitalize()} (TaskDenoise {provenance})"[:64]
    dataset.DerivationDescription = (
        f"{role.capitalize()} by TaskDenoise {__version__}, for research only: {provenance}, "
        f"weights {provenance.weights_sha256}"
    )
