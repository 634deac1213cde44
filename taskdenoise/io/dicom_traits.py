"""What tells the images of one DICOM series apart."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from taskdenoise.io.dicom_tags import Tags

type Value = str | tuple[float, ...]
"""Empty where a file does not say."""

_COMPONENTS = {"M": "magnitude", "P": "phase", "R": "real", "I": "imaginary"}
_COMPONENT_WORDS = _COMPONENTS | {word.upper(): word for word in _COMPONENTS.values()} | {"PHASE MAP": "phase"}
GE_COMPONENT = 0x0043102F
_MAPS = ("EFF_ATOMIC_NUM", "ELECTRON_DENSITY", "MAT_SPECIFIC", "MAT_FRACTIONAL", "MAT_VALUE_BASED")
_MR_MAPS = ("ADC", "EADC", "FA", "RCBF", "RCBV", "MTT", "TTP", "T1_MAP", "T2_MAP", "FIELD_MAP")
_PHYSICAL_UNIT = re.compile(r"^(ms|s|hz|ppm|%|deg(rees?)?|(m|milli)?rad\w*)$|/", re.IGNORECASE)
_NO_UNIT = ("", "US", "1", "NORMALIZED", "NO UNITS", "NONE")


class Parts(Enum):
    """When slices that differ in a trait belong to different volumes."""

    ALWAYS = auto()
    UNLESS_ONE_A_SLICE = auto()
    UNLESS_END_TO_END = auto()
    UNLESS_TABLE_STEPS = auto()
    """An axial CT numbers each step of its table as an acquisition."""
    IF_WHOLE_VOLUMES = auto()
    """A trigger time may belong to a phase of the heartbeat, or only to a slice."""


@dataclass(frozen=True)
class Trait:
    label: str
    read: Callable[[Tags], Value]
    parts: Parts = Parts.UNLESS_ONE_A_SLICE
    tolerance: float = 0.0

    def describe(self, value: Value) -> str:
        text = value if isinstance(value, str) else " ".join(f"{number:g}" for number in value)
        return self.label.format(text) if text else ""


def component(tags: Tags) -> str:
    """Which part of a complex MR image this is, or which map, if the file says."""
    words = [*tags.words("ComplexImageComponent"), *tags.words("ImageType")[2:]]
    if not {"P", "PHASE", "PHASE MAP"} & set(words) and (kind := _mr_map(tags)):
        return f"{kind} map"
    if named := [_COMPONENT_WORDS[word] for word in words if word in _COMPONENT_WORDS]:
        return "phase" if "phase" in named else named[0]
    code = tags.text(GE_COMPONENT) if _maker(tags) == "GE" and tags.text("Modality") == "MR" else ""
    code = str(ord(code)) if "" < code < " " and len(code) == 1 else code  # still bytes, where the file names no VR
    return dict(zip("0123", _COMPONENTS.values(), strict=True)).get(code, "")


def _mr_map(tags: Tags) -> str:
    """Return the quantity or the unit of an MR image that was computed from others."""
    if tags.text("Modality") != "MR":
        return ""
    kinds = (word.removesuffix(" MAP") for word in _image_type(tags)[2:] if word in _MR_MAPS or word.endswith(" MAP"))
    return next(kinds, "") or (name if _PHYSICAL_UNIT.search(name := tags.text("RescaleType")) else "")


def unit(tags: Tags) -> str:
    """Return the unit of the rescaled values: nothing if it is HU or not stated."""
    named = [tags.text("RescaleType")]
    if tags.text("Modality") == "CT":
        named += [tags.text("CodeValue"), *(word for word in _image_type(tags) if word in _MAPS)]
    stated = [name for name in named if name.upper() not in _NO_UNIT]
    return next((name for name in stated if not name.upper().startswith(("HU", "H.U", "HOUNS", "[HNSF"))), "")


def _maker(tags: Tags) -> str:
    return tags.text("Manufacturer")[:2].upper()


def _image_type(tags: Tags) -> list[str]:
    return tags.words("FrameType") or tags.words("ImageType")


def _numbers(*keywords: str, **private: int) -> Callable[[Tags], Value]:
    """Read the first tag that is there. `private` gives each maker's own, by the first two letters of its name."""

    def read(tags: Tags) -> Value:
        own = private.get(_maker(tags)) if private else None
        keys: list[str | int] = [*keywords, own] if own else [*keywords]
        return next((found for key in keys if (found := tags.numbers(key))), ())

    return read


