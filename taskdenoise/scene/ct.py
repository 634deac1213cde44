"""What SigmaDenoiseLogic does."""

from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Progress
from taskdenoise.core.volume import Volume
from taskdenoise.ct.settings import CtSettings
from taskdenoise.io.ct_reading import checked_ct
from taskdenoise.scene import Node, marks
from taskdenoise.scene.outputs import check_outputs, store_outputs
from taskdenoise.scene.sequences import frames_of
from taskdenoise.scene.volumes import add_volume, set_window, volume_of


def ct_volume(node: Node, assume_hu: bool = False) -> Volume:
    return checked_ct(volume_of(node), assume_hu=assume_hu)


def denoise(
    node: Node,
    settings: CtSettings,
    *,
    outputs: tuple[Node | None, Node | None],
    assume_hu: bool,
    weights: Path | str | None,
    device: str,
    progress: Progress | None,
) -> tuple[Node, Node]:
    volumes = [ct_volume(frame, assume_hu) for frame in frames_of(node)]
    check_outputs(node, outputs)
    from taskdenoise.ct.denoise import CtDenoiser

    denoiser, made = CtDenoiser(settings.model, weights, device), []
    for volume in volumes:
        result = denoiser.denoise(volume.voxels, volume.planes, settings, volume.name, progress)
        made.append((result, np.subtract(volume.voxels, result, dtype=np.float32)))
    return store_outputs(node, made, settings.provenance(denoiser.runner.weights_sha256), outputs)


def mark_unstable(node: Node, position: tuple[float, ...], assume_hu: bool, device: str) -> Node:
    volume = ct_volume(node, assume_hu)
    index = marks.slice_at(node, volume, position)
    from taskdenoise.ct.denoise import CtDenoiser
    from taskdenoise.evaluation.stability import stability

    found = stability(CtDenoiser(device=device), marks.stack_at(volume, index), volume.planes.pixel_mm)
    return marks.store_marks(node, volume, index, np.flatnonzero(found.distrusted))


def load_sample() -> Node:
    from taskdenoise.io.samples import HEAD_WINDOW, low_dose_head

    node = add_volume(low_dose_head(), "Low-dose head")
    set_window(node, *HEAD_WINDOW)
    return node
