"""High-SNR volumes to simulate MR scans from, varied in contrast and resolution."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.ct.padding import AIR_HU
from taskdenoise.mri.simulation import tissue_level
from taskdenoise.training.batches import seeded_map
from taskdenoise.training.patients import by_patient, patient_of

_MOST_SLICES, _LARGEST_MATRIX, _SMALLEST_MATRIX = 32, 300, 64
DEEP = 10


@dataclass(frozen=True)
class Anatomy:
    values: Array
    """[z, y, x], with tissue near 1."""
    step: float
    """The distance between slices, in pixels."""
    source: str


def read_anatomies(folders: Iterable[Path]) -> list[tuple[str, Anatomy]]:
    """Return each volume with its patient. CT lends its vessels and thin slices."""
    from taskdenoise.io.reading import read_all_volumes

    return [
        (
            volume.patient or patient_of(path.relative_to(folder)),
            Anatomy(volume.slices, volume.planes.slice_mm / volume.planes.pixel_mm, "CT" if is_ct else "MR"),
        )
        for folder in folders
        for path, volume in read_all_volumes(folder)
        for is_ct in [volume.modality == "CT" or volume.voxels.min() <= 0.1 * AIR_HU]
    ]


def varied_anatomies(
    found: list[tuple[str, Anatomy]], count: int, seed: int, on_scan: Callable[[], None], workers: int
) -> dict[str, list[Anatomy]]:
    """Return each patient's `count` variants of each volume."""
    varied = seeded_map(_varied, [anatomy for _, anatomy in found] * count, seed, workers)
    return by_patient([patient for patient, _ in found] * count, varied, on_scan)


def _varied(anatomy: Anatomy, rng: Generator) -> Anatomy:
    """Change its contrast, then cut its k-space as a scanner does, which rings and thins its own noise."""
    start = rng.integers(max(1, len(anatomy.values) - _MOST_SLICES + 1))
    values = np.abs(anatomy.values) if np.iscomplexobj(anatomy.values) else anatomy.values
    values = values[start : start + _MOST_SLICES].astype(np.float32)
    if anatomy.source == "CT":
        fat, muscle, blood = rng.uniform((0.3, 0.3, 0.1), (1.6, 1.0, 1.5))
        values = np.interp(values, [AIR_HU, -110, 50, 300, 700], [0, fat, muscle, blood, 0.1]).astype(np.float32)
    floor = max(0, np.quantile(values[:, ::3, ::3], 0.99) * rng.uniform(-0.05, 0.08))  # so that air is often empty
    values = np.sqrt(np.maximum(values**2 - floor**2, 0)) ** np.float32(rng.uniform(0.7, 1.3))
    largest = min(1, _LARGEST_MATRIX / max(values.shape[1:]) * rng.uniform(0.9, 1.5))
    smallest = min(largest, max(0.25, _SMALLEST_MATRIX / min(values.shape[1:])))
    scale = min(largest, rng.triangular(smallest, 1.1 * largest, 1.2 * largest))
    along_z = min(1, scale * anatomy.step / rng.uniform(0.75, 1)) if len(values) >= DEEP else 1
    scales = np.array([along_z, scale, scale])
    shape = np.maximum(1, np.rint(scales * values.shape)).astype(int).tolist()
    step = anatomy.step * scale * len(values) / shape[0]
    values = fft.idctn(fft.dctn(values, norm="forward"), s=shape, norm="forward")
    values /= tissue_level(values) or 1
    varied = Anatomy(values.astype(np.float16), step, anatomy.source)
    if len(values) >= DEEP and step < 1.3 and rng.random() < 0.3:
        return replace(varied, values=varied.values.swapaxes(0, rng.integers(1, 3)), step=1 / step)
    return varied
