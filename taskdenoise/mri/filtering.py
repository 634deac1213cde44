"""Undoing what made a scan's noise less than white: zero-filling, k-space filters and interpolation.

Each acts on signal and noise alike, so undoing it gives the kind of scan that SNAC-DL was trained on.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.core.resampling import resize
from taskdenoise.mri.simulation import complex_noise

_EDGE_POWER = 0.15  # what linear interpolation leaves at the edge of the matrix that it started from
_CLIFF_POWER = 0.8
_LEAST_GAIN = 0.2


@dataclass(frozen=True)
class Filtering:
    acquired: tuple[int, int]
    """The (y, x) matrix that holds the scan's information."""
    power: Array | None = None
    """What the filter passes in equal bands of that matrix's frequencies, from the lowest; None with no filter."""

    @property
    def noise_passed(self) -> float:
        """The noise of a pixel, for each unit of noise before the filter."""
        return 1.0 if self.power is None else float(np.sqrt(self.power.mean()))

    def undo(self, images: Array) -> Array:
        """Return [..., y, x] images unfiltered, on the acquired matrix."""
        return self._filtered(resize(images, self.acquired), -1)

    def undo_masked(self, images: Array) -> Array:
        """As `undo`, with the zeros of any mask put back."""
        resized = resize_masked(images, self.acquired)
        return resized if self.power is None else np.where(resized == 0, 0, self.undo(images))

    def apply(self, images: Array) -> Array:
        """Filter images again that are on the acquired matrix, or on a part of it."""
        return self._filtered(images, 1)

    def missing_noise(self, count: int) -> Array:
        """Return complex [count, y, x] noise, the same at every call, for the frequencies that `undo` leaves faint."""
        noise = complex_noise((count, *self.acquired), np.random.default_rng(0))
        noise *= np.sqrt(1 - np.minimum(self._gain(self.acquired) / _LEAST_GAIN, 1) ** 2)
        return np.asarray(fft.idctn(noise, axes=(-2, -1), norm="ortho"))

    def _filtered(self, images: Array, exponent: int) -> Array:
        if self.power is None:
            return images
        spectrum = fft.dctn(images, axes=(-2, -1))
        spectrum *= np.maximum(self._gain(images.shape[-2:]), _LEAST_GAIN) ** exponent
        return np.asarray(fft.idctn(spectrum, axes=(-2, -1), overwrite_x=True))

    def _gain(self, shape: tuple[int, ...]) -> Array:
        assert self.power is not None
        rows, columns = (_between_bands(len(self.power), length) for length in shape)
        return np.asarray(rows @ np.sqrt(self.power) @ columns.T)


def _between_bands(bands: int, length: int) -> Array:
    """Return the [length, bands] matrix that interpolates between the bands' centres."""
    places = ((np.arange(length) + 0.5) * bands / length - 0.5).clip(0, bands - 1)
    return np.asarray(np.maximum(0, 1 - np.abs(places[:, None] - np.arange(bands))), np.float32)


def band_edge(spectrum: Array) -> Array:
    """Return the shares of the matrix, along y and x, in which a spectrum of noise has not yet faded."""
    profiles = np.array([spectrum[:, :2].mean(1), spectrum[:2].mean(0)]) / spectrum[:2, :2].mean()
    return np.array([_edge(profile) for profile in profiles])


def _edge(power: Array) -> float:
    before = np.count_nonzero(power >= _EDGE_POWER) - 3
    # Zero-filling leaves a cliff, whose bands' power tells how full they are. In a narrow band, any edge looks steep.
    if before >= 0.65 * len(power) and power[before] > _CLIFF_POWER:
        return float(before + np.minimum(power[before : before + 4] / power[before] / _CLIFF_POWER, 1).sum()) / len(
            power
        )
    return float(np.mean(_between_bands(len(power), 200) @ power >= _EDGE_POWER))


def resize_masked(images: Array, shape: tuple[int, int]) -> Array:
    """Resize, and put the zeros of any mask back, so that no noise is read there."""
    if images.shape[-2:] == shape:
        return images
    nearest = np.ix_(*((np.arange(new) * old) // new for new, old in zip(shape, images.shape[-2:], strict=True)))
    return np.where(images[..., *nearest] == 0, 0, resize(images, shape))
