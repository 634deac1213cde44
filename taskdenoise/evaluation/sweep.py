"""One lesion's experiment, and running several in rounds so that a first answer comes early."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np

from taskdenoise.core.arrays import Array, Floats, Progress
from taskdenoise.evaluation.dose import noise_factor
from taskdenoise.evaluation.lesions import Site
from taskdenoise.evaluation.local_noise import on_grid
from taskdenoise.evaluation.measures import Calibration
from taskdenoise.evaluation.observers import expected_d_prime
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.place import Place, Run
from taskdenoise.evaluation.results import LesionResult
from taskdenoise.evaluation.sheets import (
    ACROSS,
    FADE,
    TILES,
    Realised,
    Sheets,
    realise_all,
    seamless,
    sheets_for,
    tile_size,
)
from taskdenoise.evaluation.tally import Tally
from taskdenoise.runtime.parallel import for_each_slice

_FIRST_ROUND, _BRIEF_SHARE = 2 * TILES, 1 / 6


class Shape:
    """A lesion of unit contrast on its tile, with what the closed form says of it in the noise there."""

    def __init__(self, place: Place, site: Site, size: int, observer: str) -> None:
        self.solid = site.as_scanned(size, place.nearby, place.profile)
        self.image, self._observer = self.solid[place.middle], observer
        self.d_prime = expected_d_prime(self.image, on_grid(place.noise.spectrum, ACROSS * size), observer)
        self.uncertainty = place.noise.uncertainty(self.image)

    def calibration(self, noise: Array) -> Calibration:
        return Calibration.of(noise, self.image, self.d_prime, self.uncertainty, self._observer)


class Experiment:
    def __init__(self, place: Place, site: Site, options: EvaluationOptions) -> None:
        place.check(site)
        self.place, self.site, self._options = place, site, options
        listed = place.listed_runs(site.lesion)
        self._size = tile_size(site.radius, max(listed[0].sigmas, default=0), place.smallest_tile * place.grain)
        self.shape = Shape(place, site, self._size, options.observer)
        self._contrast = place.contrast(site.lesion)
        facts = asdict(site.lesion) | {"contrast": self._contrast, "description": site.lesion.description}
        facts |= place.facts_of(self.shape.image) | {"noise_uncertainty": self.shape.uncertainty}
        self.result = LesionResult(site.lesion.name, facts, method=place.method, look=place.look)
        self.result.compared = list(place.peers)
        self.result.level = place.key(place.method, listed[0].factor)[1]
        self.factors = list(dict.fromkeys([1.0, *map(noise_factor, options.doses)]))
        """Of the noise: the scan's own, and that of each dose."""
        others = (factor for factor in self.factors if factor not in {run.factor for run in listed})
        # Doses are compared with each other in pairs, so each needs all the realisations.
        listed = [replace(run, is_brief=False) if self._is_dose(run) else run for run in listed]
        self.runs = listed + [Run(factor) for factor in others if options.doses]
        self._tally: Tally | None = None

    def _is_dose(self, run: Run) -> bool:
        return bool(self._options.doses) and run.factor in self.factors and not run.control

    def realisations(self, run: Run) -> int:
        wanted = self._options.realisations
        return min(wanted, max(_FIRST_ROUND, TILES * round(_BRIEF_SHARE * wanted / TILES))) if run.is_brief else wanted

    @cached_property
    def sheets(self) -> Sheets:
        anatomy = seamless(self.place.anatomy(self._size + 2 * FADE))
        lesions = np.float32(self._contrast) * self.shape.solid[None]
        return Sheets(self.place, anatomy, lesions, [self._options.seed, *self.site.index])

    def example(self) -> tuple[Floats, Floats]:
        """Return one noisy realisation with the lesion, and the same denoised."""
        place, run = self.place, Run()
        shown = place.finished(self.sheets.realise(0, run).tiles, run)
        return shown[place.key("none", 1)]()[0, 0], shown[place.key(place.method, 1)]()[0, 0]

    def new_tally(self, noise: Array) -> Tally:
        """Take the [n, y, x] noise that was drawn."""
        truth = self.sheets.anatomy[self.place.middle], self.sheets.lesions[0, self.place.middle]
        pixel_mm = float(np.sqrt(np.prod(self.site.spacing_mm[1:])))
        return Tally(*truth, pixel_mm, self._options.observer, {len(noise): self.shape.calibration(noise)})

    def rounds(self, run: Run, tick: Progress) -> Iterator[None]:
        """Make one run, and yield whenever `result` has changed."""
        wanted, is_first = self.realisations(run), run is self.runs[0]
        parts: list[Realised] = []
        for count in [_FIRST_ROUND] * (is_first and wanted > 2 * _FIRST_ROUND) + [wanted]:
            parts += realise_all([(self.sheets, k, run) for k in range(len(parts), sheets_for(count))], tick)
            realised = Realised.joined(parts, count)
            if is_first or not self._tally:
                self._tally = self.new_tally(realised.noise)
            if count not in self._tally.calibrations:
                self._tally.calibrations[count] = self.shape.calibration(realised.noise)
            self._score(self._tally, realised, run)
            self._tally.fill(self.result, self._options.doses, has_sigma=self.place.has_sigma)
            yield

    def _score(self, tally: Tally, realised: Realised, run: Run) -> None:
        makers = self.place.finished(realised.tiles, run)
        keys, main = list(makers), ["none", self.place.method, *self.place.peers]

        def work(k: int) -> None:
            is_applied = keys[k][0] in main and keys[k] == self.place.key(keys[k][0], run.factor)
            tally.add(keys[k], run.factor, makers[keys[k]](), is_listed=run.is_listed, is_applied=is_applied)

        for_each_slice(work, len(keys))


def sweep(experiments: Sequence[Experiment], tick: Progress) -> Iterator[None]:
    """Fill in every experiment's result, the runs of the verdicts first, and yield after each round."""
    for turn in range(max((len(each.runs) for each in experiments), default=0)):
        for experiment in experiments:
            if turn < len(experiment.runs):
                yield from experiment.rounds(experiment.runs[turn], tick)
