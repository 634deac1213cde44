"""The denoiser and the analysis behind a live preview, each kept for as long as the settings allow."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.core.planes import Planes
from taskdenoise.denoisers.interface import Analysis, Denoiser, Scan, load_denoiser
from taskdenoise.denoisers.settings import Settings
from taskdenoise.mri.sources import with_phase


class Source:
    def __init__(self, arrays: Mapping[str, Array], planes: Planes, name: str) -> None:
        self._arrays, self._planes, self._name = arrays, planes, name
        self._denoisers: dict[object, Denoiser] = {}
        self._analyses: dict[object, Analysis] = {}

    def prepare(self, settings: Settings, loaded: Mask) -> Mask:
        """Return the slices whose inputs have all arrived."""
        if settings.key("load") not in self._denoisers:
            self._denoisers, self._analyses = {settings.key("load"): load_denoiser(settings)}, {}
        denoiser = self._denoisers[settings.key("load")]
        reach = denoiser.reach(self._planes)
        ready = ndimage.minimum_filter1d(loaded, 2 * (len(loaded) if reach is None else reach) + 1, mode="nearest")
        if ready.any() and settings.key("analyse") not in self._analyses:
            (self._analyses[settings.key("analyse")],) = denoiser.analyse([self._scan()], settings)
        return np.asarray(ready)

    def analysis(self, settings: Settings) -> Analysis:
        return self._analyses[settings.key("analyse")]

    def run_length(self, settings: Settings) -> int:
        return self._denoisers[settings.key("load")].run_length(Scan(self._arrays["input"], self._planes, self._name))

    def news(self, settings: Settings) -> dict[str, Any]:
        """Return what the panel shows and records besides the images."""
        denoiser = self._denoisers[settings.key("load")]
        news: dict[str, Any] = {"device": denoiser.device, "weights_sha256": denoiser.weights_sha256}
        if analysis := self._analyses.get(settings.key("analyse")):
            news |= {**analysis.summary(), "found": analysis.found(settings)}
        return news

    def _scan(self) -> Scan:
        arrays = self._arrays
        if "coils" in arrays:
            slices = np.moveaxis(arrays["coils"], -1, 0)
        elif "phase" in arrays:
            slices = with_phase(arrays["input"], arrays["phase"], self._name)
        else:
            slices = arrays.get("complex", arrays["input"])
        return Scan(slices, self._planes, self._name, arrays.get("noise_scan"), arrays.get("whitened"))
