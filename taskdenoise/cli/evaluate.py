"""`taskdenoise evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taskdenoise.cli import options
from taskdenoise.cli.options import PATH
from taskdenoise.denoisers.settings import SETTINGS, CtSettings, MriSettings

if TYPE_CHECKING:
    from taskdenoise.core.volume import Volume

_SOFT_TISSUE_HU = (-200, 400)
_KINDS = ["low-contrast", "calcification", "disc", "sphere"]


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.option("--at", type=(int, int, int), multiple=True, required=True, help="A lesion's voxel, x y z. Repeatable.")
@click.option("--lesion", "kind", type=click.Choice(_KINDS), default="low-contrast", help="The kind of lesion.")
@click.option("--contrast", type=float, help="Its peak contrast, in the scan's units.")
@click.option("--diameter", default=8.0, help="Of a disc or sphere, in mm.")
@click.option("--observer", type=click.Choice(["npw", "npwe", "cho"]), default="npw", help="The model observer.")
@click.option("--realisations", default=200, help="Scored images of each class.")
@click.option("--seed", default=0, help="Fixes the noise.")
@click.option("--photons", type=float, help="CT: simulate this dose instead of the scan's own noise.")
@click.option("--filter", "filter_name", type=click.Choice(["ramp", "hann"]), default="ramp", help="With --photons.")
@options.denoising(CtSettings, MriSettings)
@click.option("--redcnn/--no-redcnn", default=True, help="CT: also run the slower RED-CNN controls.")
@click.option("--csv", "table", type=PATH, help="Write every result to this file.")
@click.option("--figure", type=PATH, help="Write the plots to this PNG.")
@click.option("--report", type=PATH, help="Write a one-file HTML report.")
@click.option("--modality", type=click.Choice(["CT", "MR"], case_sensitive=False), help="If the file does not say.")
@options.array_hints
@options.series
def evaluate(
    source: Path,
    at: tuple[tuple[int, int, int], ...],
    kind: str,
    contrast: float | None,
    diameter: float,
    table: Path | None,
    figure: Path | None,
    report: Path | None,
    modality: str | None,
    axes: str | None,
    domain: str | None,
    variable: str | None,
    series: str | None,
    **chosen: Any,
) -> None:
    """Measure how well a simulated lesion can be detected in a CT or MR scan, with and without denoising."""
    from taskdenoise.cli.ownership import check_replaceable
    from taskdenoise.core.staging import check_destinations
    from taskdenoise.evaluation.lesions import Lesion, locate
    from taskdenoise.evaluation.options import EvaluationOptions
    from taskdenoise.evaluation.report import write_evaluation
    from taskdenoise.evaluation.study import Study
    from taskdenoise.io.mri_reading import read_raw_or_volume
    from taskdenoise.io.raw import ArrayHints
    from taskdenoise.io.reading import paths_of
    from taskdenoise.pipeline import checked

    outputs = {kind: path for kind, path in (("table", table), ("figure", figure), ("report", report)) if path}
    check_destinations(list(outputs.values()), paths_of(source, chosen["weights"]))
    for output_kind, path in outputs.items():
        check_replaceable(path, output_kind)
    volume, *later = read_raw_or_volume(source, ArrayHints(axes, domain, variable), series)
    if note := f"{volume.note} {f'Evaluating the first of {len(later) + 1} frames.' * bool(later)}".strip():
        click.echo(note, err=True)
    modality = _settle_modality(volume, (modality or "").upper(), chosen)
    denoising = options.take_settings(SETTINGS[modality], chosen)
    volume = checked(volume, denoising)
    others = {*CtSettings.options(), *MriSettings.options()}
    settings = EvaluationOptions(settings=denoising, **{key: chosen[key] for key in chosen.keys() - others})
    planes = volume.planes
    lesions = [Lesion(f"{kind} {k}", voxel[::-1], kind, contrast, diameter) for k, voxel in enumerate(at, start=1)]
    sites = [locate(lesion, volume.voxels.shape[-3:], planes, volume.spacing_mm) for lesion in lesions]
    with options.counted_progress("Evaluating") as progress:
        evaluation = Study(volume.modality, volume.slices, planes, sites, settings, volume.noise_scan).run(progress)
    write_evaluation(evaluation, table=table, figure=figure, report=report)
    for result in evaluation.lesions:
        click.echo(f"{result.name} ({evaluation.modality}): {result.verdict} {result.noise_note}")


def _settle_modality(volume: "Volume", given: str, chosen: dict[str, Any]) -> str:
    """A file that does not name its modality is MR if it is complex or never negative."""
    import numpy as np

    is_declared = chosen["assume_hu"] or chosen["not_hu"] or (chosen["air"], chosen["water"]) != (None, None)
    if given == "CT" and not is_declared:  # which lets in a crop, but not a scan on another scale
        low, high = np.percentile(volume.voxels.real[..., ::4, ::4], [25, 75])
        chosen["assume_hu"] = bool(_SOFT_TISSUE_HU[0] < low <= high < _SOFT_TISSUE_HU[1] and not 0 < high - low < 1)
    if given or is_declared or volume.modality not in ("", "OT"):
        return given or ("CT" if is_declared or volume.modality == "CT" else "MR")
    if volume.voxels.dtype.kind == "c":
        return "MR"
    if volume.voxels.min() < 0:
        return "CT"
    click.echo(
        f"Taking {volume.name} as MR, since it is never negative. For CT in other units, give --not-hu.", err=True
    )
    return "MR"
