"""Finding and undoing interpolation. Scanners zero-fill k-space routinely, which makes neighbouring noise alike."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from taskdenoise.arrays import Array

_PATCH = 32
_MOST_PATCHES = 1500


def patches_with_data(slices: Array, size: int, most: int) -> Array:
    """Return [n, ..., size, size] patches of [slice, ..., y, x] that lie clear of masked or constant parts."""
    if min(slices.shape[-2:]) < size:
        return np.empty((0, *slices.shape[1:-2], size, size), slices.dtype)
    stride = int(np.clip(np.sqrt(slices[:, ..., 0, 0].shape[0] * np.prod(slices.shape[-2:]) / most), size // 4, size))
    windows = sliding_window_view(slices, (size, size), axis=(-2, -1))[..., ::stride, ::stride, :, :]
    patches = np.moveaxis(windows, (-4, -3), (1, 2)).reshape(-1, *slices.shape[1:-2], size, size)
    live = (patches != 0).reshape(len(patches), -1, size, size).any(1)
    # Rounding puts single zeros in air, while a mask leaves them side by side.
    holes = ~(live[:, 1:, 1:] | live[:, :-1, 1:] | live[:, 1:, :-1] | live[:, :-1, :-1])
    varied = (patches != patches[..., :1, :1]).reshape(len(patches), -1).any(1)
    return np.asarray(patches[varied & ~holes.any((1, 2))])


def acquired_shape(slices: Array) -> tuple[int, int]:
    """Return the (y, x) matrix that the noise in [slice, y, x] was acquired on."""
    height, width = slices.shape[-2:]
    if min(height, width) < _PATCH or not slices.any():
        return height, width
    slices = slices / np.abs(slices).max()
    power = (np.abs(fft.fft2(slices * np.outer(_taper(height, 0.1), _taper(width, 0.1)))) ** 2).mean(0)
    least_drop = 0.45 + 90 / np.sqrt(slices.size)  # a small scan's spectrum is ragged
    shares = [_share_below_cliff(power, least_drop), _share_below_cliff(power.T, least_drop)]
    if len(patches := patches_with_data(slices, _PATCH, _MOST_PATCHES)) >= 4:
        quiet = _quiet_spectrum(patches)
        brightness = np.abs(patches).mean((1, 2))
        tissue = _quiet_spectrum(patches[brightness >= 0.5 * np.quantile(brightness, 0.9)])
        for axis, (in_quiet, in_tissue) in enumerate([(quiet, tissue), (quiet.T, tissue.T)]):
            shoulder = _share_below_shoulder(in_quiet)
            found = [shoulder, shares[axis]] if shoulder < 0.85 * shares[axis] else [shares[axis]]
            shares[axis] = next((share for share in found if _is_empty_beyond(share, in_quiet, in_tissue)), 1.0)
    return round(height * shares[0]), round(width * shares[1])


def _taper(length: int, share: float) -> Array:
    ramp = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return (np.sin(np.pi / 2 * np.minimum(ramp / (share * length), 1)) ** 2).astype(np.float32)


def _profile(power: Array) -> Array:
    """Return power against the first axis's frequency, from 0 to Nyquist, beside the axis where anatomy gathers."""
    across = np.abs(fft.fftfreq(power.shape[1]))
    profile = np.exp(np.log(power[:, (across > 0.05) & (across < 0.16)] + 1e-30).mean(1))
    steps = np.arange(len(power) // 2 + 1)
    return np.asarray((profile[steps] + profile[-steps]) / 2)


def _share_below_cliff(power: Array, least_drop: float) -> float:
    """Zero-filling leaves a step in the spectrum, even of the magnitude."""
    level = np.log(_profile(power))
    span = max(3, len(power) // 50)
    means = np.convolve(level, np.ones(span) / span, "valid")
    edges = np.arange(max(2 * span + 1, len(power) // 9), len(level) - span - 1)
    if not len(edges):
        return 1.0
    drops = means[edges - span] - means[edges + 1]
    slopes = np.maximum(means[edges - 2 * span] - means[edges - span], 0)
    beyond_slope = drops - 2 * slopes
    best = np.argmax(beyond_slope)
    if beyond_slope[best] < least_drop or means[edges[best] + 1 :].max() > means[edges[best] - span] - 0.5:
        return 1.0
    near = np.arange(edges[best] - span // 2, edges[best] + span // 2 + 1)
    fallen = level[near] < means[edges[best] - span] - min(drops[best] / 2, 1.0)
    return float(2 * near[np.argmax(fallen)] / len(power))


def _quiet_spectrum(patches: Array) -> Array:
    window = np.outer(*[_taper(_PATCH, 0.5)] * 2)
    power = np.abs(fft.fft2((patches - patches.mean((1, 2), keepdims=True)) * window)) ** 2
    energy = power.sum((1, 2))
    return np.asarray(np.exp(np.log(power[energy <= np.quantile(energy, 0.3)] + 1e-30).mean(0)))


def _share_below_shoulder(power: Array) -> float:
    """Splines and filters roll noise off from a plateau. Anatomy falls from the start, and is not taken for it."""
    profile = _profile(power)
    plateau = profile[2:4].mean()
    edge = int(np.argmax(profile < plateau / 3))
    if edge < 6 or profile[2] > 1.8 * profile[edge // 2 + 1] or profile[-2:].mean() > plateau / 10:
        return 1.0
    return float(edge - 1 + (profile[edge - 1] - plateau / 3) / (profile[edge - 1] - profile[edge])) / (_PATCH // 2)


def _is_empty_beyond(share: float, quiet: Array, tissue: Array) -> bool:
    """Anatomy can mimic a cliff or a shoulder, but has noise beyond it. A magnitude's air is never empty there."""
    if share > 0.72:
        return True
    profiles = np.array([_profile(quiet), _profile(tissue)])
    far, inside = profiles[:, -4:].mean(1), profiles[:, max(2, round(0.3 * share * _PATCH))]
    return bool((far < inside * share**3 / 5).any())


def without_phase_ramp(image: Array) -> tuple[Array, Array]:
    """Return a complex [y, x] image with its k-space centred, and the factor that puts the ramp back."""
    slope_y, slope_x = np.angle([np.vdot(image[:-1], image[1:]), np.vdot(image[:, :-1], image[:, 1:])])
    rows, columns = np.exp(1j * slope_y * np.arange(image.shape[0])), np.exp(1j * slope_x * np.arange(image.shape[1]))
    ramp = np.outer(rows.astype(np.complex64), columns.astype(np.complex64))
    return image * ramp.conj(), ramp
