"""Finding the constant that scanners write outside their field of view, which often has no tag."""

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Floats, Mask

AIR_HU = -1000.0
_BELOW_ANY_AIR_HU = -1200.0
_SHORTEST_MEAN_RUN = 4


def find_padding(hu: Array) -> Mask:
    """Return where a [y, x] slice holds padding: one value, air or lower, in regions that reach the edge."""
    edge = _edge(hu)
    values, counts = np.unique(edge[edge <= AIR_HU], return_counts=True)
    padding = np.zeros(hu.shape, bool)
    # Resampling a scan can add a second padding value round the scanner's own.
    for value in values[counts >= max(2, len(edge) // 50)]:
        region = _regions_at_edge(hu, float(value))
        if value < AIR_HU or _borders_on_scanned_air(hu, region):
            padding |= region
    return padding


def with_air_for_padding(slices: Array) -> tuple[Floats, Mask]:
    """Return [slice, y, x] as the networks take it, and where its padding was."""
    padding = np.stack([find_padding(image) for image in slices])
    return np.where(padding, np.float32(AIR_HU), slices.astype(np.float32, copy=False)), padding


def _edge(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _regions_at_edge(hu: Array, value: float) -> Mask:
    # Interpolation leaves a ramp between deep padding and air.
    candidates = hu < _BELOW_ANY_AIR_HU if value < _BELOW_ANY_AIR_HU else hu == value
    # The field of view is convex, so padding runs straight to a side. Clipped noise holds the same value, in specks.
    width = hu.shape[1]
    left, right = _run_lengths(candidates), _run_lengths(candidates[:, ::-1])
    columns = np.arange(width, dtype=np.int32)
    region: Mask = (columns < left[:, None]) | (columns >= width - right[:, None])
    if value < _BELOW_ANY_AIR_HU:
        region |= hu == value
        return region
    solid = np.count_nonzero(region) >= _SHORTEST_MEAN_RUN * (np.count_nonzero(left) + np.count_nonzero(right))
    return region & solid


def _run_lengths(rows: Mask) -> Array:
    """Return how many entries each row starts with that are true."""
    return np.where(rows.all(axis=1), rows.shape[1], rows.argmin(axis=1)).astype(np.int32)


def _borders_on_scanned_air(hu: Array, region: Mask) -> bool:
    """Tell padding of exactly -1000 HU from the air round a noise-free phantom, which is part of the image."""
    rim = np.abs(hu[ndimage.binary_dilation(region) & ~region] - AIR_HU)
    return bool(np.count_nonzero((rim >= 1) & (rim < 100)) > rim.size / 4)
