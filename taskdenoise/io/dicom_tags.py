"""Reading DICOM tags one at a time, so that a bad value matters only where it is needed."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset, datadict, uid
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_TEXT_VRS = ("CS", "DS", "IS", "TM", "UI")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d?,\d{3}")
_GROUPS = """PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence PixelValueTransformationSequence
    FrameContentSequence MRImageFrameTypeSequence CTImageFrameTypeSequence MREchoSequence MRModifierSequence
    MRTimingAndRelatedParametersSequence MRDiffusionSequence DiffusionGradientDirectionSequence
    MRArterialSpinLabelingSequence CardiacSynchronizationSequence RespiratorySynchronizationSequence
    CTReconstructionSequence CTXRayDetailsSequence MultienergyCTCharacteristicsSequence RealWorldValueMappingSequence
    MeasurementUnitsCodeSequence UnassignedSharedConvertedAttributesSequence
    UnassignedPerFrameConvertedAttributesSequence""".split()  # noqa: SIM905
_GROUP_KEYS: list[str | int] = [*_GROUPS, 0x002111FE]  # the last holds what Siemens says of a frame


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom warns of every value that breaks the standard, and scanners write many."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def read_header(path: Path, **options: Any) -> pydicom.FileDataset:
    """Read a file with or without its preamble. `options` are those of `dcmread`."""
    header = pydicom.dcmread(path, force=True, **options)
    if not header.file_meta.get("TransferSyntaxUID"):
        is_implicit, is_little = header.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return header


class Tags:
    """The tags of a file or of one frame, wherever the functional groups keep them. A key is a keyword or a number."""

    def __init__(self, holders: list[Dataset]) -> None:
        self._holders = holders

    @classmethod
    def of_file(cls, header: Dataset) -> "Tags":
        shared = [found for item in items_of(header, "SharedFunctionalGroupsSequence") for found in _with_groups(item)]
        return cls([*shared, *_with_groups(header)])

    def of_frame(self, groups: Dataset) -> "Tags":
        return Tags([*_with_groups(groups), *self._holders])

    def words(self, key: str | int) -> list[str]:
        """Return each value as text; none if the tag is absent or empty."""
        tag, is_text = _entry(key)
        for holder in self._holders:
            if (element := holder.get_item(tag, keep_deferred=True)) is None:
                continue
            try:
                words = _as_words(element.value if is_text and isinstance(element.value, bytes) else holder[tag].value)
            except Exception:  # pydicom fails in many ways on a bad value
                return ["(damaged)"]
            if any(words):
                return words
        return []

    def text(self, key: str | int) -> str:
        return "\\".join(self.words(key))

    def numbers(self, key: str | int) -> tuple[float, ...]:
        """Return nothing unless every value is a finite number."""
        return _as_numbers(self.words(key))

    def number(self, *keys: str | int) -> float | None:
        """Return the first value of the first tag that holds numbers."""
        return next((values[0] for key in keys if (values := self.numbers(key))), None)


def _as_words(value: object) -> list[str]:
    if isinstance(value, bytes):
        value = value.decode("latin-1").split("\\")
    values = value if isinstance(value, list | MultiValue) else [] if value is None else [value]
    return [str(item).strip(" \0") for item in values]


def _as_numbers(words: list[str]) -> tuple[float, ...]:
    """Software in some locales writes a decimal comma, which is taken as one unless it could part thousands."""
    if len(words) == 1 and _COULD_BE_THOUSANDS.fullmatch(words[0]):
        return ()
    try:
        values = tuple(float(word.replace(",", ".")) for word in words)
    except ValueError:
        return ()
    return values if all(map(math.isfinite, values)) else ()


def items_of(holder: Dataset, key: str | int) -> list[Dataset]:
    """Return the items of a sequence; none if it is absent or damaged."""
    try:
        return [item for item in holder[_entry(key)[0]].value if isinstance(item, Dataset)]
    except Exception:
        return []


def _with_groups(holder: Dataset) -> Iterator[Dataset]:
    yield holder
    for keyword in _GROUP_KEYS:
        if _entry(keyword)[0] in holder.keys():  # noqa: SIM118 - a Dataset's own `in` is slow
            for item in items_of(holder, keyword)[:1]:
                yield from _with_groups(item)


@cache
def _entry(key: str | int) -> tuple[BaseTag, bool]:
    return Tag(key), isinstance(key, str) and datadict.dictionary_VR(key) in _TEXT_VRS
