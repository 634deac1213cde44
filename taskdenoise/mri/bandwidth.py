"""Where a scan's data lie in k-space, which scanners zero-fill routinely."""

import numpy as np
from scipy import fft

from taskdenoise.arrays import Array
from taskdenoise.mri.patches import patches_with_data

_PATCH = 32
_MOST_PATCHES = 1500
_WIDEST_IN_DOUBT = 0.72
_WINDOW = np.outer(*[np.sin(np.pi * (np.arange(_PATCH) + 0.5) / _PATCH).astype(np.float32) ** 2] * 2)


def filled_shares(slices: Array) -> tuple[float, float]:
    """Return how much of the k-space of [slice, y, x] holds data, along y and along x."""
    height, width = slices.shape[-2:]
    if min(height, width) < _PATCH or not slices.any():
        return 1.0, 1.0
    slices = slices / np.abs(slices).max()
    power = (np.abs(fft.fft2(slices * np.outer(_taper(height, 0.1), _taper(width, 0.1)))) ** 2).mean(0)
    least_drop = 0.45 + 90 / np.sqrt(slices.size)  # a small scan's spectrum is ragged
    rows, columns = _share_below_cliff(power, least_drop), _share_below_cliff(power.T, least_drop)
    if min(rows, columns) > _WIDEST_IN_DOUBT or (spectra := _quiet_spectra(slices)) is None:
        return rows, columns
    return _if_empty_beyond(rows, spectra), _if_empty_beyond(columns, spectra.swapaxes(1, 2))


def fades_out(slices: Array) -> bool:
    """Interpolated noise fades all the way to the corners of k-space. Smooth anatomy meets a floor of true noise."""
    if (spectra := _quiet_spectra(slices)) is None:
        return False
    power, far = spectra[1], np.abs(fft.fftfreq(_PATCH)) > 0.4
    corner, plateau = np.median(power[np.ix_(far, far)]), np.median(power[2:4, :4])
    steps = np.diff(np.unique(slices[0].real))
    rounding = np.median(steps) ** 2 / 12 * np.sum(_WINDOW**2) if len(steps) else 0
    if corner < max(2 * rounding, 1e-6 * plateau):
        return True
    return bool(corner < 1.5e-3 * plateau and max(np.median(power[far, :4]), np.median(power[:4, far])) > 5 * corner)


def _if_empty_beyond(share: float, spectra: Array) -> float:
    """Anatomy can mimic a cliff, but has noise beyond it."""
    profiles = np.array([_profile(power) for power in spectra])
    far, inside = profiles[:, -4:].mean(1), profiles[:, max(2, round(0.3 * share * _PATCH))]
    return share if share > _WIDEST_IN_DOUBT or (far < inside * share**3 / 5).any() else 1.0


def _quiet_spectra(slices: Array) -> Array | None:
    """Return the power of the quietest patches, and of those in tissue: a magnitude's air fills all of k-space."""
    if len(patches := patches_with_data(slices, _PATCH, _MOST_PATCHES)) < 4:
        return None
    power = np.abs(fft.fft2((patches - patches.mean((1, 2), keepdims=True)) * _WINDOW)) ** 2
    energy, brightness = power.sum((1, 2)), np.abs(patches).mean((1, 2))
    groups = (brightness >= share * np.quantile(brightness, 0.9) for share in (0, 0.5))
    quiet = (group & (energy <= np.quantile(energy[group], 0.3)) for group in groups)
    return np.exp([np.log(power[chosen] + 1e-30).mean(0) for chosen in quiet])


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


def without_phase_ramp(image: Array) -> tuple[Array, Array]:
    """Return a complex [y, x] image with its k-space centred, and the factor that puts the ramp back."""
    slope_y, slope_x = np.angle([np.vdot(image[:-1], image[1:]), np.vdot(image[:, :-1], image[:, 1:])])
    rows, columns = np.exp(1j * slope_y * np.arange(image.shape[0])), np.exp(1j * slope_x * np.arange(image.shape[1]))
    ramp = np.outer(rows.astype(np.complex64), columns.astype(np.complex64))
    return image * ramp.conj(), ramp
