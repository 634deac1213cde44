"""Checksums of what a volume holds. They tell whether something made from it is out of date, also in a saved scene."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from vtk.util.numpy_support import vtk_to_numpy

from taskdenoise.core.arrays import Array
from taskdenoise.scene import Node
from taskdenoise.scene.volumes import fingerprint, ijk_to_ras, is_left_handed

_MOST_REMEMBERED = 20_000
_known: dict[tuple[object, ...], list[int]] = {}


def digest(nodes: Sequence[Node]) -> str:
    """Return one checksum for the voxels of these volumes. It is quick until one of them changes."""
    # Slicer reverses the slices of a left-handed volume when it reads one.
    return _hash([_slice_sums(node)[:: -1 if is_left_handed(node) else 1] for node in nodes])


def digest_either_way(node: Node) -> str:
    """As `digest`, but the same whichever way the slices run."""
    return _hash(min(sums := _slice_sums(node), sums[::-1]))


def digest_in_steps(nodes: Sequence[Node]) -> Iterator[None]:
    """Do the work of `digest` ahead of time, pausing after each slice."""
    if len(_known) > _MOST_REMEMBERED:
        _known.clear()
    for node in nodes:
        if (key := fingerprint(node)) not in _known:
            sums = []
            for image in _slices(node):
                sums.append(zlib.crc32(image))
                yield
            _known[key] = sums


def lie_together(one: Node, other: Node) -> bool:
    """Whether two volumes have their voxels in the same places, to within the rounding of a saved file."""
    images = one.GetImageData(), other.GetImageData()
    return (
        all(images)
        and images[0].GetDimensions() == images[1].GetDimensions()
        and one.GetTransformNodeID() == other.GetTransformNodeID()
        and np.allclose(ijk_to_ras(one), ijk_to_ras(other), rtol=1e-5, atol=1e-4)
    )


def _slice_sums(node: Node) -> list[int]:
    for _step in digest_in_steps([node]):
        pass
    return _known[fingerprint(node)]


def _hash(sums: object) -> str:
    return hashlib.sha256(repr(sums).encode()).hexdigest()[:32]


def _slices(node: Node) -> Array:
    image = node.GetImageData()
    if not (scalars := image and image.GetPointData().GetScalars()) or not image.GetNumberOfPoints():
        return np.empty((0, 0))
    return np.asarray(vtk_to_numpy(scalars).reshape(image.GetDimensions()[2], -1))
