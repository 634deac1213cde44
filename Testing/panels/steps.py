"""Steps and observations that work alike in the test host and in the application."""

import numpy as np
import slicer
from slicer.util import addVolumeFromArray, arrayFromVolume

from Testing.phantoms import body

AXIAL = np.diag([-0.7, -0.7, 2.0, 1])
VIEWS = ("Input", "Result", "Residual")


def add_scan(name, tissue_hu=40, slices=3, size=96, origin=(0, 0, 0)):
    voxels, to_ras = body(slices, size, seed=abs(tissue_hu)), AXIAL.copy()
    voxels[voxels > -500] += tissue_hu - 40
    to_ras[:3, 3] = origin
    return addVolumeFromArray(voxels, to_ras, name)


def add_sequence(frames, name, browser=None):
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    sequence.SetIndexUnit("ms")
    for k, voxels in enumerate(frames):
        sequence.SetDataNodeAtValue(node := addVolumeFromArray(voxels, AXIAL), str(40 * k))
        slicer.mrmlScene.RemoveNode(node)
    browser = browser or slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.AddSynchronizedSequenceNode(sequence)
    return sequence, browser


def edit(node):
    arrayFromVolume(node)[0] += 1
    slicer.util.arrayFromVolumeModified(node)


def harden(node, shift=(5, 0, 0)):
    transform, matrix = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), np.eye(4)
    matrix[:3, 3] = shift
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    node.SetAndObserveTransformNodeID(transform.GetID())
    node.HardenTransform()


def layout_node():
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def slice_logic(label):
    name = f"TaskDenoise{label}" if label in VIEWS else label
    return slicer.app.applicationLogic().GetSliceLogicByLayoutName(name)


def shown(label):
    return slice_logic(label).GetBackgroundLayer().GetVolumeNode()


def preview(user, panel, node=None):
    if node:
        panel.ui.inputSelector.setCurrentNode(node)
    user.wait_until(lambda: panel.live and panel.live.preview.is_complete)
    user.wait(0.1)


def apply(user, panel, node=None):
    if node:
        panel.ui.inputSelector.setCurrentNode(node)
    panel.ui.applyButton.click()
    user.wait_until(lambda: panel.ui.applyButton.text == "Apply")
    assert "in the scene" in panel.ui.statusLabel.text


def add_lesion(panel, voxel=(48, 48, 1)):
    """Return the markups node, with a calcification at this (x, y, z) index of the input."""
    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Lesion")
    points.AddControlPoint(world(panel.controls["Input"], voxel))
    panel.evaluation.ui.lesionsSelector.setCurrentNode(points)
    panel.evaluation.ui.kindBox.currentIndex = 1
    return points


def world(node, voxel):
    import vtk

    node.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    return matrix.MultiplyPoint([*voxel, 1])[:3]


def compute(user, panel):
    ui = panel.evaluation.ui
    ui.realisationsBox.value, ui.redcnnBox.checked = 24, False
    ui.computeButton.click()
    user.wait_until(lambda: ui.computeButton.text == "Compute")
    assert ui.csvButton.enabled, ui.verdictLabel.text


def reopen(user, host, folder):
    host.save_scene(folder / "scene.mrb")
    slicer.mrmlScene.Clear()
    host.load_scene(folder / "scene.mrb")
    user.wait(0.15)


def plotted():
    """Return the names of the curves below the views."""
    view = slicer.mrmlScene.GetSingletonNode("TaskDenoise", "vtkMRMLPlotViewNode")
    chart = view and view.GetPlotChartNode()
    return [chart.GetNthPlotSeriesNode(k).GetName() for k in range(chart.GetNumberOfPlotSeriesNodes())] if chart else []


def tabled():
    table = slicer.mrmlScene.GetSingletonNode("TaskDenoise", "vtkMRMLTableViewNode").GetTableNode()
    rows, columns = range(table.GetNumberOfRows()), range(table.GetNumberOfColumns())
    return {table.GetColumnName(k): [table.GetCellText(row, k) for row in rows] for k in columns}
