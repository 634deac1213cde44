"""A scan's evaluations, each kept in a table node together with what it was computed on."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.findings import Threshold
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.results import Evaluation, Row
from taskdenoise.evaluation.study import Study
from taskdenoise.pipeline import checked
from taskdenoise.scene import Node, charts
from taskdenoise.scene.evaluation_basis import Basis
from taskdenoise.scene.evaluation_plot import level_chart, map_chart
from taskdenoise.scene.freshness import Companions
from taskdenoise.scene.lesions import study_of
from taskdenoise.scene.outputs import find_output, output_node
from taskdenoise.scene.spot import find_spot, map_study

LESIONS, MAP, SCORES = "detectability", "what survives", "scores"
"""The roles of a scan's tables: for its lesions, for its contrast-detail map, and for a tool outside Slicer."""
_STORED, _TABLE = "TaskDenoise.Evaluation", "vtkMRMLTableNode"
_OF_A_LESION = ("kind", "contrast", "diameter_mm", "contrast_in_noise")


@dataclass(frozen=True)
class Subject:
    """A scan and all that a console call says about evaluating it."""

    node: Node
    companions: Companions
    volume: Volume
    options: EvaluationOptions
    lesion: dict[str, Any]
    """Settings that replace each point's own."""

    @classmethod
    def of(cls, node: Node, companions: Companions, volume: Volume, modality: str, **keywords: Any) -> "Subject":
        lesion = {key: value for key in _OF_A_LESION if (value := keywords.pop(key, None)) is not None}
        options = EvaluationOptions.of(modality, **keywords)
        assert options.settings
        return cls(node, companions, checked(volume, options.settings), options, lesion)


def lesion_study(subject: Subject, markups: Node) -> tuple[Study, Basis]:
    study = study_of(subject.node, subject.volume, markups, subject.options, **subject.lesion)
    basis = Basis.of(subject.node, subject.companions, markups)
    for _name, settings in basis.lesions:
        settings |= subject.lesion
    return study, basis


def evaluate(subject: Subject, markups: Node) -> Node:
    study, basis = lesion_study(subject, markups)
    evaluation = study.run()
    charts.draw(subject.node, level_chart(evaluation, evaluation.lesions[0]))
    return store(subject.node, LESIONS, evaluation, basis)


def what_survives(subject: Subject, position: tuple[float, ...] | None) -> Node:
    node = subject.node
    evaluation = map_study(node, subject.volume, subject.options, position).run()
    charts.draw(node, map_chart(evaluation))
    return store(node, MAP, evaluation, Basis.of(node, subject.companions, find_spot(node)))


def results(table: Node) -> Evaluation:
    if not (hasattr(table, "GetAttribute") and (evaluation := stored_in(table))):
        raise InputError(_("Give a table that evaluate, what_survives or score_trials returned."))
    return evaluation


def export(table: Node, path: Path | str) -> None:
    results(table).save(path)


def find_table(source: Node | None, role: str = LESIONS) -> Node | None:
    return source and find_output(source, role, _TABLE)


def stored_in(table: Node | None) -> Evaluation | None:
    text = table and table.GetAttribute(_STORED)
    return Evaluation.from_json(text) if text else None


def store(source: Node, role: str, evaluation: Evaluation, basis: Basis) -> Node:
    """Fill the source's table with every number. An unfinished one is not saved with the scene."""
    table = output_node(source, role, _TABLE)
    kind, rows = (Threshold, evaluation.map.thresholds) if evaluation.map else (Row, evaluation.rows)
    with slicer.util.NodeModify(table):
        charts.fill_table(table, {each.name: [getattr(row, each.name) for row in rows] for each in fields(kind)})
        table.SetAttribute(_STORED, evaluation.to_json())
        basis.store_in(table)
        table.SetSaveWithScene(evaluation.is_complete)
    return table


def discard(source: Node, role: str) -> None:
    """Remove one of the source's tables, and the plot that may show it."""
    charts.discard(source)
    if table := find_table(source, role):
        slicer.mrmlScene.RemoveNode(table)
