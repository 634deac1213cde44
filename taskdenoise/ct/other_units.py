"""CT that is not in Hounsfield units, as cone-beam and micro-CT mostly are not."""

import math
from dataclasses import dataclass

import numpy as np

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.core.errors import InputError, option

_SAMPLED_VOXELS = 400_000
_NOISIEST_HU = 100.0  # the networks have seen little beyond
_USUAL_NOISE_HU = 30.0
_CLEARLY_APART = 4.0  # times the noise


@dataclass(frozen=True)
class Scale:
    """The values that stand for -1000 and 0 HU."""

    air: float
    water: float

    @property
    def units_a_hu(self) -> float:
        return (self.water - self.air) / 1000

    def to_hu(self, values: Array) -> Floats:
        hu = np.empty(values.shape, np.float32)
        for target, image in zip(hu, values, strict=True):
            target[...] = (image.astype(np.float64) - self.water) / self.units_a_hu
        return hu

    def __str__(self) -> str:
        return f"air at {self.air:.6g} and water at {self.water:.6g}"


def scale_of(slices: Array, name: str, air: float | None = None, water: float | None = None) -> Scale:
    """Read from [slice, y, x] whichever of the two values is not given.

    The darker and the brighter of its two main materials stand in for air and water. That is close enough, since
    the networks work in units of the local noise, and use the scale only as a hint of the kind of tissue.
    """
    if air is None or water is None:
        values, noise = _sample(slices, name)
        dark, bright = _two_levels(values)
        if bright - dark < _CLEARLY_APART * noise:  # one material, so a crop without air
            bright = float(np.median(values))
            dark = bright - 1000 * noise / _USUAL_NOISE_HU
        dark = min(dark, bright - 1000 * noise / _NOISIEST_HU)
        air, water = dark if air is None else air, bright if water is None else water
    if not air < water:
        raise InputError(
            f"In {name}, air ({air:g}) must be darker than water ({water:g}). "
            f"Give both {option('air')} and {option('water')}."
        )
    return Scale(air, water)


def _sample(slices: Array, name: str) -> tuple[Array, float]:
    """Return values from outside any padding, and their noise."""
    count = min(len(slices), 8)
    step = math.ceil(count * slices[0].size / _SAMPLED_VOXELS)
    chosen = [(2 * k + 1) * len(slices) // (2 * count) for k in range(count)]
    for part in (slices[chosen, ::step], slices):  # a small mask can lie between the chosen slices
        rows = part[np.ptp(part, axis=-1) > 0].astype(np.float64)
        before, centre, after = rows[:, :-4], rows[:, 2:-2], rows[:, 4:]
        is_scanned = (centre != before) & (centre != after)
        if is_scanned.any():
            bends = np.abs(2 * centre - before - after)[is_scanned]
            return centre[is_scanned], float(np.median(bends) or bends.mean()) / (0.6745 * math.sqrt(6))
    raise InputError(f"{name} is too even or too small to tell its scale. Give {option('air')} and {option('water')}.")


def _two_levels(values: Array) -> tuple[float, float]:
    """Return the median on each side of Otsu's threshold. Metal is clipped first, or it would make one side alone."""
    ordered = np.sort(values).clip(*np.quantile(values, [0.01, 0.97]))
    if len(ordered) < 2:
        return float(ordered[0]), float(ordered[0])
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * (len(ordered) - below))
    split = int(between.argmax()) + 1
    return float(np.median(ordered[:split])), float(np.median(ordered[split:]))
