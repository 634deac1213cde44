"""The label map that marks the unstable spots of one slice."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.scene import Node, views
from taskdenoise.scene.outputs import output_node
from taskdenoise.scene.volumes import set_voxels, world_to_voxel


def slice_at(node: Node, volume: Volume, position: tuple[float, ...]) -> int:
    """Return the index in `volume.slices` of a world point."""
    axis, count = volume.planes.axes[0], len(volume.slices)
    if not 0 <= (index := round(world_to_voxel(node, position)[axis])) < count:
        raise InputError(f"The point {tuple(position)} lies beyond the slices of {volume.name}.")
    return int(count - 1 - index if axis in volume.planes.flipped else index)


def stack_at(volume: Volume, index: int) -> Array:
    return np.asarray(volume.slices[volume.planes.neighbours(index, len(volume.slices))])


def store_marks(source: Node, volume: Volume, index: int, marked: Array) -> Node:
    """Take flat indices into the slice, and lay the marks over the result's view."""
    labels = np.zeros(volume.voxels.shape, np.uint8)
    volume.planes.view(labels)[index].flat[marked] = 1
    node = output_node(source, "unstable", "vtkMRMLLabelMapVolumeNode")
    node.CopyOrientation(source)
    node.SetAndObserveTransformNodeID(source.GetTransformNodeID())
    set_voxels(node, labels)
    if not node.GetDisplayNode():
        colours = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode", _("Unstable spots"))
        colours.SetTypeToUser()
        colours.SetNumberOfColors(2)
        colours.SetColor(0, "Background", 0.0, 0.0, 0.0, 0.0)
        colours.SetColor(1, "Unstable", 1.0, 0.5, 0.0, 0.4)
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetAndObserveColorNodeID(colours.GetID())
    views.show_marks(node)
    return node
