"""`taskdenoise measure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taskdenoise.cli.options import PATH

if TYPE_CHECKING:
    from taskdenoise.core.volume import Volume


class _Point(click.ParamType[tuple[float, ...]]):
    name = "point"

    def __init__(self, most: int) -> None:
        self._most = most

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, value.split(",")))
        except ValueError:
            numbers = ()
        if not 3 <= len(numbers) <= self._most:
            self.fail(f"Give {param and param.metavar}, with commas and no spaces, not {value!r}.", param, ctx)
        return numbers


@click.command()
@click.argument("sources", metavar="IN...", type=PATH, nargs=-1, required=True)
@click.option("--absent", type=PATH, multiple=True, help="A scan without the inserts, or a folder of them. Gives d'.")
@click.option("--truth", type=PATH, help="A noise-free picture of the inserts: their places, sizes and contrasts.")
@click.option(
    "--insert",
    "inserts",
    type=_Point(5),
    multiple=True,
    metavar="X,Y,Z[,MM[,CONTRAST]]",
    help="A voxel in an insert; for a faint one, its centre and diameter. Repeatable. By default they are found.",
)
@click.option("--noise-at", type=_Point(3), multiple=True, metavar="X,Y,Z", help="The centre of a uniform square.")
@click.option("--noise-size", type=int, help="Its side in pixels. By default 64, or less where that does not fit.")
@click.option("--slices", type=(int, int), metavar="FIRST LAST", help="By default, those that look alike.")
@click.option("--reference", type=PATH, help="A full-dose volume on the same grid. Gives error and bias.")
@click.option("--mask", type=PATH, help="Limits that error to where this is not 0.")
@click.option("--observer", type=click.Choice(["npw", "npwe", "cho"]), default="npw", help="The model observer.")
@click.option("--lcd-ct", is_flag=True, help="Train it on half of the images and score the rest, as LCD_CT does.")
@click.option("--pixel", type=float, metavar="MM", help="The size of a pixel, where the files do not say.")
@click.option("--unit", help="That of the values, where the files do not say; such as HU.")
@click.option("--csv", "table", type=PATH, help="Write every figure and curve to this file.")
@click.option("--json", "record", type=PATH, help="Write those and the two-dimensional spectrum to this file.")
@click.option("--figure", type=PATH, help="Write the plots to this PNG.")
@click.option("--report", type=PATH, help="Write a one-file HTML report.")
@click.option("--series", metavar="N,...", help="Which series of a DICOM folder are the scans, such as 2,3,4.")
@click.option("--absent-series", metavar="N,...", help="Likewise, of --absent.")
@click.option("--reference-series", metavar="N", help="Likewise, of --reference.")
def measure(
    sources: tuple[Path, ...],
    absent: tuple[Path, ...],
    inserts: tuple[tuple[float, ...], ...],
    noise_at: tuple[tuple[float, ...], ...],
    pixel: float | None,
    series: str | None,
    absent_series: str | None,
    reference_series: str | None,
    **chosen: Any,
) -> None:
    """Measure noise spectrum, resolution, d' and error in images from any source.

    IN is a scan. Several, a 4D file, or a folder of volume files are repeated scans of one object.
    """
    from taskdenoise.cli.ownership import check_replaceable
    from taskdenoise.core.staging import check_destinations
    from taskdenoise.io.reading import paths_of
    from taskdenoise.measurement.api import request_for
    from taskdenoise.measurement.export import write_measurement
    from taskdenoise.measurement.job import Job
    from taskdenoise.measurement.request import Insert

    outputs = {kind: path for kind in ("table", "record", "figure", "report") if (path := chosen.pop(kind))}
    others = {name: path for name in ("truth", "reference", "mask") if (path := chosen.pop(name))}
    check_destinations(list(outputs.values()), paths_of(*sources, *absent, *others.values()))
    for kind, path in outputs.items():
        check_replaceable(path, kind)
    scans, without = _repeats(sources, series, "series"), _repeats(absent, absent_series, "absent_series")
    for name, path in others.items():
        chosen[name] = _single(path, reference_series if name == "reference" else None, name)
    for note in dict.fromkeys(volume.note for volume in (*scans, *without) if volume.note):
        click.echo(note, err=True)
    if pixel is not None:
        across = scans[0].planes.axes[0]
        chosen["spacing_mm"] = [step if k == across else pixel for k, step in enumerate(scans[0].spacing_mm)]
    chosen["inserts"] = [Insert(each[2::-1], *each[3:]) for each in inserts]  # type: ignore[arg-type]
    measurement = Job(request_for(scans, without, noise_at=[each[::-1] for each in noise_at], **chosen)).run()
    write_measurement(measurement, outputs)
    click.echo(measurement)


def _repeats(paths: tuple[Path, ...], series: str | None, series_option: str) -> list["Volume"]:
    """The series of a DICOM folder are seldom all repeats, so the user names them."""
    from taskdenoise.io.folders import files_below
    from taskdenoise.io.reading import read_frames, volume_files_among

    volumes = []
    for path in paths:
        files = list(volume_files_among(files_below(path))[0]) if path.is_dir() and not series else []
        for source in files or [path]:
            for number in series.split(",") if series else [None]:
                volumes += read_frames(source, number, series_option)
    return volumes


def _single(path: Path, series: str | None, name: str) -> "Volume":
    from taskdenoise.core.errors import InputError
    from taskdenoise.io.reading import read_frames

    first, *others = read_frames(path, series, f"{name}_series" if name == "reference" else "series")
    if others:
        raise InputError(f"The {name} must be one volume, and {first.name} holds {len(others) + 1}.")
    return first
