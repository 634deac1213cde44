"""What survives at one place: the faintest sphere of each size that can be detected, in even tissue with its noise."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from taskdenoise.core.arrays import Array, Progress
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
_NEARLY_LINEAR_CONTRASTS = np.array([0.6, 1.3])  # enough for the natural look, where thin slices make each one dear
_FEW_SLICES, _MORE_IN_FEW_SLICES = 5, 3


def diameters_mm(pixel_mm: float) -> list[float]:
    """Return round sizes from about one and a half pixels to ten times that."""
    sizes = (float(f"{step}e{power}") for power in range(-9, 10) for step in (1, 1.5, 2.5, 4, 6))
    return [size for size in sizes if size >= _SMALLEST_PIXELS * pixel_mm][:_SIZES]


class MapExperiment:
    def __init__(self, place: Place, site: Site, options: EvaluationOptions) -> None:
        place.check(site)
        is_thick = len(place.nearby) <= _FEW_SLICES
        steps = _CONTRASTS if is_thick or place.peers or place.look != "natural" else _NEARLY_LINEAR_CONTRASTS
        blur, shapes = place.key(place.method, 1)[1] * place.has_sigma, defaultdict[int, dict[float, Shape]](dict)
        for mm in diameters_mm(min(site.spacing_mm[1:])):
            sphere = replace(site, lesion=replace(site.lesion, kind="sphere", diameter_mm=mm))
            size = tile_size(sphere.radius, blur, _SMALLEST_TILE * place.grain)
            shapes[size][mm] = Shape(place, sphere, size, options.observer)
        seed = [options.seed, *site.index]
        self._groups = [_Sizes(place, each, steps, options.observer, seed) for each in shapes.values()]
        is_quick = is_thick and not place.peers
        last = sheets_for(options.realisations * (_MORE_IN_FEW_SLICES if is_quick else 1))
        self._rounds = sorted({2 if options.observer == "cho" or is_quick else 1, max(2, last // 3), last})
        self._look, self.sheet_count = place.look, len(self._groups) * last
        facts = {"at": site.lesion.at, "tissue": place.tissue, **place.facts}
        facts["noise_uncertainty"] = max(shape.uncertainty for each in shapes.values() for shape in each.values())
        self.result = ContrastDetail(facts, place.method, DETECTED)

    def rounds(self, tick: Progress) -> Iterator[None]:
        """Yield whenever `result` has changed."""
        for done, count in pairwise([0, *self._rounds]):
            jobs = [(group, number) for group in self._groups for number in range(done, count)]
            made = realise_all([(group.sheets, number, Run()) for group, number in jobs], tick)
            for (group, _), part in zip(jobs, made, strict=True):
                group.parts.append(part)
            self.result.thresholds = [each for group in self._groups for each in group.thresholds()]
            self.result.realisations = count * TILES
            self.result.verdict = map_verdict(self.result, self._look)
            yield


class _Sizes:
    """Spheres whose tiles are alike, so that they share the images without a lesion."""

    def __init__(self, place: Place, shapes: dict[float, Shape], steps: Array, observer: str, seed: list[int]) -> None:
        self._place, self._shapes, self._observer = place, shapes, observer
        self._contrasts = {mm: (steps * DETECTED / shape.d_prime).tolist() for mm, shape in shapes.items()}
        lesions = np.array([contrast * shapes[mm].solid for mm in shapes for contrast in self._contrasts[mm]])
        self.sheets = Sheets(place, np.full_like(lesions[0], place.tissue), lesions, seed)
        self.parts: list[Realised] = []

    def thresholds(self) -> Iterator[Threshold]:
        place, realised = self._place, Realised.joined(self.parts, len(self.parts) * TILES)
        makers, goal = place.finished(realised.tiles, Run()), PairedEstimate(DETECTED, np.zeros(len(realised.noise)))
        scored = {}
        for method in ("none", place.method, *place.peers):
            tiles = makers[place.key(method, 1)]()
            scored[method] = iter([estimate(tiles[:, [k, -1]], self._observer) for k in range(tiles.shape[1] - 1)])
        for mm, shape in self._shapes.items():
            calibrated, contrasts = shape.calibration(realised.noise), self._contrasts[mm]
            curves = {method: [calibrated(next(each)) for _ in contrasts] for method, each in scored.items()}
            found = {method: crossing(contrasts, curve, goal, usual_slope=1.0) for method, curve in curves.items()}
            for method, (needed, is_extrapolated) in found.items():
                contrast, low, high = exponential(needed, shape.uncertainty)
                ratio, least, most = exponential(needed - found["none"][0])
                yield Threshold(mm, method, contrast, low, high, ratio, least, most, is_extrapolated)
