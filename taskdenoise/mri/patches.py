"""The small squares of a scan that noise is read from."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array, Mask

BLOCK = 8
BLOCK_RADIUS = np.hypot(*np.mgrid[:BLOCK, :BLOCK]) / BLOCK
"""The frequency of each coefficient of a block's DCT; 1 is the edge of k-space."""
RING = (BLOCK_RADIUS > 0.42) & (BLOCK_RADIUS < 0.82)
"""Fine detail that every acquisition fills, unlike the corners of k-space."""
COARSE, FINE = (BLOCK_RADIUS > 0.2) & (BLOCK_RADIUS < 0.5), (BLOCK_RADIUS >= 0.5) & (BLOCK_RADIUS < 0.9)
_INNER = (BLOCK_RADIUS > 0) & (BLOCK_RADIUS <= 0.42)
_FEWEST_BLOCKS, _MOST_BLOCKS = 40, 3000
_SAMPLED_SLICES = 12
_FAINTEST, _RIPPLES = 2e-5, 0.04  # of the tissue
_TEXTURE_IN_FINE = 0.45  # at most, of that in the coarse band


def patches_with_data(slices: Array, size: int, most: int) -> Array:
    """Return [n, ..., size, size] patches of [slice, ..., y, x] that lie clear of masked or constant parts."""
    return patches_and_area(slices, size, most)[0]


def patches_and_area(slices: Array, size: int, most: int) -> tuple[Array, int]:
    """Also return about how many pixels the patches cover."""
    if min(slices.shape[-2:]) < size:
        return np.empty((0, *slices.shape[1:-2], size, size), slices.dtype), 0
    stride = int(np.clip(np.sqrt(len(slices) * np.prod(slices.shape[-2:]) / most), size // 4, size))
    stride |= 1  # out of step with interpolation, whose noise differs from pixel to pixel
    rows, columns = (even_starts(length, size, stride) for length in slices.shape[-2:])
    windows = sliding_window_view(slices, (size, size), axis=(-2, -1))[..., rows[:, None], columns, :, :]
    patches = np.moveaxis(windows, (-4, -3), (1, 2)).reshape(-1, *slices.shape[1:-2], size, size)
    patches = patches[holds_data(patches)]
    return patches, len(patches) * stride**2


def even_starts(length: int, size: int, stride: float) -> Array:
    """Spread windows along an axis, alike from either end, so that mirroring a scan changes no reading."""
    room = length - size
    half = np.rint(np.linspace(0, room, 2 * max(1, round((room / stride + 1) / 2)))).astype(int)
    half = half[: len(half) // 2]
    return np.unique([half, room - half])


def holds_data(patches: Array) -> Mask:
    live = (patches != 0).reshape(len(patches), -1, *patches.shape[-2:]).any(1)
    # Rounding puts single zeros in air, while a mask leaves them side by side.
    holes = ~(live[:, 1:, 1:] | live[:, :-1, 1:] | live[:, 1:, :-1] | live[:, :-1, :-1])
    varied = (patches != patches[..., :1, :1]).reshape(len(patches), -1).any(1)
    return np.asarray(varied & ~holes.any((1, 2)))


def masked(images: Array, value: float = 0.0) -> Mask:
    """Return where [..., y, x] images were set to a value, but not the lone pixels that rounding leaves at it."""
    equal = images == value
    return np.asarray(equal & (ndimage.uniform_filter(equal.astype(np.float32), 3, axes=(-2, -1)) > 2.5 / 9))


def emptied(image: Array, *, has_floor: bool) -> Mask:
    """Return where a mask lies in a [y, x] slice, also if it has since been resampled, which leaves ripples.

    Those swing round zero, while air's magnitude has a mean of twice its spread.
    """
    sizes = np.abs(image)
    values = sizes / np.float32(sizes[sizes >= sizes.mean(dtype=float)].mean(dtype=float) or 1)
    empty = masked(values > _FAINTEST)
    if not has_floor:
        return empty
    values = np.copysign(values, image)
    mean, power = ndimage.uniform_filter(np.array([values, values**2]), 7, axes=(1, 2))
    return np.asarray(empty | ((power < _RIPPLES**2) & (2 * mean * np.abs(mean) < power)))


def least_noise_power(coarse: Array | float, fine: Array | float) -> Array:
    """Take the power of a block's coarse and fine coefficients. Noise is the same in both, and texture is not."""
    return np.asarray(np.clip((fine - _TEXTURE_IN_FINE * coarse) / (1 - _TEXTURE_IN_FINE), 0, fine))


def in_tissue(brightness: Array) -> Mask:
    """Take each patch's mean magnitude. What is left is air and dark tissue."""
    return np.asarray(brightness >= min(0.35 * np.quantile(brightness, 0.98), np.sort(brightness)[-_FEWEST_BLOCKS:][0]))


def sampled_slices(count: int) -> list[int]:
    """Return the slices that estimates are taken from: up to three runs of four, spread through the volume."""
    if count <= _SAMPLED_SLICES:
        return list(range(count))
    return [count * part // 6 - 2 + k for part in (1, 3, 5) for k in range(4)]


def flattest(spectra: Array) -> Array:
    """Return the flattest quarter of [n, ..., 8, 8] block spectra. `RING` is not judged, so it stays unbiased."""
    roughness = (np.abs(spectra[..., _INNER]) ** 2).reshape(len(spectra), -1).sum(1)
    return np.asarray(spectra[np.argsort(roughness)[: max(_FEWEST_BLOCKS, len(spectra) // 4)]])


def without_spikes(images: Array, margin: float = 0.0, most: float = np.inf) -> Array:
    """Cut down the few values far above all others, which would mislead a network far round them."""
    sizes = np.abs(images)
    highest = np.float32(min(3 * np.quantile(sizes[..., ::2, ::2], 0.995) + margin, most))
    return images * (highest / np.maximum(sizes, highest)) if highest else images


def plain_level(slices: Array) -> float:
    """Return the level from the median absolute detail of flat blocks. Texture raises it, and a filter lowers it."""
    if not len(blocks := patches_with_data(slices, BLOCK, _MOST_BLOCKS)):
        return 0.0
    details = flattest(fft.dctn(blocks, axes=(1, 2), norm="ortho"))[:, RING]
    return float(np.median(np.abs(details))) / (1.1774 if np.iscomplexobj(slices) else 0.6745)
