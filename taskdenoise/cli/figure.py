"""The side-by-side picture of one slice."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from taskdenoise.core.arrays import Array
from taskdenoise.core.planes import Planes
from taskdenoise.core.volume import Volume
from taskdenoise.mri.sources import without_phase


def write_side_by_side(
    path: Path, source: Volume, results: Array, planes: Planes, *, window: tuple[float, float], result_title: str
) -> None:
    """Draw the middle slice of input and result in a (width, level) window, and their difference round zero."""
    slices = [planes.view(voxels)[voxels.shape[planes.axes[0]] // 2] for voxels in (source.voxels, results)]
    image, result = map(without_phase, slices)
    if np.argmax(np.abs(source.directions[planes.axes[1]])) == 2:  # the head goes at the top
        image, result = image[::-1], result[::-1]
    aspect = source.spacing_mm[planes.axes[1]] / source.spacing_mm[planes.axes[2]]
    width, level = window
    residual = image - result
    reach = max(float(np.percentile(np.abs(residual), 99.5)), width / 1000)
    shown = f"window {width:.4g}, level {level:.4g}"
    panels = (
        (f"Input ({shown})", image, level, width / 2),
        (result_title, result, level, width / 2),
        (f"Residual (\N{PLUS-MINUS SIGN}{reach:.3g})", residual, 0, reach),
    )
    shape = np.clip(aspect * image.shape[0] / image.shape[1], 0.3, 2)
    figure = Figure(figsize=(15, 5 * shape + 0.35), dpi=105, layout="constrained")
    for axes, (title, values, centre, half) in zip(figure.subplots(1, 3), panels, strict=True):
        axes.imshow(values, cmap="gray", vmin=centre - half, vmax=centre + half, aspect=aspect)
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path, format="png", metadata={"Software": "TaskDenoise"})
