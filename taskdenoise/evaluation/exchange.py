"""Scans with and without lesions for a denoiser that cannot be called, and scoring them when they come back.

Scoring needs no torch: our own results are kept in the folder, beside the truth.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import batched, count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
from scipy import ndimage

from taskdenoise import __version__
from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.errors import InputError
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.staging import check_destinations, check_new_folder, staged
from taskdenoise.core.volume import Volume
from taskdenoise.ct.other_units import Scale
from taskdenoise.evaluation.measures import Calibration
from taskdenoise.evaluation.other_units import from_hu, in_own_units
from taskdenoise.evaluation.peers import check_name
from taskdenoise.evaluation.place import Run
from taskdenoise.evaluation.results import Evaluation, LesionResult
from taskdenoise.evaluation.sheets import Realised, cut, realise_all, sheets_for
from taskdenoise.evaluation.study import Study
from taskdenoise.evaluation.tally import Tally
from taskdenoise.io.dicom_writer import new_uid, write_dicom_series
from taskdenoise.io.reading import read_volume
from taskdenoise.io.volume_files import is_volume_file, write_volume_file

if TYPE_CHECKING:
    from taskdenoise.evaluation.sweep import Experiment

FORMAT_VERSION = 1
FORMATS = ("nrrd", "nii.gz", "mha", "dicom")
_SCANS, _MANIFEST, _TRUTH = "scans", "trials.json", "truth.npz"
_VERSIONS = ("with", "without")
_SHEETS = 4  # to a scan, two by two, which makes it about as large as a CT slice
_LEAST_LIKENESS = 0.15


def write_trials(study: Study, folder: Path | str, file_format: str = "nrrd", progress: Progress | None = None) -> None:
    if file_format not in FORMATS:
        raise InputError(f"The format must be one of {', '.join(FORMATS)}, not {file_format!r}.")
    check_destinations([folder := Path(folder)], [])
    check_new_folder(folder)
    study = replace(study, map_site=None, options=replace(study.options, compare=(), redcnn=False))
    scans = -(-sheets_for(study.options.realisations) // _SHEETS)
    total, done = scans * _SHEETS * sum(len(each.factors) for each in study.experiments), count(1)

    def tick(*_: int) -> None:
        if progress:
            progress(next(done), total)

    with staged(folder) as draft:
        (draft / _SCANS).mkdir(parents=True)
        writer = _Writer(study, draft / _SCANS, file_format, scans, tick)
        lesions = [writer.lesion(number, each) for number, each in enumerate(study.experiments, 1)]
        np.savez(draft / _TRUTH, **writer.truth)
        manifest = {"format": FORMAT_VERSION, "version": __version__, "evaluation": study.unfilled().to_json()}
        manifest |= {"scale": study.scale and [study.scale.air, study.scale.water], "lesions": lesions}
        (draft / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


class _Writer:
    def __init__(self, study: Study, folder: Path, file_format: str, scans: int, tick: Progress) -> None:
        self._study, self._folder, self._format, self._scans, self._tick = study, folder, file_format, scans, tick
        self._study_uid = new_uid()
        self.truth: dict[str, Any] = {}

    def lesion(self, number: int, experiment: "Experiment") -> dict[str, Any]:
        """Write a lesion's scans, and return its part of the manifest."""
        place, sheets, runs = experiment.place, experiment.sheets, []
        for factor in experiment.factors:
            stem, run, numbers = f"lesion-{number}_dose-{100 / factor**2:g}", Run(factor), range(self._scans * _SHEETS)
            parts = realise_all([(sheets, k, run) for k in numbers], self._tick)
            realised = Realised.joined(parts, self._study.options.realisations)
            makers, keys = place.finished(realised.tiles, run), [place.key(m, factor) for m in ("none", place.method)]
            self.truth |= {f"{stem} {key[0]}": makers[key]() for key in keys}
            for scan, chosen in enumerate(batched(numbers, _SHEETS), 1):
                a, b, c, d = (place.shown(sheets.volumes(k, factor)[0]) for k in chosen)
                for version, voxels in zip(_VERSIONS, np.block([[a, b], [c, d]]), strict=True):
                    self._write(f"{stem}_scan-{scan}_{version}", voxels)
            runs.append({"stem": stem, "factor": factor, "keys": keys})
        tally = experiment.new_tally(realised.noise)
        self.truth |= {f"{number} background": tally.background, f"{number} lesion": tally.lesion}
        self.truth[f"{number} pull"] = tally.calibration.pull
        known = {"calibration": tally.calibration.scale, "pixel_mm": tally.pixel_mm, "middle": place.middle}
        return known | {"shape": voxels.shape, "scans": self._scans, "runs": runs}

    def _write(self, name: str, voxels: Array) -> None:
        study, made = self._study, Provenance("none", "")
        steps = np.eye(3)[::-1] * np.array(study.planes.spacing_mm)[:, None]
        voxels = from_hu(voxels, study.scale) if study.scale else voxels
        volume = Volume(voxels, steps, np.zeros(3), name, study.modality, unit="US" * bool(study.scale))
        if self._format == "dicom":
            write_dicom_series([volume], self._folder / name, made, "simulated", self._study_uid)
        else:
            write_volume_file([volume], self._folder / f"{name}.{self._format}")


