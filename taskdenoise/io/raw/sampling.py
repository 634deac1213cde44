"""Judging whether Cartesian k-space holds enough for an image."""

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.mri.checks import check_fully_sampled


def check_sampling(sampled: Array, name: str, *, is_3d: bool) -> None:
    """Take where a centred [z or kz, ky, kx] k-space has data."""
    check_fully_sampled(sampled, name)
    if is_3d:
        check_fully_sampled(np.asarray(sampled.any(2)), name)
    for part in [sampled] if is_3d else sampled[sampled.any((1, 2))]:
        check_reaches_centre(part, [n // 2 for n in part.shape], name)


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
