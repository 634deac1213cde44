"""`taskdenoise evaluate` and `taskdenoise score`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taskdenoise.cli import options
from taskdenoise.cli.evaluation_request import Request, requested
from taskdenoise.cli.options import PATH

if TYPE_CHECKING:
    from taskdenoise.evaluation.results import Evaluation
    from taskdenoise.io.raw import ArrayHints

_OUTPUTS = {
    "table": ("--csv", "Write every result to this file: the lesions' rows, or else the map's."),
    "map_table": ("--map-csv", "Write the map's thresholds to this file."),
    "dose_table": ("--dose-csv", "Write d' against dose to this file."),
    "results": ("--json", "Write everything to this file, which `td.Evaluation.from_json` reads."),
    "figure": ("--figure", "Write the plots to this PNG."),
    "report": ("--report", "Write a one-file HTML report."),
}


def _outputs(*left_out: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for name, (flag, text) in reversed(_OUTPUTS.items()):
            command = command if name in left_out else click.option(flag, name, type=PATH, help=text)(command)
        return command

    return decorate


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.option("--at", type=(int, int, int), multiple=True, help="A lesion's voxel, x y z. Repeatable.")
@click.option("--sites", type=int, help="Put lesions at this many random sites, in --segment or else in even tissue.")
@click.option("--segment", type=PATH, help="A label map or a segmentation, in the scan's space.")
@click.option("--map", "has_map", is_flag=True, help="Map what survives in even tissue. With no lesion, the default.")
@click.option("--map-at", type=(int, int, int), help="Map what survives at this voxel, x y z.")
@requested
@click.option("--redcnn/--no-redcnn", default=True, help="CT: also run the slower RED-CNN controls.")
@click.option("--ctdi-vol", type=click.FloatRange(0, 1e6, True), help="In mGy, where DICOM does not give it.")
@_outputs()
@click.option("--write-trials", "trials", type=PATH, help="Instead, write the scans to this folder for another tool.")
@click.option("--trials-format", type=click.Choice(["nrrd", "nii.gz", "mha", "dicom"]), default="nrrd", help="Theirs.")
@options.hints
@options.series
def evaluate(
    source: Path,
    at: Sequence[tuple[int, int, int]],
    sites: int | None,
    segment: Path | None,
    has_map: bool,
    map_at: tuple[int, int, int] | None,
    request: Request,
    ctdi_vol: float | None,
    trials: Path | None,
    trials_format: str,
    hints: "ArrayHints",
    series: str | None,
    **paths: Path | None,
) -> None:
    """Measure how well simulated lesions can be detected in a CT or MR scan, with and without denoising.

    With no lesion, it finds the faintest one of each size that can be detected in even tissue.
    """
    from taskdenoise.evaluation.exchange import write_trials
    from taskdenoise.evaluation.study import Study
    from taskdenoise.io.mri_reading import read_raw_or_volume
    from taskdenoise.io.reading import paths_of

    has_lesions = bool(at or segment or sites is not None)
    has_map = bool(has_map or map_at or paths["map_table"] or not has_lesions)
    _refuse_any(
        (at and (segment or sites is not None), "Place lesions with --at, or with --sites and --segment; not both."),
        (request.label is not None and not segment, "--label needs --segment."),
        (not has_lesions and (trials or _describes_lesions()), "Place the lesions with --at, --sites or --segment."),
        (paths["dose_table"] and not request.options.doses, "--dose-csv needs --dose or --doses."),
        (
            trials and (has_map or request.options.compare or any(paths.values())),
            "--write-trials only writes scans. Results come from `taskdenoise score`, so leave out the other outputs, "
            "the map and --compare.",
        ),
    )
    outputs = _checked(paths, paths_of(source, segment, request.denoising["weights"]))
    volume, *later = read_raw_or_volume(source, hints, series)
    say = partial(click.echo, err=True)
    if note := f"{volume.note} {f'Evaluating the first of {len(later) + 1} frames.' * bool(later)}".strip():
        say(note)
    volume, chosen = request.checked(volume, source, say)
    is_sampled = has_lesions and not at
    lesions = (
        request.sampled(volume, chosen, 3 if sites is None else sites, segment) if is_sampled else request.placed(at)
    )
    study = Study.of(volume, lesions, chosen, map_at[::-1] if map_at else "auto" if has_map else None)
    study = replace(study, ctdi_vol_mgy=ctdi_vol or study.ctdi_vol_mgy)
    with options.counted_progress("Evaluating") as progress:
        if trials:
            write_trials(study, trials, trials_format, progress)
        else:
            evaluation = study.run(progress)
    if trials:
        name = click.format_filename(trials)
        click.echo(
            f"Denoise each scan in {click.format_filename(trials / 'scans')} with the same settings, and keep its "
            f"name. Then run: taskdenoise score {name} RESULTS_FOLDER"
        )
    else:
        _finish(evaluation, outputs)


@click.command()
@click.argument("trials", type=PATH)
@click.argument("returned", metavar="RESULTS...", type=PATH, nargs=-1, required=True)
@_outputs("map_table")
def score(trials: Path, returned: Sequence[Path], **paths: Path | None) -> None:
    """Score the scans of `evaluate --write-trials` once other tools have denoised them.

    Each of RESULTS is the folder of one tool's results, and gives that tool its name.
    """
    from taskdenoise.evaluation.exchange import score_trials

    folders = {folder.resolve().name: folder for folder in returned}
    _refuse_any((len(folders) < len(returned), "Two folders of results have the same name. Rename one."))
    outputs = _checked(paths, [trials / "trials.json"])
    with options.counted_progress("Scoring") as progress:
        evaluation = score_trials(trials, folders, progress)
    _finish(evaluation, outputs)


def _describes_lesions() -> bool:
    source_of = click.get_current_context().get_parameter_source
    names = ("kinds", "contrast", "diameter", "dose", "doses")
    return any(source_of(name) is not click.core.ParameterSource.DEFAULT for name in names)


def _refuse_any(*cases: tuple[Any, str]) -> None:
    if message := next((message for is_wrong, message in cases if is_wrong), None):
        raise click.ClickException(message)


def _checked(paths: dict[str, Path | None], inputs: Sequence[Path]) -> dict[str, Path]:
    from taskdenoise.cli.ownership import check_replaceable
    from taskdenoise.core.staging import check_destinations

    outputs = {kind: path for kind, path in paths.items() if path}
    check_destinations(list(outputs.values()), inputs)
    for kind, path in outputs.items():
        check_replaceable(path, "record" if kind == "results" else kind.rpartition("_")[2])
    return outputs


def _finish(evaluation: "Evaluation", outputs: dict[str, Path]) -> None:
    from taskdenoise.evaluation.tables import write_all

    write_all(evaluation, outputs)
    click.echo(evaluation)
