"""The noise covariance of coils, by the median absolute deviation (MAD) of their images' fine detail.

The usual finest wavelet band lies in the corners of k-space, which spirals and zero-filling leave empty. So the
details here are block-DCT coefficients in a ring that every acquisition fills, once any filtering is undone.
"""

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.mri.noise import estimate_noise
from taskdenoise.mri.patches import BLOCK, RING, flattest, patches_with_data
from taskdenoise.mri.phase import centring

_MOST_BLOCKS = 4000


def coil_covariance(coils: Array) -> Array:
    """Return the [coil, coil] noise covariance of [coil, slice, y, x] images; it is positive semi-definite."""
    strongest = np.argmax(np.abs(coils).sum((1, 2, 3)))
    coils = coils * centring(coils[strongest])
    native = estimate_noise(coils[strongest]).filtering.undo_masked(coils)
    blocks = patches_with_data(native.swapaxes(0, 1), BLOCK, _MOST_BLOCKS)
    if not len(blocks):
        return np.eye(len(coils), dtype=np.complex128)
    spectra = fft.dctn(blocks, axes=(2, 3), norm="ortho")
    details = flattest(spectra)[..., RING].swapaxes(0, 1).reshape(len(coils), -1).astype(np.complex128)
    # MAD gives each coil's scale. The correlations come from the samples that it does not mark as edges.
    scale = np.median(np.abs(details), axis=1) / np.sqrt(np.log(2))
    size = (np.abs(details[scale > 0] / scale[scale > 0, None]) ** 2).max(0, initial=0)
    return sample_covariance(details[:, size < 12])


def sample_covariance(noise: Array) -> Array:
    """Return the covariance of [coil, ...] samples of noise alone."""
    samples = noise.reshape(len(noise), -1).astype(np.complex128)
    samples -= samples.mean(1, keepdims=True)
    return np.asarray(samples @ samples.conj().T / samples.shape[1])
