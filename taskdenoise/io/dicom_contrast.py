"""Giving a derived image the b-value, gradient and timing of its source, wherever that kept them."""

from contextlib import suppress
from datetime import date, datetime, timedelta

from pydicom import Dataset
from pydicom.valuerep import DT, TM, DSfloat

from taskdenoise.io.dicom_tags import Tags
from taskdenoise.io.dicom_traits import B_VALUE, GE_COMPONENT, GRADIENT

_DECIMALS = {
    "EchoTime": "EffectiveEchoTime",
    "RepetitionTime": "RepetitionTime",
    "FlipAngle": "FlipAngle",
    "TriggerTime": "NominalCardiacTriggerDelayTime",
    "SpacingBetweenSlices": "SpacingBetweenSlices",
}
_COUNTS = {"TemporalPositionIdentifier": "TemporalPositionIndex", "AcquisitionNumber": "FrameAcquisitionNumber"}
_MOSAIC_TIMES = 0x00191029
# Converters look for diffusion and timing in these private blocks. Only numbers are copied, which name nobody.
_PRIVATE = {
    (0x00190010, "SIEMENS MR HEADER"): {0x0C: "IS", 0x0E: "FD", 0x27: "FD", 0x28: "FD"},
    (0x00210011, "SIEMENS MR SDI 02"): {0x1C: "IS", 0x53: "FD"},
    (0x00190010, "GEMS_ACQU_01"): {0xBB: "DS", 0xBC: "DS", 0xBD: "DS"},
    (0x00430010, "GEMS_PARM_01"): {0x2F: "SS", 0x39: "IS"},
    (0x20010010, "Philips Imaging DD 001"): {0x03: "FL", 0x08: "IS"},
    (0x20050010, "Philips MR Imaging DD 001"): {0xB0: "FL", 0xB1: "FL", 0xB2: "FL"},
    (0x00650010, "Image Private Header"): {0x09: "FD", 0x37: "FD"},
}


def keep_diffusion(dataset: Dataset, source: Tags) -> None:
    if b_value := B_VALUE.read(source):
        dataset.DiffusionBValue = b_value[0]
    if len(gradient := GRADIENT.read(source)) == 3:
        dataset.DiffusionGradientOrientation = list(gradient)
    for (block, creator), elements in _PRIVATE.items():
        if source.text(block) == creator:
            for element, vr in elements.items():
                tag = block & 0xFFFF0000 | (block & 0xFF) << 8 | element
                if values := source.numbers(tag):
                    dataset.add_new(block, "LO", creator)
                    dataset.add_new(tag, vr, [_in_vr(value, vr) for value in values])


def keep_timing_of_frame(dataset: Dataset, source: Tags) -> None:
    """A multi-frame file keeps in its functional groups what a classic image has at its top."""
    for names, vr in ((_DECIMALS, "DS"), (_COUNTS, "IS")):
        for keyword, in_frame in names.items():
            if values := source.numbers(in_frame):
                setattr(dataset, keyword, _in_vr(values[0], vr))
    if values := source.numbers("InversionTimes"):
        dataset.InversionTime, dataset.ScanningSequence = _in_vr(values[0], "DS"), "IR"
    elif "IR" not in source.words("ScanningSequence"):  # a classic image may have it only then
        dataset.pop("InversionTime", None)
    if source.words("FrameAcquisitionDateTime") and (moment := acquired_at(source)):
        dataset.AcquisitionDate, dataset.AcquisitionTime = f"{moment:%Y%m%d}", f"{moment:%H%M%S.%f}"
        dataset.pop("AcquisitionDateTime", None)


def keep_timing_of_tile(dataset: Dataset, source: Tags, index: int) -> None:
    delays, start = source.numbers(_MOSAIC_TIMES), acquired_at(source)
    if start and index < len(delays) and 0 <= delays[index] < 1e6:
        moment = start + timedelta(milliseconds=delays[index])
        dataset.AcquisitionTime = f"{moment:%H%M%S.%f}"
        if source.words("AcquisitionDate"):
            dataset.AcquisitionDate = f"{moment:%Y%m%d}"


def mark_as_magnitude(dataset: Dataset) -> None:
    dataset.ImageType = ["DERIVED", "SECONDARY", "M"]
    for tag in ("ComplexImageComponent", GE_COMPONENT):
        dataset.pop(tag, None)


def acquired_at(tags: Tags) -> datetime | None:
    with suppress(ValueError):
        if stamp := tags.text("FrameAcquisitionDateTime"):
            return datetime.combine((moment := DT(stamp)).date(), moment.time())
        if time := tags.text("AcquisitionTime"):
            return datetime.combine(date.fromisoformat(tags.text("AcquisitionDate") or "20000101"), TM(time))
    return None


def _in_vr(value: float, vr: str) -> object:
    if vr == "DS":
        return DSfloat(value, auto_format=True)
    limit = {"IS": 2**31 - 1, "SS": 2**15 - 1, "FL": 1e38}.get(vr, abs(value))
    value = min(max(value, -limit), limit)
    return round(value) if vr in ("IS", "SS") else value
