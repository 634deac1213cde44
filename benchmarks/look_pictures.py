"""Pictures of real scans: the input, both looks and the natural look's residual, zoomed, in a clinical window."""

from pathlib import Path

import click
from matplotlib.figure import Figure

import taskdenoise as td
from taskdenoise.io.reading import read_volume

WINDOWS = {"liver": (150, 70), "brain": (80, 40), "lung": (1500, -600)}
ZOOM = 160


@click.command(help=__doc__)
@click.argument("picture", type=click.Path(path_type=Path))
@click.option("--view", "views", type=(Path, click.Choice(WINDOWS), int, int), multiple=True, help="Scan window x y")
def main(picture, views):
    figure = Figure(figsize=(16, 4.2 * len(views)), layout="constrained")
    for row, (path, window, x, y) in zip(figure.subplots(len(views), 4, squeeze=False), views, strict=True):
        volume, (width, level) = read_volume(path), WINDOWS[window]
        images = {"input": volume.voxels}
        images |= {look: td.denoise_ct(volume.voxels, volume.spacing_mm, look=look) for look in ("natural", "smooth")}
        images["residual"] = images["input"] - images["natural"] + level
        for axes, (name, hu) in zip(row, images.items(), strict=True):
            zoomed = hu[len(hu) // 2, y - ZOOM // 2 : y + ZOOM // 2, x - ZOOM // 2 : x + ZOOM // 2]
            axes.imshow(zoomed, cmap="gray", vmin=level - width / 2, vmax=level + width / 2)
            axes.set(title=f"{window}: {name}", xticks=[], yticks=[])
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main()
