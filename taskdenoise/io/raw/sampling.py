"""Judging whether Cartesian k-space holds enough for an image."""

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError


def check_gapless(planes: Array, name: str) -> None:
    """Take which planes of a stack of spirals or radial lines were measured."""
    if np.mean(np.trim_zeros(planes)) < 0.9:
        raise InputError(
            f"{name} is undersampled across its planes, and only Cartesian scans can be unfolded. "
            "Reconstruct it first, then denoise the images."
        )


def check_reaches_centre(sampled: Array, centre: list[int], name: str) -> None:
    """Partial Fourier leaves out one edge of k-space. A scan that was stopped can leave out the centre too."""
    for axis, middle in enumerate(centre):
        present = np.flatnonzero(sampled.any(tuple(other for other in range(sampled.ndim) if other != axis)))
        if not (len(present) and present[0] <= middle <= present[-1]):
            raise stopped_early(name)


def stopped_early(name: str) -> InputError:
    return InputError(
        f"{name} lacks the centre of k-space, which holds the image's contrast. "
        "The scan was stopped early, or the file is cut off: copy it again, or repeat the scan."
    )
