"""What SigmaDenoiseLogic does."""

import numpy as np

from taskdenoise import pipeline
from taskdenoise.core.arrays import Progress
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.scene import Node, marks
from taskdenoise.scene.outputs import check_outputs, store_outputs
from taskdenoise.scene.sequences import frames_of
from taskdenoise.scene.volumes import add_volume, set_window, volume_of


def ct_volume(node: Node, settings: CtSettings) -> Volume:
    return pipeline.checked(volume_of(node), settings)


def denoise(
    node: Node, settings: CtSettings, outputs: tuple[Node | None, Node | None], progress: Progress | None
) -> tuple[Node, Node]:
    series = [Scan.of(ct_volume(frame, settings)) for frame in frames_of(node)]
    check_outputs(node, outputs)
    denoised = pipeline.denoise(series, settings, progress)
    made = [(frame.result, np.subtract(frame.input, frame.result, dtype=np.float32)) for frame in denoised.frames]
    return store_outputs(node, made, denoised.provenance, outputs)


def mark_unstable(node: Node, position: tuple[float, ...], settings: CtSettings) -> Node:
    volume = ct_volume(node, settings)
    index = marks.slice_at(node, volume, position)
    from taskdenoise.denoisers.fast import FastDenoiser
    from taskdenoise.evaluation.stability import stability

    found = stability(FastDenoiser(settings), marks.stack_at(volume, index), volume.planes.pixel_mm)
    return marks.store_marks(node, volume, index, np.flatnonzero(found.distrusted))


def load_sample() -> Node:
    from taskdenoise.io.samples import HEAD_WINDOW, low_dose_head

    node = add_volume(low_dose_head(), "Low-dose head")
    set_window(node, *HEAD_WINDOW)
    return node
