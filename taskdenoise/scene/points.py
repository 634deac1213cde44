"""Points that the user places on one scan: its lesions, and its region."""

import slicer
import vtk

from taskdenoise.scene import Node
from taskdenoise.scene.freshness import INPUT
from taskdenoise.scene.outputs import ROLE

POINT_EVENTS = (
    slicer.vtkMRMLMarkupsNode.PointModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointRemovedEvent,
    slicer.vtkMRMLMarkupsNode.PointPositionDefinedEvent,
    vtk.vtkCommand.ModifiedEvent,
)
_CLASS = "vtkMRMLMarkupsFiducialNode"


def add_points(source: Node, name: str, role: str) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass(_CLASS, slicer.mrmlScene.GenerateUniqueName(name))
    node.SetAttribute(ROLE, role)
    node.SetNodeReferenceID(INPUT, source.GetID())
    node.CreateDefaultDisplayNodes()
    return node


def own_points() -> list[Node]:
    """Return the markups that a panel added."""
    return [node for node in slicer.util.getNodesByClass(_CLASS) if node.GetAttribute(ROLE)]


def show_points_of(source: Node) -> None:
    """Slicer draws points over whatever scan is on screen."""
    for node in own_points():
        node.SetDisplayVisibility(node.GetNodeReference(INPUT) is source)
        if not node.GetDisplayVisibility():
            stop_placing(node)


def placed_points(markups: Node | None) -> list[int]:
    count = markups.GetNumberOfControlPoints() if markups else 0
    defined = slicer.vtkMRMLMarkupsNode.PositionDefined
    return [k for k in range(count) if markups and markups.GetNthControlPointPositionStatus(k) == defined]


def start_placing(markups: Node) -> None:
    """The next click in a slice view adds a point."""
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetReferenceActivePlaceNodeClassName(markups.GetClassName())
    logic.GetSelectionNode().SetActivePlaceNodeID(markups.GetID())
    logic.GetInteractionNode().SwitchToSinglePlaceMode()


def stop_placing(markups: Node) -> None:
    logic = slicer.app.applicationLogic()
    if logic.GetSelectionNode().GetActivePlaceNodeID() == markups.GetID():
        logic.GetInteractionNode().SwitchToViewTransformMode()
