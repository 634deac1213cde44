"""What both sides of a live preview know: its shared arrays, and how a slice is finished."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.denoisers.finish import finish
from taskdenoise.denoisers.interface import Maps
from taskdenoise.denoisers.settings import SETTINGS, Settings
from taskdenoise.mri.sources import without_phase


class PreviewState:
    """Every volume is [slice, row, column], and `output` is [slice, map, row, column].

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
    def layout(slices: Array, modality: str, is_complex: bool) -> dict[str, Any]:
        volumes = dict.fromkeys(("result", "residual"), (slices.shape, np.float32))
        maps = (len(slices), len(SETTINGS[modality].maps), *slices.shape[1:])
        counters = dict.fromkeys(("loaded", "output_key", "finished_for"), ((len(slices),), np.int64))
        return {
            "input": (slices.shape, slices.dtype),
            "output": (maps, np.complex64 if is_complex else np.float32),
            **volumes,
            **counters,
            **dict.fromkeys(("focus", "newest"), ((1,), np.int64)),
        }

    def store(self, index: int, maps: Maps, settings: Settings, key: int) -> None:
        self.finished_for[index] = self.output_key[index] = 0
        for stored, name in zip(self.output[index], settings.maps, strict=True):
            stored[:] = maps[name]
        self.output_key[index] = key

    def removed_at_most(self, index: int, settings: Settings) -> Array:
        """Return what the smooth look removes from a slice whose maps are stored, to set a window by."""
        return np.nan_to_num(self.input[index] - without_phase(self.output[index, settings.maps.index("smooth")]))

    def finish(self, index: int, settings: Settings, number: int) -> bool:
        """Write the slice, and return True, unless newer settings have come: the window may show those already."""
        result = without_phase(
            finish(self.input[index], dict(zip(settings.maps, self.output[index], strict=True)), settings)
        )
        if number != self.newest[0]:
            return False
        self.result[index] = result
        np.subtract(self.input[index], result, out=self.residual[index], casting="unsafe")
        return True

    def by_distance(self, indices: Array) -> Array:
        """Return slice indices, nearest first to the one on screen."""
        return indices[np.argsort(np.abs(indices - self.focus[0]), kind="stable")]
