"""Completing partial Fourier from the other side of k-space, where a trial on measured lines shows that to work.

An image whose phase is smooth has a k-space that mirrors itself. Where the phase is rough or the noise strong, the
mirror image adds more error than the empty side leaves. Needs no torch.
"""

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array, Mask

_FEWEST_PAST_CENTRE = 6
_LEAST_MISSING = 0.15  # of the other side
_LEAST_EXPLAINED = 0.35  # of the trial lines' power
_TRIAL_PLANES = 6


def short_side(measured: Mask, length: int) -> int:
    """Take which lines of a centred axis hold data. Return where they stop short, or 0 if the sides are alike.

    It is counted from the centre, with its sign, in the lines of an axis whose images were cut to `length`.
    """
    ends = (np.flatnonzero(measured)[[0, -1]] - len(measured) // 2) * length / len(measured)
    short, long = sorted(ends.tolist(), key=abs)
    return int(short) if _FEWEST_PAST_CENTRE <= abs(short) < (1 - _LEAST_MISSING) * abs(long) - 2 else 0


def complete(planes: Array, edge: int, whiten: Array) -> bool:
    """Fill the k-space of [coil, plane, row, column] images beyond the column `edge`, in place, if the trial passes."""
    whiten = (whiten / (np.abs(whiten).max() * np.abs(planes[:, :, ::4, ::4]).max() or 1)).astype(np.complex64)
    beyond = np.sign(edge) * fft.fftfreq(planes.shape[3], 1 / planes.shape[3])
    inner = abs(edge) * 2 // 3
    hidden, products = (beyond > inner) & (beyond <= abs(edge)), np.zeros((2, 2))
    for index in np.unique((2 * np.arange(_TRIAL_PLANES) + 1) * planes.shape[1] // (2 * _TRIAL_PLANES)):
        lines = fft.fft(planes[:, index])
        both = np.array([_mirrored(lines * (beyond <= inner), inner, whiten), lines])[..., hidden]
        both = np.tensordot(whiten, both, (1, 1)).swapaxes(0, 1).reshape(2, -1)
        products += (both @ both.conj().T).real
    (guessed, shared), (_, measured) = products
    if not shared > np.sqrt(_LEAST_EXPLAINED * guessed * measured):
        return False
    share, empty = min(1.0, float(shared / guessed)), beyond > abs(edge)
    for plane in planes.swapaxes(0, 1):
        lines = fft.fft(plane)
        lines[..., empty] = share * _mirrored(lines, abs(edge), whiten)[..., empty]
        plane[...] = fft.ifft(lines, overwrite_x=True)
    return True


def _mirrored(lines: Array, reach: int, whiten: Array) -> Array:
    """Take [coil, row, frequency]. Return the same of the image reflected about the phase of its central lines."""
    rows, columns = (
        np.cos(np.pi / 2 * np.minimum(np.abs(fft.fftfreq(n)) * lines.shape[2] / (reach + 1), 1), dtype=np.float32) ** 2
        for n in lines.shape[1:]
    )
    smooth, central = np.zeros_like(lines), columns > 1e-6
    smooth[..., central] = fft.ifft(fft.fft(lines[..., central], axis=1) * rows[:, None], axis=1) * columns[central]
    smooth = fft.ifft(smooth, overwrite_x=True)
    white_smooth, white = np.tensordot(whiten, smooth, 1), np.tensordot(whiten, fft.ifft(lines), 1)
    power = (white_smooth.real**2 + white_smooth.imag**2).sum(0)
    return np.asarray(fft.fft(smooth * ((white_smooth * white.conj()).sum(0) / power.clip(min=1e-30))))
