"""Changing an image's matrix without blurring it."""

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array


def resize(images: Array, shape: tuple[int, int]) -> Array:
    """Crop or zero-fill the spectrum of the last two axes, keeping the values' scale."""
    if images.shape[-2:] == shape:
        return images
    if not np.iscomplexobj(images):  # mirrored edges, as a magnitude image may be a crop
        spectrum = fft.dctn(images, axes=(-2, -1), norm="forward")
        return np.asarray(fft.idctn(spectrum, s=shape, axes=(-2, -1), norm="forward"))
    spectrum = fft.fft2(images, norm="forward")
    resized = np.zeros((*images.shape[:-2], *shape), spectrum.dtype)
    shared = np.ix_(*(np.arange(n) - n // 2 for n in np.minimum(shape, images.shape[-2:])))
    resized[..., *shared] = spectrum[..., *shared]
    return np.asarray(fft.ifft2(resized, norm="forward"))
