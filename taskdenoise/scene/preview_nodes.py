"""The volumes that show a live preview. No selector lists them and no scene saves them, as they may be unfinished."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from taskdenoise.core.planes import Planes
from taskdenoise.scene import Node
from taskdenoise.scene.freshness import INPUT
from taskdenoise.scene.volumes import ijk_to_ras, set_voxels, set_window, window_of, world_to_voxel
from taskdenoise.worker.preview_state import PreviewState


class PreviewNodes:
    """Their voxels are the memory that the worker writes to, in its order of axes."""

    def __init__(self, source: Node, planes: Planes, state: PreviewState) -> None:
        steps = np.zeros((4, 4))
        steps[3, 3] = 1
        for position, axis in enumerate(planes.axes):
            steps[2 - axis, 2 - position] = -1 if axis in planes.flipped else 1
            steps[2 - axis, 3] = state.result.shape[position] - 1 if axis in planes.flipped else 0
        matrix = slicer.util.vtkMatrixFromArray(ijk_to_ras(source) @ steps)
        self.result, self.residual = (
            _hidden_volume(name.format(name=source.GetName()))
            for name in (_("Preview ({name})"), _("Preview residual ({name})"))
        )
        for node, voxels in ((self.result, state.result), (self.residual, state.residual)):
            node.SetNodeReferenceID(INPUT, source.GetID())
            node.SetIJKToRASMatrix(matrix)
            node.SetAndObserveTransformNodeID(source.GetTransformNodeID())
            set_window(node, *(window_of(source) or (1.0, 0.0)))
            set_voxels(node, voxels)
        set_window(self.residual, 1.0, 0.0)

    def slice_in_view(self, slice_node: Node) -> tuple[int, bool]:
        """Return the slice at the view's centre, and whether the view shows that slice alone."""
        to_world = slicer.util.arrayFromVTKMatrix(slice_node.GetXYToRAS())
        width, height, _slices = slice_node.GetDimensions()
        points = [(width / 2, height / 2), (width / 2 + 100, height / 2), (width / 2, height / 2 + 100)]
        depths = [world_to_voxel(self.result, tuple((to_world @ [x, y, 0, 1])[:3]))[0] for x, y in points]
        return round(depths[0]), bool(np.ptp(depths) < 0.5)

    def redraw(self) -> None:
        for node in (self.result, self.residual):
            slicer.util.arrayFromVolumeModified(node)

    def remove(self) -> None:
        for node in (self.result, self.residual):
            for part in filter(None, (node, node.GetDisplayNode())):
                if part.GetScene():
                    slicer.mrmlScene.RemoveNode(part)
            image = node.GetImageData()
            node.SetAndObserveImageData(None)
            image.GetPointData().Initialize()  # a view's filters hold on to their last input, and so to its memory


def _hidden_volume(name: str) -> Node:
    node, display = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLScalarVolumeDisplayNode()
    node.SetName(name)
    for part in (display, node):
        part.SetHideFromEditors(True)
        part.SetSaveWithScene(False)
        slicer.mrmlScene.AddNode(part)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
    node.SetAndObserveDisplayNodeID(display.GetID())
    return node
