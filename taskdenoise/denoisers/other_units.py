"""Any CT denoiser, for a scan that is not in Hounsfield units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from taskdenoise.ct.other_units import Scale, scale_of
from taskdenoise.denoisers.interface import Analysis, Denoiser, Maps, Scan
from taskdenoise.denoisers.settings import CtSettings


class InOtherUnits(Denoiser):
    """The model sees HU, and its maps come back in the scan's own units. One scale serves every frame."""

    def __init__(self, denoiser: Denoiser) -> None:
        self._denoiser, self.runner = denoiser, denoiser.runner

    def analyse(self, series: Sequence[Scan], settings: CtSettings) -> Iterator[Analysis]:
        scale = scale_of(series[0].slices, series[0].name, settings.air, settings.water)
        in_hu = [replace(scan, slices=scale.to_hu(scan.slices)) for scan in series]
        return (_Converted(analysis, scale) for analysis in self._denoiser.analyse(in_hu, settings))

    def run_length(self, scan: Scan) -> int:
        return self._denoiser.run_length(scan)


@dataclass(frozen=True)
class _Converted(Analysis):
    analysis: Analysis
    scale: Scale

    def maps(self, indices: range, settings: CtSettings) -> Iterator[Maps]:
        size, water = np.float64(self.scale.units_a_hu), self.scale.water
        for maps in self.analysis.maps(indices, settings):
            yield {name: (hu * size + water).astype(np.float32) for name, hu in maps.items()}

    def found(self, settings: CtSettings) -> dict[str, object]:
        return self.analysis.found(settings) | {"Air": f"{self.scale.air:.9g}", "Water": f"{self.scale.water:.9g}"}

    def summary(self) -> dict[str, Any]:
        return self.analysis.summary() | {"air": self.scale.air, "water": self.scale.water}
