"""Copying the tags of a source image that a derived image may keep."""

from collections.abc import Callable

from pydicom import DataElement, Dataset, datadict
from pydicom.charset import convert_encodings
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import data_element_generator
from pydicom.filewriter import write_data_element
from pydicom.tag import BaseTag
from pydicom.valuerep import DSfloat

from taskdenoise.io.dicom_tags import Tags, items_of

# They describe the source's pixels, its encoding or its frames.
_STALE_KEYWORDS = """SmallestImagePixelValue LargestImagePixelValue SmallestPixelValueInSeries LargestPixelValueInSeries
    IconImageSequence ModalityLUTSequence VOILUTSequence RealWorldValueMappingSequence PixelPaddingValue
    PixelPaddingRangeLimit DerivationCodeSequence NumberOfFrames FrameIncrementPointer PlanarConfiguration
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence DimensionOrganizationSequence
    DimensionIndexSequence DimensionOrganizationType ExtendedOffsetTable ExtendedOffsetTableLengths
    DigitalSignaturesSequence MACParametersSequence InstanceCreatorUID RescaleType
    SourceImageSequence""".split()  # noqa: SIM905
_STALE = set(map(datadict.tag_for_keyword, _STALE_KEYWORDS))
_CHARACTER_SET = 0x00080005


class TagCopier:
    """Leaves out private, stale and damaged tags, at any depth. What the slices of a series share is encoded once."""

    def __init__(self) -> None:
        self._encoded: dict[object, RawDataElement | None] = {}

    def copies(self, source: Dataset) -> Callable[[], Dataset]:
        """Return a function that gives a new copy for each of the file's slices."""
        character_set = tuple(Tags([source]).words("SpecificCharacterSet"))
        try:
            encodings = convert_encodings(list(character_set))
        except Exception:  # a bad name, for which the default must do
            character_set, encodings = (), convert_encodings(None)
        elements = {}
        for tag, given in list(source.items()):
            is_cached = isinstance(given, RawDataElement)
            key = (int(tag), given.VR, given.value if is_cached else ..., character_set)
            if not is_cached or key not in self._encoded:
                self._encoded[key] = _encoded(source, tag, encodings)
            if element := self._encoded[key]:
                elements[tag] = element
        if not character_set:
            elements.pop(BaseTag(_CHARACTER_SET), None)

        def copy() -> Dataset:
            made = Dataset(dict(elements))
            made.set_original_encoding(False, True, encodings if character_set else encodings[0])  # so it is not redone
            return made

        return copy


def _encoded(source: Dataset, tag: BaseTag, encodings: list[str]) -> RawDataElement | None:
    """Return the element as it will be written, which also shows that it can be."""
    if (element := _cleaned(source, tag)) is None:
        return None
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    try:
        write_data_element(buffer, element, encodings)
        buffer.seek(0)
        raw = next(data_element_generator(buffer, False, True))  # type: ignore[arg-type]
    except Exception:
        return None
    return raw if isinstance(raw, RawDataElement) else None


def _cleaned(source: Dataset, tag: BaseTag) -> DataElement | None:
    is_overlay = tag.group >> 8 in (0x50, 0x60)
    if tag.is_private or is_overlay or not tag.element or not 8 <= tag.group < 0x7FE0 or tag in _STALE:
        return None
    try:
        is_known = datadict.dictionary_has_tag(tag)
        vrs = datadict.dictionary_VR(tag).split(" or ") if is_known else []
        if vrs == ["DS"] and "," in (tags := Tags([source])).text(keyword := datadict.keyword_for_tag(tag)):
            return DataElement(tag, "DS", [DSfloat(value, auto_format=True) for value in tags.numbers(keyword)])
        element = source[tag]
        if element.VR == "UN" or (is_known and element.VR not in vrs):  # unparsed bytes could hide private tags
            return None
        if element.VR != "SQ":
            return DataElement(tag, element.VR, element.value)
        items = [Dataset() for _ in element.value]
        for item, given in zip(items, items_of(source, tag), strict=True):
            for inner in list(given.keys()):
                if (kept := _cleaned(given, inner)) is not None:
                    item.add(kept)
        return DataElement(tag, "SQ", items)
    except Exception:  # pydicom fails in many ways on a bad value
        return None
