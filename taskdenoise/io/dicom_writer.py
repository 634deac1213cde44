"""Writing a volume, or the frames of a series, as a derived DICOM series."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path

import numpy as np
from pydicom import DataElement, Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import DSfloat

from taskdenoise import __version__
from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.volume import DicomFrame, Volume
from taskdenoise.io.dicom_contrast import keep_diffusion, keep_timing_of_frame, keep_timing_of_tile, mark_as_magnitude
from taskdenoise.io.dicom_copying import TagCopier
from taskdenoise.io.dicom_mosaic import is_mosaic
from taskdenoise.io.dicom_reader import rescale_of
from taskdenoise.io.dicom_tags import Tags, items_of, quietly, read_header
from taskdenoise.io.dicom_traits import component

_LARGEST_STORED = 32767
_GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
_ONE_A_SERIES = ("SeriesNumber", "StudyInstanceUID", "FrameOfReferenceUID")  # even where the sources disagree
_CLASSES = {"CT": uid.CTImageStorage, "MR": uid.MRImageStorage}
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


def write_dicom_series(
    frames: Sequence[Volume], folder: Path, provenance: Provenance, role: str, study_uid: str
) -> None:
    """Write one file a slice, frame after frame, in the study of their sources or in a new one with `study_uid`."""
    folder.mkdir()
    with quietly():
        for number, dataset in enumerate(_datasets(frames, provenance, role, study_uid), start=1):
            encoded = BytesIO()  # pydicom would bury a full disk's error in a traceback
            dataset.save_as(encoded, enforce_file_format=True)
            (folder / f"{number:05}.dcm").write_bytes(encoded.getvalue())


def _datasets(frames: Sequence[Volume], provenance: Provenance, role: str, study_uid: str) -> Iterator[Dataset]:
    now, series_uid = datetime.now(), new_uid()
    source_of = lru_cache(maxsize=1)(partial(_Source.read, copier=TagCopier()))
    first = frames[0].sources[0] if frames[0].sources else None
    source_step = abs(rescale_of(source_of(first.path).tags(first), first.path)[0]) if first else 1.0
    slope, intercept = _rescale(frames, source_step)
    shared: list[DataElement] = []
    places = ((turn, volume, index) for turn, volume in enumerate(frames) for index in range(len(volume.voxels)))
    for number, (turn, volume, index) in enumerate(places, start=1):
        image = volume.voxels[index]
        if volume.sources:
            frame = volume.sources[index]
            dataset, tags = source_of(frame.path).copy(), source_of(frame.path).tags(frame)
            _derive(dataset, tags, frame)
            if not volume.component and component(tags) == "real":  # it was joined with its imaginary part
                mark_as_magnitude(dataset)
            if role == "denoised":
                _keep_padding(dataset, tags, rescale_of(tags, frame.path), (slope, intercept))
        else:
            dataset = _unattached(volume, study_uid)
            if len(frames) > 1:
                dataset.AcquisitionNumber = dataset.TemporalPositionIdentifier = turn + 1
                dataset.NumberOfTemporalPositions = len(frames)
                dataset.TemporalResolution = _decimals([1000 * volume.time_step])
        _describe(dataset, volume.modality, provenance, role)
        shared = shared or [dataset[keyword] for keyword in _ONE_A_SERIES if keyword in dataset]
        for element in shared:
            dataset.add(element)
        dataset.SeriesInstanceUID, dataset.InstanceNumber = series_uid, number
        dataset.SeriesDate = dataset.ContentDate = dataset.InstanceCreationDate = f"{now:%Y%m%d}"
        dataset.SeriesTime = dataset.ContentTime = dataset.InstanceCreationTime = f"{now:%H%M%S}"
        if not all(keyword in dataset for keyword in _GEOMETRY):
            position = volume.sources[index].position if volume.sources else volume.origin + index * volume.steps[0]
            dataset.ImagePositionPatient = _decimals(position)
            dataset.ImageOrientationPatient = _decimals(volume.directions[:0:-1].ravel())
            dataset.PixelSpacing = _decimals(volume.spacing_mm[1:])
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        stored = np.rint((image - np.float32(intercept)) / np.float32(slope)).astype(np.int16)
        dataset.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
        dataset.RescaleSlope, dataset.RescaleIntercept = _decimals([slope, intercept])
        if volume.unit:
            dataset.RescaleType = volume.unit.encode("ascii", "replace").decode()[:64]
        if role == "residual":
            dataset.WindowCenter, dataset.WindowWidth = _decimals([0, max(6 * float(image.std()), slope)])
            dataset.pop("WindowCenterWidthExplanation", None)
        yield dataset


@dataclass(frozen=True)
class _Source:
    copy: Callable[[], Dataset]
    shared: Tags
    groups: list[Dataset]

    @classmethod
    def read(cls, path: Path, copier: TagCopier) -> "_Source":
        try:
            header = read_header(path, stop_before_pixels=True)
        except Exception as error:
            raise InputError(f'"{path.name}" can no longer be read. Leave the input in place until the end.') from error
        return cls(copier.copies(header), Tags.of_file(header), items_of(header, "PerFrameFunctionalGroupsSequence"))

    def tags(self, frame: DicomFrame) -> Tags:
        return self.shared.of_frame(self.groups[frame.index]) if self.groups else self.shared


def _decimals(values: Array | tuple[float, ...] | list[float]) -> list[DSfloat]:
    return [DSfloat(float(value), auto_format=True) for value in values]


def _rescale(frames: Sequence[Volume], source_step: float) -> tuple[float, float]:
    """Whole HU, or the source's finer step, where that fits in 16 bits; otherwise the step that uses all of them."""
    volume = frames[0]
    low, high = min(float(one.voxels.min()) for one in frames), max(float(one.voxels.max()) for one in frames)
    intercept = float(f"{(low + high) / 2:.7g}") if volume.modality == "CT" and volume.unit else 0.0
    largest, step = max(high - intercept, intercept - low), min(1.0, source_step)
    if largest == 0 or (volume.modality == "CT" and not volume.unit and largest <= step * _LARGEST_STORED):
        return step, intercept
    return float(f"{1.001 * largest / _LARGEST_STORED:.5g}"), intercept


