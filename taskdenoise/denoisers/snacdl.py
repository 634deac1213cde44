"""`snacdl`, the MRI model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from taskdenoise.denoisers.interface import Analysis, Denoiser, Maps, Scan
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.mri.denoise import denoise_slice
from taskdenoise.mri.network import SnacNetwork
from taskdenoise.mri.noise import reader
from taskdenoise.mri.scan import MriScan
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.weight_files import read_model


class SnacDenoiser(Denoiser):
    runner: Runner

    def __init__(self, settings: MriSettings) -> None:
        self.runner = Runner(SnacNetwork, read_model(settings.model, settings.weights), settings.device)

    def analyse(self, series: Sequence[Scan], settings: MriSettings) -> Iterator["SnacAnalysis"]:
        for scan in series:
            known = {"noise_scan": scan.noise_scan, "whitened": scan.whitened}
            yield SnacAnalysis(self.runner, MriScan(scan.slices, scan.name, whiten=settings.whiten, **known))


@dataclass(frozen=True)
class SnacAnalysis(Analysis):
    runner: Runner
    scan: MriScan

    def maps(self, indices: range, settings: MriSettings) -> Iterator[Maps]:
        for index in indices:
            smooth = denoise_slice(self.runner, self.scan, index, self.scan.unit(self.noise_level(settings)))
            yield {"input": self.scan.shown(index), "smooth": smooth, "natural": smooth}

    def noise_level(self, settings: MriSettings) -> float:
        return (settings.noise_level or self.scan.noise_level) * settings.noise_factor

    def found(self, settings: MriSettings) -> dict[str, object]:
        return {"NoiseLevelUsed": f"{self.noise_level(settings):.6g}", "NoiseWeightsSha256": reader().weights_sha256}

    def summary(self) -> dict[str, Any]:
        return {**self.scan.summary, "has_phase": bool(self.scan.has_phase)}
