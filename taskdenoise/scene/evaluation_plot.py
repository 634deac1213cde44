"""One lesion's d' as a Slicer plot, below the three views."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk

from taskdenoise.evaluation.results import Evaluation, LesionResult
from taskdenoise.scene import Node, layout
from taskdenoise.scene.outputs import find_output, output_node

_CHART, _TABLE = "vtkMRMLPlotChartNode", "vtkMRMLTableNode"
_COLOURS = {
    "none": (0.45, 0.45, 0.45),
    "blur": (0.9, 0.6, 0.0),
    "redcnn": (0.0, 0.6, 0.45),
    "redcnn+blur": (0.8, 0.45, 0.65),
    "snacdl-unwhitened": (0.9, 0.6, 0.0),
}
_MODEL_COLOUR = (0.0, 0.45, 0.7)


def find_chart(source: Node) -> Node | None:
    return find_output(source, "d'", _CHART)


def plot(source: Node, evaluation: Evaluation, lesion: LesionResult) -> Node:
    """Chart one lesion's d'. The model's 95% interval is drawn as dashed lines."""
    chart, points = output_node(source, "d'", _CHART), output_node(source, "d'", _TABLE, listed=False)
    levels = sorted({row.sigma for row in lesion.rows})
    is_one_point = len(levels) == 1
    levels *= 1 + is_one_point  # VTK warns of a line through one point
    curves = {}
    for method in dict.fromkeys(row.method for row in lesion.rows):
        rows = [row for row in lesion.rows if row.method == method]
        rows *= len(levels) // len(rows)  # a method with no level is drawn across the whole range
        curves[method] = [row.d_prime for row in rows]
        if method == lesion.method:
            curves |= {"95% low": [row.low for row in rows], "95% high": [row.high for row in rows]}
    with slicer.util.NodeModify(chart):
        _remove_series(chart)
        fill_table(points, {"level": levels, **curves})
        for label in curves:
            chart.AddAndObservePlotSeriesNodeID(_series(points, label, is_one_point).GetID())
        chart.SetTitle(lesion.name if evaluation.is_complete else _("{name} (so far)").format(name=lesion.name))
        chart.SetXAxisTitle(_("Sigma (pixels)") if evaluation.modality == "CT" else _("Noise level"))
        chart.SetYAxisTitle("d'")
        for set_size in (chart.SetTitleFontSize, chart.SetAxisTitleFontSize, chart.SetAxisLabelFontSize):
            set_size(12)
        chart.SetLegendFontSize(9)
    return chart


def discard_plot(source: Node) -> None:
    if chart := find_chart(source):
        _remove_series(chart)
    for node in filter(None, (chart, find_output(source, "d'", _TABLE))):
        slicer.mrmlScene.RemoveNode(node)


def show_results(table: Node | None, chart: Node | None) -> None:
    if view := slicer.mrmlScene.GetSingletonNode(layout.RESULTS_VIEW, "vtkMRMLPlotViewNode"):
        view.SetPlotChartNodeID(chart and chart.GetID())
    if view := slicer.mrmlScene.GetSingletonNode(layout.RESULTS_VIEW, "vtkMRMLTableViewNode"):
        view.SetTableNodeID(table and table.GetID())


def fill_table(node: Node, columns: Mapping[str, Sequence[Any]]) -> None:
    table = vtk.vtkTable()
    for name, values in columns.items():
        if any(isinstance(value, str) for value in values):
            column = vtk.vtkStringArray()
            for text in values:
                column.InsertNextValue(text)
        else:
            column = numpy_to_vtk(np.array(values, float), deep=True)
        column.SetName(name)
        table.AddColumn(column)
    node.SetAndObserveTable(table)


def _remove_series(chart: Node) -> None:
    series = [chart.GetNthPlotSeriesNode(k) for k in range(chart.GetNumberOfPlotSeriesNodes())]
    chart.RemoveAllPlotSeriesNodeIDs()
    for node in filter(None, series):
        slicer.mrmlScene.RemoveNode(node)


def _series(points: Node, label: str, is_one_point: bool) -> Node:
    series = slicer.vtkMRMLPlotSeriesNode()
    series.SetName(label)
    series.SetHideFromEditors(True)
    series.SetXColumnName("level")
    series.SetYColumnName(label)
    series.SetPlotType(series.PlotTypeScatter)
    series.SetMarkerStyle(series.MarkerStyleCircle if is_one_point else series.MarkerStyleNone)
    series.SetLineStyle(series.LineStyleDash if label.startswith("95%") else series.LineStyleSolid)
    series.SetColor(*_COLOURS.get(label, _MODEL_COLOUR))
    slicer.mrmlScene.AddNode(series)
    series.SetAndObserveTableNodeID(points.GetID())
    return series
