"""Listing the files below a folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from taskdenoise.core.errors import InputError
from taskdenoise.core.staging import is_draft

_CLUTTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)
    """Each file or folder that is left out on purpose, and what it is."""
    unreachable: dict[Path, str] = field(default_factory=dict)
    """A message for each broken link and closed folder."""


def list_below(folder: Path, skip: Path | None = None) -> Listing:
    """Follow links, and enter each real folder once: by its own path, if that lies below too."""
    listing, entered, waiting, linked = Listing(), dict[Path, Path](), [folder], list[Path]()
    skip = skip and skip.resolve()
    while waiting or linked:
        current = waiting.pop() if waiting else linked.pop(0)
        if (real := current.resolve()) == skip:
            continue
        if real in entered or real in folder.resolve().parents:
            listing.passed_over[current] = f'a link to "{entered.get(real, "..")}"'
            continue
        entered[real] = current.relative_to(folder)
        try:
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError as error:
            listing.unreachable[current] = f'The folder "{current.name}" cannot be opened: {error.strerror}.'
            continue
        for entry in entries:
            path = current / entry.name
            if is_draft(path):
                listing.passed_over[path] = "an unfinished output"
            elif entry.name.startswith(".") or entry.name in _CLUTTER:
                listing.passed_over[path] = "hidden"
            elif entry.is_symlink() and not os.path.exists(path):  # noqa: PTH110 - pathlib raises on a closed folder
                listing.unreachable[path] = f'"{entry.name}" is a link to something that is not there.'
            elif entry.is_dir():
                (linked if entry.is_symlink() else waiting).append(path)
            elif entry.is_file():
                listing.files.append(path)
            else:
                listing.passed_over[path] = "not a file"
    listing.files.sort()
    return listing


def files_below(path: Path) -> list[Path]:
    """Return a folder's files, or the one file. What cannot be reached may be a slice, so it is refused."""
    if not path.is_dir():
        return [path]
    listing = list_below(path)
    if listing.unreachable:
        raise InputError(f"{next(iter(listing.unreachable.values()))} Mend it, or remove it.")
    return listing.files
