"""GRAPPA (Griswold et al. 2002) for any pattern of lines, with the noise that it causes.

A skipped line is a weighted sum of the measured lines in a small window round it. The calibration lines give the
covariance of such a window once, and from that follow the weights for each arrangement of measured lines.
Arrays are [coil, a, b, readout].
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage
from torch import Tensor

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.mri.espirit import waves
from taskdenoise.mri.sampling import gaps, skipped
from taskdenoise.runtime.tensors import to_array, to_tensor

_READOUT_REACH, _MOST_SOURCES, _MOST_EXAMPLES = (2, 1), (4, 12), (1500, 6000)  # each for a slice, and for a slab
_FURTHEST_LINE, _WIDEST_WINDOW = 5, 49
_FEWEST_EXAMPLES = 64
_DAMPING = 1e-2  # of the sources' mean power
_MOST_COILS, _FEWEST_COILS = 24, 8
_MOST_VALUES_A_WINDOW = 2400
_SOLVING_BUDGET = 3e11  # the sum of the cubes of all systems' sizes
_NOISE_PROBES = 128
_VALUES_AT_ONCE = 2**20
_VALUES_A_PART, _MOST_PARTS = 2**25, 3


@dataclass(frozen=True)
class Lines:
    """Centred k-space whose readouts are already transformed to images."""

    values: Array
    """complex64 [coil, a, b, readout]"""
    sampled: Mask
    """[a, b, readout], before that transform."""


@dataclass(frozen=True)
class Calibration:
    kspace: Array
    reach: tuple[int, ...]
    """Of the window, each way from its middle."""
    centres: Array
    """[example, axis]: where whole windows were measured."""
    is_separate: bool
    """Whether the strong lines round the echo have to be filled too."""


def find_calibration(lines: Lines, reference: Lines) -> Calibration | None:
    """Return the examples that `reference` holds for filling the gaps of `lines`, or None if it has too few."""
    is_slab = min(lines.sampled.shape[:2]) > 1
    measured, calibrated = (np.asarray(each.sampled.any(2)) for each in (lines, reference))
    reach, whole = _window(np.array(gaps(measured)), calibrated)
    near = ndimage.maximum_filter(whole, 2 * reach + 1, mode="constant")
    strengths = sum(np.abs(coil).sum(2) for coil in reference.values[:, :, :, ::4])
    if not near.flat[np.argmax(strengths)]:  # lines that lie side by side by chance, far from the echo, teach nothing
        return None
    along = min(_READOUT_REACH[is_slab], (reference.sampled.shape[2] - 1) // 2)
    line, sample = np.nonzero(ndimage.minimum_filter1d(reference.sampled[whole], 2 * along + 1, mode="constant"))
    if len(line) < _FEWEST_EXAMPLES:
        return None
    box = ndimage.find_objects(near.astype(np.int8))[0]
    kspace = fft.fftshift(fft.fft(fft.ifftshift(reference.values[:, *box], -1)), -1)
    centres = np.column_stack([np.argwhere(whole[box])[line], sample])
    echo = centres[np.abs(kspace).sum(0)[*centres.T].argmax()]
    nearest = np.argsort(np.square(centres - echo).sum(1), kind="stable")[: _MOST_EXAMPLES[is_slab]]
    return Calibration(kspace, (*reach.tolist(), along), centres[nearest], reference is not lines)


def _window(gap: Array, lines: Mask) -> tuple[Array, Mask]:
    """Return a reach that spans the gaps, or half of them if the calibration is narrow, and where it fits in that."""
    least = 3 if gap.all() else 1  # with gaps both ways, the nearest lines are too few to unfold them
    reach = np.minimum(gap.clip(least, _FURTHEST_LINE), (np.array(lines.shape) - 1) // 2)
    while np.prod(2 * reach + 1) > _WIDEST_WINDOW:
        reach[reach.argmax()] -= 1
    while True:
        whole, widest = ndimage.minimum_filter(lines, 2 * reach + 1, mode="constant"), int(reach.argmax())
        is_spare = reach[widest] > max(1, gap[widest])  # which only pays where there are lines enough to fit it
        if np.count_nonzero(whole.any(1 - widest)) > reach[widest] * (3 if is_spare else 1):
            return reach, whole
        if 2 * (reach[widest] - 1) < gap[widest].clip(1, _FURTHEST_LINE):
            return reach, np.zeros_like(whole)
        reach[widest] -= 1


def unfold(lines: Lines, calibration: Calibration, whiten: Array) -> Tensor:
    """Fill the skipped lines in place.

    Returns the covariance of the result's noise as [lag, lag, lag, coil, coil], for noise that `whiten` makes 1.
    """
    values, measured, reach = lines.values, np.asarray(lines.sampled.any(2)), calibration.reach
    holes, length = np.argwhere(skipped(measured)), values.shape[3]
    offsets = np.argwhere(np.ones([2 * n + 1 for n in reach[:2]])) - reach[:2]
    patterns, pattern_of_hole = _patterns(measured, holes, offsets)
    kernels = _Kernels(calibration, whiten, patterns)
    noise = _NoiseResponse(measured, holes, pattern_of_hole, offsets, kernels)

    numbers, sourced = np.cumsum(measured).reshape(measured.shape) - 1, np.argwhere(measured)
    shifts = waves((torch.arange(length) - length // 2) / length, 2 * reach[2] + 1).conj()
    groups = np.split(holes[np.argsort(pattern_of_hole, kind="stable")], np.cumsum(np.bincount(pattern_of_hole))[:-1])

    def fill(values: Array, shifts: Tensor) -> None:
        length = len(shifts)
        known = torch.empty((length, len(sourced), len(kernels.compress)), dtype=torch.complex64)
        for part in _chunks(sourced, len(values) * length):
            first = numbers[*part[0]]
            known[:, first : first + len(part)] = to_tensor(values[:, *part.T]).permute(2, 1, 0) @ kernels.compress.T
        for number, (pattern, group) in enumerate(zip(patterns, groups, strict=True)):
            if not pattern.any():
                continue
            weights = kernels.weights(pattern)
            noise.add(number, pattern, weights)
            along_readout = (shifts @ weights.transpose(0, 1).flatten(1)).view(length, -1, len(values))
            for part in _chunks(group, along_readout.shape[1] * length):
                sources = to_tensor(numbers[*np.moveaxis(part[:, None] + offsets[pattern], -1, 0)].ravel())
                filled = known.index_select(1, sources).view(length, len(part), -1) @ along_readout
                values[:, *part.T] = to_array(filled).T

    # The measured lines are copied, so a large slab goes in parts, at the price of solving for its weights again.
    parts = min(_MOST_PARTS, length, -(-values.size // _VALUES_A_PART))
    for part in zip(np.array_split(values, parts, 3), shifts.tensor_split(parts), strict=True):
        fill(*part)
    return noise.covariance()


def noise_gain(covariance: Tensor, weights: Tensor, points: Sequence[Tensor], plain: Tensor) -> Tensor:
    """Return how many times unfolding raised the noise of each pixel, in a slice combined by [..., coil, y, x] weights.

    `covariance` is from `unfold`, with its axes as z, y and x, and `plain` is that of the coils' own noise. `points`
    are the slice's one z, and the weights' y and x, in fields of view from the middle.
    """
    depth, rows, columns = (waves(along, count) for along, count in zip(points, covariance.shape, strict=False))
    local = (rows @ (columns @ torch.tensordot(depth[0], covariance, 1).flatten(2)).flatten(1)).view(-1, *plain.shape)
    vectors = weights.flatten(-2).permute(2, 0, 1)
    raised, before = (((vectors @ matrix) * vectors.conj()).real.sum(-1) for matrix in (local, plain))
    return (raised / before.clamp(min=1e-30)).clamp(min=1e-4).sqrt().T.unflatten(-1, weights.shape[-2:])


def _patterns(lines: Mask, holes: Array, offsets: Array) -> tuple[Mask, Array]:
    """Return each arrangement of the nearest measured lines, as [pattern, offset], and which one each hole has."""
    reach = offsets.max(0)
    around = sliding_window_view(np.pad(lines, reach[:, None]), 2 * reach + 1)[*holes.T].reshape(len(holes), -1)
    order = np.argsort(np.square(offsets).sum(1), kind="stable")
    around[:, order] &= around[:, order].cumsum(1) <= _MOST_SOURCES[min(lines.shape) > 1]
    _, first, numbers = np.unique(around @ (1 << np.arange(len(offsets))), return_index=True, return_inverse=True)
    return around[first], numbers


class _Kernels:
    """The sources are the strongest mixtures of the whitened coils, and the targets are the coils themselves."""

    def __init__(self, calibration: Calibration, whiten: Array, patterns: Mask) -> None:
        self.reach, centres = calibration.reach, calibration.centres
        corner, sizes = centres.min(0) - self.reach, [2 * n + 1 for n in self.reach]
        block = calibration.kspace[:, *map(slice, corner, centres.max(0) + self.reach + 1)]
        white = np.tensordot(whiten, block, 1)
        flat = white.reshape(len(white), -1)
        mixtures = np.linalg.eigh(flat @ flat.conj().T)[1][:, ::-1].conj().T
        work = np.sum((patterns.sum(1) * sizes[2]) ** 3.0)
        affordable = min(np.cbrt(_SOLVING_BUDGET / work), _MOST_VALUES_A_WINDOW / math.prod(sizes))
        count = min(len(white), int(np.clip(affordable, _FEWEST_COILS, _MOST_COILS)))
        white = np.moveaxis(np.tensordot(mixtures / np.abs(flat).max(), white, 1), 0, -1).astype(np.complex64)
        windows = sliding_window_view(white[..., :count], (*sizes, count))[*(centres - self.reach - corner).T]
        sources, targets = to_tensor(windows).flatten(1), to_tensor(white[*(centres - corner).T])
        if not calibration.is_separate:  # the lines to fill are weak, so the few samples at the echo must not decide
            shares = torch.view_as_real(sources).flatten(1).norm(dim=1, keepdim=True).clamp(min=1e-12).rsqrt()
            sources, targets = sources * shares, targets * shares
        gram, lines = sources.mH @ sources, sizes[0] * sizes[1]
        gram.diagonal().add_(_DAMPING * gram.diagonal().real.mean())
        basis = mixtures @ whiten
        self.compress, self.restore = (to_tensor(m.astype("c8")) for m in (basis[:count], np.linalg.pinv(basis).T))
        self._gram = gram.view(lines, -1, lines, len(gram) // lines).transpose(1, 2).contiguous()
        self._products = (sources.mH @ targets @ self.restore).view(lines, -1, len(block))

    def weights(self, pattern: Mask) -> Tensor:
        """Return [line, sample, mixture, coil]."""
        lines = to_tensor(np.flatnonzero(pattern))
        products = self._products[lines].flatten(0, 1)
        gram = self._gram[lines[:, None], lines].transpose(1, 2).reshape(len(products), -1)
        solved = torch.cholesky_solve(products, torch.linalg.cholesky(gram))
        return solved.reshape(len(lines), -1, *self.compress.shape)


class _NoiseResponse:
    """Follows the noise of some measured lines, spread evenly among them all, into each line that they help to fill."""

    def __init__(self, lines: Mask, holes: Array, patterns: Array, offsets: Array, kernels: _Kernels) -> None:
        reach, measured = kernels.reach, np.argwhere(lines)
        probes = measured[np.linspace(0, len(measured) - 1, min(len(measured), _NOISE_PROBES)).round().astype(int)]
        numbered = np.full(np.add(lines.shape, 2 * offsets.max(0)).tolist(), -1)
        numbered[*(holes + reach[:2]).T] = patterns
        around = numbered[*np.moveaxis(probes[:, None] + reach[:2] - offsets, -1, 0)]
        self._around, counts = np.unique(around, axis=0, return_counts=True)
        self._shares = (counts / len(probes) * len(measured) / (len(measured) + len(holes))).tolist()
        self._sizes = [2 * n + 1 for n in reach]
        self._responses = kernels.restore.new_zeros((*self._around.shape, self._sizes[2], *kernels.restore.shape))
        self._responses[:, len(offsets) // 2, reach[2]] = kernels.restore

    def add(self, number: int, pattern: Mask, weights: Tensor) -> None:
        probe, line = np.nonzero(self._around[:, pattern] == number)
        if len(probe):
            place = to_tensor(probe), to_tensor(np.flatnonzero(pattern)[line])
            self._responses[*place, :, : weights.shape[2]] = weights[to_tensor(line)]

    def covariance(self) -> Tensor:
        lags, axes = [2 * n - 1 for n in self._sizes], (0, 1, 2)
        total = self._responses.new_zeros((*lags, *2 * self._responses.shape[-1:]))
        for share, response in zip(self._shares, self._responses, strict=True):
            images = torch.fft.fftn(response.unflatten(0, self._sizes[:2]), lags, axes).contiguous()
            total += share * images.mT @ images.conj()
        centred: Tensor = torch.fft.fftshift(torch.fft.fftn(total, dim=axes), axes) / math.prod(lags)
        return centred


def _chunks(lines: Array, values_each: int) -> list[Array]:
    step = max(1, _VALUES_AT_ONCE // values_each)
    return [lines[first : first + step] for first in range(0, len(lines), step)]
