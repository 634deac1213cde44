"""An evaluation's results as a Slicer table."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.report import write_evaluation
from taskdenoise.evaluation.results import Evaluation, Row
from taskdenoise.pipeline import checked
from taskdenoise.scene import Node
from taskdenoise.scene.evaluation_basis import Basis
from taskdenoise.scene.evaluation_plot import discard_plot, fill_table, plot
from taskdenoise.scene.freshness import Companions
from taskdenoise.scene.lesions import study_of
from taskdenoise.scene.outputs import find_output, output_node

_ROLE, _STORED = "detectability", "TaskDenoise.Evaluation"


def evaluate(
    node: Node, volume: Volume, markups: Node, modality: str, keywords: dict[str, Any], companions: Companions
) -> Node:
    """`keywords` are those of `EvaluationOptions.of`, and `kind`, `contrast` and `diameter_mm` for every lesion."""
    lesion = {key: keywords.pop(key, None) for key in ("kind", "contrast", "diameter_mm", "contrast_in_noise")}
    options = EvaluationOptions.of(modality, **keywords)
    assert options.settings
    evaluation = study_of(node, checked(volume, options.settings), markups, options, **lesion).run()
    plot(node, evaluation, evaluation.lesions[0])
    basis = Basis.of(node, companions, markups)
    for _name, settings in basis.lesions:
        settings |= {key: value for key, value in lesion.items() if value is not None}
    return store(node, evaluation, basis)


def export(table: Node, path: Path | str) -> None:
    kind = {".csv": "table", ".html": "report", ".png": "figure"}.get(Path(path).suffix.lower())
    if not kind or not (evaluation := stored_in(table)):
        raise InputError(_("Export takes the table that evaluate returned, and a .csv, .html or .png path."))
    write_evaluation(evaluation, **{kind: Path(path)})


def find_table(source: Node | None) -> Node | None:
    return source and find_output(source, _ROLE, "vtkMRMLTableNode")


def stored_in(table: Node | None) -> Evaluation | None:
    text = table and table.GetAttribute(_STORED)
    return Evaluation.from_json(text) if text else None


def store(source: Node, evaluation: Evaluation, basis: Basis) -> Node:
    """Fill the source's table. An unfinished one is not saved with the scene."""
    table = output_node(source, _ROLE, "vtkMRMLTableNode")
    with slicer.util.NodeModify(table):
        fill_table(table, {each.name: [getattr(row, each.name) for row in evaluation.rows] for each in fields(Row)})
        table.SetAttribute(_STORED, evaluation.to_json())
        basis.store_in(table)
        table.SetSaveWithScene(evaluation.is_complete)
        table.SetLocked(True)
        table.SetUseColumnTitleAsColumnHeader(True)
    return table


def discard(source: Node) -> None:
    """Remove the source's table and plot."""
    discard_plot(source)
    if table := find_table(source):
        slicer.mrmlScene.RemoveNode(table)
