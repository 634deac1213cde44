"""Figures 3, 4 and 5 of the sigma-CNN paper with the shipped weights."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from benchmarks.ct_quality import centre
from taskdenoise.core.blur import blur
from taskdenoise.ct.simulation import PAPER_DOSE, SliceScan
from taskdenoise.denoisers.interface import load_denoiser
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.evaluation.lesions import Lesion, locate
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.study import Study
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.io.samples import head

SIGMAS = (0, 0.5, 0.75, 1, 1.25, 1.5, 2)
TASKS = {"low-contrast": (0, 1, 2, 3, 4, 6, 8), "calcification": (0, 0.5, 1, 1.5, 2, 3, 4)}


def figure_3(path):
    volume = head()
    noisy = td.simulate_low_dose(volume.voxels, volume.spacing_mm[2], PAPER_DOSE)
    images = {
        "Normal dose": volume.voxels,
        "Low dose": noisy,
        "redcnn": td.denoise_ct(noisy, model="redcnn", look="smooth"),
    }
    images |= {"fast, sigma 0": td.denoise_ct(noisy, look="smooth")}
    images |= {
        f"scnn, sigma {sigma}": td.denoise_ct(noisy, sigma=sigma, model="scnn", look="smooth") for sigma in (0, 1, 2)
    }
    images |= {"fast, sigma 2": td.denoise_ct(noisy, sigma=2, look="smooth")}
    figure = Figure(figsize=(12, 6.6), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(2, 4).flat, images.items(), strict=True):
        axes.imshow(centre(image[0]), cmap="gray", vmin=-1000, vmax=500)  # the paper's 0 to 0.03 per mm
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path, dpi=90)


def figure_4(path, volumes, realisations=6):
    models, errors = (
        {name: load_denoiser(CtSettings(model=name)) for name in ("redcnn", "scnn", "fast")},
        defaultdict(list),
    )
    rng = np.random.default_rng(0)
    for volume in volumes:
        hu = volume.voxels[[2, 1, 3]]
        scan = SliceScan(hu[0], volume.spacing_mm[2])
        noisy = centre(hu + np.array([[scan.noise(PAPER_DOSE, rng) for _ in hu] for _ in range(realisations)]), 328)
        sharp = {name: models[name].denoise_stacks(noisy) for name in ("redcnn", "fast")}
        for sigma in SIGMAS:
            results = {name: blur(images, sigma) for name, images in sharp.items()}
            for name, images in (results | {"scnn": models["scnn"].denoise_stacks(noisy, sigma)}).items():
                total, variance = np.mean((centre(images) - centre(hu[0])) ** 2), centre(images).var(0, ddof=1).mean()
                errors[name, sigma].append((total, total - variance, variance))
    figure, rows = Figure(figsize=(7, 4.5), layout="constrained"), []
    axes = figure.subplots()
    for name, label, colour in (("redcnn", "redcnn, then blur", "C0"), ("scnn", "scnn", "C1"), ("fast", "fast", "C2")):
        curves = np.array([np.mean(errors[name, sigma], axis=0) for sigma in SIGMAS]).T
        for curve, style, part in zip(curves, ("-", ":", "--"), ("total", "bias squared", "variance"), strict=True):
            axes.plot(SIGMAS, curve, style, color=colour, label=f"{label}: {part}")
            rows.append([f"{label}: {part}", *(f"{value:.0f}" for value in curve)])
    axes.set(xlabel="Sigma (pixels)", ylabel="Mean squared error (HU\N{SUPERSCRIPT TWO})", yscale="log")
    figure.legend(fontsize="small", loc="outside right")
    figure.savefig(path, dpi=90)
    print_table(["Sigma", *SIGMAS], rows)


def flat_sites(volume, count=2):
    """The flattest soft tissue of the middle slice, at places well apart."""
    smooth = ndimage.gaussian_filter(volume.voxels[2].astype(float), 3)
    spread = ndimage.maximum_filter(smooth, 32) - ndimage.minimum_filter(smooth, 32)
    spread[np.abs(smooth - 60) > 90] = np.inf
    for _ in range(count):
        y, x = map(int, np.unravel_index(spread.argmin(), spread.shape))
        spread[max(0, y - 80) : y + 80, max(0, x - 80) : x + 80] = np.inf
        yield 2, y, x


def study(volume, at, kind, options):
    site = locate(Lesion(kind, at, kind), volume.voxels.shape[-3:], volume.planes, volume.spacing_mm)
    return Study(volume.modality or "CT", volume.slices, volume.planes, [site], options)


def figure_5(path, volume, realisations):
    figure, table = Figure(figsize=(11, 4.2), layout="constrained"), []
    for place, (axes, at) in enumerate(zip(figure.subplots(1, 2, sharey=True), flat_sites(volume), strict=True), 1):
        for (kind, sigmas), style in zip(TASKS.items(), ("-", "--"), strict=True):
            options = EvaluationOptions(realisations=realisations, photons=PAPER_DOSE.photons, sigmas=sigmas)
            rows = [
                row
                for model in ("fast", "scnn")
                for row in study(volume, at, kind, replace(options, settings=CtSettings(model=model, look="smooth")))
                .run()
                .rows
            ]
            for method, colour in (("redcnn+blur", "C0"), ("scnn", "C1"), ("fast", "C2"), ("blur", "C7")):
                own = list({row.sigma: row for row in rows if row.method == method}.values())
                axes.plot(
                    sigmas, [row.relative_to_redcnn for row in own], style, color=colour, label=f"{kind}, {method}"
                )
                peak = max(own, key=lambda row: row.d_prime)
                table.append(
                    [
                        place,
                        kind,
                        method,
                        f"{peak.sigma:g}",
                        peak.relative_to_redcnn,
                        "yes" if peak.over_redcnn_low > 0 else "no",
                    ]
                )
        axes.axhline(1, color="k", linestyle=":")
        axes.set(xlabel="Sigma (pixels)", ylabel="d' relative to RED-CNN", title=f"Location {place}")
    figure.legend(*axes.get_legend_handles_labels(), fontsize="small", loc="outside right")
    figure.savefig(path, dpi=90)
    print_table(["Location", "Lesion", "Method", "Best sigma", "Peak over RED-CNN", "Beats it (95%)"], table)


@click.command(help=__doc__)
@click.argument("test", type=FOLDER)
@click.option("--realisations", default=100)
@click.option("--out", type=click.Path(path_type=Path), default="docs/figures")
def main(test, realisations, out):
    out.mkdir(parents=True, exist_ok=True)
    runs = [(path, volume) for path, volume in read_all_volumes(test) if len(volume.voxels) == 5][::5]
    print("Scans:", ", ".join(path.name for path, _ in runs))
    figure_3(out / "paper_3.jpg")
    figure_4(out / "paper_4.png", [volume for _, volume in runs])
    figure_5(out / "paper_5.png", runs[0][1], realisations)


if __name__ == "__main__":
    main()
