"""Evaluating CT that is not in Hounsfield units. The experiments run in HU, and report in the scan's own units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.ct.other_units import Scale
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.denoisers.supplied import SuppliedDenoiser
from taskdenoise.evaluation.findings import ContrastDetail
from taskdenoise.evaluation.lesions import Site
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.peers import Compared, function_of
from taskdenoise.evaluation.results import Evaluation, LesionResult

_FACTS = ("contrast", "scan_noise", "simulated_noise")
_SQUARED = ("bias_squared", "variance", "total_error")


def sites_in_hu(sites: Sequence[Site], scale: Scale) -> list[Site]:
    contrasts = (site.lesion.contrast and site.lesion.contrast / scale.units_a_hu for site in sites)
    return [replace(site, lesion=replace(site.lesion, contrast=hu)) for site, hu in zip(sites, contrasts, strict=True)]


def options_in_hu(options: EvaluationOptions, scale: Scale) -> EvaluationOptions:
    settings = replace(cast(CtSettings, options.settings), not_hu=False, air=None, water=None)
    compare = {name: _taking_hu(name, each, scale) for name, each in options.compared.items()}
    return replace(options, settings=settings, compare=compare)


def from_hu(hu: Array, scale: Scale) -> Array:
    return np.asarray(hu * np.float32(scale.units_a_hu) + np.float32(scale.water))


def _taking_hu(name: str, compared: Compared, scale: Scale) -> Compared:
    """A user's function still sees the scan's own units. Slicer's filters work alike in any."""
    function = function_of(compared)
    if isinstance(function, str):
        return function

    def converted(hu: Array, spacing_mm: tuple[float, ...]) -> Array:
        own = from_hu(hu, scale)
        return np.asarray(hu + (SuppliedDenoiser(name, function).apply(own, spacing_mm) - own) / scale.units_a_hu)

    return converted


def in_own_units(evaluation: Evaluation, scale: Scale) -> Evaluation:
    return replace(
        evaluation,
        settings=evaluation.settings | {"air": scale.air, "water": scale.water},
        lesions=[_scaled(each, scale) for each in evaluation.lesions],
        map=evaluation.map and _scaled_map(evaluation.map, scale),
    )


def facts_in_own_units(facts: dict[str, Any], scale: Scale) -> dict[str, Any]:
    return facts | {key: facts[key] * scale.units_a_hu for key in _FACTS if key in facts} | {"unit": "the scan's own"}


def _scaled(result: LesionResult, scale: Scale) -> LesionResult:
    size, pictures = scale.units_a_hu, result.pictures
    return replace(
        result,
        facts=facts_in_own_units(result.facts, scale),
        rows=[replace(row, **{key: getattr(row, key) * size**2 for key in _SQUARED}) for row in result.rows],
        noise_spectra={key: [power * size**2 for power in curve] for key, curve in result.noise_spectra.items()},
        pictures=pictures and replace(pictures, window=[hu * size + scale.water for hu in pictures.window]),
    )


def _scaled_map(found: ContrastDetail, scale: Scale) -> ContrastDetail:
    size = scale.units_a_hu
    return replace(
        found,
        facts=facts_in_own_units(found.facts, scale) | {"tissue": found.facts["tissue"] * size + scale.water},
        thresholds=[
            replace(t, contrast=t.contrast * size, low=t.low * size, high=t.high * size) for t in found.thresholds
        ],
    )
