"""What a volume's DICOM files say that Slicer's reader leaves out."""

from functools import lru_cache
from pathlib import Path

import slicer

from taskdenoise.scene import Node

FILES = "TaskDenoise.DicomFiles"
"""On a sequence that we loaded from DICOM, a JSON list of its files."""


def source_files(node: Node | None, most: int | None = None) -> list[str]:
    """Slicer's DICOM module notes on a volume which images it came from. A file that its database lacks is empty."""
    uids = ((node and node.GetAttribute("DICOM.instanceUIDs")) or "").split()[:most]
    return [slicer.dicomDatabase.fileForInstance(uid) if slicer.dicomDatabase.isOpen else "" for uid in uids]


def meaning_of_values(node: Node) -> tuple[str, str]:
    """Return the `unit` and the `component` of a `Volume`, which tell a phase image or a computed map from a scan."""
    return next((_meaning(Path(file)) for file in source_files(node, 1) if Path(file).is_file()), ("", ""))


@lru_cache(maxsize=64)
def _meaning(path: Path) -> tuple[str, str]:
    from taskdenoise.io import dicom_tags, dicom_traits

    with dicom_tags.quietly():
        tags = dicom_tags.Tags.of_file(dicom_tags.read_header(path, stop_before_pixels=True))
        return dicom_traits.unit(tags), dicom_traits.component(tags)
