"""Blocks of high-SNR volumes with thin slices, varied in contrast and resolution, to simulate MR scans from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.ct.padding import AIR_HU
from taskdenoise.mri.simulation import tissue_level
from taskdenoise.mri.thin_network import WIDEST_STEP
from taskdenoise.training.batches import seeded_map
from taskdenoise.training.patients import by_patient, patient_of

FEWEST_SLICES = 16
_WIDEST_STEP_TO_THIN = 4.0
_BLOCK = (48, 88, 88)
_ZOOMS = (0.55, 1.4)


@dataclass(frozen=True)
class Anatomy:
    values: Array
    """[z, y, x], with tissue near 1."""
    step: float
    """The distance between slices, in pixels."""
    source: str


def read_anatomies(folders: Iterable[Path]) -> list[tuple[str, Anatomy]]:
    """Return each volume that has enough thin slices, with its patient. CT lends its vessels."""
    from taskdenoise.io.reading import read_all_volumes

    found = []
    for folder in folders:
        for path, volume in read_all_volumes(folder):
            values, step = volume.slices, volume.planes.slice_mm / volume.planes.pixel_mm
            if len(values) < FEWEST_SLICES or step > _WIDEST_STEP_TO_THIN:
                continue
            is_ct = volume.modality == "CT" or values.real.min() <= 0.1 * AIR_HU
            values = values if is_ct else np.abs(values) / tissue_level(np.abs(values[::2, ::2, ::2]))
            patient = volume.patient or patient_of(path.relative_to(folder))
            found.append((patient, Anatomy(values.astype(np.float16), step, "CT" if is_ct else "MR")))
    return found


def varied_anatomies(
    found: list[tuple[str, Anatomy]], count: int, seed: int, on_scan: Callable[[], None], workers: int
) -> dict[str, list[Anatomy]]:
    """Return each patient's blocks, `count` for every million cubic voxels."""
    cubes = [anatomy.values.size / max(anatomy.step, 1) ** 2 for _, anatomy in found]
    drawn = [each for each, size in zip(found, cubes, strict=True) for _ in range(1 + int(count * size / 1e6))]
    varied = seeded_map(_varied, [anatomy for _, anatomy in drawn], seed, workers)
    return by_patient([patient for patient, _ in drawn], varied, on_scan)


def _varied(anatomy: Anatomy, rng: Generator) -> Anatomy:
    """Change its contrast, then cut its k-space as a scanner does, which rings and thins its own noise."""
    step = 1.0 if rng.random() < 0.6 else float(np.exp(rng.uniform(np.log(0.6), np.log(WIDEST_STEP))))
    order = rng.permutation(3) if len(anatomy.values) >= _BLOCK[0] else np.arange(3)
    zooms = np.array([anatomy.step, 1, 1])[order] / (step, 1, 1)
    zooms *= rng.uniform(*_ZOOMS) / zooms.max()
    values = _bright_part(anatomy.values.transpose(*order), np.rint(_BLOCK / zooms).astype(int), rng)
    if anatomy.source == "CT":
        fat, muscle, blood = rng.uniform((0.3, 0.3, 0.1), (1.6, 1.0, 1.5))
        values = np.interp(values, [AIR_HU, -110, 50, 300, 700], [0, fat, muscle, blood, 0.1])
    else:
        floor = max(0, rng.uniform(-0.1, 0.15))  # so that air is often empty
        values = np.sqrt(np.maximum(values**2 - floor**2, 0)) ** np.float32(rng.uniform(0.7, 1.4))
        if rng.random() < 0.2:  # few volumes are thin, and most of those have one contrast
            values = np.interp(values, [0, 0.15, 0.5, 1, 1.6, 4], [0, 0.15, *rng.uniform(0.5, 1.5, 3), 2])
    shape = np.maximum(1, np.rint(zooms * values.shape)).astype(int).tolist()
    values = fft.idctn(fft.dctn(values.astype(np.float32), norm="forward"), s=shape, norm="forward")
    return Anatomy(values.astype(np.float16), step, anatomy.source)


def _bright_part(values: Array, shape: Array, rng: Generator) -> Array:
    """The brighter of two, since air teaches little."""
    corners = rng.integers(0, np.maximum(1, values.shape - shape + 1), (2, 3))
    parts = (values[z:, y:, x:][: shape[0], : shape[1], : shape[2]] for z, y, x in corners)
    return np.asarray(max(parts, key=lambda part: part[::4, ::4, ::4].sum(dtype=float)), np.float32)
