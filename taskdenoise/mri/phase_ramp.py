"""Centring an image's k-space."""

import numpy as np

from taskdenoise.arrays import Array


def without_phase_ramp(image: Array) -> tuple[Array, Array]:
    """Return a complex [y, x] image with its k-space centred, and the factor that puts the ramp back."""
    slope_y, slope_x = np.angle([np.vdot(image[:-1], image[1:]), np.vdot(image[:, :-1], image[:, 1:])])
    rows, columns = np.exp(1j * slope_y * np.arange(image.shape[0])), np.exp(1j * slope_x * np.arange(image.shape[1]))
    ramp = np.outer(rows.astype(np.complex64), columns.astype(np.complex64))
    return image * ramp.conj(), ramp
