"""`fast`, the default CT model."""

from collections.abc import Iterator, Sequence

import numpy as np

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.core.planes import Planes
from taskdenoise.ct.fast_network import HIGHEST_HU
from taskdenoise.ct.grain import at_half_size
from taskdenoise.ct.thin_network import network_reach
from taskdenoise.denoisers.ct import CtAnalysis, CtDenoiser
from taskdenoise.denoisers.interface import Analysis, Maps, Scan
from taskdenoise.denoisers.natural_thin import shared_slices
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.denoisers.thin import ThinAnalysis, may_be_halved
from taskdenoise.runtime.parallel import thread_count

_THIN_STEP_MM = 1.6  # beyond it, sharing between slices gains little, and blurs faint edges along z
_MOST_THIN_PIXELS = 1100**2  # the features of a dozen larger slices would take gigabytes
_STREAMED_PIXELS = 4 * 512**2  # in all the runs that go on at once, which keeps them under a gigabyte
_SHORTEST_RUN = 24  # a run begins with about a dozen slices' worth of work


class FastDenoiser(CtDenoiser):
    def analyse(self, series: Sequence[Scan], settings: CtSettings) -> Iterator[Analysis]:
        for scan in series:
            if self._is_3d(scan.slices, scan.planes):
                yield ThinAnalysis(self.runner, scan.slices[None], scan.planes, scan.name, settings)
            else:
                yield CtAnalysis(self, scan)

    def trials(self, volumes: Array, index: int, planes: Planes, settings: CtSettings) -> Maps:
        if not self._is_3d(volumes[0], planes):
            return super().trials(volumes, index, planes, settings)
        analysis = ThinAnalysis(self.runner, volumes, planes, "The simulated scan", settings)
        return next(analysis.maps_of_all(range(index, index + 1)))

    def _is_3d(self, slices: Array, planes: Planes) -> bool:
        return self._is_thin(planes) and len(slices) > 1 and slices[0].size <= _MOST_THIN_PIXELS

    def _is_thin(self, planes: Planes) -> bool:
        return bool(self.runner.options.get("thin")) and planes.slice_mm <= _THIN_STEP_MM

    def reach(self, planes: Planes) -> int | None:
        if not self._is_thin(planes):
            return 2  # at the ends of a volume, both neighbours lie on one side
        depths = self.runner.options["depths"]
        return None if may_be_halved(planes) else network_reach(depths) + shared_slices(planes.slice_mm)

    def run_length(self, scan: Scan) -> int:
        if not self._is_3d(scan.slices, scan.planes):
            return super().run_length(scan)
        runs = min(thread_count(), max(2, _STREAMED_PIXELS // scan.slices[0].size))
        return max(_SHORTEST_RUN, -(-scan.count // runs))

    def denoise_stacks(self, stacks: Floats, sigma: float = 0.0, *, oversampled: bool = False) -> Floats:
        if stacks.max() > HIGHEST_HU:
            usual = np.minimum(stacks, np.float32(HIGHEST_HU))
            return self.denoise_stacks(usual, oversampled=oversampled) + (stacks - usual)[:, 0]
        return at_half_size(self.denoise_stacks, stacks) if oversampled else super().denoise_stacks(stacks)
