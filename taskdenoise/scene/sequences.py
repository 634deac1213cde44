"""Slicer's 4D data. A sequence node holds the frames, and a browser shows one of them in a proxy volume."""

import slicer
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.scene import Node

SEQUENCE, BROWSER = "vtkMRMLSequenceNode", "vtkMRMLSequenceBrowserNode"


def is_sequence(node: Node | None) -> bool:
    return hasattr(node, "IsA") and bool(node and node.IsA(SEQUENCE))


def sequence_behind(proxy: Node | None) -> Node | None:
    found = (browser.GetSequenceNode(proxy) for browser in _browsers() if proxy)
    return next((sequence for sequence in found if sequence and sequence.GetNumberOfDataNodes()), None)


def is_playing(proxy: Node | None) -> bool:
    return any(browser.GetPlaybackActive() for browser in browsers_of(sequence_behind(proxy)))


def frame_number(proxy: Node) -> int:
    """Return which frame of its sequence a proxy shows."""
    sequence = sequence_behind(proxy)
    browser = next(each for each in _browsers() if sequence and each.GetSequenceNode(proxy) is sequence)
    index = browser.GetMasterSequenceNode().GetNthIndexValue(max(0, browser.GetSelectedItemNumber()))
    return max(0, int(browser.GetSequenceNode(proxy).GetItemNumberFromIndexValue(index, False)))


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


def has_like_frames(sequence: Node) -> bool:
    """Whether there are several frames, all scalar and of one size."""
    images = [frame.GetImageData() for frame in frames_of(sequence)]
    sizes = {image and image.GetNumberOfScalarComponents() == 1 and image.GetDimensions() for image in images}
    return len(images) > 1 and len(sizes) == 1 and all(sizes)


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
    return list(slicer.util.getNodesByClass(BROWSER))
