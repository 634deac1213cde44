"""Reading the noise of a series from what its frames do not share. It needs no air, and no flat tissue.

In a small block, some mixtures of the frames cancel the anatomy and leave only noise. Their spectrum is the noise's.
The level is that of the block's eigenvalues which fit the Marchenko-Pastur law (Veraart et al., NeuroImage 2016).
That law holds for frames with noise of their own, so frames that were interpolated in time are whitened first.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.mri.noise_model import BANDS
from taskdenoise.mri.rician import noise_of_magnitude
from taskdenoise.mri.series_blocks import as_blocks, cosines
from taskdenoise.runtime.parallel import for_each_slice
from taskdenoise.runtime.tensors import to_array, to_tensor

SIDE = 8
MOST_FRAMES = 24
_DEPTH = 3
_RADIUS = np.hypot(*np.indices((SIDE, SIDE))).ravel()
_IS_ODD = np.indices((SIDE, SIDE)).sum(0).ravel() % 2 == 1  # stationary noise has no correlation across this divide
_COARSE, _FINE = _RADIUS < 2, _RADIUS >= 3
_LEAST_SCANNED = 0.4
_CLEAR_SNR = 2.5
_WIDEST_GAP = 0.3
_FINEST_NOISE = 1e-6  # of the brightest block
_FEWEST_FOR_CORRELATION = 8  # frames
_CORRELATIONS = (0.35, 0.45, 0.52, 0.58, 0.63, 0.68, 0.73, 0.8)
_UNSHARED = 0.005  # of each frame's noise, such as its rounding
_JUDGING_BLOCKS = 150
_LAYER_WEIGHT = 4  # in blocks
_STEPS_A_SIGMA, _TABLE_LENGTH = 1024, 13 * 1024


@dataclass(frozen=True)
class SeriesNoise:
    level: Floats
    """[z, y, x]"""
    spectrum: Floats
    slice_correlation: float
    frame_correlation: float
    """Of neighbouring frames. It falls with the square of their distance."""


class _Blocks(NamedTuple):
    """What was measured, with a row for each block."""

    power: Array
    """Of the noise, at each frequency."""
    shared: Array
    """The covariance of the fine noise in neighbouring slices."""
    eigenvalues: Array
    """Of the frames' covariance at fine frequencies, in rising order."""
    brightness: Array
    """Of each eighth of the block, from the darkest."""
    scanned: Array
    """The share of the block that each eighth has outside any mask."""


def frame_mixing(correlation: float, count: int, power: float = 0.5) -> Floats:
    """Return the matrix that gives independent frames this correlation. With a power of -0.5, it whitens them."""
    shared = linalg.toeplitz(correlation ** (np.arange(count) ** 2.0))
    variances, axes = np.linalg.eigh(shared + _UNSHARED * (np.eye(count) - shared))
    return np.asarray((axes * variances**power) @ axes.T, np.float32)


def magnitude_variance(mean: Array, floor: float) -> Floats:
    """Of a magnitude with this mean, in units of the noise. A floor above one is that of a root sum of squares."""
    if floor > 1:
        return np.asarray((1 - floor**2 / (mean**2 + 0.5)).clip(min=0.5), np.float32)
    return _rician_variances().take((mean * _STEPS_A_SIGMA + 0.5).clip(0, _TABLE_LENGTH - 1).astype(np.intp))


@cache
def _rician_variances() -> Floats:
    """A table is faster than interpolating for every voxel."""
    return np.asarray(noise_of_magnitude(np.arange(_TABLE_LENGTH) / _STEPS_A_SIGMA) ** 2, np.float32)


