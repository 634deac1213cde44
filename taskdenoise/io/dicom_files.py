"""What one file holds: DICOM slices, something else, or damage."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from pydicom import FileDataset
from pydicom.uid import UID

from taskdenoise.core.arrays import Array
from taskdenoise.core.volume import DicomFrame
from taskdenoise.io.dicom_mosaic import is_mosaic, mosaic_of
from taskdenoise.io.dicom_tags import PIXEL_KEYWORDS, Tags, items_of, read_header
from taskdenoise.io.dicom_traits import TRAITS, Trait, Value

NOT_DICOM = "not a scan"
_COPY_AGAIN = "Copy it again, or remove it."
_GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
_FARTHEST_MM = 1e6
_MOST_PADDING_BYTES = 256
_UNDEFINED_LENGTH = 0xFFFFFFFF


@dataclass(frozen=True, eq=False)
class Slice:
    frame: DicomFrame
    tags: Tags
    shape: tuple[int, int]
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    is_compressed: bool
    traits: dict[Trait, Value]

    @cached_property
    def number(self) -> int:
        return int(self.tags.number("InstanceNumber") or 0) + self.frame.index

    @property
    def normal(self) -> Array:
        normal = np.cross(self.orientation[:3], self.orientation[3:])
        return np.asarray(normal / np.linalg.norm(normal))


@dataclass(frozen=True)
class Contents:
    path: Path
    tags: Tags | None = None
    slices: tuple[Slice, ...] = ()
    damage: str = ""
    """What is wrong, to follow the file's name in a sentence."""
    way_out: str = _COPY_AGAIN
    other: str = ""
    """What the file is, if it is neither slices nor damaged."""
    lacks: str = ""
    """The tag for want of which an image has no place in the patient."""

    @property
    def series_uid(self) -> str:
        return self.tags.text("SeriesInstanceUID") if self.tags else ""


@dataclass
class _DamageError(Exception):
    damage: str
    way_out: str = _COPY_AGAIN


def contents_of(path: Path) -> Contents:
    try:
        with path.open("rb") as file:
            start = file.read(132)
        if start[128:] != b"DICM" and not _starts_with_a_tag(start):
            return Contents(path, other=NOT_DICOM)
        header = read_header(path, defer_size=2048)
    except PermissionError:
        return Contents(path, damage="cannot be opened: permission is denied")
    except Exception:  # pydicom fails in many ways on a damaged file
        return Contents(path, damage="is a damaged DICOM file")
    tags = Tags.of_file(header)
    try:
        return _contents(path, header, tags)
    except _DamageError as error:
        is_named = any(tag > 0x0020000E for tag in header.keys())  # noqa: SIM118 - else its series' UID may be cut
        return Contents(path, tags if is_named else None, damage=error.damage, way_out=error.way_out)


def _starts_with_a_tag(start: bytes) -> bool:
    """Old archives have no preamble. Their first tag is among the first of group 2 or 8, and is short."""
    little = start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0"
    return (little and (start[4:6].isupper() or start[5:8] == bytes(3))) or (
        start[:3] == b"\0\x08\0" and start[4:6].isupper()
    )


def _contents(path: Path, header: FileDataset, tags: Tags) -> Contents:
    kind = UID(tags.text("SOPClassUID") or Tags([header.file_meta]).text("MediaStorageSOPClassUID")).name
    keyword = next((keyword for keyword in PIXEL_KEYWORDS if keyword in header), "")
    if not keyword:
        stored_as = UID(Tags([header.file_meta]).text("MediaStorageSOPClassUID")).name
        is_image = "Image Storage" in kind + stored_as or "PixelSpacing" in header
        if is_image or not ("Storage" in kind or "SeriesInstanceUID" in header):
            raise _DamageError("is a DICOM file that ends before its pixels")
        return Contents(path, tags, other="DICOM without an image")
    if "LOCALIZER" in tags.words("ImageType"):
        return Contents(path, tags, other="a localizer")
    if (modality := tags.text("Modality")) in ("SEG", "RTDOSE"):
        return Contents(path, tags, other=f"not a scan, but {modality}")
    if {"MOSAIC", "VFRAME"} & set(tags.words("ImageType")) and not tags.words("ImagePositionPatient"):
        return Contents(path, tags, other="a mosaic, which dcm2niix can convert")
    groups = items_of(header, "PerFrameFunctionalGroupsSequence")
    frames = [tags.of_frame(item) for item in groups] or [tags]
    if lacks := next((keyword for keyword in _GEOMETRY if not frames[0].words(keyword)), ""):
        return Contents(path, tags, other=f"an image without {lacks}", lacks=lacks)
    (rows,), (columns,) = (_needed(tags, keyword, 1, 1, 65535) for keyword in ("Rows", "Columns"))
    count = tags.number("NumberOfFrames") or len(frames)
    length = getattr(header.get_item(keyword, keep_deferred=True), "length", _UNDEFINED_LENGTH)
    wanted = count * rows * columns * (tags.number("SamplesPerPixel") or 1) * (tags.number("BitsAllocated") or 16) / 8
    if length != _UNDEFINED_LENGTH and not 0.6 * wanted < length < 1.01 * wanted + _MOST_PADDING_BYTES:
        size = f"Columns, Rows and NumberOfFrames ({columns:.0f}, {rows:.0f} and {count:.0f})"
        raise _DamageError(f"does not hold as many pixels as its {size} call for")
    if count != len(frames):
        raise _DamageError(
            f"has a NumberOfFrames of {count:.0f}, but gives the position of {len(frames)}",
            "If the file is sound, save it as a volume file from Slicer or dcm2niix.",
        )
    shape, is_compressed = (int(rows), int(columns)), length == _UNDEFINED_LENGTH
    slices = [_slice(path, k, frame, shape, is_compressed) for k, frame in enumerate(frames)]
    if is_mosaic(tags) and not groups and (mosaic := mosaic_of(header, tags)):
        places = (DicomFrame(path, k, position) for k, position in enumerate(mosaic.positions))
        slices = [replace(slices[0], frame=place, shape=mosaic.tile) for place in places]
    return Contents(path, tags, tuple(slices))


def _slice(path: Path, index: int, tags: Tags, shape: tuple[int, int], is_compressed: bool) -> Slice:
    position = _needed(tags, "ImagePositionPatient", 3, -_FARTHEST_MM, _FARTHEST_MM)
    pixel_mm = _needed(tags, "PixelSpacing", 2, 1 / _FARTHEST_MM, _FARTHEST_MM)
    orientation = _needed(tags, "ImageOrientationPatient", 6, -1.05, 1.05)
    axes = np.reshape(orientation, (2, 3))
    if np.abs(axes @ axes.T - np.eye(2)).max() > 0.05:
        raise _bad_value(tags, "ImageOrientationPatient")
    traits = {trait: trait.read(tags) for trait in TRAITS}
    return Slice(DicomFrame(path, index, position), tags, shape, orientation, pixel_mm, is_compressed, traits)


def _needed(tags: Tags, keyword: str, count: int, least: float, most: float) -> tuple[float, ...]:
    values = tags.numbers(keyword)
    if len(values) != count or not least <= min(values) <= max(values) <= most:
        raise _bad_value(tags, keyword)
    return values


def _bad_value(tags: Tags, keyword: str) -> _DamageError:
    text = tags.text(keyword)
    return _DamageError(f"has a bad value in its tag {keyword}: {text[:80]!r}" if text else f"lacks the tag {keyword}")
