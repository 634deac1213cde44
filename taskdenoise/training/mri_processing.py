"""What scanners and viewers do to an MR image and its noise, drawn at random for training."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.core.blur import blur
from taskdenoise.core.resampling import resize

_MOST_ENLARGED = 4.2


@dataclass(frozen=True)
class Processing:
    """The linear steps, before a magnitude is taken and after."""

    window: Array | None
    zero_filled: tuple[int, int]
    resampling: tuple[Array, Array] | None
    """The matrices that act along y and along x."""
    angle: float

    @property
    def is_plain(self) -> bool:
        return self.window is None and self.resampling is None and not self.angle

    def before(self, images: Array) -> Array:
        return resize(images if self.window is None else fft.ifft2(fft.fft2(images) * self.window), self.zero_filled)

    def after(self, images: Array) -> Array:
        if self.angle:
            images = ndimage.rotate(images, self.angle, (1, 2), reshape=False, order=1, mode="mirror")
        return images if self.resampling is None else self.resampling[0] @ images @ self.resampling[1].T


def random_processing(shape: tuple[int, int], rng: Generator) -> Processing:
    is_plain = rng.random() < 0.22
    window = _random_window(shape, rng) if not is_plain and rng.random() < 0.55 else None
    factors = np.ones(2)
    if not is_plain and rng.random() < 0.4:
        factors *= rng.choice([1, 2, 2, rng.uniform(1.1, 2), rng.uniform(2, 4)])
        factors[rng.integers(2)] *= rng.choice([1, rng.uniform(1.1, 2)])
    height, width = quick_matrix(np.multiply(shape, factors.clip(max=_MOST_ENLARGED)))
    resampling = None
    if not is_plain and rng.random() < 0.42 and factors.max() < 2.5:
        factor = min(rng.choice([1, 2, rng.uniform(0.8, 2), rng.uniform(1.2, 4)]), _MOST_ENLARGED / factors.max())
        order, smoothing = rng.choice([0, 1, 3], p=[0.1, 0.55, 0.35]), rng.uniform(0.3, 0.8) * (rng.random() < 0.15)
        rows, columns = (_resampling(n, factor, int(order), smoothing, rng.random()) for n in (height, width))
        resampling = rows, columns
    angle = rng.uniform(-45, 45) if not is_plain and factors.max() < 2.1 and rng.random() < 0.12 else 0.0
    return Processing(window, (height, width), resampling, angle)


def quick_matrix(lengths: Array) -> tuple[int, int]:
    """Round up to lengths that transform quickly."""
    height, width = (int(fft.next_fast_len(round(length))) for length in lengths)
    return height, width


def _resampling(length: int, factor: float, order: int, smoothing: float, shift: float) -> Array:
    """Away from the edges, every pixel is interpolated with the same kernel."""
    new = fft.next_fast_len(round(length * factor))
    distances = (np.arange(new)[:, None] + shift) * length / new - 0.5 - np.arange(length)
    steps = np.linspace(-6, 6, 1201)
    kernel = ndimage.map_coordinates((np.arange(13) == 6) * 1.0, [steps + 6], order=order)
    weights = np.interp(distances, steps, kernel) + 1e-6 * (np.abs(distances) < 2)
    if smoothing:
        weights = ndimage.gaussian_filter1d(weights, smoothing, 1)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def _random_window(shape: tuple[int, int], rng: Generator) -> Array:
    y, x = 2 * fft.fftfreq(shape[0])[:, None], 2 * fft.fftfreq(shape[1])
    if rng.random() < 0.5:  # which of them is the phase-encoding axis
        y, x = x, y
    edge, softness, depth = rng.uniform(0.75, 1.05), rng.uniform(0.02, 0.14), rng.uniform(0.1, 0.5)
    flat = rng.uniform(0.3, 0.9)
    profiles = (
        lambda r: 1.0 * (r <= 1),
        lambda r: 1 / (1 + np.exp((r - edge) / softness)),
        lambda r: 1 / (1 + np.exp((r - edge) / softness)),
        lambda r: 1 - depth + depth * np.cos(np.pi * r.clip(max=1)),
        lambda r: np.exp(-3 * depth * r**2),
        lambda r: 1 - 2 * depth * np.sin(np.pi / 2 * ((r - flat) / (1 - flat)).clip(0, 1)) ** 2,
        lambda r: (1 + 2 * depth * r**2) / (1 + np.exp((r - edge) / softness)),  # with edges enhanced
    )
    profile = profiles[rng.integers(len(profiles))]
    layouts = (profile(np.hypot(y, x)), profile(abs(y)) * profile(abs(x)), profile(abs(y)) + 0 * x)
    window = layouts[rng.choice(3, p=[0.5, 0.38, 0.12])]
    if rng.random() < 0.12:  # partial Fourier, with nothing filled in
        window = window * (y > -rng.uniform(0.25, 0.8))
    return np.asarray(window / window[0, 0], np.float32)


def random_air(magnitude: Array, rng: Generator) -> Mask:
    smooth = blur(magnitude, 2.0)
    return np.asarray(smooth < np.interp(rng.uniform(0.15, 0.7), [0, 1], [smooth.min(), smooth.mean()]))


def finish_magnitude(image: Array, noise: float, rng: Generator) -> Array:
    """Now and then quieten or mask the air of a [slice, y, x] magnitude, and round it."""
    chance = rng.random()
    if chance < 0.22:
        air = random_air(image, rng)
        quiet = blur(image, rng.uniform(0.1, 2)) * np.float32(rng.uniform(0.1, 0.8)) if chance < 0.07 else 0
        image = np.where(air, quiet, image)
    if rng.random() < 0.3:
        step = np.float32(noise * 10 ** rng.uniform(-1.3, 0.1))
        image = np.rint(image / step) * step
    return np.maximum(image, 0)
