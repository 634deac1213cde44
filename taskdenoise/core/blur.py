"""The Gaussian blur G(sigma) of Eq. 2, in a time that does not depend on sigma."""

from functools import lru_cache

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array, Floats


def gaussian_taps(sigma: float) -> Floats:
    """Return the sampled Gaussian out to four sigma, summing to one."""
    radius = int(4 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2) if radius else np.ones(1)
    return np.asarray(taps / taps.sum(), np.float32)


def blur(images: Array, sigma: float) -> Floats:
    """Blur the last two axes by sigma pixels, with mirrored edges."""
    images = np.asarray(images, np.float32)
    if len(gaussian_taps(sigma)) == 1:
        return images
    spectrum = fft.dctn(images, axes=(-2, -1))
    spectrum *= _response(images.shape[-2], sigma)[:, None]
    spectrum *= _response(images.shape[-1], sigma)
    blurred: Floats = fft.idctn(spectrum, axes=(-2, -1), overwrite_x=True)
    return blurred


def blur_known(image: Floats, sigma: float) -> Floats:
    """Blur a [y, x] image in which NaN marks padding. It stays NaN, and does not bleed into the rest."""
    unknown = np.isnan(image)
    if not sigma or not unknown.any():
        return blur(image, sigma)
    weight = _known_weight(np.packbits(unknown).tobytes(), image.shape, sigma)
    return blur(np.where(unknown, np.float32(0), image), sigma) / weight


@lru_cache(maxsize=2)  # neighbouring slices mostly share their padding
def _known_weight(packed_unknown: bytes, shape: tuple[int, int], sigma: float) -> Floats:
    unknown = np.unpackbits(np.frombuffer(packed_unknown, np.uint8), count=shape[0] * shape[1]).reshape(shape)
    return np.where(unknown, np.float32("nan"), blur(1 - unknown, sigma))


@lru_cache(maxsize=64)
def _response(length: int, sigma: float) -> Floats:
    taps = gaussian_taps(sigma)
    lags = np.arange(len(taps)) - len(taps) // 2
    return (np.cos(np.outer(np.arange(length), lags) * np.pi / length) * taps).sum(axis=1).astype(np.float32)
