"""Synthetic anatomy in three dimensions, with sizes in mm."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.ct.thin_network import Voxel
from taskdenoise.training.ct_examples import log_uniform


def structures(shape: tuple[int, ...], voxel: Voxel, rng: Generator) -> Floats:
    """Spheres, vessels and plates, faint ones above all. A plate's faces are edges along z."""
    added = np.zeros(shape, np.float32)
    for _ in range(rng.poisson(2)):
        z, y, x = _offsets_mm(shape, voxel, rng.uniform(0, shape))
        kind = rng.choice(["sphere", "vessel", "plate"], p=[0.6, 0.3, 0.1])
        radius = log_uniform(rng, 0.5, 2.5 if kind == "vessel" else 9)
        contrast = log_uniform(rng, 40, 500) / radius * (1 if rng.random() < (0.8 if radius < 1.5 else 0.5) else -1)
        edge = max(voxel.pixel_mm, 0.5) * rng.uniform(0.7, 2.5)
        if kind == "plate":
            tilt_y, tilt_x = (rng.normal(0, 0.3, 2) * (rng.random() < 0.5)).tolist()
            inside = _filled(np.abs(z + tilt_y * y + tilt_x * x), radius, voxel.step_mm)
            added += contrast * radius * inside * _filled(np.hypot(y, x), log_uniform(rng, 3, 40), edge)
            continue
        squared = z**2 + y**2 + x**2
        if kind == "vessel":
            axis = rng.normal(size=3)
            a, b, c = (axis / np.linalg.norm(axis)).tolist()
            squared = np.abs(squared - (a * z + b * y + c * x) ** 2)
        added += contrast * _filled(np.sqrt(squared), radius, edge)
    return added


def faint_lesions(count: int, shape: tuple[int, ...], voxel: Voxel, noise: Array, rng: Generator) -> Floats:
    """Return [count, z, y, x]: up to four lesions, each in its own quarter, that can just be seen in this noise."""
    lesions = np.zeros((count, *shape), np.float32)
    noise_power = np.abs(fft.fftn(noise)) ** 2 if count else noise
    for lesion, corner in zip(lesions, np.ndindex(2, 2), strict=False):
        centre = [rng.integers(shape[0]), *((np.array(corner) + rng.uniform(0.4, 0.6, 2)) * shape[1] / 2)]
        z, y, x = _offsets_mm(shape, voxel, np.array(centre))
        pixels = log_uniform(rng, 1, 10)
        flattening = 1.0 if rng.random() < 0.7 else log_uniform(rng, 0.3, 8)
        distance = np.sqrt((z * flattening) ** 2 + y**2 + x**2)
        lesion += _filled(distance, pixels * voxel.pixel_mm, voxel.pixel_mm * rng.uniform(0.7, 2))
        # The d' of a matched template that sees every slice, in noise with this spectrum.
        power = np.abs(fft.fftn(lesion)) ** 2
        d_prime = float(power.sum() / np.sqrt(np.vdot(power, noise_power) + 1e-6))
        lesion *= np.clip(rng.uniform(5, 11) / d_prime, 3, 1000) * rng.choice([-1, 1])
    return lesions


def _offsets_mm(shape: tuple[int, ...], voxel: Voxel, centre: Array) -> list[Floats]:
    sizes = (voxel.step_mm, voxel.pixel_mm, voxel.pixel_mm)
    grids = np.ogrid[tuple(map(slice, shape))]
    return [((grid - at) * size).astype(np.float32) for grid, at, size in zip(grids, centre, sizes, strict=True)]


def _filled(distance: Array, radius: float, edge: float) -> Floats:
    return np.asarray(np.clip((radius - distance) / edge + 0.5, 0, 1), np.float32)
