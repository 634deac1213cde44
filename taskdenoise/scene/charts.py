"""The plot and the table below the three views. Each scan has one of each, redrawn for what is to be shown."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from taskdenoise.evaluation.presentation import rgb
from taskdenoise.scene import Node, layout
from taskdenoise.scene.outputs import find_output, output_node

_CHART, _TABLE = "vtkMRMLPlotChartNode", "vtkMRMLTableNode"
_PLOT, _SUMMARY, _DRAWN = "d'", "summary", "TaskDenoise.Drawn"


@dataclass(frozen=True)
class Curve:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    colour: str
    line: str = "Solid"
    marker: str = "None"
    """Styles, by Slicer's names for them."""


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    y_title: str
    curves: Sequence[Curve]
    summary: Mapping[str, Sequence[str]]
    """The table's columns."""
    is_logarithmic: bool = False
    x_range: tuple[float, float] | None = None


def draw(source: Node, chart: Chart) -> tuple[Node, Node]:
    """Return the source's table and chart nodes, filled with this chart."""
    node, summary = output_node(source, _PLOT, _CHART), output_node(source, _SUMMARY, _TABLE, listed=False)
    state = hashlib.sha256(repr(chart).encode()).hexdigest()[:16]
    if node.GetAttribute(_DRAWN) == summary.GetAttribute(_DRAWN) == state:
        return summary, node
    points = output_node(source, _PLOT, _TABLE, listed=False)
    # A table's columns have one length, and VTK warns of a line through one point.
    length = max([2, *(len(curve.x) for curve in chart.curves)])
    columns = {
        f"{axis} {number}": [*values, *[values[-1]] * (length - len(values))]
        for number, curve in enumerate(chart.curves)
        for axis, values in (("x", curve.x), ("y", curve.y))
    }
    with slicer.util.NodeModify(node):
        _remove_series(node)
        fill_table(points, columns)
        for number, curve in enumerate(chart.curves):
            node.AddAndObservePlotSeriesNodeID(_series(points, number, curve).GetID())
        node.SetTitle(chart.title)
        node.SetXAxisTitle(chart.x_title)
        node.SetYAxisTitle(chart.y_title)
        node.SetXAxisLogScale(chart.is_logarithmic)
        node.SetYAxisLogScale(chart.is_logarithmic)
        node.SetXAxisRangeAuto(not chart.x_range)
        node.SetXAxisRange(*chart.x_range or (0, 1))
        for set_size in (node.SetTitleFontSize, node.SetAxisTitleFontSize, node.SetAxisLabelFontSize):
            set_size(12)
        node.SetLegendFontSize(11)
        node.SetAttribute(_DRAWN, state)
    with slicer.util.NodeModify(summary):
        fill_table(summary, chart.summary)
        summary.SetUseFirstColumnAsRowHeader(True)
        summary.SetAttribute(_DRAWN, state)
    return summary, node


def show(table: Node | None, chart: Node | None) -> None:
    if view := slicer.mrmlScene.GetSingletonNode(layout.RESULTS_VIEW, "vtkMRMLPlotViewNode"):
        view.SetPlotChartNodeID(chart and chart.GetID())
    if view := slicer.mrmlScene.GetSingletonNode(layout.RESULTS_VIEW, "vtkMRMLTableViewNode"):
        view.SetTableNodeID(table and table.GetID())
        if widget := table and (manager := slicer.app.layoutManager()) and manager.viewWidget(view):
            widget.tableView().resizeColumnsToContents()


def discard(source: Node) -> None:
    if chart := find_output(source, _PLOT, _CHART):
        _remove_series(chart)
    for node in filter(None, (chart, find_output(source, _PLOT, _TABLE), find_output(source, _SUMMARY, _TABLE))):
        slicer.mrmlScene.RemoveNode(node)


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
    node.SetLocked(True)
    node.SetUseColumnTitleAsColumnHeader(True)


def _remove_series(chart: Node) -> None:
    series = [chart.GetNthPlotSeriesNode(k) for k in range(chart.GetNumberOfPlotSeriesNodes())]
    chart.RemoveAllPlotSeriesNodeIDs()
    for node in filter(None, series):
        slicer.mrmlScene.RemoveNode(node)


def _series(points: Node, number: int, curve: Curve) -> Node:
    series = slicer.vtkMRMLPlotSeriesNode()
    series.SetName(curve.label)
    series.SetHideFromEditors(True)
    series.SetXColumnName(f"x {number}")
    series.SetYColumnName(f"y {number}")
    series.SetPlotType(series.PlotTypeScatter)
    marker = "Circle" if curve.marker == "None" and len(set(curve.x)) == 1 else curve.marker
    series.SetMarkerStyle(getattr(series, f"MarkerStyle{marker}"))
    series.SetMarkerSize(14 if curve.line == "None" else 6)
    series.SetLineStyle(getattr(series, f"LineStyle{curve.line}"))
    series.SetLineWidth(1 if curve.line == "Dash" else 2)
    series.SetColor(*rgb(curve.colour))
    slicer.mrmlScene.AddNode(series)
    series.SetAndObserveTableNodeID(points.GetID())
    return series
