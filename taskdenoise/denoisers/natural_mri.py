"""The natural look for MRI, where the noise that is put back must not bring its floor with it."""

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.denoisers.natural import FREQUENCIES, RingSpectrum, falling_envelope, put_back_gain
from taskdenoise.mri.filtering import Filtering
from taskdenoise.runtime.tensors import to_array, to_tensor

_NOISE_LEFT = 0.545
_HALF_PHASE_SNR = 2.0
_CUT_OFF_LIFT, _CUT_OFF_REACH = 0.2, 0.35
_KNEE, _SLOPE = 0.25, 0.7
"""In white noise, only a gain that is even over a lesion's frequencies keeps its d'. It falls beyond the knee."""
_FULLY_FILTERED, _FILTERED_NOISE_LEFT = 0.75, 0.72
"""A k-space filter has already taken the noise that costs a small lesion least, so less of the rest can go."""


def natural_mri(given: Array, smooth: Array, scanned: Mask, filtering: Filtering) -> Array:
    """Take a magnitude or complex [y, x] slice and its smooth result, in units of the noise.

    `scanned` is false in any mask.
    """
    if not np.iscomplexobj(given):
        return _without_floor(given, smooth, scanned, filtering)
    size = np.abs(smooth)
    direction = np.divide(smooth, size, out=np.ones_like(smooth), where=size > 1e-12)
    turned = given * direction.conj()
    # Noise across the phase only lifts a dark magnitude. In bright tissue it may hold a change of phase.
    across = turned.imag * (np.float32(_NOISE_LEFT) * size**2 / (size**2 + np.float32(_HALF_PHASE_SNR**2)))
    return np.asarray((_without_floor(turned.real, size, scanned, filtering) + 1j * across) * direction)


def _without_floor(given: Floats, smooth: Floats, scanned: Mask, filtering: Filtering) -> Floats:
    # How a Rician mean exceeds its signal. The height is fitted, since filters and coil combination change it.
    floor = 1 / (np.sqrt(smooth**2 + np.float32(1.25**2)) + np.abs(smooth))
    weights = floor**2 * scanned
    height = np.sum(weights * (given - smooth)) / (np.sum(weights * floor) + 1)
    spectrum = RingSpectrum(to_tensor((given - smooth - height * floor) * scanned))
    # A residual lacks some low frequencies, but MR noise has no less of them than of higher ones.
    power = falling_envelope(ndimage.gaussian_filter1d(spectrum.power(), 2.0))
    gain = put_back_gain(power, *_emphasis_and_noise_left(given.size, filtering))
    result = smooth + to_array(spectrum.filtered(gain))
    # Cutting off negative values would lift the mean of air, so it starts lower.
    result -= _CUT_OFF_LIFT * np.exp(-(np.minimum(np.abs(smooth) / _CUT_OFF_REACH, 5) ** 2))
    return np.asarray(np.where(smooth < 0, smooth, np.maximum(result, 0)), np.float32)  # what is negative stays


def _emphasis_and_noise_left(pixels: int, filtering: Filtering) -> tuple[Array, float]:
    filtered = float(np.interp(filtering.noise_passed, (_FULLY_FILTERED, 1), (1, 0)))
    acquired_frequencies = FREQUENCIES * np.sqrt(pixels / np.prod(filtering.acquired))
    emphasis = np.hypot(acquired_frequencies, _KNEE) ** (-_SLOPE * (1 - filtered))
    return emphasis, _NOISE_LEFT + filtered * (_FILTERED_NOISE_LEFT - _NOISE_LEFT)
