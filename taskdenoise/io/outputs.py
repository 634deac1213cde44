"""Where a job's results go: checked before the work, and written all or not at all."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import Planes
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.staging import check_destinations, staged
from taskdenoise.core.volume import Volume
from taskdenoise.io.dicom_writer import new_uid, write_dicom_series
from taskdenoise.io.volume_files import SUFFIXES, check_file_can_hold, is_foreign_scan, volume_suffix, write_volume_file


@dataclass(frozen=True)
class Outputs:
    result: Path
    residual: Path | None = None
    figure: Path | None = None

    @property
    def volumes(self) -> dict[str, Path]:
        return {role: path for role, path in (("denoised", self.result), ("residual", self.residual)) if path}

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.result, self.residual, self.figure) if path]

    def check_paths(self, *sources: Path) -> None:
        check_destinations(self.paths, sources)
        for path in self.volumes.values():
            if volume_suffix(path) and not path.is_dir():
                if path.exists() and is_foreign_scan(path):
                    raise InputError(
                        f'"{path}" is a scan that TaskDenoise did not write. Remove it, or choose another name.'
                    )
                continue
            if path.is_file() or (path.suffix[1:2].isalpha() and not path.is_dir()):
                raise InputError(f'"{path}" names neither a volume file ({SUFFIXES}) nor a folder for DICOM.')
            if volume_suffix(path) or (path.is_dir() and any(path.iterdir())):
                raise InputError(f'"{path}" is a folder that is in use. Name a new or empty one.')
        if self.figure and (self.figure.suffix.lower() != ".png" or self.figure.is_dir()):
            raise InputError(f'The figure "{self.figure}" must be a .png file.')

    def check_geometry(self, frames: Sequence[Volume], *, is_complex: bool = False) -> None:
        check_destinations(self.paths, list({source.path for source in frames[0].sources}))
        for path in self.volumes.values():
            if volume_suffix(path):
                check_file_can_hold(frames[0], path)
            if is_complex and volume_suffix(path) not in (".nrrd", ".nhdr", ".nii", ".nii.gz"):
                raise InputError(f'"{path}" cannot hold complex values. Write .nrrd or .nii.')
            if len(frames) > 1 and not volume_suffix(path):
                raise InputError(f"{frames[0].name} holds {len(frames)} frames. Write a volume file, such as .nii.gz.")

    def write(
        self,
        inputs: Sequence[Volume],
        results: Sequence[Array],
        provenance: Provenance,
        planes: Planes,
        *,
        window: tuple[float, float],
        title: str,
    ) -> None:
        """`planes`, `window` (width, level) and `title` are for the figure."""
        study_uid = new_uid()
        with ExitStack() as drafts:
            for role, path in self.volumes.items():
                frames = [
                    replace(frame, voxels=result if role == "denoised" else _residual(frame.voxels, result))
                    for frame, result in zip(inputs, results, strict=True)
                ]
                draft = drafts.enter_context(staged(path))
                if volume_suffix(path):
                    write_volume_file(frames, draft, provenance.fields(role))
                else:
                    write_dicom_series(frames[0], draft, provenance, role, study_uid)
            if self.figure:
                from taskdenoise.cli.figure import write_side_by_side  # matplotlib is slow to load

                draft = drafts.enter_context(staged(self.figure))
                write_side_by_side(draft, inputs[0], results[0], planes, window=window, result_title=title)

    def __str__(self) -> str:
        return ", ".join(map(str, self.paths))


def _residual(given: Array, result: Array) -> Array:
    return np.asarray(np.subtract(given, result, dtype=result.dtype))
