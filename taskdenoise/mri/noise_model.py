"""A scan's noise as one explicit value. Needs no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.mri.filtering import Filtering, between_bands
from taskdenoise.mri.simulation import complex_noise

BANDS = 16
WHITE = np.ones((BANDS, BANDS), np.float32)
_NOT_SHARED = 0.3


@dataclass(frozen=True)
class LazySlices:
    """A [z, y, x] volume whose slices are made when they are asked for. `np.asarray` makes them all."""

    count: int
    make: Callable[[int], Array]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Array:
        return self.make(range(self.count)[index])

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> Array:
        return np.array([self.make(index) for index in range(self.count)], dtype)


type Slices = Array | LazySlices


@dataclass(frozen=True)
class KnownNoise:
    """The parts of a `NoiseModel` that the user supplies. The others are read from the scan."""

    level: Slices | None = None
    spectrum: Array | None = None
    slice_correlation: float | None = None
    floor: float | None = None
    mask: Slices | None = None

    def arrays(self) -> dict[str, Array]:
        """Return the parts as another process can share them."""
        return {
            f"known {name}": np.atleast_1d(np.asarray(part)) for name, part in vars(self).items() if part is not None
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "KnownNoise":
        parts = {name.removeprefix("known "): part for name, part in arrays.items() if name.startswith("known ")}
        return cls(**{name: part.item() if part.ndim == 1 else part for name, part in parts.items()})  # type: ignore[arg-type]


@dataclass(frozen=True)
class NoiseModel:
    level: Slices
    """The standard deviation of each voxel's real part, as [z, y, x]."""
    spectrum: Array
    """The power in 16 x 16 equal bands of frequency along y and x, from the lowest. Its mean is one."""
    slice_correlation: float
    floor: float
    """The noise behind a magnitude's floor, over the level: 0 for complex or signed values, and 1 for Rician noise.

    For a root sum of squares of n coils, it is the root of n.
    """
    mask: Slices
    """Where the scan holds no noise, and stays as it is."""
    typical: float = 1.0
    """The median level in tissue, or 0 if none could be read."""
    doubt: float = 0.0
    """The error to expect in the level, as a share of it."""
    as_read: Filtering | None = None
    """The spectrum as it was read, which for an enlarged scan is finer."""

    @cached_property
    def filtering(self) -> Filtering:
        """What would make white noise into this."""
        is_kept = self.as_read and np.allclose(self.as_read.spectrum(BANDS), self.spectrum)
        return self.as_read if self.as_read and is_kept else Filtering.of(self.spectrum)

    def draw(self, shape: tuple[int, ...], rng: Generator) -> Array:
        """Return complex [..., z, y, x] noise of level one, with this spectrum and correlation."""
        noise = coloured_noise(self.spectrum, shape, rng)
        lags = np.abs(np.arange(shape[-3])[:, None] - np.arange(shape[-3]))
        powers, directions = np.linalg.eigh(self.slice_correlation ** (lags**2.0))
        mixing = (directions * np.sqrt(powers.clip(min=0))) @ directions.T
        return np.einsum("ij,...jyx->...iyx", mixing.astype(np.float32), noise, optimize=True)


def coloured_noise(spectrum: Array, shape: tuple[int, ...], rng: Generator) -> Array:
    """Return complex [..., y, x] noise with this power in each band."""
    rows, columns = (between_bands(BANDS, length) for length in shape[-2:])
    gain = np.sqrt(rows @ spectrum @ columns.T, dtype=np.float32)
    return np.asarray(fft.idctn(complex_noise(shape, rng) * gain, axes=(-2, -1), norm="ortho"))


def neighbour_step(slice_correlation: float) -> int:
    """Return how far the nearest slice with noise of its own lies, or 0 if none is near."""
    return next((step for step in (1, 2, 3) if slice_correlation ** (step**2) < _NOT_SHARED), 0)
