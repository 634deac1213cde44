"""The noise covariance of coils, by the median absolute deviation (MAD) of their images' fine detail.

The usual finest wavelet band lies in the corners of k-space, which spirals and zero-filling leave empty. So the
details here are block-DCT coefficients in a ring that every acquisition fills, once any zero-filling is cut off.
"""

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.core.resampling import resize
from taskdenoise.mri.patches import BLOCK, RING, flattest, patches_with_data
from taskdenoise.mri.phase import centring

_MOST_BLOCKS = 3000
_CLIFF_POWER, _CLIFF_WIDTH = 30.0, 5  # a fall within so many samples, which no anatomy gives


def coil_covariance(coils: Array) -> Array:
    """Return the [coil, coil] noise covariance of [coil, slice, y, x] images; it is positive semi-definite."""
    strongest = np.argmax(np.abs(coils).sum((1, 2, 3)))
    coils = coils * centring(coils[strongest])
    native = _without_zero_filling(coils, _acquired_matrix(coils[strongest]))
    blocks = patches_with_data(native.swapaxes(0, 1), BLOCK, _MOST_BLOCKS)
    if not len(blocks):
        return np.eye(len(coils), dtype=np.complex128)
    spectra = fft.dctn(blocks, axes=(2, 3), norm="ortho")
    details = flattest(spectra)[..., RING].swapaxes(0, 1).astype(np.complex128)
    # A k-space filter weakens some frequencies, in every coil alike.
    details = (details / np.median(np.linalg.norm(details, axis=0), axis=0).clip(min=1e-30)).reshape(len(coils), -1)
    # MAD gives each coil's scale. The correlations come from the samples that it does not mark as edges.
    scale = np.median(np.abs(details), axis=1) / np.sqrt(np.log(2))
    size = (np.abs(details[scale > 0] / scale[scale > 0, None]) ** 2).max(0, initial=0)
    return sample_covariance(details[:, size < 12])


def _acquired_matrix(images: Array) -> tuple[int, int]:
    """Return the (y, x) size of the k-space of [slice, y, x] that lies within any cliff down to emptiness."""
    sizes = []
    for axis in (1, 2):
        lines = np.moveaxis(images, axis, -1)
        count = lines.shape[-1]
        power = (np.abs(fft.fft(lines * np.hanning(count).astype(np.float32))) ** 2).sum((0, 1))
        either_side = np.maximum(power, np.roll(power[::-1], 1))[: count // 2 + 1]
        beyond = np.maximum.accumulate(either_side[::-1])[::-1]
        cliffs = np.flatnonzero(either_side[:-_CLIFF_WIDTH] > _CLIFF_POWER * beyond[_CLIFF_WIDTH:])
        cliffs = cliffs[cliffs >= BLOCK]  # the echo itself is as steep
        sizes.append(2 * int(cliffs[0] + _CLIFF_WIDTH // 2) if len(cliffs) else count)
    return sizes[0], sizes[1]


def _without_zero_filling(coils: Array, matrix: tuple[int, int]) -> Array:
    """The zeros of any mask are put back, so that no noise is read there."""
    if coils.shape[-2:] == matrix:
        return coils
    nearest = np.ix_(*(np.arange(new) * old // new for new, old in zip(matrix, coils.shape[-2:], strict=True)))
    return np.where(coils[..., *nearest] == 0, 0, resize(coils, matrix))


def sample_covariance(noise: Array) -> Array:
    """Return the covariance of [coil, ...] samples of noise alone."""
    samples = noise.reshape(len(noise), -1).astype(np.complex128)
    samples -= samples.mean(1, keepdims=True)
    return np.asarray(samples @ samples.conj().T / samples.shape[1])
