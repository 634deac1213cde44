"""The one way into an evaluation, which the panels, the console and the command line all take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import Planes
from taskdenoise.ct.other_units import Scale, scale_of
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.evaluation.lesions import Site
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.other_units import in_own_units, sites_in_hu
from taskdenoise.evaluation.results import Evaluation

if TYPE_CHECKING:
    from taskdenoise.evaluation.sweep import Experiment

MOST_LESIONS = 20


@dataclass(frozen=True)
class Study:
    modality: str
    data: Array
    """[slice, row, column] as `planes` sees the volume, or [coil, z, y, x]."""
    planes: Planes
    sites: Sequence[Site]
    options: EvaluationOptions
    noise_scan: Array | None = None

    def __post_init__(self) -> None:
        if not 1 <= len(self.sites) <= MOST_LESIONS:
            raise InputError(f"Place from 1 to {MOST_LESIONS} lesions; there are {len(self.sites)}.")

    @cached_property
    def _scale(self) -> Scale | None:
        """That of a CT scan which is not in HU."""
        settings = self.options.settings
        if isinstance(settings, CtSettings) and settings.not_hu:
            return scale_of(self.data, "The volume", settings.air, settings.water)
        return None

    def experiments(self) -> tuple[Sequence["Experiment"], dict[str, str]]:
        if self.modality == "CT":
            from taskdenoise.evaluation.ct_sweep import ct_experiments

            if scale := self._scale:
                plain = replace(cast(CtSettings, self.options.settings), not_hu=False, air=None, water=None)
                sites, options = sites_in_hu(self.sites, scale), replace(self.options, settings=plain)
                return ct_experiments(scale.to_hu(self.data), self.planes, sites, options)
            return ct_experiments(self.data, self.planes, self.sites, self.options)
        from taskdenoise.evaluation.mri_sweep import mri_experiments

        return mri_experiments(Scan(self.data, self.planes, "The scan", self.noise_scan), self.sites, self.options)

    def rounds(self, progress: Progress | None = None) -> Iterator[Evaluation]:
        """Yield the results as they fill in; the last is complete."""
        from taskdenoise.evaluation.sweep import sweep

        experiments, hashes = self.experiments()
        evaluation = Evaluation(self.modality, self.options.recorded(self.modality), hashes)
        rounds, scale = sweep(evaluation, experiments, self.options, progress), self._scale
        return (in_own_units(found, scale) for found in rounds) if scale else rounds

    def run(self, progress: Progress | None = None) -> Evaluation:
        *_, complete = self.rounds(progress)
        return complete
