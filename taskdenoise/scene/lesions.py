"""Lesions as the points of a markups node. Each point's settings are an attribute of the node."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.dose import ctdi_vol_of
from taskdenoise.evaluation.lesions import Lesion
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.originals import refuse_output
from taskdenoise.evaluation.study import Study
from taskdenoise.scene import Node
from taskdenoise.scene.dicom_source import source_files
from taskdenoise.scene.points import placed_points
from taskdenoise.scene.sequences import sequence_behind
from taskdenoise.scene.volumes import nearest_voxel

FORMAT_VERSION = 1


def voxel_of(node: Node, markups: Node, point: int) -> tuple[int, ...]:
    """Return the (z, y, x) index of the voxel that a point lies in."""
    return nearest_voxel(node, tuple(markups.GetNthControlPointPositionWorld(point)))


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
    lesions, names = [], []
    for point in placed_points(markups) if points is None else points:
        name = markups.GetNthControlPointLabel(point) or f"Lesion {point + 1}"
        names.append(f"{name} ({point + 1})" if name in names else name)
        settings = lesion_settings(markups, point) | {
            key: value for key, value in overrides.items() if value is not None
        }
        lesions.append(Lesion(names[-1], voxel_of(node, markups, point), **settings))
    return study_on(node, volume, lesions, options)


def study_on(
    node: Node, volume: Volume, lesions: list[Lesion], options: EvaluationOptions, map_at: Any = None
) -> Study:
    """As `Study.of`, with what only the node knows: whether we made it, and its dose."""
    if (sequence_behind(node) or node).GetAttribute("TaskDenoise.Model"):
        refuse_output(volume.name)
    files = [Path(file) for file in source_files(node)]
    study = Study.of(volume, lesions, options, map_at=map_at)
    return replace(study, ctdi_vol_mgy=ctdi_vol_of(files[0])) if files and files[0].is_file() else study


def _key(markups: Node, point: int) -> str:
    return f"TaskDenoise.Lesion.{markups.GetNthControlPointID(point)}"
