"""Evaluating CT that is not in Hounsfield units. The experiments run in HU, and report in the scan's own units."""

from collections.abc import Sequence
from dataclasses import replace

from taskdenoise.ct.other_units import Scale
from taskdenoise.evaluation.lesions import Site
from taskdenoise.evaluation.results import Evaluation, LesionResult

_FACTS = ("contrast", "scan_noise", "simulated_noise")
_SQUARED = ("bias_squared", "variance", "total_error")


def sites_in_hu(sites: Sequence[Site], scale: Scale) -> list[Site]:
    contrasts = (site.lesion.contrast and site.lesion.contrast / scale.units_a_hu for site in sites)
    return [replace(site, lesion=replace(site.lesion, contrast=hu)) for site, hu in zip(sites, contrasts, strict=True)]


def in_own_units(evaluation: Evaluation, scale: Scale) -> Evaluation:
    settings = evaluation.settings | {"air": scale.air, "water": scale.water}
    return replace(
        evaluation, settings=settings, lesions=[_scaled(one, scale.units_a_hu) for one in evaluation.lesions]
    )


def _scaled(result: LesionResult, size: float) -> LesionResult:
    return replace(
        result,
        facts=result.facts | {key: result.facts[key] * size for key in _FACTS} | {"unit": "the scan's own"},
        rows=[replace(row, **{key: getattr(row, key) * size**2 for key in _SQUARED}) for row in result.rows],
        noise_spectra={key: [power * size**2 for power in curve] for key, curve in result.noise_spectra.items()},
    )
