"""What SNACDLLogic does."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from taskdenoise import pipeline
from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import Planes
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.interface import Analysis, Scan, are_joint, load_denoiser
from taskdenoise.denoisers.settings import MRI_MODELS, MriSettings
from taskdenoise.io.coil_sets import CoilSet, read_coil_sets
from taskdenoise.io.raw import ArrayHints
from taskdenoise.mri.sources import with_phase, without_phase
from taskdenoise.mri.supplied_noise import level_map, with_known_noise
from taskdenoise.scene import Node, series
from taskdenoise.scene.coil_data import add_coil_sets, coil_count, mri_volumes, whitened_combination
from taskdenoise.scene.freshness import COMPANIONS, Companions
from taskdenoise.scene.outputs import (
    ROLES,
    check_outputs,
    fill_like,
    find_output,
    keep,
    noting,
    output_node,
    store_outputs,
)
from taskdenoise.scene.sequences import at_same_time, frames_of, is_sequence, proxy_of, sequence_behind
from taskdenoise.scene.views import NOISE_MAP
from taskdenoise.scene.volumes import volume_of

FLOOR, JOINT = "NoiseFloorGiven", "Joint"
_SAMPLE = "Low-field abdomen"


def phase_of(phase: Node, node: Node, shown: Volume) -> Array:
    volume = volume_of(at_same_time(phase, node))
    if not shown.lies_on(volume):
        raise InputError(f"{volume.name} does not cover the same voxels as {shown.name}. Choose its own phase image.")
    return volume.voxels


def companions(node: Node | None, phase: Node | None, *of_noise: Node | None) -> Companions:
    """Take them in the order of `COMPANIONS`. Return those that are given, and that the node has a use for."""
    given = (None if coil_count(node) else phase or series.own_phase(node), *of_noise)
    return {name: each for name, each in zip(COMPANIONS, given, strict=False) if each}


def with_given_noise(frames: list[Volume], given: Companions, floor: float | None) -> list[Volume]:
    """A noise scan may be a frame of a sequence, and all its frames then count."""
    level, alone, mask = (given.get(name) for name in COMPANIONS[1:])
    return with_known_noise(
        frames,
        level_map=level and [volume_of(level)],
        noise_scan=alone and [volume_of(frame) for frame in frames_of(sequence_behind(alone) or alone)],
        mask=mask and [volume_of(mask, may_be_labels=True)],
        floor=floor,
    )


def store_noise_map(source: Node, level: Array, given: Companions) -> Node:
    if (earlier := find_output(source, NOISE_MAP)) and earlier in given.values():
        keep(earlier)
    node, top = output_node(source, NOISE_MAP), float(level.max()) or 1.0
    fill_like(node, source, [np.ascontiguousarray(level)], NOISE_MAP, (top, top / 2))
    return node


def mri_data(node: Node, given: Companions) -> tuple[Volume, Volume]:
    """As `mri_volumes`, joined with a phase if the node has nothing better."""
    shown, data = mri_volumes(node)
    if "Phase" in given and not np.iscomplexobj(data.voxels):
        data = replace(data, voxels=with_phase(shown.voxels, phase_of(given["Phase"], node, shown), shown.name))
    return shown, data


def analysis_of(node: Node, given: Companions, settings: MriSettings) -> tuple[Analysis, Planes]:
    """For a series, it is that of the first frame."""
    scans = _scans(series.frames_of_diffusion(node) if series.is_diffusion(node) else node, given, None)[1]
    return next(load_denoiser(settings).analyse(scans, settings)), scans[0].planes


def noise_map(node: Node, given: Companions, settings: MriSettings) -> Node:
    analysis, planes = analysis_of(node, given, settings)
    return store_noise_map(
        proxy_of(node) if is_sequence(node) else node, level_map(analysis.noise_model(settings), planes), given
    )


def load_raw(path: Path | None, hints: ArrayHints) -> Node:
    node = add_loaded(read_coil_sets(path, hints), path)
    return sequence_behind(node) or node


def add_loaded(found: Sequence[CoilSet], path: Path | None) -> Node:
    """Add what was read from a file, or the sample, and return the first volume to look at."""
    name = (path.parent.name if found[0].files else Path(path.name.removesuffix(".gz")).stem) if path else _SAMPLE
    return series.add_series(found[0], name) if found[0].magnitude.ndim == 4 else add_coil_sets(found, name)[0]


def denoise(
    node: Node,
    settings: MriSettings,
    given: Companions,
    outputs: tuple[Node | None, Node | None],
    progress: Progress | None,
    floor: float | None = None,
) -> tuple[Node, Node]:
    if series.is_diffusion(node):
        made_for = denoise(series.frames_of_diffusion(node), settings, given, outputs, progress, floor)
        result, residual = map(series.as_diffusion, made_for, ROLES)
        return result, residual
    frames, scans = _scans(node, given, floor)
    check_outputs(node, outputs)
    denoised = pipeline.denoise(scans, settings, progress)
    results = (without_phase(frame.result) for frame in denoised.frames)
    made = [
        (result, np.subtract(shown.voxels, result, dtype=np.float32))
        for shown, result in zip(frames, results, strict=True)
    ]
    provenance = noting(
        denoised.provenance, {FLOOR: scans[0].known_noise.floor, JOINT: are_joint(scans, settings) or None}
    )
    return store_outputs(node, made, provenance, outputs, companions=given)


def _scans(node: Node, given: Companions, floor: float | None) -> tuple[list[Volume], list[Scan]]:
    """Return each frame as the user sees it, and as it is denoised."""
    shown, data = zip(*(mri_data(frame, given) for frame in frames_of(node)), strict=True)
    frames = zip(with_given_noise(list(data), given, floor), frames_of(node), strict=True)
    return list(shown), [Scan.of(volume, whitened_combination(frame)) for volume, frame in frames]


def coil_scans(nodes: Sequence[Node] | None = None) -> list[Scan]:
    """Return the coils of these volumes, or of all in the scene that have coil data."""
    chosen = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") if nodes is None else nodes
    found = [mri_volumes(node)[1] for node in chosen if coil_count(node) > 1]
    if not found or (nodes is not None and len(found) < len(nodes)):
        raise InputError("Adapting needs volumes with data from several coils. Load raw data first.")
    return [Scan.of(data) for data in found]


def models_folder() -> Path:
    return Path(slicer.app.slicerUserSettingsFilePath).parent / "TaskDenoise" / "models"


def model_names() -> list[str]:
    return sorted(path.stem for path in models_folder().glob("*.safetensors"))


def chosen_model(model: str | None) -> dict[str, Any]:
    """Return the settings that choose a shipped model, an adapted one or a weights file."""
    return {"model": model} if model in MRI_MODELS else {"weights": model_path(model)}


def model_path(model: str | None) -> str | None:
    """Take the name of an adapted model, the path of a weights file, or nothing for the shipped model."""
    if not model or model.endswith(".safetensors"):
        return model or None
    if model not in model_names():
        raise InputError(f'There is no model "{model}" in "{models_folder()}". Copy it there, or choose another.')
    return str(models_folder() / f"{model}.safetensors")
