"""The MRI models, `snacdl` and `cdlnet`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.planes import Planes
from taskdenoise.denoisers.interface import Analysis, Denoiser, Maps, Scan, are_joint
from taskdenoise.denoisers.natural_mri import Denoised, shared_slices, with_natural_look
from taskdenoise.denoisers.series import analyse_series
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.mri.denoise import Stack, in_units_of, load_network, run_length, thin_runner
from taskdenoise.mri.noise_model import NoiseModel
from taskdenoise.mri.noise_spectrum import reader
from taskdenoise.mri.scan import MriScan
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.streaming import widened


class SnacDenoiser(Denoiser):
    runner: Runner

    def __init__(self, settings: MriSettings) -> None:
        self.runner = load_network(settings.model, settings.weights, settings.device)

    def analyse(self, series: Sequence[Scan], settings: MriSettings) -> Iterator[Analysis]:
        if are_joint(series, settings) and (frames := analyse_series(self.runner, series)):
            yield from frames
            return
        for scan in series:
            coils = {"noise_scan": scan.noise_scan, "noise_gain": scan.noise_gain, "whitened": scan.whitened}
            given = MriScan(scan.slices, scan.name, scan.known_noise, whiten=settings.whiten, **coils)
            yield SnacAnalysis(self.runner, given, scan.planes)

    def run_length(self, scan: Scan) -> int:
        return run_length(scan.count)


@dataclass(frozen=True)
class SnacAnalysis(Analysis):
    runner: Runner
    scan: MriScan
    planes: Planes

    @property
    def reach(self) -> int:
        """How many slices each way a result depends on, given the noise."""
        return self._stack(self.scan.shape[0]).reach + shared_slices(self.planes)

    def noise_model(self, settings: MriSettings) -> NoiseModel:
        """Return the noise that the scan is denoised with."""
        return self.scan.noise_at((settings.noise_level or self.scan.noise.typical) * settings.noise_factor)

    def maps(self, indices: range, settings: MriSettings) -> Iterator[Maps]:
        scan, noise = self.scan, self.noise_model(settings)
        if not noise.typical:
            yield from (dict.fromkeys(settings.maps, scan.shown(index)) for index in indices)
            return

        def read(index: int) -> Array:
            return in_units_of(noise.level[index], scan.image(index))[None]

        looks = self._looks(read, scan.shape[0], noise, noise.mask.__getitem__, indices)
        for index, (made, natural) in zip(indices, looks, strict=True):
            shown, level = scan.shown(index), noise.level[index]
            smooth, natural = (
                np.where(made.mask, shown, scan.as_shown(look[0] * level, shown)) for look in (made.smooth, natural)
            )
            yield {"input": shown, "smooth": smooth, "natural": natural}

    def trials(self, volumes: Array, index: int, level: float, look: str) -> Array:
        """Return one slice of each [n, slice, y, x], which hold this scan's kind of noise at an even `level`."""

        def read(k: int) -> Array:
            return np.asarray(volumes[:, k] / np.float32(level), np.complex64 if np.iscomplexobj(volumes) else "f4")

        wanted, nowhere = range(index, index + 1), np.zeros(volumes.shape[2:], bool)
        if look == "smooth":
            _, made = next(self._stack(volumes.shape[1]).denoised(read, wanted))
        else:
            _, made = next(self._looks(read, volumes.shape[1], self.scan.noise, lambda _: nowhere, wanted))
        return made * np.float32(level)

    def _stack(self, count: int) -> Stack:
        return Stack(self.runner, count, self.scan.noise, self.planes.slice_mm / self.planes.pixel_mm)

    def _looks(
        self, read: Callable[[int], Array], count: int, noise: NoiseModel, mask: Callable[[int], Array], wanted: range
    ) -> Iterator[tuple[Denoised, Array]]:
        needed = widened(wanted, shared_slices(self.planes), count)
        smooth = zip(needed, self._stack(count).denoised(read, needed), strict=True)
        slices = (Denoised(given, made, mask(index)) for index, (given, made) in smooth)
        return with_natural_look(slices, wanted, count, noise, self.planes)

    def found(self, settings: MriSettings) -> dict[str, object]:
        level = self.noise_model(settings).typical
        found: dict[str, object] = {"NoiseLevelUsed": f"{level:.6g}", "NoiseWeightsSha256": reader().weights_sha256}
        if self._stack(self.scan.shape[0]).is_thin:
            found["ThinWeightsSha256"] = thin_runner("cpu").weights_sha256
        return found

    def summary(self) -> dict[str, Any]:
        return self.scan.summary
