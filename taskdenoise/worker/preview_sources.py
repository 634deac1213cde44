"""The heavy step of each kind of preview."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.core.planes import Planes
from taskdenoise.ct.denoise import CtDenoiser
from taskdenoise.ct.settings import CtSettings
from taskdenoise.mri.denoise import MriDenoiser
from taskdenoise.mri.scan import MriScan
from taskdenoise.mri.settings import MriSettings
from taskdenoise.mri.sources import with_phase, without_phase
from taskdenoise.runtime.runner import Runner


class Source(Protocol):
    def prepare(self, settings: Any, loaded: Mask) -> Mask:
        """Return the slices whose inputs have all arrived."""

    def output(self, index: int, settings: Any) -> Array: ...

    def news(self, settings: Any) -> dict[str, Any]:
        """Return what the panel shows besides the images."""


def _about(runner: Runner) -> dict[str, Any]:
    return {"device": str(runner.choice), "weights_sha256": runner.weights_sha256}


class CtSource:
    def __init__(self, arrays: Mapping[str, Array], model: str, device: str, planes: dict[str, Any], name: str) -> None:
        self._slices, self._planes, self._name = arrays["input"], Planes(**planes), name
        self._denoiser = CtDenoiser(model, device=device)

    def prepare(self, settings: CtSettings, loaded: Mask) -> Mask:
        return np.asarray(ndimage.minimum_filter1d(loaded, 5, mode="nearest"))

    def output(self, index: int, settings: CtSettings) -> Array:
        return self._denoiser.network_output(self._slices, self._planes, index, settings.network_sigma, self._name)

    def news(self, settings: CtSettings) -> dict[str, Any]:
        return _about(self._denoiser.runner)


class MriSource:
    def __init__(self, arrays: Mapping[str, Array], weights: str | None, device: str, name: str) -> None:
        self._arrays, self._name = arrays, name
        self._denoiser = MriDenoiser(weights, device)
        self._scans: dict[bool, MriScan] = {}

    def prepare(self, settings: MriSettings, loaded: Mask) -> Mask:
        if loaded.all() and settings.whiten not in self._scans:
            known = {name: self._arrays.get(name) for name in ("noise_scan", "whitened")}
            self._scans[settings.whiten] = MriScan(self._data(), self._name, whiten=settings.whiten, **known)
        return np.full(len(loaded), settings.whiten in self._scans)

    def output(self, index: int, settings: MriSettings) -> Array:
        return without_phase(self._denoiser.network_output(self._scans[settings.whiten], index, settings))

    def news(self, settings: MriSettings) -> dict[str, Any]:
        news = _about(self._denoiser.runner)
        if scan := self._scans.get(settings.whiten):
            news |= scan.summary
        return news

    def _data(self) -> Array:
        arrays = self._arrays
        if "coils" in arrays:
            return np.moveaxis(arrays["coils"], -1, 0)
        if "phase" in arrays:
            return with_phase(arrays["input"], arrays["phase"], self._name)
        return arrays.get("complex", arrays["input"])


SOURCES: dict[str, Callable[..., Source]] = {"ct": CtSource, "mri": MriSource}
