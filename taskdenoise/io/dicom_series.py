"""Sorting a folder of DICOM files into stacks of slices, from their headers alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.errors import InvalidDicomError
from pydicom.uid import SecondaryCaptureImageStorage

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import DicomFrame

_SAME_POSITION_MM = 0.01
_COMPONENTS = {"M": "MAGNITUDE", "P": "PHASE", "R": "REAL", "I": "IMAGINARY"}


@dataclass(frozen=True)
class Slice:
    frame: DicomFrame
    header: pydicom.Dataset
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]

    @property
    def normal(self) -> Array:
        return np.cross(self.orientation[:3], self.orientation[3:])

    def value(self, group: str, keyword: str) -> Any:
        return frame_value(self.header, self.frame.index, group, keyword)

    @property
    def component(self) -> str:
        """Which part of a complex MR image this is, if the file says."""
        named = [_COMPONENTS[word] for word in self.header.get("ImageType") or [] if word in _COMPONENTS]
        return str(self.value("MRImageFrameTypeSequence", "ComplexImageComponent") or "".join(named[:1])).lower()


@dataclass(frozen=True)
class Stack:
    """Parallel slices of one series, in order, with no position twice."""

    slices: list[Slice]

    @property
    def header(self) -> pydicom.Dataset:
        return self.slices[0].header

    def __str__(self) -> str:
        """Echoes, phases and repeats often share a series, so name what tells them apart."""
        header, first, count = self.header, self.slices[0], len(self.slices)
        echo = header.get("EchoTime") or first.value("MREchoSequence", "EffectiveEchoTime")
        start = min(int(item.header.get("InstanceNumber") or 0) + item.frame.index for item in self.slices)
        facts = [
            f"{header.get('Modality', '')} series {header.get('SeriesNumber', '')}",
            f"acquisition {header.get('AcquisitionNumber', '')}",
            repr(str(header.get("SeriesDescription", ""))),
            first.component,
            f"TE {float(echo):g} ms" if echo else "",
            f"{count} slice{'s' * (count > 1)} of {header.Columns} x {header.Rows} from image {start}",
        ]
        return ", ".join(filter(None, facts))


def frame_value(header: pydicom.Dataset, index: int, group: str, keyword: str) -> Any:
    """Look up a tag that multi-frame files keep in a functional group, and others at the top."""
    per_frame = header.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    for holder in (*per_frame, *header.get("SharedFunctionalGroupsSequence", [])):
        for item in holder.get(group, []):
            if keyword in item:
                return item.get(keyword)
    return header.get(keyword)


def files_below(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def stacks_in(files: Sequence[Path]) -> list[Stack]:
    """Localizers, screenshots and files that are not DICOM are left out."""
    groups: defaultdict[tuple[Any, ...], dict[tuple[str, int], Slice]] = defaultdict(dict)
    for file in files:
        for item in _slices_in(file):
            header = item.header
            shape = (header.Rows, header.Columns, *np.round(item.orientation + item.pixel_mm, 3).tolist())
            key = (int(header.get("SeriesNumber") or 0), str(header.get("SeriesInstanceUID")), shape)
            # A copy of a file is not a second acquisition.
            groups[key].setdefault((f"{header.get('SOPInstanceUID')} {item.frame.position}", item.frame.index), item)
    stacks = [stack for key in sorted(groups) for stack in _without_repeats(list(groups[key].values()))]
    scans = [stack for stack in stacks if stack.header.get("SOPClassUID") != SecondaryCaptureImageStorage]
    return scans or stacks


def _slices_in(file: Path) -> Iterator[Slice]:
    try:
        header = pydicom.dcmread(file, stop_before_pixels=True)
    except InvalidDicomError:
        return
    except Exception as error:  # pydicom raises many kinds for a file that ends early
        raise InputError(f'"{file.name}" is a damaged DICOM file ({error}). Copy it again.') from error
    if "Rows" not in header:
        if "Image Storage" in getattr(header.file_meta.get("MediaStorageSOPClassUID"), "name", ""):
            raise InputError(f'"{file.name}" is a DICOM image that ends before its pixels. Copy it again.')
        return
    if "LOCALIZER" in (header.get("ImageType") or []) or header.get("Modality") in ("SEG", "RTDOSE"):
        return
    for index in range(int(header.get("NumberOfFrames") or 1)):
        position = frame_value(header, index, "PlanePositionSequence", "ImagePositionPatient")
        orientation = frame_value(header, index, "PlaneOrientationSequence", "ImageOrientationPatient")
        pixel_mm = frame_value(header, index, "PixelMeasuresSequence", "PixelSpacing")
        if position and orientation and pixel_mm:
            frame = DicomFrame(file, index, tuple(map(float, position)))
            yield Slice(frame, header, tuple(map(float, orientation)), tuple(map(float, pixel_mm)))


def _without_repeats(slices: list[Slice]) -> list[Stack]:
    normal = slices[0].normal
    slices.sort(key=lambda item: float(normal @ item.frame.position))
    heights = np.array([item.frame.position for item in slices]) @ normal
    level = np.concatenate([[0], np.cumsum(np.diff(heights) > _SAME_POSITION_MM)])
    if level[-1] + 1 == len(slices):
        return [Stack(slices)]
    for keyword in ("AcquisitionNumber", "TemporalPositionIdentifier", "EchoNumbers"):
        parts = defaultdict(list)
        for item in slices:
            parts[int(item.header.get(keyword) or 0)].append(item)
        if len(parts) > 1 and len(parts) < len(slices):
            return [stack for key in sorted(parts) for stack in _without_repeats(parts[key])]
    # Nothing names the passes, so take each position's visits in the order of acquisition.
    visits = defaultdict(list)
    for height, item in zip(level, slices, strict=True):
        visits[height].append(item)
    passes = defaultdict(list)
    for items in visits.values():
        items.sort(key=lambda item: (int(item.header.get("InstanceNumber") or 0), item.frame.index))
        for turn, item in enumerate(items):
            passes[turn].append(item)
    return [Stack(items) for items in passes.values()]