def _derive(dataset: Dataset, source: Tags, frame: DicomFrame) -> None:
    if "SliceThickness" not in dataset:
        dataset.SliceThickness = _decimals(source.numbers("SliceThickness")[:1])
    reference = Dataset()
    reference.ReferencedSOPClassUID = Tags([dataset]).text("SOPClassUID")
    reference.ReferencedSOPInstanceUID = Tags([dataset]).text("SOPInstanceUID")
    if source.words("NumberOfFrames"):
        reference.ReferencedFrameNumber = frame.index + 1
        dataset.pop("ImagePositionPatient", None)
        keep_timing_of_frame(dataset, source)
    elif is_mosaic(source):
        for keyword in ("ImagePositionPatient", "SliceLocation"):
            dataset.pop(keyword, None)
        keep_timing_of_tile(dataset, source, frame.index)
    keep_diffusion(dataset, source)
    dataset.SourceImageSequence = [reference]


def _keep_padding(dataset: Dataset, source: Tags, old: tuple[float, float], new: tuple[float, float]) -> None:
    """`old` and `new` are each a slope and an intercept."""
    if (stored := source.number("PixelPaddingValue")) is None:
        return
    if source.number("PixelRepresentation") and stored > _LARGEST_STORED:  # signed, but written as unsigned
        stored -= 2**16
    if abs(padding := (stored * old[0] + old[1] - new[1]) / new[0]) <= _LARGEST_STORED:
        dataset.add_new("PixelPaddingValue", "SS", round(padding))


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
    kind = Tags([dataset]).words("ImageType")[2:3] or ["AXIAL" if modality == "CT" else "OTHER"]
    number = int(Tags([dataset]).number("SeriesNumber") or 0)
    dataset.ImageType = ["DERIVED", "SECONDARY", *kind]
    dataset.SeriesNumber = (number + (1000 if role == "denoised" else 2000)) % 2**31
    dataset.SeriesDescription = f"{role.capitalize()} (TaskDenoise {provenance})"[:64]
    dataset.DerivationDescription = (
        f"{role.capitalize()} by TaskDenoise {__version__}, for research only: {provenance}, "
        f"weights {provenance.weights_sha256}"
    )
