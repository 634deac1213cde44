"""What the air of a magnitude image tells about its noise."""

import numpy as np

from taskdenoise.arrays import Array, Mask
from taskdenoise.mri.patches import patches_with_data

_PATCH, _MOST_PATCHES, _FEWEST_PATCHES = 16, 3000, 40


def air_patches(patches: Array) -> Mask:
    """Mark the darkest of a magnitude's [n, y, x] patches, and those much like them."""
    means = patches.mean((1, 2))
    return np.asarray(means <= 1.2 * np.quantile(means, 0.05))


def smoothness(patches: Array) -> Array:
    """Return each magnitude patch's mean over its spread: 1.91 in air, until that is smoothed."""
    return np.asarray(patches.mean((1, 2)) / patches.std((1, 2)).clip(min=1e-30))


def rayleigh_level(slices: Array) -> float:
    """Return the noise that one coil's floor implies, however it was zero-filled; 0 with no such air."""
    if np.iscomplexobj(slices) or len(patches := patches_with_data(slices, _PATCH, _MOST_PATCHES)) < _FEWEST_PATCHES:
        return 0.0
    air = patches[air_patches(patches)]
    is_rayleigh = 1.8 < np.median(smoothness(air)) < 2.04
    return float(np.sqrt(np.median(np.mean(air**2, (1, 2))) / 2)) if is_rayleigh else 0.0


def summed_floor(slices: Array) -> tuple[float, float] | None:
    """Return the mean and spread of a floor that three corners share, and that is too even for one coil's air.

    A root sum of squares of several coils has such a floor, and nothing darker. So may a crop of dim tissue, which
    is why the floor is never taken off.
    """
    if np.iscomplexobj(slices) or len(patches := patches_with_data(slices, _PATCH, _MOST_PATCHES)) < _FEWEST_PATCHES:
        return None
    ends = (np.s_[:_PATCH], np.s_[-_PATCH:])
    corners = np.array([slices[:, rows, columns] for rows in ends for columns in ends])
    means, spreads = np.median(corners.mean((2, 3)), 1), np.median(corners.std((2, 3)), 1)
    shared = np.abs(means / np.quantile(patches.mean((1, 2)), 0.05) - 1) < 0.08
    shared &= (means > 3.4 * spreads) & (means < 12 * spreads)  # from 3 to about 36 coils
    return (float(means[shared].mean()), float(spreads[shared].mean())) if np.count_nonzero(shared) >= 3 else None
