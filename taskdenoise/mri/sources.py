"""Making complex images from what scanners give, and magnitudes from them. Needs no torch."""

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError

_TURNS = (360.0, 2000 * np.pi, *(2.0**bits for bits in range(8, 17)))


def without_phase(values: Array) -> Array:
    """Return the magnitude of complex values. Real ones keep their sign."""
    return np.abs(values) if np.iscomplexobj(values) else values


def with_phase(magnitude: Array, phase: Array, name: str) -> Array:
    """Join a magnitude and a phase that is in radians or in a scanner's integers."""
    if magnitude.shape != phase.shape:
        raise InputError(f"{name} has the shape {magnitude.shape}, and its phase {phase.shape}. They must match.")
    if np.iscomplexobj(magnitude) or np.iscomplexobj(phase):
        raise InputError(f"{name} or its phase is complex already. Leave the phase out.")
    low, high = float(phase.min()), float(phase.max())
    turn = _full_turn(low, high, _wraps(phase[:: 1 + len(phase) // 8]))
    if np.array_equal(magnitude, phase) or not turn:
        raise InputError(
            f"The phase of {name} runs from {low:g} to {high:g}, which is neither radians nor a scanner's "
            "whole range. Check that it is the phase image, and convert it to radians."
        )
    angle = phase.astype(np.float32) * np.float32(2 * np.pi / turn)
    return np.asarray(magnitude.astype(np.float32) * (np.cos(angle) + 1j * np.sin(angle)), np.complex64)


def with_imaginary(real: Array, imaginary: Array, name: str) -> Array:
    if np.iscomplexobj(real) or np.iscomplexobj(imaginary):
        raise InputError(f"{name} or its imaginary part is complex already. Leave the imaginary part out.")
    if np.array_equal(real, imaginary):
        raise InputError(f"{name} is given as its own imaginary part. Give the other image of the pair.")
    joined = real.astype(np.complex64)
    joined.imag = imaginary
    return joined


def spans_a_turn(values: Array) -> bool:
    """Whether signed values end at half a turn either way, in a usual unit or with the wraps of a phase."""
    low, high = float(values.min()), float(values.max())
    is_usual = any(0.98 * turn < high - low <= 1.001 * turn for turn in (2 * np.pi, *_TURNS))
    at_the_ends = np.mean(np.abs(values) > 0.9 * high)  # the extremes of an image are rare
    return abs(low + high) < 0.02 * (high - low) and ((is_usual and bool(at_the_ends > 0.002)) or _wraps(values))


def looks_like_phase(images: Array) -> bool:
    """Whether [..., y, x] values span a whole turn in a usual unit and wrap round it, but are not noise alone."""
    span = float(images.max()) - float(images.min())
    if not (any(0.97 * turn < span <= 1.001 * turn for turn in (1, 2, 2 * np.pi, *_TURNS)) and _wraps(images)):
        return False
    return bool(np.mean(np.abs(np.diff(images.astype(np.float32))) > span / 2) < 0.22)  # a quarter, in even noise


def _wraps(images: Array) -> bool:
    """A magnitude's highest values are rare, or clipped. A wrapped phase has them often, and beside its lowest."""
    low, high = float(images.min()), float(images.max())
    if not 0 < high - low < np.inf or images.shape[-1] < 2 or np.mean(images == high) > 0.005:
        return False
    shares = (images.astype(np.float32) - np.float32(low)) / np.float32(high - low)
    is_inner = shares > 0  # which leaves out a mask
    steps = np.abs(np.diff(shares))[is_inner[..., 1:] & is_inner[..., :-1]]
    counts = np.histogram(shares[is_inner], 16, (0, 1))[0]
    is_spread = counts.min() > 0.002 * counts.sum() and min(counts[0], counts[-1]) > 0.15 * np.median(counts[1:-1])
    whole, middling = np.sum(steps > 0.85), np.sum((steps > 0.55) & (steps < 0.7))
    return bool(is_spread and whole > max(10, 0.0005 * steps.size, 0.05 * middling))


def _full_turn(low: float, high: float, wraps: bool) -> float:
    """Noise takes a wrapped phase through its whole range, which is symmetric or starts at zero."""
    span = high - low
    if not span > 0:
        return 0.0
    if span < 0.9 * 2 * np.pi and (wraps or (abs(low + 1) < 0.01 and abs(high - 1) < 0.01)):  # so not radians
        otherwise = span if abs(low + high) < 0.02 * span else 0.0
        return next((turn for turn in (1.0, 2.0) if 0.97 * turn < span <= 1.001 * turn), otherwise) * wraps
    if 1 < span and -2.01 * np.pi <= low and high <= 2.01 * np.pi:  # noqa: SIM300
        return 2 * np.pi
    if abs(low + high) < 0.02 * span:
        return next((turn for turn in _TURNS if 0.98 * turn < span <= 1.001 * turn), span)
    return next((turn for turn in _TURNS if abs(low) < 0.01 * turn and 0.99 * turn < span <= 1.001 * turn), 0.0)


def to_images(kspace: Array, axes: tuple[int, ...]) -> Array:
    """The centred, orthonormal inverse transform."""
    shifted = fft.ifftshift(kspace.astype(np.complex64, copy=False), axes)
    return np.asarray(fft.fftshift(fft.ifftn(shifted, axes=axes, norm="ortho", overwrite_x=True, workers=-1), axes))


def central(images: Array, shape: tuple[int, ...]) -> Array:
    """Cut the oversampled borders off the last axes."""
    window = [slice(None)] * (images.ndim - len(shape))
    for length, wanted in zip(images.shape[-len(shape) :], shape, strict=True):
        start = max(0, length // 2 - wanted // 2)
        window.append(slice(start, start + wanted))
    return np.ascontiguousarray(images[tuple(window)])
