"""The evaluation for plain Python. Arrays are [z, y, x], and inputs are never changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.blas import one_blas_thread
from taskdenoise.core.errors import InputError
from taskdenoise.core.fingerprints import is_result
from taskdenoise.core.planes import choose_planes
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.settings import SETTINGS
from taskdenoise.evaluation import exchange
from taskdenoise.evaluation.lesions import Lesion
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.originals import refuse_output
from taskdenoise.evaluation.peers import Compared
from taskdenoise.evaluation.results import Evaluation
from taskdenoise.evaluation.sites import sampled
from taskdenoise.evaluation.study import Study
from taskdenoise.pipeline import checked

_CT_KEYWORDS = ("assume_hu", "not_hu", "air", "water", "photons")


@one_blas_thread()
def evaluate(
    image: ArrayLike,
    spacing_mm: Sequence[float],
    lesions: Sequence[Lesion | Mapping[str, Any] | Sequence[int]],
    compare: Mapping[str, Compared] | Sequence[Compared] = (),
    *,
    doses: Sequence[float] = (),
    ctdi_vol_mgy: float | None = None,
    modality: str | None = None,
    directions: Array | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Measure how well simulated lesions can be detected in a scan, with and without denoising.

        found = td.evaluate(hu, (2.5, 0.7, 0.7), [(40, 250, 160)], compare={"theirs": function})
        print(found)

    Args:
        image: A scan that has not been denoised: [z, y, x] or [y, x], or complex MR as [coil, z, y, x].
        spacing_mm: The distance between voxels along each axis.
        lesions: Each is a `Lesion`, a dict of its fields, or a voxel (z, y, x) for a low-contrast one.
        compare: Other denoisers by name. Each is a `function(volume, spacing_mm)` that returns a volume of the same
            shape, or "median" or "diffusion" for Slicer's filters. A list takes their own names.
        doses: Percentages of this scan's dose, such as (20, 50, 200), for d' against dose and the dose saved.
        ctdi_vol_mgy: The scan's CTDIvol, to give those doses in mGy too.
        modality: "CT" or "MR". By default, a scan is MR if it is complex or never negative.
        directions: As for `denoise_ct`.
        progress: Called with the steps done and their total. An exception from it stops the job.
        options: `observer` ("npw", "npwe" or "cho"), `realisations` (200), `seed`, and `assume_original` to accept
            noise that looks denoised. For CT, `sigmas`, `redcnn`, and `photons` with `filter_name`. For MR,
            `noise_factors`. Also the settings of `denoise_ct` or `denoise_mri`, such as `look` and `strength`.

    Returns:
        An `Evaluation`.
    """
    keywords = {"compare": compare, "doses": doses, **options}
    study = study_of(image, spacing_mm, lesions, modality, directions, keywords)
    return replace(study, ctdi_vol_mgy=ctdi_vol_mgy).run(progress)


