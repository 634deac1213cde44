"""Low-field multi-coil scans simulated from clean magnitude images."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur
from taskdenoise.core.resampling import resize


@dataclass(frozen=True)
class SimulatedScan:
    coils: Array
    """[coil, z, y, x]"""
    truth: Array
    """The complex [z, y, x] image that an exact combination of noise-free coils gives."""
    maps: Array
    """[coil, y, x], of unit norm."""
    covariance: Array


def tissue_level(magnitude: Array) -> float:
    """The signal that an SNR refers to: the mean of what is brighter than a tenth of the 99th percentile."""
    return float(magnitude[magnitude >= 0.1 * np.quantile(magnitude, 0.99)].mean())


def complex_noise(shape: tuple[int, ...], rng: Generator) -> Array:
    """Unit variance in the real and in the imaginary part."""
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def random_covariance(count: int, rng: Generator) -> Array:
    """Coils of unequal noise, correlated most with their neighbours, with a mean variance of one."""
    distance = np.abs(np.arange(count)[:, None] - np.arange(count))
    gains = np.exp(rng.normal(0, 0.25, count) + 1j * rng.uniform(0, 2 * np.pi, count))
    covariance = rng.uniform(0.1, 0.6) ** distance * np.outer(gains, gains.conj())
    return np.asarray(covariance / covariance.diagonal().real.mean())


def coil_noise(covariance: Array, shape: tuple[int, ...], rng: Generator) -> Array:
    mixing = np.linalg.cholesky(covariance).astype(np.complex64)
    return np.tensordot(mixing, complex_noise((len(covariance), *shape), rng), 1)


def ring_of_coils(count: int, shape: tuple[int, ...], rng: Generator) -> Array:
    """Return unit-norm [coil, y, x] maps of loops round the field of view."""
    y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in shape)
    angles = 2 * np.pi * (np.arange(count) + rng.uniform(-0.3, 0.3, count) + rng.random()) / count
    offsets = x + 1j * y[:, None] - (rng.uniform(1.5, 2.0, count) * np.exp(1j * angles))[:, None, None]
    maps = np.exp(1j * rng.uniform(0, 2 * np.pi, (count, 1, 1))) / offsets / np.abs(offsets) ** rng.uniform(0, 1.5)
    return np.asarray(maps / np.linalg.norm(maps, axis=0), np.complex64)


def random_phase(magnitude: Array, roughness: float, rng: Generator) -> Array:
    """A smooth phase; with `roughness` towards 1, also fine structure and jumps at the edges of tissue."""
    shape = magnitude.shape[1:]
    phase = np.zeros(magnitude.shape, np.float32)
    for width, spread in ((40.0, rng.uniform(0.3, 2)), (10.0, roughness), (3.0, 0.35 * roughness)):
        field = blur(rng.standard_normal(shape) + 0.5 * rng.standard_normal(magnitude.shape), width)
        phase += spread * field / field.std()
    return phase + rng.uniform(-1, 1) * roughness * np.tanh(blur(magnitude, 1.0) / tissue_level(magnitude))


def simulate_scan(
    anatomy: Array,
    snr: float,
    rng: Generator,
    *,
    coils: int = 8,
    roughness: float = 0.3,
    disc: bool = False,
    zero_fill: float = 1.0,
) -> SimulatedScan:
    """Take a clean [z, y, x] image. `snr` is `tissue_level` over a mean coil's noise in the real part.

    `disc` keeps only the circle of k-space that a spiral covers, and `zero_fill` enlarges the matrix.
    """
    magnitude = np.abs(anatomy).astype(np.float32)
    truth = (anatomy * np.exp(1j * random_phase(magnitude, roughness, rng))).astype(np.complex64)
    maps = ring_of_coils(coils, magnitude.shape[1:], rng)
    covariance = random_covariance(coils, rng) * (tissue_level(magnitude) / snr) ** 2
    images = maps[:, None] * truth + coil_noise(covariance, truth.shape, rng)
    if disc:
        inside = np.hypot(fft.fftfreq(truth.shape[1])[:, None], fft.fftfreq(truth.shape[2])) <= 0.5
        images, truth = (fft.ifft2(fft.fft2(values) * inside) for values in (images, truth))
    shape = (round(zero_fill * truth.shape[1]), round(zero_fill * truth.shape[2]))
    return SimulatedScan(resize(images, shape), resize(truth, shape), resize(maps, shape), covariance)
