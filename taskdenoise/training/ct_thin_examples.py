"""Random blocks of thin slices that span doses, kernels, voxel sizes and the noise that slices share."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.core.resampling import resize
from taskdenoise.ct.padding import AIR_HU, with_air_for_padding
from taskdenoise.ct.simulation import Dose, SliceScan
from taskdenoise.ct.thin_network import THICKEST_STEP_MM, Voxel
from taskdenoise.training.ct_examples import crop, filtered, frequencies, log_uniform, vary_anatomy, with_any_kernel
from taskdenoise.training.ct_solids import faint_lesions, structures
from taskdenoise.training.ct_targets import clean_slab

DEEPEST = 16
_TEXTURE_KEPT = 0.25  # of a scan's own noise; with none, tissue looks waxy
_RIM = 4  # filters wrap round, so this much is cut off


@dataclass(frozen=True)
class Slab:
    """Consecutive [z, y, x] slices, cropped to the patient, with what examples are made from."""

    clean: Array
    own_noise: Array
    ramp_noise: Array
    """Independent draws, [draw, y, x]."""
    body: Array
    """The (y, x) of a sample of pixels inside the patient."""
    voxel: Voxel
    digest: bytes


@dataclass(frozen=True)
class Example:
    """The images are [z, y, x] HU."""

    noisy: Floats
    target: Floats
    lesions: Floats
    """[lesion, z, y, x], faint, and in neither of the other two."""
    voxel: Voxel


def prepare_slab(hu: Array, voxel: Voxel, rng: Generator) -> Slab:
    hu, _ = with_air_for_padding(hu)
    middle = hu[len(hu) // 2]
    inside = ndimage.binary_fill_holes(middle[::4, ::4] > -500)
    body = 4 * np.argwhere(inside if inside.any() else ~inside)
    low, high = (body.min(0) - 24).clip(min=0), body.max(0) + 24
    box = np.s_[..., low[0] : high[0], low[1] : high[1]]
    scan, dose = SliceScan(middle, voxel.pixel_mm), Dose(log_uniform(rng, 8e3, 3e4))
    draws = np.array([scan.noise(dose, rng)[box] for _ in range(min(len(hu), DEEPEST))], np.float16)
    clean = clean_slab(hu[box]).clip(max=3e4)
    digest = hashlib.sha256(hu.tobytes()).digest()
    return Slab(clean.astype(np.float16), (hu[box] - clean).astype(np.float16), draws, body - low, voxel, digest)


def draw_example(slab: Slab, depth: int, size: int, lesions: int, rng: Generator) -> Example:
    span = size + 2 * _RIM
    as_scanned = rng.random() < 0.55
    centre = slab.body[rng.integers(len(slab.body))] + rng.integers(-16, 17, 2)
    zoom = 1.0 if as_scanned or rng.random() < 0.4 else log_uniform(rng, 0.7, 2.8)
    reoriented = not as_scanned and rng.random() < 0.3 and len(slab.clean) >= span / zoom
    both, voxel = _anatomy(slab, centre, depth, round(span / zoom), rng, reoriented=reoriented)
    anatomy, own_noise = resize(both, (span, span))
    voxel = Voxel(voxel.step_mm * log_uniform(rng, 0.85, 1.18), voxel.pixel_mm / zoom * log_uniform(rng, 0.85, 1.18))
    if not as_scanned:
        anatomy, own_noise = vary_anatomy(anatomy, own_noise, rng)
    anatomy = anatomy + structures(anatomy.shape, voxel, rng)

    grain = 1.0 if zoom <= 1 else max(1.0, zoom * rng.uniform(0.5, 1.1))
    draws = crop(slab.ramp_noise, centre, round(span / grain))[rng.permutation(len(slab.ramp_noise))[:depth]]
    noise = draws.astype(np.float32) * rng.choice(np.array([-1, 1], np.float32), (depth, 1, 1))
    noise = _plain_noise(noise, rng) if as_scanned else _varied_noise(noise, rng)
    noise = _shared(resize(noise, (span, span)), voxel.step_mm, rng)
    # Under heavy added noise the scan's own cannot be told apart, and keeping it also keeps what cleaning lost.
    kept = _TEXTURE_KEPT * (1 + noise.var() / (own_noise.var() + 1) if as_scanned else 0.2)
    noisy, target = anatomy + own_noise + noise, anatomy + min(kept, 1) * own_noise
    if not as_scanned:
        noisy, target = _as_saved(np.stack([noisy, target]), rng, may_clip=not lesions)
    faint = faint_lesions(lesions, (depth, size, size), voxel, (own_noise + noise)[:, _RIM:-_RIM, _RIM:-_RIM], rng)
    way = np.s_[:: rng.choice([-1, 1]), _RIM:-_RIM, _RIM:-_RIM]
    turns, side = int(rng.integers(4)), rng.choice([-1, 1])
    noisy, target = (np.rot90(image[way][..., ::side], turns, (1, 2)).astype(np.float32) for image in (noisy, target))
    return Example(noisy, target, faint, voxel)


def _anatomy(
    slab: Slab, centre: Array, depth: int, span: int, rng: Generator, *, reoriented: bool
) -> tuple[Floats, Voxel]:
    """Return [2, depth, span, span], the clean slices and their own noise, at a random step and thickness."""
    step, pixel, _ = slab.voxel
    sources = [slab.clean, slab.own_noise]
    if reoriented:
        across = int(rng.integers(2))
        sources = [np.moveaxis(source, 1 + across, 0) for source in sources]
        place, centre = centre[across], np.array([rng.integers(len(slab.clean)), centre[1 - across]])
        step, pixel = pixel, float(np.sqrt(step * pixel))
    else:
        place = rng.integers(len(slab.clean))
    most = max(1, (len(sources[0]) - 1) // depth)
    strides = np.array([0.5, *range(1, min(most, int(THICKEST_STEP_MM / step)) + 1)])
    odds = np.exp(-0.5 * (np.log(strides * step / 1.15) / 0.55) ** 2) * np.where(strides < 1, 0.4, 1)
    stride = float(rng.choice(strides, p=odds / odds.sum()))
    voxel = Voxel(step * stride, pixel)
    if rng.random() < 0.05:  # further apart than stated, as when a script gives no spacing
        stride = min(most, round(rng.uniform(3, 6) / step))
    thickness = max(1.0, stride * rng.choice([0.5, 1, 2], p=[0.15, 0.75, 0.1]))
    first = np.clip(place - int(stride * depth / 2), 0, len(sources[0]) - 1 - np.ceil(stride * (depth - 1)))
    distances = np.abs(np.arange(len(sources[0])) - (first + stride * np.arange(depth))[:, None])
    profiles = (thickness / 2 + 0.5 - distances).clip(0, 1).astype(np.float32)
    used = np.flatnonzero(profiles.any(0))
    seen = slice(used[0], used[-1] + 1)
    mixing = profiles[:, seen] / profiles.sum(1, keepdims=True)
    blocks = [np.tensordot(mixing, crop(source[seen], centre, span).astype(np.float32), 1) for source in sources]
    return np.stack(blocks), voxel


def _plain_noise(ramp_noise: Array, rng: Generator) -> Array:
    """Filtered back-projection with any window from none to beyond Hann's, at any dose."""
    radial = np.hypot(*frequencies(ramp_noise.shape[-1])).clip(max=0.5)
    window = np.cos(np.pi * radial).clip(min=1e-4) ** max(0.0, rng.uniform(-0.7, 3))
    noise = filtered(ramp_noise, window * log_uniform(rng, 0.5, 1.4))
    return np.asarray(noise * min(1, log_uniform(rng, 50, 250) / (noise.std() + 1e-6)))


