"""An evaluation's results as a Slicer table and plot."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.report import write_evaluation
from taskdenoise.evaluation.results import Evaluation, LesionResult, Row
from taskdenoise.pipeline import checked
from taskdenoise.scene import Node, layout
from taskdenoise.scene.lesions import study_of
from taskdenoise.scene.outputs import find_output, output_node

_ROLE, _STORED = "detectability", "TaskDenoise.Evaluation"
_COLOURS = {
    "none": (0.45, 0.45, 0.45),
    "blur": (0.9, 0.6, 0.0),
    "redcnn": (0.0, 0.6, 0.45),
    "redcnn+blur": (0.8, 0.45, 0.65),
    "snacdl-unwhitened": (0.9, 0.6, 0.0),
}
_MODEL_COLOUR = (0.0, 0.45, 0.7)


def evaluate(node: Node, volume: Volume, markups: Node, modality: str, keywords: dict[str, Any]) -> Node:
    """`keywords` are those of `EvaluationOptions.of`, and `kind`, `contrast` and `diameter_mm` for every lesion."""
    lesion = {key: keywords.pop(key, None) for key in ("kind", "contrast", "diameter_mm", "contrast_in_noise")}
    options = EvaluationOptions.of(modality, **keywords)
    assert options.settings
    evaluation = study_of(node, checked(volume, options.settings), markups, options, **lesion).run()
    plot(node, evaluation, evaluation.lesions[0])
    return store(node, evaluation)


def export(table: Node, path: Path | str) -> None:
    kind = {".csv": "table", ".html": "report", ".png": "figure"}.get(Path(path).suffix.lower())
    if not kind or not (evaluation := stored_in(table)):
        raise InputError("Export takes the table that evaluate returned, and a .csv, .html or .png path.")
    write_evaluation(evaluation, **{kind: Path(path)})


def find_table(source: Node | None) -> Node | None:
    return source and find_output(source, _ROLE, "vtkMRMLTableNode")


def stored_in(table: Node | None) -> Evaluation | None:
    text = table and table.GetAttribute(_STORED)
    return Evaluation.from_json(text) if text else None


def store(source: Node, evaluation: Evaluation) -> Node:
    """Fill the source's table. An unfinished one is not saved with the scene."""
    table = output_node(source, _ROLE, "vtkMRMLTableNode")
    _fill(table, {column.name: [getattr(row, column.name) for row in evaluation.rows] for column in fields(Row)})
    table.SetAttribute(_STORED, evaluation.to_json())
    table.SetSaveWithScene(evaluation.is_complete)
    table.SetLocked(True)
    table.SetUseColumnTitleAsColumnHeader(True)
    return table


def plot(source: Node, evaluation: Evaluation, lesion: LesionResult) -> Node:
    """Chart one lesion's d'. The model's 95% interval is drawn as dashed lines."""
    chart, points = (output_node(source, "d'", kind) for kind in ("vtkMRMLPlotChartNode", "vtkMRMLTableNode"))
    levels = sorted({row.sigma for row in lesion.rows})
    model = {"redcnn": "redcnn+blur"}.get(name := evaluation.settings.get("model", "snacdl"), name)
    curves = {}
    for method in dict.fromkeys(row.method for row in lesion.rows):
        rows = [row for row in lesion.rows if row.method == method]
        rows *= len(levels) // len(rows)  # a method with no level is drawn across the whole range
        curves[method] = [row.d_prime for row in rows]
        if method == model:
            curves |= {"95% low": [row.low for row in rows], "95% high": [row.high for row in rows]}
    with slicer.util.NodeModify(chart):
        for series in [chart.GetNthPlotSeriesNode(k) for k in range(chart.GetNumberOfPlotSeriesNodes())]:
            slicer.mrmlScene.RemoveNode(series)
        chart.RemoveAllPlotSeriesNodeIDs()
        _fill(points, {"level": levels, **curves})
        for label in curves:
            chart.AddAndObservePlotSeriesNodeID(_series(points, label).GetID())
        chart.SetTitle(lesion.name + ("" if evaluation.is_complete else " (unfinished)"))
        chart.SetXAxisTitle("Sigma (pixels)" if evaluation.modality == "CT" else "Noise level")
        chart.SetYAxisTitle("d'")
    return chart


def discard(source: Node) -> None:
    """Remove the source's table and plot."""
    chart, points = (find_output(source, "d'", kind) for kind in ("vtkMRMLPlotChartNode", "vtkMRMLTableNode"))
    series = [chart.GetNthPlotSeriesNode(k) for k in range(chart.GetNumberOfPlotSeriesNodes())] if chart else []
    for node in filter(None, (chart, *series, points, find_table(source))):
        slicer.mrmlScene.RemoveNode(node)


def show(table: Node, chart: Node) -> None:
    layout.open_views(layout.WITH_PLOT)
    if view := slicer.mrmlScene.GetSingletonNode(layout.RESULTS_VIEW, "vtkMRMLPlotViewNode"):
        view.SetPlotChartNodeID(chart.GetID())
    if view := slicer.mrmlScene.GetSingletonNode(layout.RESULTS_VIEW, "vtkMRMLTableViewNode"):
        view.SetTableNodeID(table.GetID())


def _series(points: Node, label: str) -> Node:
    series = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", label)
    series.SetAndObserveTableNodeID(points.GetID())
    series.SetXColumnName("level")
    series.SetYColumnName(label)
    series.SetPlotType(series.PlotTypeScatter)
    series.SetMarkerStyle(series.MarkerStyleNone if points.GetNumberOfRows() > 1 else series.MarkerStyleCircle)
    series.SetLineStyle(series.LineStyleDash if label.startswith("95%") else series.LineStyleSolid)
    series.SetColor(*_COLOURS.get(label, _MODEL_COLOUR))
    return series


def _fill(node: Node, columns: Mapping[str, Sequence[Any]]) -> None:
    table = vtk.vtkTable()
    for name, values in columns.items():
        if name in ("lesion", "method"):
            column = vtk.vtkStringArray()
            for text in values:
                column.InsertNextValue(text)
        else:
            column = numpy_to_vtk(np.array(values, float), deep=True)
        column.SetName(name)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
