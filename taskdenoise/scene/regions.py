"""A round region that the user places, and the voxels in it."""

import numpy as np
from slicer.i18n import tr as _

from taskdenoise.core.arrays import Array
from taskdenoise.scene import Node, layout, points
from taskdenoise.scene.volumes import ijk_to_ras, world_to_voxel


def add_region(source: Node) -> Node:
    """Return a markups node for one point, drawn as a circle of its true size."""
    node = points.add_points(source, _("Region"), "region")
    display = node.GetDisplayNode()
    display.SetGlyphType(display.Circle2D)
    display.SetUseGlyphScale(False)
    display.SetOpacity(0.3)
    display.SetPointLabelsVisibility(False)
    display.SetSelectedColor(1.0, 0.85, 0.0)
    display.SetViewNodeIDs([view.GetSliceNode().GetID() for view in layout.slice_logics()])
    return node


def voxels_in_disc(node: Node, centre: tuple[float, ...], normal: Array, diameter_mm: float) -> tuple[Array, ...]:
    """Return the (z, y, x) indices in a disc round a world point, in the volume's plane that lies most nearly so."""
    middle = world_to_voxel(node, centre)
    steps = ijk_to_ras(node)[:3, 2::-1].T
    spacing = np.linalg.norm(steps, axis=1)
    across = np.argmax(np.abs(world_to_voxel(node, tuple(np.add(centre, normal))) - middle) * spacing)
    middle[across] = np.floor(middle[across] + 0.5)
    reach = np.where(np.arange(3) == across, 0, diameter_mm / 2 / spacing)
    lowest = np.ceil(middle - reach).clip(min=0).astype(int)
    beyond = np.minimum(np.floor(middle + reach) + 1, node.GetImageData().GetDimensions()[::-1]).astype(int)
    indices = np.stack(np.meshgrid(*map(np.arange, lowest, beyond), indexing="ij"), -1).reshape(-1, 3)
    return tuple(indices[np.linalg.norm((indices - middle) @ steps, axis=1) <= diameter_mm / 2].T)
