"""Segments and labels, as masks on a scan's voxels and as places for lesions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from taskdenoise.core.arrays import Mask
from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.lesions import Lesion
from taskdenoise.evaluation.sites import sample_sites
from taskdenoise.scene import Node
from taskdenoise.scene.lesions import set_lesion_settings
from taskdenoise.scene.points import add_points
from taskdenoise.scene.volumes import between, ijk_to_ras, volume_of, voxel_to_world

_SEGMENTATION, _LABEL_MAP = "vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode"


def segments_in(node: Node | None) -> dict[str, str]:
    """Return the name of each segment by its ID, or of each label by its value."""
    if node and node.IsA(_SEGMENTATION):
        segmentation = node.GetSegmentation()
        return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}
    if not (node and node.GetImageData()):
        return {}
    labels = slicer.util.arrayFromVolume(node)
    return {str(value): _("Label {value}").format(value=value) for value in np.unique(labels[labels != 0]).tolist()}


def events_of(node: Node) -> tuple[int, ...]:
    """Return those after which `segments_in` may give something else."""
    if node.IsA(_SEGMENTATION):
        events = slicer.vtkSegmentation
        return events.SegmentAdded, events.SegmentRemoved, events.SegmentModified
    return (node.ImageDataModifiedEvent,)


def mask_of(node: Node, segment: str | int | None, scan: Node) -> Mask:
    """Return which of the scan's voxels lie in a segment, given by name, ID or label. None takes the only one."""
    if not (hasattr(node, "IsA") and (node.IsA(_SEGMENTATION) or node.IsA(_LABEL_MAP))):
        raise InputError(_("Choose a segmentation or a label map."))
    names = segments_in(node)
    found = [key for key, name in names.items() if segment is None or str(segment) in (key, name)]
    if len(found) != 1:
        message = _('Name one segment of "{name}". It has: {names}.')
        raise InputError(message.format(name=node.GetName(), names=", ".join(names.values()) or _("none")))
    if node.IsA(_SEGMENTATION):
        node.CreateBinaryLabelmapRepresentation()
        node.GetBinaryLabelmapRepresentation(found[0], image := slicer.vtkOrientedImageData())
    else:
        image = _oriented(node)
    on_scan, mask = slicer.vtkOrientedImageData(), np.zeros(scan.GetImageData().GetDimensions()[::-1], bool)
    resample = slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage
    if not image.IsEmpty() and resample(image, _oriented(scan), on_scan, False, False, between(node, scan)):
        values = vtk_to_numpy(on_scan.GetPointData().GetScalars()).reshape(mask.shape)
        mask = values != 0 if node.IsA(_SEGMENTATION) else values == float(found[0])
    if not mask.any():
        message = _('"{segment}" is empty, or lies outside "{scan}". Is it of another scan?')
        raise InputError(message.format(segment=names[found[0]], scan=scan.GetName()))
    return mask


def add_sites(
    markups: Node, scan: Node, volume: Volume, mask: Mask, count: int, kinds: Sequence[dict[str, Any]], seed: int
) -> None:
    """Add points at random places in the mask. `kinds` are settings as `set_lesion_settings` takes them."""
    templates = [Lesion("", (0, 0, 0), **settings) for settings in kinds]
    lesions = sample_sites(volume, mask, count, kinds=templates, seed=seed)
    with slicer.util.NodeModify(markups):
        for number, lesion in enumerate(lesions):
            point = markups.AddControlPointWorld(voxel_to_world(scan, lesion.at))
            set_lesion_settings(markups, point, **kinds[number % len(kinds)])


def sites_in(
    scan: Node, node: Node, segment: str | int | None, count: int, kinds: Sequence[dict[str, Any]], seed: int
) -> Node:
    volume, mask = volume_of(scan), mask_of(node, segment, scan)
    markups = add_points(scan, _("Lesion"), "lesions")
    try:
        add_sites(markups, scan, volume, mask, count, kinds, seed)
    except InputError:
        slicer.mrmlScene.RemoveNode(markups)
        raise
    return markups


def _oriented(volume: Node) -> Node:
    image = slicer.vtkOrientedImageData()
    image.ShallowCopy(volume.GetImageData())
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras(volume)))
    return image
