"""Any function as a denoiser, so that it can be run and scored as ours are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.denoisers.interface import Analysis, Denoiser, Maps, Scan
from taskdenoise.denoisers.settings import LOOKS, Settings


@dataclass(frozen=True)
class SuppliedDenoiser(Denoiser):
    """`function(volume, spacing_mm)` takes a copy of the [slice, row, column] volume, and returns one like it."""

    name: str
    function: Callable[[Array, tuple[float, ...]], Array]

    def analyse(self, series: Sequence[Scan], settings: Settings) -> Iterator[Analysis]:
        return (_Finished(self.apply(scan.slices, scan.planes.spacing_mm)) for scan in series)

    def apply(self, volume: Array, spacing_mm: tuple[float, ...]) -> Array:
        given = volume.astype(np.complex64 if np.iscomplexobj(volume) else np.float32)
        try:
            returned = self.function(given, spacing_mm)
            result = np.asarray(returned)
        except (MemoryError, InputError):
            raise
        except (Exception, SystemExit) as error:
            raise InputError(
                f'The denoiser "{self.name}" failed with {type(error).__name__}: {str(error).rstrip(".")}. '
                f"It is called as function(volume, spacing_mm), here with {given.dtype} in the shape {given.shape}."
            ) from error
        if result.dtype.kind not in "iufc":
            raise InputError(f'The denoiser "{self.name}" must return the volume, not {type(returned).__name__}.')
        if result.shape != given.shape or not np.isfinite(result).all():
            raise InputError(
                f'The denoiser "{self.name}" must return finite values in the shape {given.shape}, '
                f"but returned the shape {result.shape} with {np.count_nonzero(~np.isfinite(result))} not finite."
            )
        return np.array(result if np.iscomplexobj(given) else result.real, given.dtype)


@dataclass(frozen=True)
class _Finished(Analysis):
    result: Array

    def maps(self, indices: range, settings: Settings) -> Iterator[Maps]:
        return (dict.fromkeys(LOOKS, self.result[index]) for index in indices)
