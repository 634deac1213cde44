"""Removing noise that the frames of a series do not share.

A block's signal lies in few spatial frequencies, and in few mixtures of the frames. Orthogonal mixtures keep the noise
as it is, so each coefficient can be shrunk by itself: first in the principal components of the whole series, and then,
with that result as a guide, in those of each block.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import fft, linalg
from torch import Tensor

from taskdenoise.core.arrays import Array, Floats, Progress
from taskdenoise.core.progress import part_of
from taskdenoise.mri.noise_model import NoiseModel
from taskdenoise.mri.series_blocks import SHIFTS, Block, cosines, filter_blocks, flattened_product
from taskdenoise.runtime.tensors import to_tensor

_THICKEST_ASPECT = 2.5
_INTERPOLATED = 0.4  # the correlation of neighbouring pixels' noise
_LEAST_POWER = 0.02
_CHANCE = 2.0  # standard deviations of the noise's mean power
_LONE_THRESHOLD = 2.3  # a mean power, over the noise's
_COMPONENT_REACH = 0.4  # in the logarithm of a component's rank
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
    rules = _Rules(axes, noise, block)
    guide = filter_blocks(rules.threshold, [components], block, SHIFTS[::2], part_of(progress, 0, 0.3))
    return filter_blocks(rules.wiener, [components, guide], block, SHIFTS, part_of(progress, 0.3, 1))


class _Rules:
    """The two passes. They take [voxel, block, component], and work on [block, component, frequency]."""

    def __init__(self, axes: Floats, noise: NoiseModel, block: Block) -> None:
        spread = _noise_of_coefficients(block, _correlation(noise.spectrum), noise.slice_correlation)[:, None]
        self._forward, self._back = to_tensor((cosines(block) / spread).T), to_tensor((cosines(block) * spread).T)
        self._axes, self._nearby = to_tensor(axes), to_tensor(_nearby_frequencies(block).T)
        self._alike = to_tensor(_averages(np.log(np.arange(1.0, len(axes) + 1))[:, None], _COMPONENT_REACH))
        # The fewer coefficients a mean power is taken over, the higher noise alone can make it.
        variance = 2 * torch.outer(self._alike.square().sum(1), self._nearby.square().sum(0))
        self._chance = 1 + _CHANCE * variance.sqrt()

    def threshold(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        given = self._spectra(blocks)
        # The square spares faint signal, such as anisotropy, which the second pass would shrink again.
        lost = _share_of(self._chance, _mixed(self._alike, given.square() @ self._nearby))
        # A change in one frame is spread thinly over all components, so it is looked for in the frames themselves.
        left = _mixed(self._axes, given * lost)
        left.addcmul_(left, _share_of(_LONE_THRESHOLD, left.square() @ self._nearby), value=-1)
        given.addcmul_(lost, _mixed(self._axes.T, left).sub_(given))
        return self._voxels(given), _weights(lost.sub_(1))

    def wiener(self, blocks: Tensor, guides: Tensor) -> tuple[Tensor, Tensor]:
        given, guide = self._spectra(blocks), self._spectra(guides)
        axes = _own_axes(guide.lerp(given, _GIVEN_SHARE))  # the guide alone has lost the faintest mixtures
        power = (axes.mT @ guide).square_() @ self._nearby
        gain = power.div_(power + 1)
        return self._voxels(axes @ (axes.mT @ given).mul_(gain)), _weights(gain)

    def _spectra(self, blocks: Tensor) -> Tensor:
        return (blocks.flatten(1).T @ self._forward).view(*blocks.shape[1:], len(blocks))

    def _voxels(self, spectra: Tensor) -> Tensor:
        return (self._back @ spectra.flatten(0, 1).T).view(len(self._back), *spectra.shape[:2])


def _mixed(matrix: Tensor, spectra: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(spectra), -1, -1), spectra)


def _share_of(threshold: Tensor | float, power: Tensor) -> Tensor:
    """Return the share of each coefficient to remove. It takes the place of `power`."""
    return power.reciprocal_().mul_(threshold).clamp_(max=1).square_()


def _own_axes(spectra: Tensor) -> Tensor:
    """Single precision needs the loudest coefficients capped, and no two eigenvalues equal."""
    capped = spectra * spectra.square().sum(1, keepdim=True).rsqrt_().mul_(_LOUDEST).clamp_(max=1)
    apart = torch.linspace(1, 0.5, spectra.shape[1]).diag()
    axes: Tensor = torch.linalg.eigh(torch.baddbmm(apart, capped, capped.mT))[1]
    return axes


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
    weights = flattened_product(along)
    weights[1:, 0] = 0
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def _averages(places: Array, reach: float) -> Floats:
    weights = np.exp(-0.5 * ((places - places.T) / reach) ** 2)
    weights[weights < 1e-4] = 0  # a far but very loud neighbour must not count
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)
