"""Scans written out for a tool that cannot be called. Their folder notes which scan they came from."""

from collections.abc import Mapping
from pathlib import Path

from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.evaluation import exchange
from taskdenoise.evaluation.study import Study
from taskdenoise.scene import Node, charts, evaluations
from taskdenoise.scene.evaluation_basis import Basis
from taskdenoise.scene.evaluation_plot import scores_chart

_CHECKSUM = "slicer-input.txt"


def checksum_of(source: Node) -> str:
    return Basis.of(source, {}, None).scan


def note_origin(folder: Path, checksum: str) -> None:
    (folder / _CHECKSUM).write_text(checksum, encoding="ascii")


def check_origin(folder: Path, source: Node) -> None:
    """Scores are shown with a scan, so they must be that scan's."""
    if not (folder / _CHECKSUM).is_file():
        message = _('"{folder}" is not a folder of scans that Slicer wrote. For others, use "taskdenoise score".')
        raise InputError(message.format(folder=folder.name))
    if (folder / _CHECKSUM).read_bytes().strip() != checksum_of(source).encode():
        message = _('The scans in "{folder}" were not made from "{name}" as it is now. Choose their own scan.')
        raise InputError(message.format(folder=folder.name, name=source.GetName()))


def write(source: Node, study: Study, folder: Path) -> None:
    exchange.write_trials(study, folder)
    note_origin(folder, checksum_of(source))


def score(source: Node, folder: Path, returned: Mapping[str, Path | str]) -> Node:
    check_origin(folder, source)
    evaluation = exchange.score_trials(folder, {name: Path(path) for name, path in returned.items()})
    charts.draw(source, scores_chart(evaluation))
    return evaluations.store(source, evaluations.SCORES, evaluation, Basis.of(source, {}, None))
