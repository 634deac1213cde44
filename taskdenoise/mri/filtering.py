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
_WIDEST_CUT = 0.975
_FLAT = 0.06  # the spread of log power below which a spectrum counts as white


@dataclass(frozen=True)
class Filtering:
    band: tuple[float, float] = (1.0, 1.0)
    """The share of the frequencies along y and x that holds the scan's information."""
    power: Array | None = None
    """What the filter passes in equal parts of that band, from the lowest; None with no filter."""

    @classmethod
    def of(cls, spectrum: Array) -> "Filtering":
        """Take the power of the noise in equal parts of all frequencies."""
        rows, columns = acquired_band(spectrum)
        size = len(spectrum)
        power = between_bands(size, size, rows) @ spectrum @ between_bands(size, size, columns).T
        return cls((rows, columns), None if is_flat(power) else power / power[:3, :3].mean())

    def spectrum(self, bands: int) -> Array:
        """The inverse of `of`, with a mean of one."""
        power, fine = np.ones((1, 1)) if self.power is None else self.power, 16 * bands
        inside = ((np.arange(fine)[:, None] + 0.5) / fine < share for share in self.band)
        rows, columns = (
            (between_bands(len(power), fine, 1 / share) * kept).reshape(bands, 16, -1).mean(1)
            for share, kept in zip(self.band, inside, strict=True)
        )
        spectrum = rows @ power @ columns.T
        return np.asarray(spectrum / spectrum.mean(), np.float32)

    def acquired(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """Return the matrix that holds the information of [..., y, x] images."""
        return max(1, round(self.band[0] * shape[-2])), max(1, round(self.band[1] * shape[-1]))

    @property
    def noise_passed(self) -> float:
        """The noise of a pixel, for each unit of noise before the filter."""
        return 1.0 if self.power is None else float(np.sqrt(self.power.mean()))

    def undo(self, images: Array) -> Array:
        """Return [..., y, x] images unfiltered, on the acquired matrix."""
        return self._filtered(resize(images, self.acquired(images.shape)), -1)

    def undo_masked(self, images: Array) -> Array:
        """As `undo`, with the zeros of any mask put back."""
        resized = resize_masked(images, self.acquired(images.shape))
        return resized if self.power is None else np.where(resized == 0, 0, self.undo(images))

    def apply(self, images: Array) -> Array:
        """Filter images again that are on the acquired matrix, or on a part of it."""
        return self._filtered(images, 1)

    def missing_noise(self, shape: tuple[int, ...]) -> Array | float:
        """Return complex [..., y, x] noise, the same at every call, for the frequencies that `undo` leaves faint."""
        if self.power is None:
            return 0.0
        noise = complex_noise(shape, np.random.default_rng(0))
        noise *= np.sqrt(1 - np.minimum(self.gain(shape[-2:]) / _LEAST_GAIN, 1) ** 2)
        return np.asarray(fft.idctn(noise, axes=(-2, -1), norm="ortho"))

    def _filtered(self, images: Array, exponent: int) -> Array:
        if self.power is None:
            return images
        spectrum = fft.dctn(images, axes=(-2, -1))
        spectrum *= np.maximum(self.gain(images.shape[-2:]), _LEAST_GAIN) ** exponent
        return np.asarray(fft.idctn(spectrum, axes=(-2, -1), overwrite_x=True))

    def gain(self, shape: tuple[int, ...]) -> Array:
        assert self.power is not None
        rows, columns = (between_bands(len(self.power), length) for length in shape)
        return np.asarray(rows @ np.sqrt(self.power) @ columns.T)


def between_bands(bands: int, length: int, share: float = 1.0) -> Array:
    """Return the [length, bands] matrix that interpolates between the bands' centres, over a share of them."""
    places = ((np.arange(length) + 0.5) * share * bands / length - 0.5).clip(0, bands - 1)
    return np.asarray(np.maximum(0, 1 - np.abs(places[:, None] - np.arange(bands))), np.float32)


def is_flat(power: Array) -> bool:
    return bool(np.log(power + 1e-12 * power.max()).std() < _FLAT)


def acquired_band(spectrum: Array) -> tuple[float, float]:
    rows, columns = (1.0 if edge > _WIDEST_CUT else max(edge, 0.1) for edge in band_edge(spectrum).tolist())
    return rows, columns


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
    return float(np.mean(between_bands(len(power), 200) @ power >= _EDGE_POWER))


def resize_masked(images: Array, shape: tuple[int, int]) -> Array:
    """Resize, and put the zeros of any mask back, so that no noise is read there."""
    if images.shape[-2:] == shape:
        return images
    nearest = np.ix_(*((np.arange(new) * old) // new for new, old in zip(shape, images.shape[-2:], strict=True)))
    return np.where(images[..., *nearest] == 0, 0, resize(images, shape))
