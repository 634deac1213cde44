"""What both sides of a live preview know: its shared arrays, and how a slice is finished."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.ct.settings import CtSettings
from taskdenoise.mri.settings import MriSettings

Settings: TypeAlias = CtSettings | MriSettings
SETTINGS: dict[str, type[Settings]] = {"ct": CtSettings, "mri": MriSettings}


class PreviewState:
    """Every volume is [slice, row, column].

    Settings are numbered as they change, and so are their network keys. `output_key` and `finished_for`
    hold, for each slice, the numbers that its network output and its result were made with.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.input, self.output = arrays["input"], arrays["output"]
        self.result, self.residual = arrays["result"], arrays["residual"]
        self.loaded, self.output_key = arrays["loaded"], arrays["output_key"]
        self.finished_for, self.focus = arrays["finished_for"], arrays["focus"]
        self.newest = arrays["newest"]

    @staticmethod
    def layout(slices: Array) -> dict[str, Any]:
        volumes = dict.fromkeys(("output", "result", "residual"), (slices.shape, np.float32))
        counters = dict.fromkeys(("loaded", "output_key", "finished_for"), ((len(slices),), np.int64))
        return {
            "input": (slices.shape, slices.dtype),
            **volumes,
            **counters,
            **dict.fromkeys(("focus", "newest"), ((1,), np.int64)),
        }

    def finish(self, index: int, settings: Settings, number: int) -> bool:
        """Write the slice, and return True, unless newer settings have come: the window may show those already."""
        result = settings.finish(self.input[index], self.output[index])
        if number != self.newest[0]:
            return False
        self.result[index] = result
        np.subtract(self.input[index], result, out=self.residual[index], casting="unsafe")
        return True

    def by_distance(self, indices: Array) -> Array:
        """Return slice indices, nearest first to the one on screen."""
        return indices[np.argsort(np.abs(indices - self.focus[0]), kind="stable")]