def score_trials(
    folder: Path | str, returned: Mapping[str, Path | str], progress: Progress | None = None
) -> Evaluation:
    """Score the scans of `write_trials` once other denoisers have been run on them.

        found = td.score_trials("trials", {"vendor": "vendor_results"})

    Args:
        folder: What `write_trials` wrote.
        returned: For each denoiser's name, the folder of its results. Each is a volume file or a DICOM folder whose
            name holds that of its scan, on the same voxels and in the same units.
        progress: Called with the steps done and their total. An exception from it stops the job.

    Returns:
        An `Evaluation`, in which those denoisers stand beside ours and beside none.
    """
    if not (isinstance(returned, Mapping) and returned):
        raise InputError("Give the name of each denoiser with the folder of its results.")
    for name in returned:
        check_name(name)
    manifest, truth = _opened(Path(folder))
    evaluation, scale = Evaluation.from_json(manifest["evaluation"]), manifest["scale"] and Scale(*manifest["scale"])
    evaluation.settings["compare"], lesions = list(returned), manifest["lesions"]
    for number, (result, stored) in enumerate(zip(evaluation.lesions, lesions, strict=True), 1):
        result.compared = list(returned)
        tally = _tally(
            result, stored, [truth[f"{number} {part}"] for part in ("background", "lesion", "pull")], evaluation
        )
        for run in stored["runs"]:
            (_, level), factor = run["keys"][0], run["factor"]
            images = {(method, at): truth[f"{run['stem']} {method}"] for method, at in run["keys"]}
            for name, path in returned.items():
                images[name, level] = _returned(Path(path), run["stem"], stored, images["none", level], scale)
            for key, pairs in images.items():
                tally.add(key, factor, pairs, is_listed=factor == 1, is_applied=True)
        result.level = stored["runs"][0]["keys"][1][1]
        tally.fill(result, evaluation.settings["doses"], has_sigma=False)
        if progress:
            progress(number, len(lesions))
    evaluation.is_complete = True
    return in_own_units(evaluation, scale) if scale else evaluation


def _tally(result: LesionResult, stored: dict[str, Any], arrays: list[Array], evaluation: Evaluation) -> Tally:
    background, lesion, pull = arrays
    calibration = Calibration(stored["calibration"], pull, result.facts["noise_uncertainty"])
    return Tally(background, lesion, stored["pixel_mm"], evaluation.settings["observer"], {len(pull): calibration})


def _opened(folder: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["format"] == FORMAT_VERSION:
            with np.load(folder / _TRUTH) as truth:
                return manifest, dict(truth)
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(
            f'"{folder}" needs the {_MANIFEST} and {_TRUTH} that were written with the scans, unchanged ({error}).'
        ) from error
    raise InputError(f'The scans in "{folder}" have format {manifest["format"]}. Update TaskDenoise to score them.')


def _returned(folder: Path, stem: str, stored: dict[str, Any], given: Array, scale: Scale | None) -> Array:
    """Return [n, 2, y, x] tiles like `given`, which are those that were written."""
    versions = []
    for version, written in zip(_VERSIONS, given.swapaxes(0, 1), strict=True):
        tiles: list[Array] = []
        for scan in range(1, stored["scans"] + 1):
            path = _find(folder, f"{stem}_scan-{scan}_{version}")
            found = np.concatenate(list(map(cut, _quarters(_scored_slice(path, stored)))))[: len(written) - len(tiles)]
            found = scale.to_hu(found) if scale else found
            _check_came_from(found, written[len(tiles) :][: len(found)], path)
            tiles.extend(found)
        versions.append(tiles)
    return np.stack(versions, 1)


def _find(folder: Path, name: str) -> Path:
    """A tool may add to a name, or change its format."""
    if not folder.is_dir():
        raise InputError(f'"{folder}" is not a folder. Name the one that holds the denoised scans.')
    folder = folder / _SCANS if (folder / _SCANS).is_dir() else folder
    named = (path for path in folder.iterdir() if name in path.name and f"{name}out" not in path.name)
    found = [path for path in named if not path.name.startswith(".") and (path.is_dir() or is_volume_file(path))]
    if len(found) != 1:
        raise InputError(f'"{folder}" must hold one result with "{name}" in its name, and has {len(found)}.')
    return found[0]


def _scored_slice(path: Path, stored: dict[str, Any]) -> Array:
    voxels, shape = read_volume(path).voxels, tuple(stored["shape"])
    if voxels.shape != shape:
        raise InputError(f'"{path.name}" has the shape {voxels.shape}, and its scan had {shape}. Do not resample it.')
    image = voxels[stored["middle"]]
    if np.iscomplexobj(image) or not np.isfinite(image).all():
        raise InputError(f'"{path.name}" must hold finite real numbers.')
    return np.asarray(image, np.float32)


def _quarters(image: Array) -> Iterator[Array]:
    return (sheet for half in np.split(image, 2) for sheet in np.split(half, 2, 1))


def _check_came_from(found: Array, written: Array, path: Path) -> None:
    """Any denoiser leaves some of the coarse noise where it was, and keeps the mean."""
    if abs(found.mean() - written.mean()) > written.std():
        raise InputError(
            f'"{path.name}" has a mean of {found.mean():.4g}, and its scan had {written.mean():.4g}. '
            "Save the results in the units of the scans."
        )
    one, other = (ndimage.gaussian_filter(each - each.mean(0), (0, 2, 2)).ravel() for each in (found, written))
    if len(found) > 4 and one.std() > 0.01 * other.std() and np.corrcoef(one, other)[0, 1] < _LEAST_LIKENESS:
        raise InputError(
            f'"{path.name}" was not made from the scan of that name, or its axes were flipped or reordered. '
            "Denoise that scan, and keep its voxels in their order."
        )
