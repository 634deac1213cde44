"""Where a panel's settings are stored. What was chosen for one scan is kept apart, so that no other scan gets it."""

from collections.abc import Collection

import slicer
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.scene import Node

FORMAT_VERSION = "2"
_MODULE, _SCAN = "TaskDenoise.ChoicesIn", "TaskDenoise.ChoicesFor"
_CLASS = "vtkMRMLScriptedModuleNode"


def scan_choices(parameters: Node, *, create: bool = False) -> Node | None:
    """Return the node with what was chosen for the input of a module's parameter node."""
    scene, scan, module = slicer.mrmlScene, parameters.GetNodeReference("Input"), parameters.GetSingletonTag()
    nodes = [node for node in slicer.util.getNodesByClass(_CLASS) if node.GetAttribute(_MODULE) == module]
    found = next((node for node in nodes if scan and node.GetNodeReference(_SCAN) is scan), None)
    if found or not (create and scan):
        return found
    for orphan in [node for node in nodes if not node.GetNodeReference(_SCAN)]:
        scene.RemoveNode(orphan)
    node = slicer.vtkMRMLScriptedModuleNode()
    node.SetAttribute(_MODULE, module)
    node.SetNodeReferenceID(_SCAN, scan.GetID())
    return scene.AddNode(node)


def upgrade(parameters: Node, of_a_scan: Collection[str]) -> None:
    """Format 1 kept a scan's own choices with the rest, had only the smooth look, and took frames singly."""
    if (found := parameters.GetParameter("Format")) in ("", FORMAT_VERSION):
        return
    if found != "1":
        raise InputError(_("The settings have format {format}. Update TaskDenoise to use them.").format(format=found))
    own = scan_choices(parameters, create=True)
    with slicer.util.NodeModify(parameters):
        for key in of_a_scan:
            if own and (text := parameters.GetParameter(key)):
                own.SetParameter(key, text)
            if own and (reference := parameters.GetNodeReferenceID(key)):
                own.SetNodeReferenceID(key, reference)
            parameters.UnsetParameter(key)
            parameters.RemoveNodeReferenceIDs(key)
        parameters.SetParameter("Look", '"smooth"')
        parameters.SetParameter("Joint", "false")
        parameters.SetParameter("Format", FORMAT_VERSION)