def read_series_noise(series: Array, scanned: Mask, floor: float) -> SeriesNoise | None:
    """Take real [frame, z, y, x] values, and where they lie in no mask. None if no block has noise to read."""
    if min(series.shape[2:]) < SIDE:
        return None
    block = (min(_DEPTH, series.shape[1]), SIDE, SIDE)
    places = [_spread(length, size) for length, size in zip(series.shape[1:], block, strict=True)]

    def blocks(values: Array, index: int) -> Array:
        layer = np.moveaxis(values[:, places[0][index]], 0, -1)
        layer = layer.take(places[1].ravel(), 1).take(places[2].ravel(), 2).astype(float)
        return to_array(as_blocks(to_tensor(layer), block)).reshape(-1, block[0], SIDE**2, len(values))

    def read_layer(index: int) -> None:
        layers[index] = _measure(blocks(series, index), blocks(scanned, index), whitening)

    fullest = int(scanned.all(0).sum((1, 2))[places[0]].sum(1).argmax())
    frame_correlation = _frame_correlation(blocks(series, fullest)[blocks(scanned, fullest).mean((1, 2, 3)) > 0.9])
    whitening = frame_mixing(frame_correlation, len(series), -0.5)
    layers: dict[int, _Blocks] = {}
    for_each_slice(read_layer, len(places[0]))
    found = _Blocks(*map(np.concatenate, zip(*(layers[index] for index in sorted(layers)), strict=True)))
    has_noise = found.eigenvalues[:, (len(series) - 1) // 2] > (_FINEST_NOISE * np.abs(found.brightness).max()) ** 2
    if not (usable := has_noise & (found.scanned.sum(1) >= _LEAST_SCANNED)).any():
        return None
    found = _Blocks(*(each[usable] for each in found))
    spectrum, correlation = _texture(found)
    fine = spectrum[_FINE]
    # Coloured noise fills fewer dimensions than the block has.
    samples = fine.sum() ** 2 / (fine**2).sum() * block[0] / (1 + 2 * correlation**2 * (1 - 1 / block[0]))
    seen = np.sqrt(_noise_variance(_without_derived(found.eigenvalues), samples) / fine.mean())
    seen = seen.clip(min=_FINEST_NOISE * np.abs(found.brightness).max())
    level = seen / np.sqrt(found.scanned.sum(1))
    for _ in range(6 * (floor > 0)):  # a magnitude shows less of its noise in the dark
        level = seen / np.sqrt((found.scanned * magnitude_variance(found.brightness / level[:, None], floor)).sum(1))
    levels = np.zeros([len(each) for each in places])
    levels[usable.reshape(levels.shape)] = level
    finer = _interpolation(np.arange(SIDE) / SIDE, (np.arange(BANDS) + 0.5) / BANDS)
    whole = finer @ spectrum.reshape(SIDE, SIDE) @ finer.T
    whole = np.asarray(whole / whole.mean(), np.float32)
    return SeriesNoise(_at_every_voxel(levels, places), whole, correlation, frame_correlation)


def _frame_correlation(blocks: Array) -> float:
    """Return the correlation which, once undone, leaves the blocks' lower eigenvalues most nearly equal."""
    frames = blocks.shape[-1]
    if frames < _FEWEST_FOR_CORRELATION or not len(blocks):
        return 0.0
    grams = _gram(cosines((SIDE, SIDE))[_FINE] @ blocks[:: 1 + len(blocks) // _JUDGING_BLOCKS])

    def spread(correlation: float) -> float:
        whitening = frame_mixing(correlation, frames, -0.5)
        lower = np.linalg.eigvalsh(whitening @ grams @ whitening)[:, frames // 8 : frames * 3 // 4].clip(min=1e-200)
        return float(np.median(np.log(lower).std(1)))

    return min((0.0, *_CORRELATIONS), key=spread)


def _interpolation(known: Array, wanted: Array) -> Floats:
    """Return the matrix that interpolates linearly from rising places to others."""
    return np.array([np.interp(wanted, known, row) for row in np.eye(len(known))], np.float32).T


def _spread(length: int, size: int) -> Array:
    """Return the [block, index] of blocks that cover an axis evenly."""
    return np.asarray(np.linspace(0, length - size, -(-length // size)).round().astype(int)[:, None] + np.arange(size))


def _measure(blocks: Array, scanned: Array, whitening: Array) -> _Blocks:
    """Take [block, slice, pixel, frame]."""
    count, depth, _, frames = blocks.shape
    spectra, quiet = cosines((SIDE, SIDE)).astype(float) @ blocks @ whitening, max(1, frames // 3)
    noise, shares = np.zeros((count, depth, SIDE**2, quiet)), np.zeros((count, frames))
    for measured in (_IS_ODD, ~_IS_ODD):  # the quietest mixtures are found in the other half, or they would read low
        detail = _gram(spectra[:, :, ~measured & (_RADIUS > 0)])
        # A block has too few samples to tell faint anatomy from noise, so the whole layer has a say.
        energies, axes = np.linalg.eigh(_gram(spectra[:, :, 0]) + detail + _LAYER_WEIGHT * detail.mean(0))
        mixed = spectra[:, :, measured] @ axes[:, None]
        # Noise tilts those mixtures, which lets in a little of each strong one.
        strong = (energies - 4 * energies[:, [(frames - 1) // 2]]).clip(min=0) / (energies**2 + 1e-200)
        noise[:, :, measured] = mixed[..., :quiet] / np.sqrt(1 + mixed**2 @ strong[:, None, :, None])
        shares += (axes[..., :quiet] ** 2).mean(2) / 2
    fine = noise[:, :, _FINE]
    shared = (fine[:, 1:] * fine[:, :-1]).mean((1, 2, 3)) if depth > 1 else np.zeros(count)
    eigenvalues = np.linalg.eigvalsh(_gram(spectra[:, :, _FINE])).clip(min=0) / (depth * _FINE.sum())
    brightness, counted = ((each.reshape(count, -1, frames) @ shares[..., None])[..., 0] for each in (blocks, scanned))
    order = np.argsort(brightness, axis=1)
    eighths = (np.take_along_axis(each, order, 1).reshape(count, 8, -1).mean(2) for each in (brightness, counted / 8))
    return _Blocks((noise**2).mean((1, 3)), shared, eigenvalues, *eighths)


def _gram(spectra: Array) -> Array:
    rows = spectra.reshape(len(spectra), -1, spectra.shape[-1])
    return np.asarray(rows.swapaxes(1, 2) @ rows)


def _texture(found: _Blocks) -> tuple[Array, float]:
    """Return the power at each frequency, with a mean of one, and the correlation between slices."""
    total = found.power[:, ~_COARSE].mean(1)
    snr = np.abs(found.brightness).mean(1) / np.sqrt(total)
    clear = snr >= min(_CLEAR_SNR, np.median(snr))  # the magnitude of air has a wider spectrum than its noise
    shapes, spectrum = found.power[clear] / total[clear, None], np.empty(SIDE**2)
    for measured in (_IS_ODD, ~_IS_ODD):  # in the blocks where least anatomy is left
        left = shapes[:, ~measured & ~_FINE & (_RADIUS > 0)].sum(1) / shapes[:, ~measured & _FINE].sum(1)
        spectrum[measured] = shapes[left <= np.median(left)][:, measured].mean(0)
    spectrum[_COARSE] = spectrum[~_COARSE & ~_FINE].mean()  # there, pulsation and motion would pass for noise
    correlation = np.median(found.shared[clear] / found.power[clear][:, _FINE].mean(1))
    return spectrum / spectrum.mean(), float(np.clip(correlation, 0, 0.95))


def _without_derived(eigenvalues: Array) -> Array:
    """A frame that was made from others, as a trace image is, or averaged more, leaves one far below the rest."""
    lowest = eigenvalues[:, : (eigenvalues.shape[1] + 1) // 2].clip(min=1e-200)
    gaps = np.flatnonzero(np.median(lowest[:, :-1] / lowest[:, 1:], axis=0) < _WIDEST_GAP)
    return eigenvalues[:, gaps[-1] + 1 :] if len(gaps) and eigenvalues.shape[1] > 4 else eigenvalues


def _noise_variance(eigenvalues: Array, samples: float) -> Array:
    """Return the mean of the most eigenvalues that spread no more than those of noise would."""
    counts = np.arange(1, eigenvalues.shape[1] + 1)
    free = np.maximum(samples - counts[::-1] + 1, 1)
    means = eigenvalues.cumsum(1) / counts
    fits = eigenvalues - eigenvalues[:, :1] <= 4 * np.sqrt(counts / free) * means
    last = (fits * counts).argmax(1)
    return np.asarray(means[np.arange(len(means)), last] * samples / free[last])


def _at_every_voxel(levels: Array, places: list[Array]) -> Floats:
    """Fill in the blocks that were not read, drop any that stand out, and interpolate."""
    nearest = ndimage.distance_transform_edt(levels == 0, return_distances=False, return_indices=True)
    level = ndimage.median_filter(levels[tuple(nearest)], (1, 3, 3), mode="nearest").astype(np.float32)
    for axis, indices in enumerate(places):
        weights = _interpolation(indices.mean(1), np.arange(indices.max() + 1))
        level = np.moveaxis(np.tensordot(weights, level, (1, axis)), 0, axis)
    return np.ascontiguousarray(level)