def _varied_noise(ramp_noise: Array, rng: Generator) -> Array:
    noise = with_any_kernel(ramp_noise, rng)
    return np.asarray(noise * (log_uniform(rng, 6, 130) / (noise.std() + 1e-6) * (rng.random() > 0.12)))


def _shared(noise: Array, step_mm: float, rng: Generator) -> Array:
    """Correlate slices as helical scans and overlap do, and the more the closer they are."""
    near = rng.uniform(0, 0.92 if step_mm < 0.9 or rng.random() < 0.2 else 0.6) * (rng.random() > 0.25)
    lags = np.abs(np.arange(len(noise)) - np.arange(len(noise))[:, None])
    covariance = near ** (lags ** rng.uniform(1.4, 2)) + 1e-4 * np.eye(len(noise))
    return np.tensordot(np.linalg.cholesky(covariance).astype(np.float32), noise, 1)


def _as_saved(images: Array, rng: Generator, *, may_clip: bool) -> Array:
    """Do to [2, z, y, x] what files and their users do to scans."""
    oddity, place = rng.random(), int(rng.integers(images.shape[1]))
    if oddity < 0.3:
        return np.maximum(images, -1024)
    if not may_clip:
        return images
    if oddity < 0.4:  # a window
        return images.clip(rng.uniform(-600, -100), rng.choice([rng.uniform(200, 600), 3071]))
    if oddity < 0.44:  # two scans joined
        images[:, place:] = images[:, place:, ::-1, ::-1]
    elif oddity < 0.47:  # blank slices
        images[:, place:] = AIR_HU
    elif oddity < 0.50:  # slices repeated
        images = images[:, np.arange(images.shape[1]) // rng.choice([2, DEEPEST])]
    elif oddity < 0.55:  # the edge of the field of view
        images[..., : rng.integers(images.shape[-1] // 2), :] = AIR_HU
    return images
