"""Noise and mean in uniform soft tissue of real scans, with pictures of each residual."""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from taskdenoise.io.reading import read_all_volumes

REGION = 12


def uniform_regions(hu, count=3):
    """Yield the flattest separate squares of soft tissue in each slice, chosen on the input alone."""
    for z, image in enumerate(hu):
        smooth = ndimage.gaussian_filter(image, 3)
        spread = ndimage.maximum_filter(smooth, REGION + 2) - ndimage.minimum_filter(smooth, REGION + 2)
        spread[(smooth < 0) | (smooth > 120)] = np.inf
        for _ in range(count):
            y, x = np.array(np.unravel_index(spread.argmin(), spread.shape)) - REGION // 2
            if spread.min() < 40 and min(y, x) >= 0:
                yield z, slice(y, y + REGION), slice(x, x + REGION)
            spread[max(0, y - REGION) : y + 2 * REGION, max(0, x - REGION) : x + 2 * REGION] = np.inf


def draw(path, hu, result):
    figure = Figure(figsize=(18, 12), layout="constrained")
    soft, lung, rest = (-160, 240), (-1200, 100), (-100, 100)
    zoom = np.s_[150:350, 80:280]
    panels = [(hu, soft), (result, soft), (hu - result, rest)]
    panels += [(hu[zoom], lung), (result[zoom], lung), ((hu - result)[zoom], rest)]
    for axes, (image, (low, high)) in zip(figure.subplots(2, 3).flat, panels, strict=True):
        axes.imshow(image, cmap="gray", vmin=low, vmax=high)
        axes.set_axis_off()
    figure.savefig(path, dpi=88)


@click.command(help=__doc__)
@click.argument("real", type=FOLDER)
@click.option("--pictures", type=click.Path(path_type=Path), default="build/ct_real")
def main(real, pictures):
    pictures.mkdir(parents=True, exist_ok=True)
    rows = []
    for path, volume in read_all_volumes(real):
        hu = volume.voxels.astype(np.float32)
        result = td.denoise_ct(hu, volume.spacing_mm)
        regions = list(uniform_regions(hu))
        before, after = (np.mean([image[region].std() for region in regions]) for image in (hu, result))
        shifts = [(result - hu)[region].mean() for region in regions]
        fall = f"{1 - after / before:.0%}"
        rows.append([path.stem, len(regions), before, after, fall, np.mean(shifts), np.abs(shifts).max()])
        draw(pictures / f"{path.stem}.png", hu[len(hu) // 2], result[len(hu) // 2])
    print_table(["Scan", "Regions", "Noise in", "Noise out", "Fall", "Mean shift", "Largest shift"], rows, 1)


if __name__ == "__main__":
    main()
