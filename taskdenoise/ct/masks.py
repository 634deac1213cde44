"""CT inside a mask: an organ cut out in Slicer, or a field of view that ends inside the body.

The step to the constant outside is no anatomy, but a network takes it for an edge, and the flat area beyond for a
sign that there is no noise. So the inside is mirrored outwards for it, and the outside comes back unchanged.
"""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.ct.padding import AIR_HU, with_air_for_padding

_MIRRORED_PIXELS = 32  # as far as the networks look for the level of the noise
_MOST_REFLECTIONS = 8
_SOLID_PIXELS = 5
_LEAST_TISSUE_HU = -900.0  # lung counts
_ENOUGH_RIM_PIXELS = 64


def with_masks_mirrored(slices: Array) -> tuple[Floats, Mask]:
    """As `with_air_for_padding`, but a mask's outside counts as padding too, and holds the mirrored inside."""
    prepared, padding = with_air_for_padding(slices)
    for given, image, outside in zip(slices, prepared, padding, strict=True):
        if (value := _mask_value(given)) is not None:
            outside |= _solid(np.packbits(given == value).tobytes(), given.shape)
            if outside.any() and not outside.all():
                targets, sources = _mirror(np.packbits(outside).tobytes(), outside.shape)
                image[outside] = AIR_HU
                np.put(image, targets, image.take(sources))
    return prepared, padding


def _mask_value(image: Array) -> float | None:
    """Return the value that fills much of the slice's edge, if it cuts through noisy tissue."""
    edge = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    values, counts = np.unique(edge, return_counts=True)
    if counts.max() < len(edge) / 4:
        return None
    value = float(values[counts.argmax()])
    rim = _rim(image[::8], value)
    if len(rim) < _ENOUGH_RIM_PIXELS:
        rim = np.concatenate([_rim(image, value), _rim(image.T, value)])
    if len(np.unique(rim)) <= 8 or np.mean(rim > _LEAST_TISSUE_HU) < 0.25:
        return None
    # A scan that was saved with a window fades into its lowest value, and never goes below it.
    nearest, middle = np.quantile(rim - value, [0.05, 0.5])
    return None if value > AIR_HU and nearest < 0.35 * middle and image.min() == value else value


def _rim(rows: Array, value: float) -> Array:
    """Return the pixels at which the runs of a value end."""
    is_equal = rows == value
    is_run = is_equal[:, :-2] & is_equal[:, 1:-1] & is_equal[:, 2:]
    return np.concatenate(
        [rows[:, 3:][is_run[:, :-1] & ~is_equal[:, 3:]], rows[:, :-3][is_run[:, 1:] & ~is_equal[:, :-3]]]
    )


@lru_cache(maxsize=16)  # a slice is also its neighbours' neighbour
def _solid(packed: bytes, shape: tuple[int, int]) -> Mask:
    """Leave out the pixels that have the mask's value by chance."""
    is_equal = _unpacked(packed, shape)
    return is_equal & _grown(~_grown(~is_equal, _SOLID_PIXELS // 2), _SOLID_PIXELS)


def _unpacked(packed: bytes, shape: tuple[int, int]) -> Mask:
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=shape[0] * shape[1]).reshape(shape) > 0


def _grown(mask: Mask, pixels: int) -> Mask:
    """Dilate by a square, many times as fast as SciPy does."""
    grown = mask.copy()
    for _ in range(pixels):
        grown[1:] |= grown[:-1]
        grown[:-1] |= grown[1:]
        grown[:, 1:] |= grown[:, :-1]
        grown[:, :-1] |= grown[:, 1:]
    return grown


@lru_cache(maxsize=16)  # a field of view is the same in every slice
def _mirror(packed_outside: bytes, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Return the flat indices of the pixels near the inside, and of their mirror images."""
    outside = _unpacked(packed_outside, shape)
    spans = [np.flatnonzero(~outside.all(axis)) for axis in (1, 0)]
    box = tuple(slice(max(0, span[0] - _MIRRORED_PIXELS), span[-1] + 1 + _MIRRORED_PIXELS) for span in spans)
    outside, corner = outside[box], np.array([[side.start] for side in box])
    distance, nearest = ndimage.distance_transform_edt(outside, return_indices=True)
    targets = np.array(np.nonzero(outside & (distance <= _MIRRORED_PIXELS)))
    # Far from a small mask, its curved rim would stretch the noise. The sides of its bounding box do not.
    first, size = np.array([[span[0]] for span in spans]) - corner, np.array([[np.ptp(span) + 1] for span in spans])
    folded = (targets - first) % (2 * size)
    sources = first + np.minimum(folded, 2 * size - 1 - folded)
    for _ in range(_MOST_REFLECTIONS):  # a mirror image may lie beyond a small mask's far side
        sources = (2 * nearest[:, *sources] - sources).clip(0, np.array(outside.shape)[:, None] - 1)
    return np.ravel_multi_index(targets + corner, shape), np.ravel_multi_index(nearest[:, *sources] + corner, shape)
