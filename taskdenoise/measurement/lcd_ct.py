"""The procedure of the FDA's LCD_CT, for figures that compare with that tool's.

Each region loses its mean. The first half of the images train the observer, and the rest are scored.
"""

import numpy as np
from scipy import fft, ndimage, special

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.evaluation.observers import Detectability, detectability
from taskdenoise.measurement.discs import Disc

_CHANNELS = 5
_CHANNEL_WIDTH = 2 / 3  # of the insert's diameter
_PIXELS_PER_DEGREE = 128 / 54 / 0.1146  # 128 pixels fill 54 mm of a screen that is 50 cm away


def footprint(disc: Disc, pixel_mm: float, truth: Array | None) -> tuple[list[int], int]:
    """Return an insert's central pixel and its width in pixels.

    From a [y, x] truth, LCD_CT takes those of the pixels within 1 HU of the insert's value, after a median filter.
    """
    centre = [round(k) for k in disc.centre]
    if truth is not None:
        labels, _ = ndimage.label(ndimage.median_filter(np.abs(truth - float(truth[*centre])) < 1, 3), np.ones((3, 3)))
        core = np.argwhere((labels == labels[*centre]) & (labels > 0))
        if len(core) and (width := int(np.ptp(core, 0).max()) + 1) <= 2 * disc.radius_mm / pixel_mm + 2:
            return [round(k) for k in core.mean(0)], width
    return centre, round(2 * disc.radius_mm / pixel_mm)


def trained_d_prime(present: Array, absent: Array, diameter_pixels: float, observer: str) -> Detectability:
    """Take [n, y, x] regions with the insert in their middle."""
    if min(len(present), len(absent)) < 4:
        raise InputError("LCD_CT's procedure needs at least 4 images with the inserts and 4 without.")
    one, other = (images - images.mean((1, 2), keepdims=True) for images in (present, absent))
    (train_one, test_one), (train_other, test_other) = (np.split(each, [len(each) // 2]) for each in (one, other))
    template = train_one.mean(0) - train_other.mean(0)
    y, x = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in template.shape), indexing="ij")
    if observer == "npwe":
        frequency = np.hypot(y / (len(y) - 1), x / (y.shape[1] - 1)) * _PIXELS_PER_DEGREE
        eye = fft.ifftshift(frequency**1.3 * np.exp(-0.04 * frequency**2))
        template = fft.ifft2(fft.fft2(template) * eye**2).real
    if observer == "cho":
        argument = 2 * np.pi * (y**2 + x**2) / (_CHANNEL_WIDTH * diameter_pixels) ** 2
        channels = np.array([np.exp(-argument / 2) * special.eval_laguerre(k, argument) for k in range(_CHANNELS)])
        scatter = sum(np.cov(np.einsum("cyx,nyx->cn", channels, each)) for each in (train_one, train_other))
        weights = np.linalg.pinv(scatter) @ np.einsum("cyx,yx->c", channels, template)
        template = np.einsum("c,cyx->yx", weights, channels)
    return detectability(test_one, test_other, template)