def _b_value(tags: Tags) -> Value:
    found = _numbers("DiffusionBValue", SI=0x0019100C, GE=0x00431039, PH=0x20011003, UI=0x00651009)(tags)
    return tuple(float(value) % 1e9 for value in found[:1])  # GE adds 1e9 to some


def _trigger_time(tags: Tags) -> Value:
    """In echo-planar imaging it is only the time of a slice."""
    return () if "EP" in tags.text("ScanningSequence") else _TRIGGER(tags)


def _ct_seconds(tags: Tags) -> Value:
    """MR is left out, since it may take the odd slices of one volume minutes before the even ones."""
    time = tags.text("AcquisitionTime").replace(":", "")[:6]
    if tags.text("Modality") != "CT" or not (len(time) == 6 and time.isdecimal()):
        return ()
    return (3600.0 * int(time[:2]) + 60 * int(time[2:4]) + int(time[4:]),)


_TRIGGER = _numbers("TriggerTime", "NominalCardiacTriggerDelayTime")
COMPONENT = Trait("{}", component, Parts.ALWAYS)
UNIT = Trait("in {}", unit, Parts.ALWAYS)
ECHO_TIME = Trait("TE {} ms", _numbers("EffectiveEchoTime", "EchoTime"), tolerance=0.02)
ACQUISITION = Trait("acquisition {}", _numbers("AcquisitionNumber"), Parts.UNLESS_TABLE_STEPS)
TRIGGER_TIME = Trait("trigger time {} ms", _trigger_time, Parts.IF_WHOLE_VOLUMES)
IMAGE_TYPE = Trait("{}", lambda tags: "/".join(_image_type(tags)), Parts.UNLESS_END_TO_END)
TIME_POINT = Trait("time point {}", _numbers("TemporalPositionIndex", "TemporalPositionIdentifier"))
B_VALUE = Trait("b {}", _b_value, tolerance=0.5)
GRADIENT = Trait("gradient {}", _numbers("DiffusionGradientOrientation", SI=0x0019100E), tolerance=0.01)
SERIES_NUMBER = Trait("", _numbers("SeriesNumber"))
PATIENT = Trait("patient {}", lambda tags: tags.text("PatientID"))
TRAITS = (
    COMPONENT,
    UNIT,
    SERIES_NUMBER,
    PATIENT,
    Trait("study {}", lambda tags: tags.text("StudyInstanceUID")),
    Trait("frame of reference {}", lambda tags: tags.text("FrameOfReferenceUID")),
    IMAGE_TYPE,
    Trait("echo {}", _numbers("EchoNumbers")),
    ECHO_TIME,
    Trait("TI {} ms", _numbers("InversionTimes", "InversionTime"), tolerance=0.5),
    Trait("flip angle {}", _numbers("FlipAngle"), tolerance=0.1),
    Trait("kernel {}", lambda tags: tags.text("ConvolutionKernel"), Parts.UNLESS_END_TO_END),
    Trait("{} kV", _numbers("KVP"), tolerance=2),
    Trait("{} keV", _numbers("MonoenergeticEnergyEquivalent")),
    TIME_POINT,
    Trait(
        "phase {}", _numbers("NominalPercentageOfCardiacPhase", "NominalPercentageOfRespiratoryPhase", PH=0x20011008)
    ),
    Trait("{}", lambda tags: tags.text("ASLContext") or (tags.text(0x20051429) if _maker(tags) == "PH" else "")),
    B_VALUE,
    GRADIENT,
    Trait("stack {}", lambda tags: tags.text("StackID"), Parts.UNLESS_END_TO_END),
    ACQUISITION,
    Trait("at {} s of the day", _ct_seconds, Parts.UNLESS_END_TO_END, tolerance=5),
    TRIGGER_TIME,
)
