"""The bounds on what TaskDenoise takes."""

import math
from collections.abc import Sequence

from taskdenoise.core.errors import InputError

MOST_VOXELS = 2**32
MOST_PIXELS_A_SLICE = 4096**2


def check_size(shape: Sequence[int], name: str) -> None:
    size = " x ".join(map(str, shape))
    if not math.prod(shape):
        raise InputError(f"{name} is empty ({size} voxels).")
    if math.prod(shape) > MOST_VOXELS:
        raise InputError(f"{name} has {size} voxels, and the limit is {MOST_VOXELS:,}. Crop or split it.")
