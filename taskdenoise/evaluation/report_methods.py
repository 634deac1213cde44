"""How an evaluation was made, in sentences that can go into a paper."""

from collections.abc import Iterator
from typing import Any

from taskdenoise.evaluation.presentation import OBSERVER_NAMES, dose_word, method_name
from taskdenoise.evaluation.results import Evaluation

_CONTROLS = {
    "blur": "Plain blur is a Gaussian filter.",
    "median": "The median filter spans 3 x 3 x 3 voxels.",
    "diffusion": "Anisotropic diffusion has Slicer's defaults: five steps of 0.0625, at a conductance of 1.",
}
_OVERRIDES = {
    "noise_level": "The denoiser was told a noise level of {:g}.",
    "slice_thickness_mm": "The slices were taken to be {:g} mm thick.",
    "air": "Air was taken to be {:.4g}.",
    "water": "Water was taken to be {:.4g}.",
}


def subject(evaluation: Evaluation) -> str:
    """Say what "denoising" stands for."""
    settings, (found, *_) = evaluation.settings, _results(evaluation)
    chosen = [f"{settings['look']} look", f"strength {settings['strength']:g}"]
    chosen += [f"sigma {settings['sigma']:g}"] if "sigma" in settings else []
    return f'"Denoising" is {method_name(found.method if found else "")} with the {", ".join(chosen)}.'


def paragraphs(evaluation: Evaluation) -> Iterator[str]:
    yield " ".join(_simulation(evaluation))
    yield " ".join(_scoring(evaluation))


def provenance(evaluation: Evaluation) -> Iterator[str]:
    yield f"TaskDenoise {evaluation.version}, with seed {evaluation.settings['seed']}. SHA-256 of the weights:"
    hashes = evaluation.weights_sha256
    for digest in dict.fromkeys(hashes.values()):
        yield f"{digest} ({', '.join(name for name in hashes if hashes[name] == digest)})"


def _simulation(evaluation: Evaluation) -> Iterator[str]:
    settings = evaluation.settings
    if evaluation.lesions:
        yield "Each lesion was added to a denoised copy of the scan, and given fresh Gaussian noise"
        yield f"{evaluation.lesions[0].realisations} times. Each noise was also used without the lesion."
        if evaluation.modality != "CT":
            yield "Rows at other noise levels or with the other coil combination used a sixth as many, and 32 at least."
    if evaluation.map:
        yield "For the map, spheres of several contrasts were placed in even tissue with the scan's value, and given"
        yield f"fresh Gaussian noise {evaluation.map.realisations} times. The faintest was found by interpolation."
    if photons := settings.get("photons"):
        yield f"The noise was that of {photons:,.0f} photons a ray, with a {settings['filter_name']} filter."
    else:
        yield "The noise had the level and the spectrum that were measured in the scan at that place."
    if any(lesion.doses for lesion in evaluation.lesions):
        word = dose_word(evaluation)
        yield f"Its variance was taken to be inversely proportional to the {word}, with its texture unchanged."
    yield from (text.format(settings[key]) for key, text in _OVERRIDES.items() if settings.get(key) is not None)
    if settings.get("noise_factor", 1) != 1:
        yield f"The noise level that the denoiser was told was multiplied by {settings['noise_factor']:g}."
    if settings.get("assume_original"):
        yield "The check that the scan had not been denoised before was turned off."


def _results(evaluation: Evaluation) -> list[Any]:
    return [*evaluation.lesions, *filter(None, [evaluation.map])]


def _scoring(evaluation: Evaluation) -> Iterator[str]:
    yield f"A {OBSERVER_NAMES[evaluation.settings['observer']]} observer, which knew the lesion's place,"
    yield "scored the slice through its centre. Its template was that method's mean response to the lesion."
    yield "Every method saw the same noise, so the intervals of changes are paired."
    if doubt := max(each.facts.get("noise_uncertainty", 0) for each in _results(evaluation)):
        yield f"Other intervals also allow for the error in measuring the noise, up to {doubt:.0%} of d' (SD)."
    methods = {row.method for row in evaluation.rows} | set(evaluation.map.methods if evaluation.map else ())
    yield from (text for method, text in _CONTROLS.items() if method in methods)
    yield "The observer is a model, and a radiologist may do better or worse."
