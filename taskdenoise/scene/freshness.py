"""Whether an output still describes its inputs."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
import slicer

from taskdenoise.core.resources import shipped_file
from taskdenoise.denoisers.settings import Settings
from taskdenoise.scene import Node, sequences
from taskdenoise.scene.coil_data import coils_behind, noise_gain_behind
from taskdenoise.scene.digests import digest, lie_together

INPUT = "TaskDenoise.Input"
_DIGEST = "TaskDenoise.InputDigest"
COMPANIONS = ("Phase", "NoiseMap", "NoiseScan", "NoiseMask")
type Companions = Mapping[str, Node]
"""The volumes that the user gives along with a scan, under those of these names that they have chosen."""


def volumes_read(source: Node, companions: Companions) -> list[Node]:
    """Return every volume that denoising a volume or a sequence reads."""
    phase, noise_map, noise_scan, mask = (companions.get(name) for name in COMPANIONS)
    phases = phase and ((sequences.is_sequence(source) and sequences.sequence_behind(phase)) or phase)
    noise = (noise_map, sequences.sequence_behind(noise_scan) or noise_scan, mask)
    nodes = (source, phases, coils_behind(source), noise_gain_behind(source), *noise)
    return [frame for node in nodes if node for frame in sequences.frames_of(node)]


def note_inputs(output: Node, source: Node, companions: Companions) -> None:
    with slicer.util.NodeModify(output):
        output.SetNodeReferenceID(INPUT, source.GetID())
        for name in COMPANIONS:
            output.SetNodeReferenceID(f"TaskDenoise.{name}", companions[name].GetID() if name in companions else None)
        output.SetAttribute(_DIGEST, digest(volumes_read(source, companions)))


def is_made_from(output: Node, source: Node, companions: Companions) -> bool:
    """Whether these are the output's inputs, and hold what they held then."""
    same_nodes = output.GetNodeReference(INPUT) is source and _companions_of(output) == companions
    return same_nodes and output.GetAttribute(_DIGEST) == digest(volumes_read(source, companions))


def are_current(result: Node, residual: Node, source: Node, companions: Companions) -> bool:
    """Whether both are made from the source as it is now, and lie where it lies."""
    nodes = (source, result, residual)
    if sequences.is_sequence(source) and len({node.GetNumberOfDataNodes() for node in nodes}) > 1:
        return False
    frames = list(zip(*map(sequences.frames_of, nodes), strict=True))
    if not all(lie_together(given, made) for given, *outputs in frames for made in outputs):
        return False
    if not (result.GetAttribute(_DIGEST) or residual.GetAttribute(_DIGEST)):
        # Version 0.5.0 stored no digest. Its outputs are checked once, by their sum.
        for node in (result, residual):
            node.SetAttribute(_DIGEST, "out of date")
        if result.GetNodeReference(INPUT) is source and all(_add_up(*frame) for frame in frames):
            for node in (result, residual):
                note_inputs(node, source, _companions_of(node))
    return is_made_from(result, source, companions) and is_made_from(residual, source, companions)


def weights_sha256(settings: Settings) -> str:
    """Return the hash of the weights that these settings would load, or nothing if there is no such file."""
    path = Path(settings.weights or shipped_file("weights", f"{settings.model}.safetensors"))
    return _hash_of_file(path, path.stat().st_mtime_ns) if path.is_file() else ""


def _companions_of(output: Node) -> Companions:
    return {name: node for name in COMPANIONS if (node := output.GetNodeReference(f"TaskDenoise.{name}"))}


@lru_cache(maxsize=16)
def _hash_of_file(path: Path, _changed_at: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _add_up(given: Node, result: Node, residual: Node) -> bool:
    for voxels, kept, removed in zip(*map(slicer.util.arrayFromVolume, (given, result, residual)), strict=True):
        rounding = 1e-6 * (np.abs(kept) + np.abs(removed))
        if voxels.shape != kept.shape or not np.all(np.abs(kept + removed - voxels) <= rounding):
            return False
    return True
