"""Slicer's 4D data. A sequence node holds the frames, and a browser shows one of them in a proxy volume."""

import slicer
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.scene import Node

SEQUENCE = "vtkMRMLSequenceNode"


def is_sequence(node: Node | None) -> bool:
    return hasattr(node, "IsA") and bool(node and node.IsA(SEQUENCE))


def sequence_behind(proxy: Node | None) -> Node | None:
    found = (browser.GetSequenceNode(proxy) for browser in _browsers() if proxy)
    return next((sequence for sequence in found if sequence and sequence.GetNumberOfDataNodes()), None)


def is_playing(proxy: Node | None) -> bool:
    return any(browser.GetPlaybackActive() for browser in browsers_of(sequence_behind(proxy)))


def proxy_of(sequence: Node | None) -> Node | None:
    return next(filter(None, (browser.GetProxyNode(sequence) for browser in browsers_of(sequence))), None)


def browsers_of(sequence: Node | None) -> list[Node]:
    return [browser for browser in _browsers() if sequence and browser.IsSynchronizedSequenceNode(sequence, True)]


def frames_of(node: Node) -> list[Node]:
    """Return a sequence's volumes, or else the node alone."""
    if not is_sequence(node):
        return [node]
    if not node.GetNumberOfDataNodes():
        raise InputError(_('The sequence "{name}" is empty.').format(name=node.GetName()))
    return [node.GetNthDataNode(k) for k in range(node.GetNumberOfDataNodes())]


def at_same_time(other: Node, frame: Node) -> Node:
    """If `frame` lies in a sequence, return the matching frame of `other`'s sequence; else `other` itself."""
    for sequence in slicer.util.getNodesByClass(SEQUENCE):
        if sequence.GetNumberOfDataNodes() and frame in (frames := frames_of(sequence)):
            others = frames_of(sequence_behind(other) or other)
            if len(others) != len(frames):
                message = _('"{name}" must be a sequence of {count} frames, as the input is.')
                raise InputError(message.format(name=other.GetName(), count=len(frames)))
            return others[frames.index(frame)]
    return other


def _browsers() -> list[Node]:
    return list(slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode"))
