"""The denoiser and the analysis behind a live preview, each kept for as long as the settings allow."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Mask, Progress
from taskdenoise.core.planes import Planes
from taskdenoise.denoisers.interface import Analysis, Denoiser, Scan, load_denoiser
from taskdenoise.denoisers.settings import Settings
from taskdenoise.mri.noise_model import KnownNoise
from taskdenoise.mri.sources import with_phase


class Source:
    def __init__(self, arrays: Mapping[str, Array], planes: Planes, name: str) -> None:
        self._arrays, self._planes, self._name = arrays, planes, name
        self._denoisers: dict[object, Denoiser] = {}
        self._analyses: dict[object, list[Analysis]] = {}
        self._frame = 0

    def prepare(self, settings: Settings, loaded: Mask, frame: int, progress: Progress) -> Mask:
        """Return the slices of this frame whose inputs have all arrived."""
        self._frame = frame
        if settings.key("load") not in self._denoisers:
            self._denoisers, self._analyses = {settings.key("load"): load_denoiser(settings)}, {}
        denoiser = self._denoisers[settings.key("load")]
        reach = denoiser.reach(self._planes)
        ready = ndimage.minimum_filter1d(loaded, 2 * (len(loaded) if reach is None else reach) + 1, mode="nearest")
        if ready.any() and settings.key("analyse") not in self._analyses:
            self._analyses[settings.key("analyse")] = list(
                denoiser.analyse(scans_in(self._arrays, self._planes, self._name), settings)
            )
        if ready.any():
            self.analysis(settings).prepare(settings, progress)
        return np.asarray(ready)

    def analysis(self, settings: Settings) -> Analysis:
        return self._analyses[settings.key("analyse")][self._frame]

    def run_length(self, settings: Settings) -> int:
        return self._denoisers[settings.key("load")].run_length(Scan(self._arrays["input"], self._planes, self._name))

    def news(self, settings: Settings) -> dict[str, Any]:
        """Return what the panel shows and records besides the images."""
        denoiser = self._denoisers[settings.key("load")]
        news: dict[str, Any] = {"device": denoiser.device, "weights_sha256": denoiser.weights_sha256}
        if settings.key("analyse") in self._analyses:
            analysis = self.analysis(settings)
            news |= {**analysis.summary(), "found": analysis.found(settings)}
        return news


def scans_in(arrays: Mapping[str, Array], planes: Planes, name: str) -> list[Scan]:
    """Return each frame of what a panel has shared."""

    def joined(image: str, phase: str) -> Array:
        return with_phase(arrays[image], arrays[phase], name) if phase in arrays else arrays[image]

    if count := sum(key.startswith("frame ") for key in arrays):
        frames = [joined(f"frame {number}", f"phase {number}") for number in range(count)]
    elif "coils" in arrays:
        frames = [np.moveaxis(arrays["coils"], -1, 0)]
    else:
        frames = [joined("complex" if "complex" in arrays else "input", "phase")]
    others: dict[str, Any] = {each.name: arrays[each.name] for each in fields(Scan) if each.name in arrays}
    known = KnownNoise.from_arrays(arrays)
    return [Scan(slices, planes, name, known_noise=known, **others) for slices in frames]
