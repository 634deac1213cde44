"""Real 0.055 T scans: pictures of each residual, and how well one denoised repeat predicts the other."""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from benchmarks.mri_quality import bm3d_complex, bm3d_magnitude
from taskdenoise.io.reading import read_volume


def draw(path, images):
    figure = Figure(figsize=(18, 9), layout="constrained")
    for column, image in zip(figure.subplots(3, len(images)).T, images, strict=True):
        result = td.denoise_mri(image, look="smooth")
        residual = (image - result)[1].real
        top, reach = np.quantile(np.abs(image), 0.995), 3 * residual.std()
        for axes, values, limits in zip(
            column, (np.abs(image[1]), np.abs(result[1]), residual), ((0, top), (0, top), (-reach, reach)), strict=True
        ):
            axes.imshow(values, cmap="gray", vmin=limits[0], vmax=limits[1], extent=(0, 1, 0, 1))
            axes.set_axis_off()
    figure.savefig(path, dpi=88)


def prediction_errors(repeats):
    """Mean squared error against the other repeat, whose own noise sets a floor of 1."""
    level = float((repeats[0] - repeats[1]).real.std() / np.sqrt(2))
    methods = {
        "Input": lambda one: one,
        "BM3D, real and imaginary": lambda one: np.array([bm3d_complex(image, level) for image in one]),
        "SNAC-DL, complex": lambda one: td.denoise_mri(one, look="smooth"),
        "BM3D, magnitude": lambda one: np.array([bm3d_magnitude(image, level) for image in one]),
        "SNAC-DL, magnitude": lambda one: td.denoise_mri(np.abs(one), look="smooth"),
    }
    tissue = np.abs(repeats.mean(0)) > 3 * level
    for name, method in methods.items():
        results, others = np.array([method(one) for one in repeats]), repeats[::-1]
        whole = np.mean(np.abs(results - others) ** 2) / (2 * level**2) if np.iscomplexobj(results) else ""
        yield name, whole, np.mean((np.abs(results) - np.abs(others))[:, tissue] ** 2) / level**2


@click.command(help=__doc__)
@click.argument("lowfield", type=FOLDER)
@click.option("--pictures", type=click.Path(path_type=Path), default="build/mri_real")
def main(lowfield, pictures):
    pictures.mkdir(parents=True, exist_ok=True)
    arrays = [np.load(path) for path in sorted(lowfield.glob("*.npy"))]
    draw(pictures / "complex.png", [array for array in arrays if array.ndim == 3])
    draw(pictures / "magnitude.png", [read_volume(path).voxels for path in sorted(lowfield.glob("*.nii.gz"))])
    (repeats,) = (array for array in arrays if array.ndim == 4)
    print_table(
        ["Error in predicting the other repeat", "Complex", "Magnitude in tissue"], prediction_errors(repeats), 3
    )


if __name__ == "__main__":
    main()
