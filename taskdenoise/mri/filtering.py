"""Undoing what made a scan's noise less than white: zero-filling, k-space filters and interpolation.

Each acts on signal and noise alike, so undoing it gives the kind of scan that the network was trained on.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from taskdenoise.arrays import Array
from taskdenoise.mri.bandwidth import fades_out, filled_shares
from taskdenoise.mri.roll_off import TERMS, find_roll_off, passed_power
from taskdenoise.resampling import resize

_EDGE_POWER = 0.15  # what linear interpolation leaves at the edge of the matrix that it started from
_LEAST_GAIN = 0.2
_PATCH = 16
_SMALLEST_MATRIX = 48
_WIDEST_INTERPOLATED = 0.7


@dataclass(frozen=True)
class Filtering:
    acquired: tuple[int, int]
    """The (y, x) matrix that holds the scan's information."""
    terms: tuple[float, ...] = ()
    """See `passed_power`."""
    edge: tuple[float, float] = (1.0, 1.0)
    """The terms' frequencies at the edge of that matrix."""
    after_magnitude: bool = False

    @property
    def noise_passed(self) -> float:
        """The noise of a pixel, for each unit of noise before the filter."""
        return float(np.sqrt(np.mean(self._gain(self.acquired) ** 2)))

    @property
    def floor(self) -> float:
        """The noise that a magnitude's floor comes from, in the same unit."""
        return 1.0 if self.after_magnitude else self.noise_passed

    def undo(self, images: Array) -> Array:
        """Return [..., y, x] images unfiltered, on the acquired matrix."""
        return self._filtered(resize(images, self.acquired), -1)

    def undo_masked(self, images: Array) -> Array:
        """As `undo`, with the zeros of any mask put back, so that no noise is read there."""
        if not self.terms and images.shape[-2:] == self.acquired:
            return images
        sizes = zip(self.acquired, images.shape[-2:], strict=True)
        nearest = np.ix_(*((np.arange(new) * old) // new for new, old in sizes))
        return np.where(images[..., *nearest] == 0, 0, self.undo(images))

    def apply(self, images: Array) -> Array:
        """Filter images again that are on the acquired matrix, or on a part of it."""
        return self._filtered(images, 1)

    def _filtered(self, images: Array, exponent: int) -> Array:
        if not self.terms:
            return images
        spectrum = fft.dctn(images, axes=(-2, -1))
        spectrum *= np.maximum(self._gain(images.shape[-2:]), _LEAST_GAIN) ** exponent
        return np.asarray(fft.idctn(spectrum, axes=(-2, -1), overwrite_x=True))

    def _gain(self, shape: tuple[int, ...]) -> Array:
        y, x = (np.arange(n) / n * edge for n, edge in zip(shape, self.edge, strict=True))
        return np.sqrt(passed_power(self.terms or [0] * TERMS, y[:, None], x)).astype(np.float32)


def find_filtering(slices: Array) -> Filtering:
    """Take complex or magnitude [slice, y, x]."""
    filled, is_interpolated = filled_shares(slices), fades_out(slices)
    # A narrow band needs large patches, but in those, even anatomy looks much alike.
    is_zero_filled = min(filled) < _WIDEST_INTERPOLATED
    for size in (_PATCH, 2 * _PATCH) if is_interpolated or is_zero_filled else (_PATCH,):
        terms, after_magnitude = find_roll_off(slices, filled, size, air_only=size > _PATCH and not is_zero_filled)
        edge = _edge(terms)
        acquired = _matrix(slices, np.multiply(filled, edge))
        if terms and (min(edge) > _WIDEST_INTERPOLATED or (is_interpolated and min(acquired) >= _SMALLEST_MATRIX)):
            return Filtering(acquired, terms, edge, after_magnitude)
    return Filtering(_matrix(slices, np.array(filled)))


def _matrix(slices: Array, shares: Array) -> tuple[int, int]:
    height, width = np.rint(shares * slices.shape[-2:]).astype(int).tolist()
    return height, width


def _edge(terms: tuple[float, ...]) -> tuple[float, float]:
    if not terms:
        return 1.0, 1.0
    steps = np.linspace(0, 1, 200)
    y, x = (np.mean(passed_power(terms, *along) >= _EDGE_POWER) for along in ((steps, 0 * steps), (0 * steps, steps)))
    return float(y), float(x)
