"""Type names shared by the array-level code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float32]
type Mask = NDArray[np.bool_]

type Progress = Callable[[int, int], None]
"""Called with (done, total). An exception raised from it stops the job."""
