"""Where a job's results go: checked before the work, and written all or not at all."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np

from taskdenoise.cli.ownership import check_companion_replaceable, check_replaceable, check_volume_replaceable
from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import Planes
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.staging import check_destinations, check_new_folder, staged
from taskdenoise.core.volume import Volume
from taskdenoise.io.dicom_writer import new_uid, write_dicom_series
from taskdenoise.io.gradient_files import gradient_files
from taskdenoise.io.volume_files import SUFFIXES, check_file_can_hold, volume_suffix, write_volume_file, written_files


@dataclass(frozen=True)
class Outputs:
    result: Path
    residual: Path | None = None
    figure: Path | None = None
    noise_map: Path | None = None

    @property
    def volumes(self) -> dict[str, Path]:
        roles = {"denoised": self.result, "residual": self.residual, "noise": self.noise_map}
        return {role: path for role, path in roles.items() if path}

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.result, self.residual, self.figure, self.noise_map) if path]

    @property
    def files(self) -> list[Path]:
        """The paths, with the voxel files of detached headers."""
        return [file for path in self.paths for file in written_files(path)]

    def check_paths(self, *sources: Path) -> None:
        check_destinations(self.files, sources)
        if self.noise_map and not volume_suffix(self.noise_map):
            raise InputError(f'The noise map "{self.noise_map}" must be a volume file ({SUFFIXES}).')
        for path in self.volumes.values():
            if volume_suffix(path):
                if path.is_dir():
                    raise InputError(f'"{path}" is a folder, but is named like a volume file. Choose another name.')
                check_volume_replaceable(path)
            elif path.is_file() or (path.suffix[1:2].isalpha() and not path.is_dir()):
                raise InputError(f'"{path}" names neither a volume file ({SUFFIXES}) nor a folder for DICOM.')
            else:
                check_new_folder(path)
        if self.figure:
            if self.figure.suffix.lower() != ".png":
                raise InputError(f'The figure "{self.figure}" must be a .png file.')
            check_replaceable(self.figure, "figure")

    def check_geometry(self, frames: Sequence[Volume], *, is_complex: bool = False) -> None:
        check_destinations(self.files, list({source.path for frame in frames for source in frame.sources}))
        for companion in gradient_files(frames, self.result):
            check_companion_replaceable(companion, self.result)
        for role, path in self.volumes.items():
            if volume_suffix(path):
                check_file_can_hold(frames[0], path)
            if is_complex and role != "noise" and volume_suffix(path) not in (".nrrd", ".nhdr", ".nii", ".nii.gz"):
                raise InputError(f'"{path}" cannot hold complex values. Write .nrrd or .nii.')

    def write(
        self,
        inputs: Sequence[Volume],
        results: Sequence[Array],
        provenance: Provenance,
        planes: Planes,
        *,
        window: tuple[float, float],
        title: str,
        noise_maps: Sequence[Array] = (),
    ) -> None:
        """`planes`, `window` (width, level) and `title` are for the figure. One noise map may serve all frames."""
        study_uid = new_uid()
        with ExitStack() as drafts:
            for role, path in self.volumes.items():
                values = {"denoised": results, "residual": map(_residual, inputs, results), "noise": noise_maps}[role]
                frames = [replace(frame, voxels=voxels) for frame, voxels in zip(inputs, values, strict=False)]
                draft = drafts.enter_context(staged(path))
                if volume_suffix(path):
                    write_volume_file(frames, draft, provenance.fields(role))
                    for companion, text in gradient_files(frames, draft).items() if role == "denoised" else ():
                        companion.write_text(text, "ascii")  # which `staged` moves along
                else:
                    write_dicom_series(frames, draft, provenance, role, study_uid)
            if self.figure:
                from taskdenoise.cli.figure import write_side_by_side  # matplotlib is slow to load

                draft = drafts.enter_context(staged(self.figure))
                write_side_by_side(draft, inputs[0], results[0], planes, window=window, result_title=title)

    def __str__(self) -> str:
        return ", ".join(map(click.format_filename, self.paths))


def _residual(given: Volume, result: Array) -> Array:
    return np.asarray(np.subtract(given.voxels, result, dtype=result.dtype))
