"""Removing noise that the frames of a series do not share.

A block's signal lies in few spatial frequencies, and in few mixtures of the frames. Orthogonal mixtures keep the noise
as it is, so each coefficient can be shrunk by itself: first in the principal components of the whole series, and then,
with that result as a guide, in those of each block.
"""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
import torch
from scipy import fft, linalg
from torch import Tensor

from taskdenoise.core.arrays import Array, Floats, Progress
from taskdenoise.core.progress import part_of
from taskdenoise.mri.noise_model import NoiseModel
from taskdenoise.mri.series_blocks import Block, cosines, filter_blocks
from taskdenoise.runtime.tensors import to_tensor

_THICKEST_ASPECT = 2.5
_INTERPOLATED = 0.4  # the correlation of neighbouring pixels' noise
_LEAST_POWER = 0.02
_SHARED_THRESHOLD, _LONE_THRESHOLD = 1.45, 2.3  # mean powers, over the noise's
_COMPONENT_REACH = 0.2  # in the logarithm of a component's rank
_GIVEN_SHARE = 0.3
_LOUDEST = 300.0
_MOST_SAMPLES = 100_000


def principal_axes(series: Floats, whitening: Floats) -> Floats:
    """Return the orthogonal [frame, component] that sorts whitened [frame, ...] by energy. Each mean is positive."""
    rows = series.reshape(len(series), -1).T
    sample = rows[:: len(rows) // _MOST_SAMPLES | 1].astype(float) @ whitening
    axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1]
    return np.asarray(axes * np.where(sample.sum(0) @ axes < 0, -1, 1), np.float32)


def filter_components(
    components: Floats,
    axes: Floats,
    noise: NoiseModel,
    block: Block,
    progress: Progress | None = None,
) -> Floats:
    """Denoise [z, y, x, component], which is a series in units of its noise times its `principal_axes`."""
    spread = _noise_of_coefficients(block, _correlation(noise.spectrum), noise.slice_correlation)[:, None]
    forward, back = to_tensor(cosines(block) / spread), to_tensor((cosines(block) * spread).T)
    nearby = to_tensor(_nearby_frequencies(block))
    ranks = np.log(np.arange(1.0, len(axes) + 1))[:, None]
    first = partial(_threshold, forward, back, nearby, to_tensor(_averages(ranks, _COMPONENT_REACH).T), to_tensor(axes))
    guide = filter_blocks(first, [components], block, part_of(progress, 0, 0.3))
    return filter_blocks(partial(_wiener, forward, back, nearby), [components, guide], block, part_of(progress, 0.3, 1))


def _threshold(
    forward: Tensor, back: Tensor, nearby: Tensor, alike: Tensor, axes: Tensor, blocks: Tensor
) -> tuple[Tensor, Tensor]:
    given = forward @ blocks
    lost = (_SHARED_THRESHOLD / (nearby @ given.square() @ alike)).clamp_(max=1)
    # A change in one frame is spread thinly over all components, so it is looked for in the frames themselves.
    left = (given * lost) @ axes.T
    lone = left.addcmul_(left, (_LONE_THRESHOLD / (nearby @ left.square())).clamp_(max=1).square_(), value=-1) @ axes
    return back @ given.addcmul_(lost, given - lone, value=-1), _weights(1 - lost)


def _wiener(forward: Tensor, back: Tensor, nearby: Tensor, blocks: Tensor, guides: Tensor) -> tuple[Tensor, Tensor]:
    given, guide = forward @ blocks, forward @ guides
    shown = guide.lerp(given, _GIVEN_SHARE)  # the guide alone has lost the faintest mixtures
    # Single precision needs the loudest coefficients capped, and no two eigenvalues equal.
    capped = shown.mul_((_LOUDEST / torch.linalg.vector_norm(shown, dim=2, keepdim=True)).clamp_(max=1))
    axes = torch.linalg.eigh(torch.baddbmm(torch.linspace(1, 0.5, blocks.shape[2]).diag(), capped.mT, capped))[1]
    power = nearby @ (guide @ axes).square_()
    gain = power.div_(power + 1)
    return back @ ((given @ axes).mul_(gain) @ axes.mT), _weights(gain)


def _weights(gain: Tensor) -> Tensor:
    """A block counts for more the less noise it lets through."""
    return 1 / (1 + torch.linalg.vector_norm(gain, dim=(1, 2)).square())


def block_for(slices: int, spacing_mm: Sequence[float], spectrum: Array) -> Block:
    """Thick slices share little, and interpolated pixels hold little each."""
    if slices < 4 or spacing_mm[0] > _THICKEST_ASPECT * max(spacing_mm[1:]):
        return 1, 8, 8
    correlation = _correlation(spectrum)
    return (2, 8, 8) if min(correlation[0, 1], correlation[1, 0]) > _INTERPOLATED else (4, 4, 4)


def _correlation(spectrum: Array) -> Array:
    """Return the noise's correlation at each lag along y and x."""
    return np.asarray(fft.dctn(spectrum) / 4 / spectrum.sum())


def _noise_of_coefficients(block: Block, correlation: Array, slice_correlation: float) -> Floats:
    """Take the noise's correlation at each lag in a slice, and return its standard deviation at each frequency."""
    rows, columns = np.indices(block[1:]).reshape(2, -1)
    within = correlation[abs(rows[:, None] - rows), abs(columns[:, None] - columns)]
    between = linalg.toeplitz(max(slice_correlation, 0.0) ** (np.arange(block[0]) ** 2))
    power = (cosines(block) @ np.kron(between, within) * cosines(block)).sum(1)
    return np.asarray(np.sqrt(power.clip(min=_LEAST_POWER)), np.float32)


def _nearby_frequencies(block: Block) -> Floats:
    """Return the matrix that averages each frequency with its neighbours. The block's mean says nothing of them."""
    along = [_averages(np.arange(size)[:, None], 0.8 * (size / 4) ** 0.5) for size in block]
    weights = reduce(np.kron, along)
    weights[1:, 0] = 0
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def _averages(places: Array, reach: float) -> Floats:
    weights = np.exp(-0.5 * ((places - places.T) / reach) ** 2)
    weights[weights < 1e-4] = 0  # a far but very loud neighbour must not count
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)
