"""What scanners and viewers do to an MR image and its noise."""

from functools import partial

import numpy as np
from scipy import fft, ndimage

from taskdenoise.core.resampling import resize
from taskdenoise.mri.simulation import complex_noise, random_phase, tissue_level


def in_k_space(window):
    def apply(images):
        y, x = (2 * fft.fftfreq(n) for n in images.shape[1:])
        return fft.ifft2(fft.fft2(images) * window(y[:, None], x)).astype(np.complex64)

    return apply


def zoom(factor, order):
    return partial(ndimage.zoom, zoom=(1, factor, factor), order=order, grid_mode=True, mode="reflect")


BEFORE_MAGNITUDE = {
    "Zero-filled twice": lambda images: resize(images, (2 * images.shape[1], 2 * images.shape[2])),
    "A disc of k-space": in_k_space(lambda y, x: np.hypot(y, x) <= 1),
    "Fermi filter": in_k_space(lambda y, x: 1 / (1 + np.exp((np.hypot(y, x) - 0.9) / 0.08))),
    "Cosine filter": in_k_space(lambda y, x: (0.7 + 0.3 * np.cos(np.pi * y)) * (0.7 + 0.3 * np.cos(np.pi * x))),
}
AFTER_MAGNITUDE = {
    "Cubic, twice": zoom(2, 3),
    "Linear, twice": zoom(2, 1),
    "Linear, 1.5 times": zoom(1.5, 1),
    "Turned by 7 degrees": partial(ndimage.rotate, angle=7, axes=(1, 2), reshape=False, order=1),
}
NOISIER_IN_THE_MIDDLE = "Noisier in the middle"
SUM_OF_SQUARES = "Root sum of squares of 8 coils"
STEPS = ("Plain", *BEFORE_MAGNITUDE, *AFTER_MAGNITUDE, NOISIER_IN_THE_MIDDLE, SUM_OF_SQUARES)


def scan_after(step, anatomy, snr, rng, *, as_magnitude):
    """Return a scan whose noise was 1 before the step, and the magnitude that it would have had with none."""
    clean = anatomy * (snr / tissue_level(anatomy)) * np.exp(1j * random_phase(anatomy, 0.2, rng))
    noise = complex_noise(clean.shape, rng)
    if step == NOISIER_IN_THE_MIDDLE:
        y, x = (np.linspace(-1, 1, n) for n in clean.shape[1:])
        noise = noise * (0.65 + 0.9 * np.exp(-(y[:, None] ** 2 + x**2) / 0.35))
    if step == SUM_OF_SQUARES and as_magnitude:
        others = complex_noise((7, *clean.shape), rng)
        return np.linalg.norm([clean + noise, *others], axis=0), np.hypot(np.abs(clean), 14**0.5)  # their floor stays
    before, after = (steps.get(step, np.asarray) for steps in (BEFORE_MAGNITUDE, AFTER_MAGNITUDE))
    noisy, clean = (after(np.abs(before(x)) if as_magnitude else before(x)) for x in (clean + noise, clean))
    return noisy.clip(min=0) if as_magnitude else noisy, np.abs(clean)
