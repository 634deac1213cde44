"""Comparing two MRI networks on coil data that neither learnt from, with no clean image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.blur import blur
from taskdenoise.core.planes import nearest_slices
from taskdenoise.mri.slice_denoise import denoised_slice
from taskdenoise.runtime.runner import Runner
from taskdenoise.training.coil2coil import PreparedScan

_TILE = 16  # pixels; the errors of tiles count as independent
_TISSUE = 2.0  # times the noise; the mean of air is 1.25
_SLICES_TO_JUDGE = 6  # fewer are judged several times, with other coils left out


@dataclass(frozen=True)
class Gain:
    """The share of the squared error that the second network removes, and its standard error."""

    share: float
    doubt: float

    @classmethod
    def of(cls, errors: Array) -> "Gain":
        """Take [network, tile]."""
        fall, whole = errors[0] - errors[1], errors[0].sum()
        if len(fall) < 2 or not (np.isfinite(fall).all() and whole > 0):
            return cls(0.0, np.inf)
        return cls(float(fall.sum() / whole), float(fall.std(ddof=1) * len(fall) ** 0.5 / whole))


def tile_errors(runners: Sequence[Runner], scans: Sequence[PreparedScan], progress: Progress | None) -> list[Array]:
    """Return each scan's squared error in tissue, as [magnitude or complex, network, tile].

    The networks see all but two groups of coils. The product of a result's differences from those two has the squared
    error as its mean, since their noise is independent. With only two groups, it also holds the one target's noise.
    """
    turns = -(-_SLICES_TO_JUDGE // sum(scan.products.shape[1] for scan in scans))
    found = []
    for number, scan in enumerate(scans):
        errors = np.zeros(())
        for turn in range(min(turns, (len(scan.products) + 1) // 2)):
            if progress:
                progress(number, len(scans))
            errors = errors + _errors(runners, scan, np.roll(np.arange(len(scan.products)), 2 * turn))
        found.append(_in_tiles(errors, _tissue(scan)))
    return found


def _errors(runners: Sequence[Runner], scan: PreparedScan, order: Array) -> Array:
    left_out, seen = np.split(order, [min(2, len(order) - 1)])
    weights = scan.weights.astype(np.float32)
    root = np.sqrt(weights[seen].sum(0))
    given = scan.products[seen].sum(0) / root
    one, other = (scan.products[k] / weights[k] * root for k in left_out[[0, -1]])
    trust = np.sqrt(weights[left_out[0]] * weights[left_out[-1]]) / root**2
    results = np.array([_denoised(runner, given, scan.neighbour_step) for runner in runners])
    back = np.exp(-1j * np.angle(results.sum(0)))  # the targets' parts along the phase have no floor
    sizes = (np.abs(results) - (one * back).real) * (np.abs(results) - (other * back).real)
    return np.array([sizes, ((results - one) * (results - other).conj()).real]) * trust.clip(max=1)


def _denoised(runner: Runner, slices: Array, step: int) -> list[Array]:
    stacks = (slices[None, nearest_slices(k, len(slices), step)[: 3 if step else 1]] for k in range(len(slices)))
    return [denoised_slice(runner, stack, has_floor=False, twice=True)[0] for stack in stacks]


def _tissue(scan: PreparedScan) -> Array:
    """An error that fell only in air would be no gain."""
    size = blur(np.abs(scan.products.sum(0)), 2.0)
    return np.asarray(size >= min(_TISSUE, float(np.quantile(size, 0.8))))


def _in_tiles(errors: Array, tissue: Array) -> Array:
    z, y, x = np.nonzero(tissue)
    tiles = np.unique(np.ravel_multi_index((z, y // _TILE, x // _TILE), tissue.shape), return_inverse=True)[1]
    return np.array([[np.bincount(tiles, each[tissue]) for each in kind] for kind in errors])
