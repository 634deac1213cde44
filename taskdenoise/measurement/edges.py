"""Telling a phantom's edges from its uniform parts."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Mask

_NOISE_PIXELS, _NOISE_STEP = 72, 6
_MOST_MEDIANS = 3.5  # a gradient of noise passes this at two pixels in 10,000
_FAINTEST_EDGE = 1e-3  # of the strongest, for an image with no noise
_MOST_SQUARES = 9


def find_edges(image: Array, smoothing: float) -> tuple[Mask, Array]:
    """Return where the gradient stands out from the noise round it, and the gradient."""
    gradient = ndimage.gaussian_gradient_magnitude((image - np.median(image)).astype(np.float32), smoothing)
    usual = ndimage.median_filter(gradient[::_NOISE_STEP, ::_NOISE_STEP], _NOISE_PIXELS // _NOISE_STEP + 1)
    usual = usual.repeat(_NOISE_STEP, 0).repeat(_NOISE_STEP, 1)[: image.shape[0], : image.shape[1]]
    edges = gradient > np.maximum(_MOST_MEDIANS * usual, _FAINTEST_EDGE * gradient.max())
    labels, _count = ndimage.label(edges)
    return edges & (np.bincount(labels.ravel()) > (3 * smoothing) ** 2)[labels], gradient


def central_material(image: Array, taken: Mask) -> Mask:
    """Return the uniform region that fills most of the middle of the image, less what is `taken`."""
    edges, gradient = find_edges(image, 2.0)
    labels, _count = ndimage.label(~(edges | taken) & (gradient > 0))
    rows, columns = (np.exp(-32 * np.linspace(-0.5, 0.5, size) ** 2) for size in image.shape)
    votes = np.bincount(labels.ravel(), (np.outer(rows, columns) * (labels > 0)).ravel())
    return np.asarray((labels == votes.argmax()) & (labels > 0))


def squares_in(region: Mask, size: int, near: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    """Return the centres of squares in a region, near each of these points in turn. They overlap by half at most."""
    free, centres = ndimage.minimum_filter(region, size, mode="constant"), list[tuple[int, int]]()
    while free.any() and len(centres) < _MOST_SQUARES:
        places = np.argwhere(free)
        row, column = places[((places - near[len(centres) % len(near)]) ** 2).sum(1).argmin()].tolist()
        centres.append((row, column))
        free[max(0, row - size // 2 + 1) : row + size // 2, max(0, column - size // 2 + 1) : column + size // 2] = False
    return centres
