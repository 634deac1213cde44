"""The spot that a scan's contrast-detail map is for: one point, which the user can drag."""

from slicer.i18n import tr as _

from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.study import Study
from taskdenoise.scene import Node, points
from taskdenoise.scene.freshness import INPUT
from taskdenoise.scene.lesions import study_on
from taskdenoise.scene.outputs import ROLE
from taskdenoise.scene.volumes import nearest_voxel, voxel_to_world

_ROLE = "spot"


def find_spot(source: Node | None) -> Node | None:
    spots = (node for node in points.own_points() if node.GetAttribute(ROLE) == _ROLE)
    return next((node for node in spots if source and node.GetNodeReference(INPUT) is source), None)


def spot_of(source: Node) -> Node:
    """Return the scan's markups node for it, adding an empty one if need be."""
    if not (node := find_spot(source)):
        node = points.add_points(source, _("Spot"), _ROLE)
        node.SetMaximumNumberOfControlPoints(1)
        display = node.GetDisplayNode()
        display.SetGlyphType(display.Cross2D)
        display.SetGlyphScale(6)
        display.SetPointLabelsVisibility(False)
        display.SetSelectedColor(0.2, 1.0, 0.4)
    return node


def position_of(spot: Node | None) -> tuple[float, ...] | None:
    return tuple(spot.GetNthControlPointPositionWorld(0)) if spot and points.placed_points(spot) else None


def map_study(node: Node, volume: Volume, options: EvaluationOptions, at: tuple[float, ...] | int | None) -> Study:
    """Plan a map at a world point, or at even tissue in a slice (by default the middle one), and put the spot there."""
    map_at = "auto" if at is None else at if isinstance(at, int) else nearest_voxel(node, at)
    study = study_on(node, volume, [], options, map_at)
    assert study.map_site
    spot, position = spot_of(node), voxel_to_world(node, study.map_site.lesion.at)
    if position_of(spot):
        spot.SetNthControlPointPositionWorld(0, *position)
    else:
        spot.RemoveAllControlPoints()
        spot.AddControlPointWorld(position)
    return study
