"""`snacdl`, the MRI model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.denoisers.interface import Analysis, Denoiser, Maps, Scan
from taskdenoise.denoisers.natural_mri import natural_mri
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.mri.denoise import denoise_slice, denoise_stacks
from taskdenoise.mri.network import SnacNetwork
from taskdenoise.mri.noise import reader
from taskdenoise.mri.patches import masked
from taskdenoise.mri.rician import stabilise
from taskdenoise.mri.scan import MriScan
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.weight_files import read_model


class SnacDenoiser(Denoiser):
    runner: Runner

    def __init__(self, settings: MriSettings) -> None:
        self.runner = Runner(SnacNetwork, read_model(settings.model, settings.weights), settings.device)

    def analyse(self, series: Sequence[Scan], settings: MriSettings) -> Iterator["SnacAnalysis"]:
        for scan in series:
            known = {"noise_scan": scan.noise_scan, "noise_gain": scan.noise_gain, "whitened": scan.whitened}
            yield SnacAnalysis(self.runner, MriScan(scan.slices, scan.name, whiten=settings.whiten, **known))


@dataclass(frozen=True)
class SnacAnalysis(Analysis):
    runner: Runner
    scan: MriScan

    def maps(self, indices: range, settings: MriSettings) -> Iterator[Maps]:
        unit = self.scan.unit(self.noise_level(settings))
        for index in indices:
            smooth = denoise_slice(self.runner, self.scan, index, unit)
            given = self.scan.shown(index)
            yield {"input": given, "smooth": smooth, "natural": self._natural(index, given, smooth, unit)}

    def _natural(self, index: int, given: Array, smooth: Array, unit: float) -> Array:
        if not unit:
            return smooth
        own, filtering = self.scan[index], self.scan.noise.filtering
        noise = np.maximum(np.abs(own.shading) * np.float32(unit * filtering.noise_passed), np.finfo("f4").tiny)
        scanned = ~masked(own.image)
        return np.where(scanned, natural_mri(given / noise, smooth / noise, scanned, filtering) * noise, given)

    def trials(self, volumes: Array, unit: float, look: str) -> Array:
        """As `Denoiser.trials`, for volumes too small to read noise from, whose first slice is the one wanted.

        They lie on the acquired matrix, and hold noise like this scan's. `unit` is that noise before any filter.
        """
        filtering = replace(self.scan.noise.filtering, acquired=volumes.shape[-2:])
        given, passed = volumes / np.float32(unit), np.float32(filtering.noise_passed)
        shown = given if self.scan.has_phase else stabilise(given, float(passed))
        result = filtering.apply(denoise_stacks(self.runner, filtering.undo(shown)))
        result = result if self.scan.has_phase else result.clip(min=0)
        if look == "natural":
            pairs, everywhere = zip(given[:, 0] / passed, result / passed, strict=True), np.ones(result.shape[1:], bool)
            result = np.array([natural_mri(*pair, everywhere, filtering) for pair in pairs]) * passed
        return np.asarray(result * np.float32(unit))

    def noise_level(self, settings: MriSettings) -> float:
        return (settings.noise_level or self.scan.noise_level) * settings.noise_factor

    def found(self, settings: MriSettings) -> dict[str, object]:
        return {"NoiseLevelUsed": f"{self.noise_level(settings):.6g}", "NoiseWeightsSha256": reader().weights_sha256}

    def summary(self) -> dict[str, Any]:
        return {**self.scan.summary, "has_phase": bool(self.scan.has_phase)}
