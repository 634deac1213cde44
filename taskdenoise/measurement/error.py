"""Error and bias against a reference, such as the same scan at full dose."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array
from taskdenoise.ct.padding import find_padding
from taskdenoise.measurement.results import RegionError

_TISSUES = {"Air and lung": -500, "Fat": -30, "Soft tissue": 200, "Bone and contrast": np.inf}
"""Each ends at this many HU."""
_AIR_HU = (-1100, -800)


class Errors:
    """Sums up slice by slice, so that a large scan is never copied."""

    def __init__(self, volumes: Sequence[Array], reference: Array, mask: Array | None, unit: str) -> None:
        self._volumes, self._reference, self._mask = volumes, reference, mask
        middle = reference[len(reference) // 2]
        self._is_ct = unit == "HU"
        self._has_tissues = self._is_ct and bool(np.any((middle > _AIR_HU[0]) & (middle < _AIR_HU[1])))
        self._sums = np.zeros((5, len(_TISSUES)))

    def add(self, index: int) -> None:
        reference = self._reference[index]
        used = ~find_padding(reference) if self._is_ct else np.ones(reference.shape, bool)
        if self._mask is not None:
            used &= self._mask[index] != 0
        differences = np.array([volume[index][used] for volume in self._volumes], np.float64) - reference[used]
        # A voxel's own noise must not choose its tissue, or the reference's noise would read as bias.
        around = ndimage.uniform_filter(reference, 5, np.float32) * 25 - reference
        tissues = np.searchsorted(list(_TISSUES.values()), around[used] / 24)
        variance = differences.var(0, ddof=1) if len(differences) > 1 else np.zeros(len(tissues))
        weights = None, differences.mean(0), (differences**2).mean(0), np.abs(differences).mean(0), variance
        self._sums += [np.bincount(tissues, each, len(_TISSUES)) for each in weights]

    def regions(self) -> Iterator[RegionError]:
        parts = {"All": self._sums.sum(1)} | (
            dict(zip(_TISSUES, self._sums.T, strict=True)) if self._has_tissues else {}
        )
        for name, (count, *sums) in parts.items():
            if count:
                bias, squared, absolute, variance = (np.array(sums) / count).tolist()
                split = (variance**0.5, max(0.0, squared - variance) ** 0.5) if len(self._volumes) > 1 else (None, None)
                yield RegionError(name, int(count), bias, squared**0.5, absolute, *split)
