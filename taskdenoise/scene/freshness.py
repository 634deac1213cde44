"""Whether an output still describes its inputs."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np
import slicer

from taskdenoise.core.resources import shipped_file
from taskdenoise.denoisers.settings import Settings
from taskdenoise.scene import Node, sequences
from taskdenoise.scene.coil_data import coils_behind
from taskdenoise.scene.digests import digest, lie_together

INPUT = "TaskDenoise.Input"
_PHASE, _DIGEST = "TaskDenoise.Phase", "TaskDenoise.InputDigest"


def volumes_read(source: Node, phase: Node | None) -> list[Node]:
    """Return every volume that denoising a volume or a sequence reads."""
    nodes = [source, phase and ((sequences.is_sequence(source) and sequences.sequence_behind(phase)) or phase)]
    return [frame for node in (*nodes, coils_behind(source)) if node for frame in sequences.frames_of(node)]


def note_inputs(output: Node, source: Node, phase: Node | None) -> None:
    with slicer.util.NodeModify(output):
        output.SetNodeReferenceID(INPUT, source.GetID())
        output.SetNodeReferenceID(_PHASE, phase and phase.GetID())
        output.SetAttribute(_DIGEST, digest(volumes_read(source, phase)))


def is_made_from(output: Node, source: Node, phase: Node | None) -> bool:
    """Whether these are the output's inputs, and hold what they held then."""
    same_nodes = output.GetNodeReference(INPUT) is source and output.GetNodeReference(_PHASE) is phase
    return same_nodes and output.GetAttribute(_DIGEST) == digest(volumes_read(source, phase))


def are_current(result: Node, residual: Node, source: Node, phase: Node | None) -> bool:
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
                note_inputs(node, source, node.GetNodeReference(_PHASE))
    return is_made_from(result, source, phase) and is_made_from(residual, source, phase)


def weights_sha256(settings: Settings) -> str:
    """Return the hash of the weights that these settings would load, or nothing if there is no such file."""
    path = Path(settings.weights or shipped_file("weights", f"{settings.model}.safetensors"))
    return _hash_of_file(path, path.stat().st_mtime_ns) if path.is_file() else ""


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
