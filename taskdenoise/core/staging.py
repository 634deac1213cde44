"""Outputs that appear whole or not at all."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from taskdenoise.core.errors import InputError

_DETACHED_HEADERS = (".mhd", ".nhdr")


def check_destinations(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse outputs that would replace an input or each other, or that lie under a file."""
    taken = {name: "an input" for path in inputs for name in _identities(path)}
    for path in outputs:
        for name in _identities(path):
            if name in taken:
                raise InputError(f'Writing "{path}" would overwrite {taken[name]}. Choose another name.')
            taken[name] = "another output"
        if not (folder := next(parent for parent in path.resolve().parents if parent.exists())).is_dir():
            raise InputError(f'"{path}" cannot be written, because "{folder}" is a file.')


def _identities(path: Path) -> list[object]:
    """What a file is known by through links and on case-blind disks, with the voxel file of a detached header."""
    files = [path, path.with_suffix(".raw")] if path.suffix.lower() in _DETACHED_HEADERS else [path]
    return [(file.stat().st_dev, file.stat().st_ino) if file.exists() else file.resolve() for file in files]


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a draft path to write a file or folder to. It takes the place of `path` only if all went well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".taskdenoise-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        for companion in Path(folder).iterdir():  # the voxels of a detached header come first
            if companion != draft:
                companion.replace(path.with_name(companion.name))
        if draft.is_dir() and path.is_dir():
            path.rmdir()
        draft.replace(path)
