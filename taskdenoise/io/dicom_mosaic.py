"""Siemens mosaics, which tile the slices of a volume into one image."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydicom import Dataset

from taskdenoise.core.arrays import Array
from taskdenoise.io.dicom_tags import Tags


@dataclass(frozen=True)
class Mosaic:
    tile: tuple[int, int]
    """Rows and columns."""
    positions: list[tuple[float, ...]]
    """Of each tile's first pixel."""


def is_mosaic(tags: Tags) -> bool:
    return "MOSAIC" in tags.words("ImageType")


def siemens_header(header: Dataset) -> dict[str, list[Any]]:
    """Return the fields of the private CSA image header; none if it is absent or damaged."""
    from nibabel.nicom import csareader

    try:
        fields = csareader.get_csa_header(header)["tags"]
    except Exception:
        return {}
    return {name: field["items"] for name, field in fields.items()}


def mosaic_of(header: Dataset, tags: Tags) -> Mosaic | None:
    """Take an image whose size and geometry have been checked. None if nothing says where its tiles lie.

    The order of the tiles is only in the private header, and a guess could swap left and right.
    """
    fields, size = siemens_header(header), np.array([tags.number("Rows"), tags.number("Columns")], int)
    along, down = np.reshape(tags.numbers("ImageOrientationPatient"), (2, 3))
    normal, step = np.cross(along, down), abs(tags.number("SpacingBetweenSlices", "SliceThickness") or 0)
    try:
        count, heading = int(fields["NumberOfImagesInMosaic"][0]), float(normal @ fields["SliceNormalVector"][:3])
        side = math.isqrt(count - 1) + 1
    except (LookupError, TypeError, ValueError):
        return None
    if np.any(size % side) or not (step and abs(heading) > 0.9):
        return None
    # The stated position is that of an image as large as the mosaic, centred on the first slice.
    margin = (size - size // side) / 2 * tags.numbers("PixelSpacing")
    first = np.array(tags.numbers("ImagePositionPatient")) + margin @ [down, along]
    positions = first + np.outer(np.arange(count), math.copysign(step, heading) * normal)
    return Mosaic((int(size[0]) // side, int(size[1]) // side), list(map(tuple, positions.tolist())))


def tiles_of(image: Array, tile: tuple[int, ...]) -> Array:
    """Return [tile, y, x], row by row."""
    return image.reshape(len(image) // tile[0], tile[0], -1, tile[1]).swapaxes(1, 2).reshape(-1, *tile)
