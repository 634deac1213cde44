"""Multi-coil scans to train SNAC-DL on: real ones, or ones simulated from high-SNR images."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur
from taskdenoise.core.errors import InputError
from taskdenoise.core.resampling import resize
from taskdenoise.core.volume import Volume
from taskdenoise.ct.padding import AIR_HU
from taskdenoise.io.folders import files_below
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.raw import RAW_SUFFIXES, ArrayHints, is_raw
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.mri.checks import check_coils
from taskdenoise.mri.simulation import SimulatedScan, coil_noise, simulate_scan, tissue_level
from taskdenoise.training.batches import seeded_map
from taskdenoise.training.coil2coil import PreparedScan, prepare_scan
from taskdenoise.training.patients import by_patient, patient_of

_RUN_SLICES = 4
_LARGEST_MATRIX = 288
_LUNG_HU = (-950, -600)
_OUT_OF_PHASE_SHARE = 0.3


def coil_scans_below(folder: Path) -> Iterator[tuple[str, Volume]]:
    """Yield each frame of the raw files below a folder, with its patient. Partial Fourier stays empty."""
    files = list(filter(is_raw, files_below(folder))) if folder.is_dir() else []
    if not files:
        raise InputError(
            f'"{folder}" holds no multi-coil scans ({", ".join(RAW_SUFFIXES)}). For magnitude images, use --simulate.'
        )
    for path in files:
        frames = read_mri(path)
        if any(frame.noise_gain is not None for frame in frames):
            frames = read_mri(path, ArrayHints(zero_fill=True))
        for frame in frames:
            check_coils(frame.voxels, frame.name)
            yield frame.patient or patient_of(path.relative_to(folder)), frame


def prepare_folder(folder: Path, on_scan: Callable[[], None] = lambda: None) -> dict[str, list[PreparedScan]]:
    """Return each patient's scans, from the raw files below a folder."""
    scans: dict[str, list[PreparedScan]] = {}
    for patient, frame in coil_scans_below(folder):
        if frame.noise_gain is not None:
            raise InputError(f"{frame.name} is accelerated, so its unfolded coils share their noise. Leave it out.")
        scans.setdefault(patient, []).append(prepare_scan(frame.voxels, frame.noise_scan, frame.name))
        on_scan()
    return scans


def anatomies(folder: Path, count: int, rng: Generator) -> Iterator[tuple[str, Array]]:
    """Yield each patient with `count` runs of slices of each magnitude volume, and a few of CT that shows lung."""
    for path, volume in read_all_volumes(folder):
        patient = volume.patient or patient_of(path.relative_to(folder))
        anatomy, is_ct = volume.voxels.astype(np.float32), volume.voxels.min() <= AIR_HU
        if is_ct:
            height, width = anatomy.shape[1:]
            centre = anatomy[:, height // 4 : -height // 4, width // 4 : -width // 4]
            if len(anatomy) < 3 or np.mean((centre > _LUNG_HU[0]) & (centre < _LUNG_HU[1])) < 0.2:
                continue
            anatomy = np.interp(anatomy, [AIR_HU, -100, 100, 400], [0, 900, 700, 150]).astype("f4")  # bone is dark
        for start in rng.integers(max(1, len(anatomy) - _RUN_SLICES + 1), size=-(-count // 4) if is_ct else count):
            yield patient, anatomy[start : start + _RUN_SLICES].astype(np.float32)


def varied_scan(anatomy: Array, rng: Generator, *, full_k_space: bool = False) -> SimulatedScan:
    return simulate_scan(
        varied_anatomy(anatomy, rng),
        float(np.exp(rng.uniform(np.log(25), np.log(90)))),
        rng,
        coils=int(rng.integers(4, 9)),
        roughness=rng.choice([0.05, 0.15, 0.3, 0.6, 1.2]),
        disc=rng.random() < 0.15 and not full_k_space,
        zero_fill=1.5 if rng.random() < 0.07 and not full_k_space else 1,
    )


def prepare_simulated(
    folders: list[Path], count: int, seed: int, on_scan: Callable[[], None] = lambda: None, workers: int = 0
) -> dict[str, list[PreparedScan]]:
    rng = np.random.default_rng(seed)
    found = [run for folder in folders for run in anatomies(folder, count, rng)]
    prepared = seeded_map(_simulate_and_prepare, [anatomy for _, anatomy in found], seed, workers)
    return by_patient([patient for patient, _ in found], prepared, on_scan)


def _simulate_and_prepare(anatomy: Array, rng: Generator) -> PreparedScan:
    scan = varied_scan(anatomy, rng)
    return prepare_scan(scan.coils, coil_noise(scan.covariance, (4096,), rng), "A simulated scan")


def varied_anatomy(anatomy: Array, rng: Generator) -> Array:
    """Change its contrast and shading, then cut its k-space as a scanner does, which rings and thins its own noise."""
    smallest = min(1, max(0.33, 96 / min(anatomy.shape[1:])))
    scale = min(rng.uniform(smallest, 1.05), 1, _LARGEST_MATRIX / max(anatomy.shape[1:]) * rng.uniform(0.8, 1.4))
    floor = np.quantile(anatomy, 0.99) * rng.uniform(-0.05, 0.08)  # so that air is often truly empty
    anatomy = np.sqrt(np.maximum(anatomy**2 - max(floor, 0) ** 2, 0)) ** np.float32(rng.uniform(0.7, 1.3))
    field = blur(rng.standard_normal(anatomy.shape[1:]), 50 / scale)
    image = (anatomy * np.exp(0.2 * field / np.abs(field).max())).astype(np.complex64)
    if rng.random() < _OUT_OF_PHASE_SHARE:
        image[_under_skin(anatomy, rng.uniform(2, 8) / scale)] *= np.exp(1j * rng.uniform(-np.pi, np.pi))
    return resize(image, (round(scale * anatomy.shape[1]), round(scale * anatomy.shape[2])))


def _under_skin(anatomy: Array, depth: float) -> Array:
    """Where fat lies, which has a phase of its own in a gradient echo."""
    bodies = blur(anatomy, 1.5) > 0.2 * tissue_level(anatomy)
    return np.array([ndimage.distance_transform_edt(ndimage.binary_fill_holes(body)) < depth for body in bodies])
