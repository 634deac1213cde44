"""Multi-coil scans to train SNAC-DL on: real ones, or ones simulated from high-SNR images."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from taskdenoise.arrays import Array
from taskdenoise.blur import blur
from taskdenoise.ct.padding import AIR_HU
from taskdenoise.errors import InputError
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.raw import RAW_SUFFIXES, is_raw
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.mri.checks import check_coils
from taskdenoise.mri.coil2coil import PreparedScan, prepare_scan
from taskdenoise.mri.simulation import SimulatedScan, simulate_scan
from taskdenoise.resampling import resize
from taskdenoise.training.patients import patient_of

_RUN_SLICES = 4
_LARGEST_MATRIX = 288
_LUNG_HU = (-950, -600)


def prepare_folder(folder: Path, on_scan: Callable[[], None] = lambda: None) -> dict[str, list[PreparedScan]]:
    """Return each patient's scans, from the raw files below a folder."""
    files = sorted(path for path in folder.rglob("*") if is_raw(path) and not path.name.startswith("."))
    if not files:
        raise InputError(
            f'"{folder}" holds no multi-coil scans ({", ".join(RAW_SUFFIXES)}). For magnitude images, use --simulate.'
        )
    scans: dict[str, list[PreparedScan]] = {}
    for path in files:
        for frame in read_mri(path):
            check_coils(frame.voxels, frame.name)
            prepared = prepare_scan(frame.voxels, frame.noise_scan, frame.name)
            scans.setdefault(patient_of(path.relative_to(folder)), []).append(prepared)
            on_scan()
    return scans


def simulated_scans(folder: Path, count: int, rng: Generator) -> Iterator[tuple[str, SimulatedScan]]:
    """Yield `count` varied scans of each magnitude volume, and one of each CT run that shows lung."""
    for path, volume in read_all_volumes(folder):
        anatomy, is_ct = volume.voxels.astype(np.float32), volume.voxels.min() <= AIR_HU
        if is_ct:
            centre = anatomy[
                :, anatomy.shape[1] // 4 : -anatomy.shape[1] // 4, anatomy.shape[2] // 4 : -anatomy.shape[2] // 4
            ]
            if len(anatomy) < 3 or np.mean((centre > _LUNG_HU[0]) & (centre < _LUNG_HU[1])) < 0.2:
                continue
            anatomy = np.interp(anatomy, [AIR_HU, -100, 100, 400], [0, 900, 700, 150]).astype(
                np.float32
            )  # bone is dark
        for _ in range(1 if is_ct else count):
            start = rng.integers(max(1, len(anatomy) - _RUN_SLICES + 1))
            scan = simulate_scan(
                _varied(anatomy[start : start + _RUN_SLICES], rng),
                float(np.exp(rng.uniform(np.log(10), np.log(70)))),
                rng,
                coils=int(rng.integers(4, 11)),
                roughness=rng.choice([0.1, 0.3, 0.6, 1.0]),
                disc=rng.random() < 0.15,
                zero_fill=rng.choice([1, 1.5], p=[0.9, 0.1]),
            )
            yield patient_of(path.relative_to(folder)), scan


def prepare_simulated(
    folders: list[Path], count: int, seed: int, on_scan: Callable[[], None] = lambda: None
) -> dict[str, list[PreparedScan]]:
    rng = np.random.default_rng(seed)
    scans: dict[str, list[PreparedScan]] = {}
    for folder in folders:
        for patient, scan in simulated_scans(folder, count, rng):
            scans.setdefault(patient, []).append(prepare_scan(scan.coils, None, "A simulated scan"))
            on_scan()
    return scans


def _varied(anatomy: Array, rng: Generator) -> Array:
    """Shrink it, which also thins its own noise, and change its contrast and shading."""
    smallest = min(1, max(0.45, 80 / min(anatomy.shape[1:])))
    scale = min(rng.uniform(smallest, 1.15), 1, _LARGEST_MATRIX / max(anatomy.shape[1:]) * rng.uniform(0.8, 1.4))
    anatomy = resize(anatomy, (round(scale * anatomy.shape[1]), round(scale * anatomy.shape[2])))
    anatomy = np.abs(anatomy) ** np.float32(rng.uniform(0.85, 1.3))
    field = blur(rng.standard_normal(anatomy.shape[1:]), 50)
    return np.asarray(anatomy * np.exp(0.2 * field / np.abs(field).max()))