@one_blas_thread()
def contrast_detail(
    image: ArrayLike,
    spacing_mm: Sequence[float],
    at: Sequence[int] | None = None,
    compare: Mapping[str, Compared] | Sequence[Compared] = (),
    *,
    modality: str | None = None,
    directions: Array | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Find the faintest lesion of each size that can be detected at one place, with and without denoising.

        print(td.contrast_detail(hu, (2.5, 0.7, 0.7)).map.verdict)

    Args:
        image: As for `evaluate`.
        spacing_mm: The distance between voxels along each axis.
        at: A voxel (z, y, x). By default, even tissue in the middle slice.
        compare: As for `evaluate`.
        modality: As for `evaluate`.
        directions: As for `denoise_ct`.
        progress: Called with the steps done and their total. An exception from it stops the job.
        options: As for `evaluate`.

    Returns:
        An `Evaluation` whose `map` has a `verdict`, and `thresholds` for each size and method.
    """
    keywords = {"compare": compare, **options}
    return study_of(image, spacing_mm, [], modality, directions, keywords, "auto" if at is None else at).run(progress)


def write_trials(
    image: ArrayLike,
    spacing_mm: Sequence[float],
    lesions: Sequence[Lesion | Mapping[str, Any] | Sequence[int]],
    folder: Path | str,
    *,
    file_format: str = "nrrd",
    modality: str | None = None,
    directions: Array | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> None:
    """Write scans with and without lesions, for a denoiser that cannot be called. `score_trials` scores its results.

    Args:
        image: As for `evaluate`.
        spacing_mm: The distance between voxels along each axis.
        lesions: As for `evaluate`.
        folder: A new or empty one. Denoise every scan in its `scans` with the same settings, and keep their names.
        file_format: "nrrd", "nii.gz", "mha" or "dicom".
        modality: As for `evaluate`.
        directions: As for `denoise_ct`.
        progress: Called with the steps done and their total. An exception from it stops the job.
        options: As for `evaluate`, with `doses`.
    """
    study = study_of(image, spacing_mm, lesions, modality, directions, options)
    exchange.write_trials(study, folder, file_format, progress)


def sample_lesions(
    mask: ArrayLike,
    spacing_mm: Sequence[float],
    count: int,
    kinds: Sequence[str | Mapping[str, Any]] = ("low-contrast",),
    *,
    directions: Array | None = None,
    seed: int = 0,
) -> list[Lesion]:
    """Place lesions at random in a segment, for `evaluate`.

        lesions = td.sample_lesions(labels == 1, spacing_mm, 5, ["calcification", {"kind": "sphere", "contrast": -15}])

    Args:
        mask: [z, y, x], true in the segment. Within its slice, each lesion lies wholly inside.
        spacing_mm: The distance between voxels along each axis.
        count: The number of sites.
        kinds: Every site gets each of these: a kind's name, or a dict of a `Lesion`'s fields.
        directions: As for `denoise_ct`.
        seed: Fixes the sites.

    Returns:
        A `Lesion` for each site and kind.
    """
    inside, spacing = _as_volume(np.asarray(mask), spacing_mm)
    fields = [{"kind": kind} if isinstance(kind, str) else kind for kind in kinds]
    templates = [_lesion({"at": (0, 0, 0), **each}, 1) for each in fields]
    return sampled(inside, choose_planes(inside.shape, spacing, directions), count, templates, seed)


def study_of(
    image: ArrayLike,
    spacing_mm: Sequence[float],
    lesions: Any,
    modality: str | None,
    directions: Array | None,
    keywords: dict[str, Any],
    map_at: Any = None,
) -> Study:
    voxels, spacing = _as_volume(np.asarray(image), spacing_mm)
    modality = _modality(voxels, modality, keywords)
    options = EvaluationOptions.of(modality, **keywords)
    assert options.settings
    steps = (np.eye(3)[::-1] if directions is None else np.asarray(directions)) * np.array(spacing)[:, None]
    volume = checked(Volume(voxels, steps, np.zeros(3), "The image"), options.settings)
    if is_result(voxels) and not options.assume_original:
        refuse_output(volume.name)
    is_one = isinstance(lesions, Lesion | Mapping) or (len(lesions) and np.isscalar(lesions[0]))
    placed = [_lesion(each, k) for k, each in enumerate([lesions] if is_one else lesions, 1)]
    if np.ndim(image) == 2:
        placed = [replace(each, at=(0, *each.at)[-3:]) for each in placed]
        map_at = map_at if map_at is None or isinstance(map_at, str) else (0, *map_at)[-3:]
    return Study.of(volume, placed, options, map_at)


def _as_volume(values: Array, spacing_mm: Sequence[float]) -> tuple[Array, Sequence[float]]:
    if values.ndim not in (2, 3) and not (values.ndim == 4 and np.iscomplexobj(values)):
        raise InputError(f"Give a [z, y, x] volume, a slice or complex coil images, not the shape {values.shape}.")
    volume = values[None] if values.ndim == 2 else values
    spacing = (1.0, *spacing_mm) if values.ndim == 2 and np.shape(spacing_mm) == (2,) else spacing_mm
    choose_planes(volume.shape[-3:], spacing)  # which refuses a bad spacing
    return volume, spacing


def _modality(voxels: Array, given: str | None, keywords: Mapping[str, Any]) -> str:
    if given is None:
        is_declared = any(keywords.get(name) not in (None, False) for name in _CT_KEYWORDS)
        return "CT" if is_declared or (voxels.dtype.kind in "if" and np.nanmin(voxels) < 0) else "MR"
    if (modality := str(given).upper().replace("MRI", "MR")) not in SETTINGS:
        raise InputError(f'The modality must be "CT" or "MR", not {given!r}.')
    return modality


def _lesion(given: Any, number: int) -> Lesion:
    if isinstance(given, Lesion):
        return given
    fields = dict(given) if isinstance(given, Mapping) else {"at": given}
    try:
        return Lesion(**{"name": f"{fields.get('kind', 'low-contrast')} {number}", **fields})
    except TypeError as error:
        raise InputError(f"Lesion {number} needs `at`, and may have only the fields of a Lesion: {error}.") from None
