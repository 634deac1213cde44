"""Lesions as the points of a markups node. Each point's settings are an attribute of the node."""

import json
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.lesions import Lesion, locate
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.study import Study
from taskdenoise.scene import Node
from taskdenoise.scene.points import placed_points
from taskdenoise.scene.volumes import world_to_voxel

FORMAT_VERSION = 1


def voxel_of(node: Node, markups: Node, point: int) -> tuple[int, ...]:
    """Return the (z, y, x) index of the voxel that a point lies in."""
    index = world_to_voxel(node, tuple(markups.GetNthControlPointPositionWorld(point)))
    return tuple(np.rint(index).astype(int).tolist())


def lesion_settings(markups: Node, point: int) -> dict[str, Any]:
    """Return those of `kind`, `contrast` and `diameter_mm` that the point has."""
    stored: dict[str, Any] = json.loads(markups.GetAttribute(_key(markups, point)) or "{}")
    if (found := stored.pop("format", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(_("The lesions have format {format}. Update TaskDenoise to use them.").format(format=found))
    return stored


def set_lesion_settings(markups: Node, point: int, **settings: Any) -> None:
    if not 0 <= point < markups.GetNumberOfControlPoints():
        raise InputError(f'"{markups.GetName()}" has no point {point}.')
    Lesion(markups.GetNthControlPointLabel(point), (0, 0, 0), **settings)
    markups.SetAttribute(_key(markups, point), json.dumps({"format": FORMAT_VERSION, **settings}))


def study_of(
    node: Node,
    volume: Volume,
    markups: Node,
    options: EvaluationOptions,
    points: list[int] | None = None,
    **overrides: Any,
) -> Study:
    """`volume` holds the data of `node`. `overrides` that are not None replace each point's own settings."""
    if not (hasattr(markups, "IsA") and markups.IsA("vtkMRMLMarkupsNode") and placed_points(markups)):
        raise InputError(_("Place a lesion first: give a markups node with at least one point."))
    sites, names = [], []
    for point in placed_points(markups) if points is None else points:
        name = markups.GetNthControlPointLabel(point) or f"Lesion {point + 1}"
        names.append(f"{name} ({point + 1})" if name in names else name)
        settings = lesion_settings(markups, point) | {
            key: value for key, value in overrides.items() if value is not None
        }
        lesion = Lesion(names[-1], voxel_of(node, markups, point), **settings)
        sites.append(locate(lesion, volume.voxels.shape[-3:], volume.planes, volume.spacing_mm))
    return Study(volume.modality, volume.slices, volume.planes, sites, options, volume.noise_scan)


def _key(markups: Node, point: int) -> str:
    return f"TaskDenoise.Lesion.{markups.GetNthControlPointID(point)}"
