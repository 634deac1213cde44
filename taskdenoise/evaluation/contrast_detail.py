"""What survives at one place: the faintest sphere of each size that can be detected, in even tissue with its noise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from taskdenoise.core.arrays import Progress
from taskdenoise.evaluation.findings import ContrastDetail, Threshold
from taskdenoise.evaluation.lesions import Site
from taskdenoise.evaluation.measures import crossing, estimate, exponential
from taskdenoise.evaluation.observers import PairedEstimate
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.place import Place, Run
from taskdenoise.evaluation.sheets import TILES, Realised, Sheets, realise_all, sheets_for, tile_size
from taskdenoise.evaluation.sweep import Shape
from taskdenoise.evaluation.verdict import map_verdict

DETECTED = 2.5
"""The d' at which the right image of a pair is picked 96 times in 100."""
_SIZES, _SMALLEST_PIXELS, _SMALLEST_TILE = 6, 1.45, 32
_CONTRASTS = np.array([0.6, 1.1, 2.0])  # over that which is just detected with no denoising
_FEW_SLICES, _MORE_IN_FEW_SLICES = 5, 3


def diameters_mm(pixel_mm: float) -> list[float]:
    """Return round sizes from about one and a half pixels to ten times that."""
    sizes = (float(f"{step}e{power}") for power in range(-9, 10) for step in (1, 1.5, 2.5, 4, 6))
    return [size for size in sizes if size >= _SMALLEST_PIXELS * pixel_mm][:_SIZES]


class MapExperiment:
    def __init__(self, place: Place, site: Site, options: EvaluationOptions) -> None:
        place.check(site)
        spheres = (replace(site.lesion, kind="sphere", diameter_mm=mm) for mm in diameters_mm(min(site.spacing_mm[1:])))
        self._sizes = [_Size(place, replace(site, lesion=sphere), options) for sphere in spheres]
        is_quick = len(place.nearby) <= _FEW_SLICES and not place.peers
        last = sheets_for(options.realisations * (_MORE_IN_FEW_SLICES if is_quick else 1))
        self._rounds = sorted({2 if options.observer == "cho" or is_quick else 1, max(2, last // 3), last})
        self._look, self.sheet_count = place.look, len(self._sizes) * last
        facts = {"at": site.lesion.at, "tissue": place.tissue, **place.facts}
        facts["noise_uncertainty"] = max(size.shape.uncertainty for size in self._sizes)
        self.result = ContrastDetail(facts, place.method, DETECTED)

    def rounds(self, tick: Progress) -> Iterator[None]:
        """Yield whenever `result` has changed."""
        for done, count in zip([0, *self._rounds], self._rounds, strict=False):
            jobs = [(size, number) for size in reversed(self._sizes) for number in range(done, count)]
            made = realise_all([(size.sheets, number, Run()) for size, number in jobs], tick)
            for (size, _), part in zip(jobs, made, strict=True):
                size.parts.append(part)
            self.result.thresholds = [each for size in self._sizes for each in size.thresholds()]
            self.result.realisations = count * TILES
            self.result.verdict = map_verdict(self.result, self._look)
            yield


class _Size:
    def __init__(self, place: Place, site: Site, options: EvaluationOptions) -> None:
        self._place, self._observer, self._diameter_mm = place, options.observer, site.lesion.diameter_mm
        blur = place.key(place.method, 1)[1] * place.has_sigma
        size = tile_size(site.radius, blur, _SMALLEST_TILE * place.grain)
        self.shape = Shape(place, site, size, options.observer)
        self._contrasts = _CONTRASTS * DETECTED / self.shape.d_prime
        lesions = self._contrasts.astype(np.float32)[:, None, None, None] * self.shape.solid
        self.sheets = Sheets(place, np.full_like(self.shape.solid, place.tissue), lesions, [options.seed, *site.index])
        self.parts: list[Realised] = []

    def thresholds(self) -> list[Threshold]:
        place, realised = self._place, Realised.joined(self.parts, len(self.parts) * TILES)
        calibrated, makers = self.shape.calibration(realised.noise), place.finished(realised.tiles, Run())
        goal, found = PairedEstimate(DETECTED, np.zeros(len(realised.noise))), {}
        for method in ("none", place.method, *place.peers):
            tiles = makers[place.key(method, 1)]()
            curve = [calibrated(estimate(tiles[:, [k, -1]], self._observer)) for k in range(len(_CONTRASTS))]
            found[method] = crossing(self._contrasts.tolist(), curve, goal, usual_slope=1.0)
        thresholds = []
        for method, (needed, is_extrapolated) in found.items():
            contrast, low, high = exponential(needed, self.shape.uncertainty)
            ratio, least, most = exponential(needed - found["none"][0])
            thresholds.append(
                Threshold(self._diameter_mm, method, contrast, low, high, ratio, least, most, is_extrapolated)
            )
        return thresholds
