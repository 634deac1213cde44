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
        for scan in series:
            given = scan.slices.astype(np.complex64 if np.iscomplexobj(scan.slices) else np.float32)
            result = np.asarray(self.function(given, scan.planes.spacing_mm), given.dtype)
            if result.shape != given.shape or not np.isfinite(result).all():
                raise InputError(
                    f'The denoiser "{self.name}" must return finite values in the shape {given.shape}, '
                    f"but returned the shape {result.shape} with {np.count_nonzero(~np.isfinite(result))} not finite."
                )
            yield _Finished(result)


@dataclass(frozen=True)
class _Finished(Analysis):
    result: Array

    def maps(self, indices: range, settings: Settings) -> Iterator[Maps]:
        return (dict.fromkeys(LOOKS, self.result[index]) for index in indices)
