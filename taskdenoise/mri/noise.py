"""Estimating noise from the images themselves, by the median absolute deviation (MAD) of their fine detail.

The usual finest wavelet band lies in the corners of k-space, which spirals and zero-filling leave empty.
So the details here are the block-DCT coefficients in a ring that every acquisition fills, once any filtering
is undone. Blocks are chosen for flatness by their other coefficients, which does not bias the estimate.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from taskdenoise.arrays import Array, Mask
from taskdenoise.mri.air import rayleigh_level, summed_floor
from taskdenoise.mri.filtering import Filtering, find_filtering
from taskdenoise.mri.patches import BLOCK, BLOCK_RADIUS, in_tissue, least_noise_power, patches_with_data
from taskdenoise.mri.rician import noise_of_magnitude

_RING, _INNER = (BLOCK_RADIUS > 0.42) & (BLOCK_RADIUS < 0.82), (BLOCK_RADIUS > 0) & (BLOCK_RADIUS <= 0.42)
_RIM, _CORNER = (BLOCK_RADIUS >= 0.82) & (BLOCK_RADIUS < 0.97), BLOCK_RADIUS >= 0.97
_MAD_OF_UNIT_NORMAL = 0.6745
_MOST_BLOCKS = 12_000
_FEWEST_BLOCKS = 40
_SAMPLED_SLICES = 12
_MARGIN = 1.06  # so few blocks can read this much too low


@dataclass(frozen=True)
class Noise:
    level: float
    """The standard deviation of the real or the imaginary part, once `filtering` is undone."""
    filtering: Filtering
    snr: float
    """The mean magnitude of tissue over `level`."""
    neighbour_step: int
    """How far the nearest slice with noise of its own lies, or 0 if there is none."""


def sampled_slices(count: int) -> list[int]:
    """Return the slices that estimates are taken from: up to three runs of four, spread through the volume."""
    if count <= _SAMPLED_SLICES:
        return list(range(count))
    return [count * part // 6 - 2 + k for part in (1, 3, 5) for k in range(4)]


def estimate_noise(slices: Array) -> Noise:
    """Take the sampled slices of a complex or magnitude volume, as [slice, y, x]."""
    filtering = find_filtering(slices)
    native = filtering.undo_masked(slices)
    blocks = patches_with_data(native, BLOCK, _MOST_BLOCKS)
    if not len(blocks):
        return Noise(0.0, filtering, np.inf, 0)
    brightness = np.abs(blocks).mean((1, 2))
    spectra = fft.dctn(blocks, axes=(1, 2), norm="ortho")
    tissue, floor = in_tissue(brightness, _FEWEST_BLOCKS), summed_floor(native)
    if floor and floor[1] > 1.2 * _level(spectra, brightness, 0.1):  # texture, as noise is the same in every band
        floor = None
    if floor and np.count_nonzero(above := brightness > 1.15 * floor[0]) >= _FEWEST_BLOCKS:
        tissue &= above
    bright, dim = ((spectra[part], brightness[part]) for part in (tissue, ~tissue))
    # Texture raises the reading in tissue, so that is the most that the noise can be.
    level, coarse = _level(*bright, share=0.25), _level(*bright, share=0.25, band=_INNER, judged_by=_RING)
    least = float(np.sqrt(least_noise_power(coarse**2, level**2)))
    is_plain = not filtering.terms and native.size > 0.8 * slices.size
    dark = _level(*dim, share=0.5) if len(dim[0]) >= _FEWEST_BLOCKS else np.inf
    if floor:  # such air varies half as much as tissue
        level = min(level, floor[1] * 2**0.5, _finest_level(*bright, filtering, least))
    elif dark < 0.25 * least:  # the scanner has smoothed the air
        level = least
    else:
        # Filtering leaves a magnitude's air with a spectrum of its own, of which only the floor is any use.
        has_even_air = is_plain or np.iscomplexobj(slices)
        level = min(level, _finest_level(*((spectra, brightness) if has_even_air else bright), filtering, least))
        rayleigh = rayleigh_level(slices) / filtering.floor
        if 0 < rayleigh < 1.08 * level:  # dim texture can pass for air, but reads higher
            level = rayleigh
        else:
            level = min(level, dark * (1.01 if np.iscomplexobj(slices) else 1.04 if is_plain else 1.25))
    snr = float(brightness[tissue].mean()) / level if level else np.inf
    return Noise(level, filtering, snr, _neighbour_step(native))


def _finest_level(spectra: Array, brightness: Array, filtering: Filtering, least: float) -> float:
    """Return the most that the noise can be, from the quietest blocks. Texture fades towards k-space's corners."""
    rim, corner = (_level(spectra, brightness, 0.12, band, judged_by=_INNER | _RING) for band in (_RIM, _CORNER))
    if filtering.terms:  # which may have emptied the corners
        return _MARGIN * max(rim, least)
    # Still fading, it is texture alone, or noise under a filter that was not found.
    finest = float(np.sqrt(rim * corner)) if rim < 1.25 * corner else max(1.15 * rim, least)
    return _MARGIN * min(finest, _level(spectra, brightness, 0.1))


