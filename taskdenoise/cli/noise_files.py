"""What the command line is told of an MR scan's noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taskdenoise.cli.options import PATH
from taskdenoise.core.errors import InputError

if TYPE_CHECKING:
    from taskdenoise.core.arrays import Array
    from taskdenoise.core.volume import Volume


@dataclass(frozen=True)
class NoiseFiles:
    noise_map: Path | None = None
    noise_scan: Path | None = None
    noise_mask: Path | None = None
    noise_spectrum: Path | None = None
    noise_floor: float | None = None
    slice_correlation: float | None = None

    @property
    def paths(self) -> list[Path]:
        return [value for value in vars(self).values() if isinstance(value, Path)]

    def given_to(self, frames: Sequence["Volume"]) -> list["Volume"]:
        from taskdenoise.io.reading import read_frames
        from taskdenoise.mri.supplied_noise import with_known_noise

        has_coils = frames[0].voxels.ndim == 4
        if has_coils and self.noise_scan:
            samples = _array(self.noise_scan, "The noise scan of coil data", "[coil, sample]")
            frames = [replace(frame, noise_scan=samples) for frame in frames]
        return with_known_noise(
            frames,
            level_map=read_frames(self.noise_map) if self.noise_map else None,
            noise_scan=read_frames(self.noise_scan) if self.noise_scan and not has_coils else None,
            mask=read_frames(self.noise_mask) if self.noise_mask else None,
            floor=self.noise_floor,
            slice_correlation=self.slice_correlation,
            spectrum=_array(self.noise_spectrum, "The noise spectrum", "16 x 16") if self.noise_spectrum else None,
        )


def noise_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that describe the noise, and pass them to it as `noise`."""

    @wraps(command)
    def with_noise(**arguments: Any) -> None:
        given = {field.name: arguments.pop(field.name) for field in fields(NoiseFiles)}
        command(**arguments, noise=NoiseFiles(**given))

    decorated: Callable[..., None] = with_noise
    for flag, kind, text in (
        ("--slice-correlation", float, "Of the noise in neighbouring slices, from 0 to 1."),
        ("--noise-floor", float, "1 for Rician noise, the root of n for a sum of squares of n coils, 0 for none."),
        ("--noise-spectrum", PATH, "A .npy file of the noise's power in 16 x 16 bands, as td.read_noise gives it."),
        ("--noise-mask", PATH, "A volume that is zero where IN holds no noise, and is to stay as it is."),
        ("--noise-scan", PATH, "Images of noise alone on the voxels of IN. For coil data, a .npy of [coil, sample]."),
        ("--noise-map", PATH, "A volume of each voxel's noise, as a standard deviation, instead of the estimate."),
    ):
        decorated = click.option(flag, type=kind, help=text)(decorated)
    return decorated


def _array(path: Path, name: str, shape: str) -> "Array":
    import numpy as np

    try:
        values = np.array(np.lib.format.open_memmap(path, "r"))
    except ValueError as error:
        raise InputError(f'{name} must be a .npy file of {shape} numbers, and "{path.name}" is not.') from error
    if values.dtype.kind not in "iufc":
        raise InputError(f'"{path.name}" holds {values.dtype} values, not numbers.')
    return values
