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
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.interface import Scan, load_denoiser
from taskdenoise.denoisers.settings import MRI_MODELS, MriSettings
from taskdenoise.io.coil_sets import CoilSet, read_coil_sets
from taskdenoise.io.raw import ArrayHints
from taskdenoise.mri.sources import with_phase, without_phase
from taskdenoise.scene import Node, series
from taskdenoise.scene.coil_data import add_coil_sets, coil_count, mri_volumes, whitened_combination
from taskdenoise.scene.freshness import Companions
from taskdenoise.scene.outputs import ROLES, check_outputs, store_outputs
from taskdenoise.scene.sequences import at_same_time, frames_of, sequence_behind
from taskdenoise.scene.volumes import volume_of

_SAMPLE = "Low-field abdomen"


def phase_of(phase: Node, node: Node, shown: Volume) -> Array:
    volume = volume_of(at_same_time(phase, node))
    if not shown.lies_on(volume):
        raise InputError(f"{volume.name} does not cover the same voxels as {shown.name}. Choose its own phase image.")
    return volume.voxels


def companions(node: Node | None, phase: Node | None) -> Companions:
    """Return those that are given, and that the node has a use for."""
    given = {"Phase": None if coil_count(node) else phase or series.own_phase(node)}
    return {name: each for name, each in given.items() if each}


def mri_data(node: Node, given: Companions) -> tuple[Volume, Volume]:
    """As `mri_volumes`, joined with a phase if the node has nothing better."""
    shown, data = mri_volumes(node)
    if "Phase" in given and not np.iscomplexobj(data.voxels):
        data = replace(data, voxels=with_phase(shown.voxels, phase_of(given["Phase"], node, shown), shown.name))
    return shown, data


def estimate_noise(node: Node, given: Companions, settings: MriSettings) -> dict[str, Any]:
    scan = Scan.of(mri_data(node, given)[1], whitened_combination(node))
    (analysis,) = load_denoiser(settings).analyse([scan], settings)
    return analysis.summary()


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
) -> tuple[Node, Node]:
    if series.is_diffusion(node):
        made_for = denoise(series.frames_of_diffusion(node), settings, given, outputs, progress)
        result, residual = map(series.as_diffusion, made_for, ROLES)
        return result, residual
    frames = [(*mri_data(frame, given), whitened_combination(frame)) for frame in frames_of(node)]
    check_outputs(node, outputs)
    denoised = pipeline.denoise([Scan.of(data, whitened) for _, data, whitened in frames], settings, progress)
    results = (without_phase(frame.result) for frame in denoised.frames)
    made = [
        (result, np.subtract(shown.voxels, result, dtype=np.float32))
        for (shown, *_), result in zip(frames, results, strict=True)
    ]
    return store_outputs(node, made, denoised.provenance, outputs, companions=given)


def coil_scans(nodes: Sequence[Node] | None = None) -> list[tuple[Array, Array | None]]:
    """Return the coils and noise scan of these volumes, or of all in the scene that have coil data."""
    chosen = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") if nodes is None else nodes
    found = [mri_volumes(node)[1] for node in chosen if coil_count(node) > 1]
    if not found or (nodes is not None and len(found) < len(nodes)):
        raise InputError("Adapting needs volumes with data from several coils. Load raw data first.")
    return [(data.voxels, data.noise_scan) for data in found]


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
