"""CT noise near one point, as stationary Gaussian noise. Drawing it costs a tiny share of projecting a slice."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy import fft, ndimage, optimize

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.ct.simulation import mixed_along_z, slice_profile

_PATCH = 32
_FITTED_BAND = (0.09, 0.32)  # cycles a pixel; below it the denoiser leaves noise in, so the residual has none


@dataclass(frozen=True)
class LocalNoise:
    spectrum: Array
    """On the FFT's grid; its mean is the variance."""
    slice_correlation: float = 0.0

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.spectrum.mean()))

    def draw(self, count: int, slices: int, rng: Generator) -> Floats:
        """Return [count, slice, y, x]."""
        size = len(self.spectrum)
        profile = slice_profile(self.slice_correlation)
        white = rng.standard_normal((count, slices + len(profile) - 1, size, size), np.float32)
        white = mixed_along_z(white, profile / np.linalg.norm(profile))
        gain = np.sqrt(self.spectrum[:, : size // 2 + 1]).astype(np.float32)
        noise: Floats = fft.irfft2(fft.rfft2(white) * gain, (size, size))
        return noise


def frequencies(size: int) -> tuple[Array, Array]:
    along_y, along_x = np.meshgrid(fft.fftfreq(size), fft.fftfreq(size), indexing="ij")
    return along_y, along_x


def flat_patches(cleaned: Array) -> Array:
    """Return which patches of [slice, y, x] show noise best: the flattest third of those that are not air."""
    patches = _patches(cleaned)
    roughness = np.where(patches.mean((1, 2)) > -930, patches.std((1, 2)), np.inf)
    return np.argsort(roughness, kind="stable")[: max(1, np.count_nonzero(np.isfinite(roughness)) // 3)]


def share_removed(added: Array, removed: Array, chosen: Array) -> Array:
    """Return how much of the noise added to [draw, y, x] was removed, at each of a patch's frequencies."""
    ring = np.rint(np.hypot(*frequencies(_PATCH)) * _PATCH).astype(int)
    given, found = (
        np.bincount(ring.ravel(), np.sum([_power(image[None], chosen) for image in images], 0).ravel())
        for images in (added, removed)
    )
    return np.asarray(np.clip(found / given, 0.25, 1.2)[ring])


def _power(images: Array, chosen: Array) -> Array:
    window = np.outer(*[np.hanning(_PATCH + 2)[1:-1]] * 2)
    return np.asarray((np.abs(fft.fft2(_patches(images)[chosen] * window)) ** 2).mean(0) / (window**2).sum() + 1e-12)


def noise_of_residual(residual: Array, chosen: Array, size: int, grain: int, share: Array | float = 1.0) -> LocalNoise:
    """Take what the denoiser removed from [slice, y, x], in the `flat_patches` chosen, and its `share_removed`.

    `grain` is the number of pixels that the denoiser saw as one.
    """
    measured = _power(residual, chosen) / share
    along_y, along_x = frequencies(_PATCH)
    radius, angle = np.hypot(along_y, along_x), np.arctan2(along_y, along_x)
    band = (radius * grain > _FITTED_BAND[0]) & (radius * grain < _FITTED_BAND[1])

    def terms(radius: Array, angle: Array) -> Array:
        shape = [np.ones_like(radius), np.log(radius), -(radius**2), np.cos(2 * angle), np.sin(2 * angle)]
        return np.stack(shape, -1)

    # At low frequencies, noise lies between white (power 0) and the ramp of back-projection (power 1).
    bounds = ([-np.inf, 0, 0, -np.inf, -np.inf], [np.inf, 1, np.inf, np.inf, np.inf])
    fit = optimize.lsq_linear(terms(radius[band], angle[band]), np.log(measured[band]), bounds).x
    along_y, along_x = frequencies(size)
    radius = np.hypot(along_y, along_x)
    fitted = np.exp(terms(radius.clip(min=0.4 / size), np.arctan2(along_y, along_x)) @ fit)
    sampled = ndimage.map_coordinates(measured, np.array([along_y, along_x]) * _PATCH, order=1, mode="grid-wrap")
    return LocalNoise(np.where(radius * grain < 0.15, fitted, sampled), _slice_correlation(residual))


def _slice_correlation(residual: Array) -> float:
    if len(residual) < 2 or np.array_equal(residual[0], residual[1]):
        return 0.0
    one, other = (residual[k] - ndimage.uniform_filter(residual[k], 3) for k in (0, 1))
    return float(np.clip(np.sin(np.mean(np.sign(one) * np.sign(other)) * np.pi / 2), 0, 0.85))


def _patches(images: Array) -> Array:
    step = _PATCH // 2
    return sliding_window_view(images, (_PATCH, _PATCH), (1, 2))[:, ::step, ::step].reshape(-1, _PATCH, _PATCH)
