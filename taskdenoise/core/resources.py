"""Finding the files that ship with the code."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped_file(folder: Literal["Resources", "weights"], name: str) -> Path:
    """A wheel keeps these folders inside the package; a checkout and Slicer's install folder keep them beside it."""
    root = _PACKAGE if (_PACKAGE / folder).is_dir() else _PACKAGE.parent
    return root / folder / name
