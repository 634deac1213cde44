"""Scanning blocks of anatomy twice: once as the thin-slice network gets them, and once as other coils see them."""

import math

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur
from taskdenoise.mri.denoise import load_network
from taskdenoise.mri.filtering import Filtering
from taskdenoise.mri.noise_model import BANDS
from taskdenoise.mri.rician import stabilise
from taskdenoise.mri.simulation import complex_noise, random_phase
from taskdenoise.mri.slice_denoise import along_phase
from taskdenoise.mri.thin_network import facts_of
from taskdenoise.training.mri_anatomy import Anatomy

PATCH = 48
_DEPTHS = (6, 12, 12, 12, 18, 18)
_SHARES = {"MR": 0.66, "CT": 0.06, "synthetic": 0.28}
_TARGET_NOISE = 0.06
_MARGIN = 3


def draw_examples(anatomies: list[Anatomy], slices: int, rng: Generator) -> dict[str, Array]:
    """Return blocks of one depth, with about `slices` slices in all."""
    sources = np.array([anatomy.source for anatomy in anatomies])
    chances = sum((sources == name) * share / max(1, np.sum(sources == name)) for name, share in _SHARES.items())
    depth = int(rng.choice(_DEPTHS))
    chosen = rng.choice(len(anatomies), max(1, slices // depth), p=chances / np.sum(chances))
    parts = zip(*(_example(anatomies[k], depth, rng) for k in chosen), strict=True)
    return {name: np.array(part, np.float32) for name, part in zip(("given", "target", "facts"), parts, strict=True)}


def _example(anatomy: Anatomy, depth: int, rng: Generator) -> tuple[Array, Array, list[float]]:
    kind = rng.choice(["magnitude", "complex", "signed"], p=[0.62, 0.26, 0.12])
    is_shared = rng.random() < 0.22
    signal = _signal(anatomy, depth + 2 * _MARGIN * is_shared, rng)
    noise, correlation = complex_noise(signal.shape, rng), 0.0
    if is_shared:
        signal, noise, correlation = _shared_by_slices(signal, noise, rng)
    noise *= _misjudged_level(rng)
    filtering = _random_filter(rng) if rng.random() < 0.2 else Filtering()
    if kind == "signed":
        signal = (signal - np.median(signal) * rng.uniform(0, 1.5)) * float(rng.choice([-1, 1]))
    kept = _random_mask(signal, rng)
    if kind == "complex":
        phase = random_phase(np.abs(signal) + 1e-4, rng.choice([0.05, 0.2, 0.6]), rng)
        given = filtering.undo(_scanned(signal * np.exp(1j * phase).astype(np.complex64) + noise, filtering) * kept)
        given = along_phase(load_network("snacdl", None, "cpu"), given, filtering.missing_noise((1, PATCH, PATCH)))[0]
    else:
        given = _scanned(signal + noise, filtering) * kept
        given = filtering.undo(given.real if kind == "signed" else stabilise(np.abs(given), filtering.noise_passed))
    target = _scanned(signal + _TARGET_NOISE * rng.standard_normal(signal.shape, np.float32), filtering) * kept
    facts = facts_of(anatomy.step, correlation, has_floor=kind == "magnitude", is_complex=kind == "complex")
    return given, filtering.undo(target if kind == "signed" else np.abs(target)), facts


def _signal(anatomy: Anatomy, depth: int, rng: Generator) -> Array:
    """A random block, turned and mirrored, in units of the noise."""
    lengths = zip(anatomy.values.shape, (depth, PATCH, PATCH), strict=True)
    places = [(rng.integers(max(1, whole - part + 1)) + np.arange(part), whole) for whole, part in lengths]
    mirrored = (np.minimum(k % (2 * whole), (-1 - k) % (2 * whole))[:: rng.choice([-1, 1])] for k, whole in places)
    block = anatomy.values[np.ix_(*mirrored)].astype(np.float32).swapaxes(1, rng.integers(1, 3))
    is_usual = rng.random() < (0.7 if anatomy.source == "synthetic" else 0.96)
    return np.asarray(block * math.exp(rng.uniform(*np.log((1.8, 18) if is_usual else (15, 300)))))


def _shared_by_slices(signal: Array, noise: Array, rng: Generator) -> tuple[Array, Array, float]:
    """Slices overlap, or were interpolated from fewer by zero-filling."""
    if rng.random() < 0.5:
        mixing = ndimage.gaussian_filter1d(np.eye(len(signal)), rng.uniform(0.35, 1.1), 0)
    else:
        cosines = fft.dct(np.eye(len(signal)), axis=0, norm="ortho")[: round(rng.uniform(0.45, 0.85) * len(signal))]
        mixing = cosines.T @ cosines
    mixing = mixing[_MARGIN:-_MARGIN].astype(np.float32)
    even = mixing / np.linalg.norm(mixing, axis=1, keepdims=True)
    correlation = np.sum(even[1:] * even[:-1], 1).mean() + rng.normal(0, 0.03)
    return np.tensordot(mixing, signal, 1), np.tensordot(even, noise, 1), abs(float(correlation))


def _misjudged_level(rng: Generator) -> Array:
    """The estimate is usually close. Were it always in doubt, faint signal could not be told from the floor."""
    doubt, ramp = 0.07 if rng.random() < 0.25 else 0.012, np.linspace(-1, 1, PATCH)
    return np.asarray(np.exp(doubt * (rng.normal() + rng.normal() * ramp + rng.normal() * ramp[:, None])), np.float32)


def _random_filter(rng: Generator) -> Filtering:
    centres = (np.arange(BANDS) + 0.5) / BANDS
    radius = np.hypot(centres[:, None], centres)
    fermi = 1 / (1 + np.exp((radius - rng.uniform(0.85, 1.1)) / rng.uniform(0.02, 0.14)))
    return Filtering(power=(fermi if rng.random() < 0.5 else np.exp(-rng.uniform(0.2, 1.6) * radius**2)) ** 2)


def _scanned(images: Array, filtering: Filtering) -> Array:
    if filtering.power is None:
        return images
    spectrum = fft.dctn(images, axes=(1, 2)) * filtering.gain((PATCH, PATCH)).astype(np.float32)
    return np.asarray(fft.idctn(spectrum, axes=(1, 2)))


def _random_mask(signal: Array, rng: Generator) -> Array:
    """Return where a scan is kept: mostly everywhere, else where it is bright, or in a blob."""
    if rng.random() < 0.9:
        return np.ones((), bool)
    field = blur(np.abs(signal), 2.0) if rng.random() < 0.5 else blur(rng.standard_normal((PATCH, PATCH)), 8.0)
    return np.asarray(field > np.quantile(field, rng.uniform(0.1, 0.6)))
