"""Outputs that appear whole or not at all."""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from taskdenoise.core.errors import InputError

if sys.platform != "win32":
    import fcntl

_PREFIX = "taskdenoise-unfinished-"  # in plain sight, since a killed run leaves a patient's images there
_DRAFT = re.compile(rf"({_PREFIX}|\.taskdenoise-)[a-z0-9_]{{8}}")  # 0.5.0 hid its drafts, and held no lock
_LOCK, _CONTENT = "lock", "content"
_IDLE_SECONDS = 600


def check_destinations(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse outputs that would replace an input or each other, or that the disk will not take."""
    taken = {_identity(path): "an input" for path in inputs}
    for path in outputs:
        _check_writable(path)
        if (identity := _identity(path)) in taken:
            raise InputError(f'Writing "{path}" would overwrite {taken[identity]}. Choose another name.')
        taken[identity] = "another output"
        if outer := next((other for other in outputs if _real(other) in _real(path).parents), None):
            raise InputError(f'"{path}" lies inside the output "{outer}". Put it beside that instead.')


def check_new_folder(path: Path) -> None:
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(f'"{path}" is a file, or a folder that is in use. Name a new or empty folder.')


def is_draft(path: Path) -> bool:
    return bool(_DRAFT.fullmatch(path.name))


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a draft path to write a file or folder to. It takes the place of `path` only if all went well."""
    target = _real(path)
    home = _home_of_draft(target)
    home.mkdir(parents=True, exist_ok=True)
    try:
        with _draft_folder(home) as folder:
            draft = folder / (target.name if target.is_dir() else path.name)
            yield draft
            if home == target:
                _move_all(draft, target)
                return
            for companion in list(folder.iterdir()):  # the voxels of a detached header come first
                if companion != draft:
                    companion.replace(target.with_name(companion.name))
            if draft.is_dir() and target.is_dir():
                shutil.copymode(target, draft)
                target.rmdir()
            draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(f'"{path}" cannot be written: {error.strerror}.') from error


def _real(path: Path) -> Path:
    """Unlike `resolve`, this takes a loop of links."""
    return Path(os.path.realpath(path))


def _identity(path: Path) -> object:
    """What a file is known by through links and on case-blind disks. Some network disks number no file."""
    with suppress(OSError):
        if (status := path.stat()).st_ino:
            return status.st_dev, status.st_ino
    return _real(path)


def _home_of_draft(target: Path) -> Path:
    """A draft lies beside its target, unless that is a folder which cannot be swapped for another."""
    if not target.is_dir():
        return target.parent
    is_fixed = target.samefile(".") or os.path.ismount(target) or not os.access(target.parent, os.W_OK)
    return target if is_fixed else target.parent


def _check_writable(path: Path) -> None:
    """Try the name in a draft, which finds a locked or full disk and a name that it does not allow."""
    try:
        target = _real(path)
        home = _home_of_draft(target)
        folder = next(folder for folder in (home, *home.parents) if os.path.lexists(folder))
        if not folder.is_dir():
            raise InputError(f'"{path}" cannot be written, because "{folder}" is not a folder.')
        if os.path.lexists(target) and not (target.is_file() or target.is_dir()):
            raise InputError(f'"{path}" is neither a file nor a folder. Choose another name.')
        with _draft_folder(folder) as trial:
            (trial / target.relative_to(folder)).mkdir(parents=True, exist_ok=True)
    except (OSError, UnicodeError, StopIteration) as error:
        reason = getattr(error, "strerror", None) or "there is no such place"
        raise InputError(f'"{path}" cannot be written: {reason}.') from error


@contextmanager
def _draft_folder(home: Path) -> Iterator[Path]:
    """The folder is locked while its process lives, so that the next run can tell and remove what a killed one left."""
    for other in filter(_DRAFT.fullmatch, os.listdir(home)):  # noqa: PTH208 - a cohort's folder is large
        with suppress(OSError):
            _remove_if_abandoned(home / other)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=home))
    try:
        with (folder / _LOCK).open("wb") as lock:
            with suppress(OSError):  # on a disk without locks, no other run can take it either
                _take(lock)
            (folder / _CONTENT).mkdir()
            yield folder / _CONTENT
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _take(lock: BinaryIO) -> None:
    if sys.platform != "win32":
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_if_abandoned(folder: Path) -> None:
    if (folder / _CONTENT).is_dir():
        with (folder / _LOCK).open("ab") as lock:
            _take(lock)
        (folder / _LOCK).unlink()  # which Windows refuses while its owner has it open
    elif time.time() - max(path.stat().st_mtime for path in (folder, *folder.iterdir())) < _IDLE_SECONDS:
        return
    shutil.rmtree(folder)


def _move_all(source: Path, target: Path) -> None:
    moved: list[Path] = []
    try:
        moved.extend(file.rename(target / file.name) for file in list(source.iterdir()))
    except BaseException:
        for file in moved:
            file.unlink()
        raise