def _level(spectra: Array, brightness: Array, share: float, band: Mask = _RING, judged_by: Mask = _INNER) -> float:
    flat = _flattest(spectra, share, judged_by)
    details = spectra[flat][:, band]
    if np.iscomplexobj(details):
        return float(np.median(np.abs(details)) / np.sqrt(2 * np.log(2)))
    level = _mad(details)
    for _ in range(6 if level else 0):  # dark blocks vary less than the noise behind them
        level = _mad(details / noise_of_magnitude(brightness[flat] / level)[:, None])
    return level


def coil_covariance(coils: Array) -> Array:
    """Return the [coil, coil] noise covariance of [coil, slice, y, x] images; it is positive semi-definite."""
    strongest = coils[np.argmax(np.abs(coils).sum((1, 2, 3)))]
    native = find_filtering(strongest).undo_masked(coils)
    blocks = patches_with_data(native.swapaxes(0, 1), BLOCK, _MOST_BLOCKS // 3)
    if not len(blocks):
        return np.eye(len(coils), dtype=np.complex128)
    spectra = fft.dctn(blocks, axes=(2, 3), norm="ortho")
    details = spectra[_flattest(spectra)][..., _RING].swapaxes(0, 1).reshape(len(coils), -1).astype(np.complex128)
    # MAD gives each coil's scale. The correlations come from the samples that it does not mark as edges.
    scale = np.median(np.abs(details), axis=1) / np.sqrt(np.log(2))
    size = (np.abs(details[scale > 0] / scale[scale > 0, None]) ** 2).max(0, initial=0)
    return sample_covariance(details[:, size < 12])


def sample_covariance(noise: Array) -> Array:
    """Return the covariance of [coil, ...] samples of noise alone."""
    samples = noise.reshape(len(noise), -1).astype(np.complex128)
    samples -= samples.mean(1, keepdims=True)
    return np.asarray(samples @ samples.conj().T / samples.shape[1])


def _flattest(spectra: Array, share: float = 0.25, band: Mask = _INNER) -> Array:
    roughness = (np.abs(spectra[..., band]) ** 2).reshape(len(spectra), -1).sum(1)
    return np.argsort(roughness)[: max(_FEWEST_BLOCKS, int(share * len(spectra)))]


def _mad(values: Array) -> float:
    return float(np.median(np.abs(values))) / _MAD_OF_UNIT_NORMAL


def _neighbour_step(slices: Array) -> int:
    """Interpolated slices share their noise, which the network would take for anatomy."""
    for step in range(1, min(len(slices), 4)):
        first = [k for k in range(len(slices) - step) if k // 4 == (k + step) // 4]
        pairs = patches_with_data(np.stack([slices[first], slices[np.add(first, step)]], 1), BLOCK, _MOST_BLOCKS // 4)
        if not len(pairs):
            break
        spectra = fft.dctn(pairs, axes=(2, 3), norm="ortho")
        one, other = spectra[_flattest(spectra)][..., _RING].swapaxes(0, 1)
        if abs(np.vdot(one, other)) < 0.3 * np.linalg.norm(one) * np.linalg.norm(other):
            return step
    return 0
