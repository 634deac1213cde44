"""What the phase of complex images tells: where their k-space lies, and whether it was measured at all."""

import numpy as np
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array

_NEAR_CENTRE = 0.25  # radians a pixel
_CLEAR_PEAK = 2.5  # times the power at the centre, which noise alone does not reach
_LEAST_PHASE_NOISE = 0.15  # of the magnitude's


def direction_of(values: Array) -> Array:
    size = np.abs(values)
    return np.divide(values, size, out=np.ones_like(values), where=size > 1e-12)


def phase_ramps(images: Array) -> Array:
    """Return the factors that hold the mean slope of phase of each complex [n, y, x] image."""
    steps = ([np.vdot(image[:-1], image[1:]), np.vdot(image[:, :-1], image[:, 1:])] for image in images)
    return np.array([_ramp(np.angle(step), images.shape[1:]) for step in steps])


def echo_position(images: Array) -> Array:
    """Return where the k-space of [..., y, x] peaks along y and x, in radians a pixel and at a whole sample.

    An early echo lies to one side, and a transform without its shift leaves it in the corners.
    """
    shape = images.shape[-2:]
    spectra = fft.fft2(images / (np.abs(images).max() or 1)).reshape(-1, *shape)
    power = ndimage.gaussian_filter((np.abs(spectra) ** 2).mean(0), 2.0, mode="wrap")
    peak = np.unravel_index(power.argmax(), shape) if power.max() > _CLEAR_PEAK * power[0, 0] else (0, 0)
    return np.array([2 * np.pi * fft.fftfreq(n)[k] for n, k in zip(shape, peak, strict=True)])


def centring(images: Array) -> Array:
    """Return the [y, x] factor that centres the k-space of [..., y, x], if it lies far off."""
    position, shape = echo_position(images), np.array(images.shape[-2:])
    # Zero-filling is even about the middle of k-space, which a missing shift moves by exactly half the matrix.
    half = np.sign(position) * (shape // 2) * 2 * np.pi / shape
    slopes = np.select([np.abs(position) < _NEAR_CENTRE, np.abs(position - half) < _NEAR_CENTRE], [0, half], position)
    return _ramp(-slopes, images.shape[-2:])


def has_measured_phase(images: Array) -> bool:
    """A magnitude stored as complex values, or given a smooth phase, has noise along its phase and none across."""
    centres, before, after = images[..., 1:-1], images[..., :-2], images[..., 2:]
    usable = (centres != 0) & (before != 0) & (after != 0)
    if not usable.any():
        return True
    brightness = (np.abs(before) + np.abs(centres) + np.abs(after))[usable]
    bends = ((before + after - 2 * centres) * np.exp(-1j * np.angle(centres)))[usable]
    bends = bends[brightness <= np.quantile(brightness, 0.2)]
    return bool(np.median(np.abs(bends.imag)) >= _LEAST_PHASE_NOISE * np.median(np.abs(bends.real)))


def _ramp(slopes: Array, shape: tuple[int, ...]) -> Array:
    rows, columns = (np.exp(1j * slope * np.arange(n)).astype("c8") for slope, n in zip(slopes, shape, strict=True))
    return np.outer(rows, columns)
