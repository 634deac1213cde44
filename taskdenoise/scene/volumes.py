"""Volume nodes to arrays, and back."""

from dataclasses import replace

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.scene import Node
from taskdenoise.scene.dicom_source import meaning_of_values

_NO_SPACING = "TaskDenoise.NoSpacing"  # of a bare array, until the user gives it one in the Volumes module
_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_QUANTITIES = {"112031": "CT", "110852": "MR"}  # the DICOM codes that Slicer's reader sets


def volume_of(node: Node, *, most_components: int = 1, may_be_labels: bool = False) -> Volume:
    """Return the node's voxels, not copied, with their geometry before any parent transform."""
    if not (hasattr(node, "IsA") and node.IsA("vtkMRMLScalarVolumeNode")):
        raise InputError(_("Choose a volume."))
    name, image = f'"{node.GetName()}"', node.GetImageData()
    if node.IsA("vtkMRMLLabelMapVolumeNode") and not may_be_labels:
        raise InputError(_("{name} is a label map. Choose the scan itself.").format(name=name))
    if not (image and image.GetPointData().GetScalars() and image.GetNumberOfPoints()):
        raise InputError(_("{name} is empty.").format(name=name))
    if (count := image.GetNumberOfScalarComponents()) > most_components:
        message = _("{name} has {count} values a voxel, like a colour image. Choose a scalar volume.")
        raise InputError(message.format(name=name, count=count))
    voxels = vtk_to_numpy(image.GetPointData().GetScalars())
    voxels = voxels.reshape(*image.GetDimensions()[::-1], *voxels.shape[1:])
    matrix = ijk_to_ras(node)
    volume = Volume(voxels, matrix[:3, 2::-1].T * _RAS_TO_LPS, matrix[:3, 3] * _RAS_TO_LPS, name, _modality(node))
    unit, component = meaning_of_values(node)
    has_spacing = not (node.GetAttribute(_NO_SPACING) and np.allclose(node.GetSpacing(), 1))
    return replace(volume, unit=unit, component=component, has_spacing=has_spacing)


def ijk_to_ras(node: Node) -> Array:
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return np.asarray(slicer.util.arrayFromVTKMatrix(matrix))


def is_left_handed(node: Node) -> bool:
    return bool(np.linalg.det(ijk_to_ras(node)) < 0)


def world_to_voxel(node: Node, position: tuple[float, ...]) -> Array:
    """Return the (z, y, x) index of a world point, through any parent transforms."""
    return np.linalg.solve(ijk_to_ras(node), [*between(None, node).TransformPoint(*position), 1.0])[2::-1]


def nearest_voxel(node: Node, position: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(np.rint(world_to_voxel(node, position)).astype(int).tolist())


def voxel_to_world(node: Node, index: tuple[int, ...]) -> tuple[float, ...]:
    return tuple(between(node, None).TransformPoint(*ijk_to_ras(node)[:3] @ [*index[::-1], 1]))


def between(one: Node | None, other: Node | None) -> Node:
    """Return the transform from one node's coordinates to another's. None stands for the world."""
    transform, parents = vtk.vtkGeneralTransform(), (node and node.GetParentTransformNode() for node in (one, other))
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, transform)
    return transform


def fingerprint(node: Node) -> tuple[object, ...]:
    """Changes whenever the node's voxels or geometry do."""
    image = node.GetImageData()
    return node.GetID(), image and image.GetMTime(), ijk_to_ras(node).tobytes(), node.GetTransformNodeID()


def set_voxels(node: Node, voxels: Array) -> None:
    """Give the node contiguous [z, y, x] or [z, y, x, component] values, without a copy."""
    image = vtk.vtkImageData()
    image.SetDimensions(*voxels.shape[2::-1])
    image.GetPointData().SetScalars(shared_array(voxels.reshape(image.GetNumberOfPoints(), -1)))
    node.SetAndObserveImageData(image)


def shared_array(values: Array) -> Node:
    """Return a VTK array on the same memory, which it lets go of when it is deleted."""
    array = numpy_to_vtk(values, deep=False)
    # VTK would keep this attribute, and so the memory, long after the array has gone.
    memory = vars(array).pop("_numpy_reference")
    array.AddObserver(vtk.vtkCommand.DeleteEvent, lambda *_event: memory)
    return array


def add_volume(volume: Volume, name: str, class_name: str = "vtkMRMLScalarVolumeNode") -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass(class_name, slicer.mrmlScene.GenerateUniqueName(name))
    place(node, volume)
    return node


def place(node: Node, volume: Volume) -> None:
    """Give the node a volume's voxels and geometry."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = (volume.steps * _RAS_TO_LPS)[::-1].T, volume.origin * _RAS_TO_LPS
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(matrix))
    node.SetAttribute(_NO_SPACING, None if volume.has_spacing else "1")
    set_voxels(node, np.ascontiguousarray(volume.voxels))


def set_window(node: Node, width: float, level: float) -> None:
    """Best called before the node has voxels, since a new display node would scan them all."""
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.AutoWindowLevelOff()
        display.SetWindowLevel(width, level)


def magnitude_window(voxels: Array) -> tuple[float, float]:
    top = float(np.quantile(voxels[len(voxels) // 2], 0.997)) or 1.0
    return top, top / 2


def window_of(node: Node) -> tuple[float, float] | None:
    display = node.GetDisplayNode()
    return (display.GetWindow(), display.GetLevel()) if display else None


def _modality(node: Node) -> str:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    quantity = node.GetVoxelValueQuantity()
    from_quantity = _QUANTITIES.get(quantity.GetCodeValue(), "") if quantity else ""
    return str((item and hierarchy.GetItemAttribute(item, "DICOM.Modality")) or from_quantity)
