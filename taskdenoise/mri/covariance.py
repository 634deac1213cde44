"""The noise covariance of coils, by the median absolute deviation (MAD) of their images' fine detail.

The usual finest wavelet band lies in the corners of k-space, which spirals and zero-filling leave empty. So the
details here are block-DCT coefficients in a ring that every acquisition fills, once any zero-filling is cut off.
"""

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.resampling import resize
from taskdenoise.mri.patches import BLOCK, RING, flattest, patches_with_data, sampled_slices
from taskdenoise.mri.phase import centring

_WEAKEST_NOISE_POWER = 1e-5  # of the strongest
_MOST_BLOCKS = 3000
_CLIFF_POWER, _CLIFF_WIDTH = 30.0, 5  # a fall within so many samples, which no anatomy gives


def whitening_matrix(covariance: Array) -> Array:
    """Return W with W @ covariance @ W^H equal to the identity.

    Dead or duplicated coils make the covariance singular; their directions are dropped. Row k stays
    as close as it can to the k-th coil that is left, so that a subset of rows is still a subset of coils.
    """
    scale = np.sqrt(covariance.diagonal().real)
    inverse_scale = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 1e-6 * scale.max())
    powers, vectors = np.linalg.eigh(covariance * np.outer(inverse_scale, inverse_scale))
    kept = powers > _WEAKEST_NOISE_POWER * powers.max()
    rows = (vectors[:, kept] / np.sqrt(powers[kept])).conj().T
    return np.asarray((vectors @ rows if kept.all() else rows) * inverse_scale)


def noise_covariance(coils: Array, noise_scan: Array | None = None) -> Array:
    """Return the covariance of [coil, slice, y, x], up to a factor: a noise scan is in units of its own."""
    if noise_scan is None:
        slices = sampled_slices(coils.shape[1])
        sample = coils[:, slices[:: min(4, 1 + len(slices) * len(coils) // 64)]]
        return coil_covariance((sample / max(float(np.abs(sample).max()), 1e-30)).astype(np.complex64))
    if noise_scan.ndim < 2 or len(noise_scan) != len(coils) or noise_scan[0].size <= 2 * len(coils):
        raise InputError(
            f"The noise scan must be [coil, sample], with the scan's {len(coils)} coils and over "
            f"{2 * len(coils)} samples, but its shape is {noise_scan.shape}."
        )
    if not (np.isfinite(noise_scan).all() and noise_scan.any()):
        raise InputError("The noise scan is empty or holds NaN. Leave it out, and the noise is read from the images.")
    return sample_covariance(noise_scan)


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


def samples_with(covariance: Array) -> Array:
    """Return a short noise scan whose covariance is the given one, up to a factor."""
    powers, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(powers.clip(min=0)) @ fft.fft(np.eye(4 * len(powers)))[1 : len(powers) + 1])


def sample_covariance(noise: Array) -> Array:
    """Return the covariance of [coil, ...] samples of noise alone."""
    samples = noise.reshape(len(noise), -1).astype(np.complex128)
    samples -= samples.mean(1, keepdims=True)
    return np.asarray(samples @ samples.conj().T / samples.shape[1])
