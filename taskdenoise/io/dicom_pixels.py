"""Decoding the pixels of a DICOM file. Nothing here can end the process, as GDCM does on damaged data."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, encaps, uid
from pydicom.pixels.decoders.base import get_decoder

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.io.dicom_tags import PIXEL_KEYWORDS, Tags, read_header

_OPTIONS = {
    "rows": "Rows",
    "columns": "Columns",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
}
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys((uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL), "jpeg2k_decode"),
    uid.RLELossless: "dicomrle_decode",
}
_END_OF_IMAGE = b"\xff\xd9"


def stored_values(path: Path) -> Array:
    """Return [frame, y, x], before any rescale."""
    try:
        keywords = [*_OPTIONS.values(), *PIXEL_KEYWORDS, "NumberOfFrames"]
        return _decode(read_header(path, specific_tags=keywords))
    except ModuleNotFoundError as error:
        raise InputError(f'Reading "{path.name}" needs the package {error.name}: pip install {error.name}') from error
    except Exception as error:  # each decoder fails in its own way
        reason = " ".join(str(error).split())[:200] or "they are damaged"
        raise InputError(f'The pixels of "{path.name}" cannot be read: {reason}. Copy it again.') from error


def _decode(dataset: Dataset) -> Array:
    tags, syntax = Tags([dataset]), dataset.file_meta.TransferSyntaxUID
    keyword = next(keyword for keyword in PIXEL_KEYWORDS if keyword in dataset)
    data = dataset[keyword].value
    options = {name: int(value) for name, key in _OPTIONS.items() if (value := tags.number(key)) is not None}
    if lacking := [key for name, key in _OPTIONS.items() if name not in options and keyword == "PixelData"]:
        raise ValueError(f"the tag {lacking[0]} is missing or bad")
    shape = (int(tags.number("NumberOfFrames") or 1), options["rows"], options["columns"])
    if syntax in _CODECS:
        return _by_codec(data, _CODECS[syntax], shape, options)
    if not syntax.is_compressed:
        wanted = int(np.prod(shape)) * options["bits_allocated"] // 8
        if len(data) < wanted:
            raise ValueError("the file is cut off")
        if data[wanted + 1 :].strip(b"\0"):
            raise ValueError("there are more than its Rows, Columns and BitsAllocated allow")
    grey = {"samples_per_pixel": 1, "photometric_interpretation": "MONOCHROME2", "number_of_frames": shape[0]}
    values, _ = get_decoder(syntax).as_array(data, pixel_keyword=keyword, **grey, **options)  # type: ignore[arg-type]
    return np.asarray(values).reshape(shape)


def _by_codec(data: bytes, codec: str, shape: tuple[int, int, int], options: dict[str, int]) -> Array:
    """pydicom decodes these slowly, or only through packages that are under the GPL or that abort."""
    import imagecodecs

    kind = np.dtype(f"{'ui'[options['pixel_representation']]}{options['bits_allocated'] // 8}")
    values = np.empty(shape, kind)
    for target, frame in zip(values, encaps.generate_frames(data, number_of_frames=shape[0]), strict=True):
        if codec == "dicomrle_decode":
            target[...] = np.frombuffer(imagecodecs.dicomrle_decode(frame, kind), kind).reshape(shape[1:])
        elif _END_OF_IMAGE not in frame[-16:]:  # libjpeg would fill the rest with grey
            raise ValueError("the file is cut off")
        else:
            target[...] = getattr(imagecodecs, codec)(frame).reshape(shape[1:])
    unused = 8 * kind.itemsize - options["bits_stored"]
    if not 0 <= unused < 8 * kind.itemsize:
        raise ValueError("the tag BitsStored is bad")
    return np.asarray((values << unused) >> unused) if unused else values
