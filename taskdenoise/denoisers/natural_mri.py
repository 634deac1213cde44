"""The natural look for MRI, where the noise that is put back must not bring its floor with it."""

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.denoisers.natural import FREQUENCIES, MOST_NOISE_LEFT, RingSpectrum, falling_envelope, put_back_gain
from taskdenoise.runtime.tensors import to_array, to_tensor

_HALF_PHASE_SNR = 2.0
_CUT_OFF_LIFT, _CUT_OFF_REACH = 0.2, 0.35
_KNEE, _SLOPE = 0.25, 0.6
"""In white noise, only a gain that is even over a lesion's frequencies keeps its d'. It falls beyond the knee."""


def natural_mri(given: Array, smooth: Array, scanned: Mask, enlarged: float = 1.0) -> Array:
    """Take a magnitude or complex [y, x] slice and its smooth result, in units of the noise.

    `scanned` is false in any mask. `enlarged` is the number of pixels along a side for each one acquired.
    """
    if not np.iscomplexobj(given):
        return _without_floor(given, smooth, scanned, enlarged)
    size = np.abs(smooth)
    direction = np.divide(smooth, size, out=np.ones_like(smooth), where=size > 1e-12)
    turned = given * direction.conj()
    # Noise across the phase only lifts a dark magnitude. In bright tissue it may hold a change of phase.
    across = turned.imag * (np.float32(MOST_NOISE_LEFT) * size**2 / (size**2 + np.float32(_HALF_PHASE_SNR**2)))
    return np.asarray((_without_floor(turned.real, size, scanned, enlarged) + 1j * across) * direction)


def _without_floor(given: Floats, smooth: Floats, scanned: Mask, enlarged: float) -> Floats:
    # How a Rician mean exceeds its signal. The height is fitted, since filters and coil combination change it.
    floor = 1 / (np.sqrt(smooth**2 + np.float32(1.25**2)) + np.abs(smooth))
    weights = floor**2 * scanned
    height = np.sum(weights * (given - smooth)) / (np.sum(weights * floor) + 1)
    spectrum = RingSpectrum(to_tensor((given - smooth - height * floor) * scanned))
    # A residual lacks some low frequencies, but MR noise has no less of them than of higher ones.
    power = falling_envelope(ndimage.gaussian_filter1d(spectrum.power(), 2.0))
    gain = put_back_gain(power, np.hypot(FREQUENCIES * enlarged, _KNEE) ** -_SLOPE, MOST_NOISE_LEFT)
    result = smooth + to_array(spectrum.filtered(gain))
    # Cutting off negative values would lift the mean of air, so it starts lower.
    result -= _CUT_OFF_LIFT * np.exp(-(np.minimum(np.abs(smooth) / _CUT_OFF_REACH, 5) ** 2))
    return np.asarray(np.where(smooth < 0, smooth, np.maximum(result, 0)), np.float32)  # what is negative stays
