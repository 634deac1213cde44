"""Random training examples that span doses, kernels, pixel sizes and slice spacings."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.core.blur import blur
from taskdenoise.core.resampling import resize
from taskdenoise.ct.padding import AIR_HU, with_air_for_padding
from taskdenoise.ct.projection import filter_window
from taskdenoise.ct.simulation import PAPER_DOSE, Dose, SliceScan
from taskdenoise.training.ct_targets import clean_run

_MILD_DOSE = Dose(2e4)
_TEXTURE_KEPT = 0.2  # of a scan's own noise; with none, tissue looks waxy
_RIM = 4  # filters wrap round, so this much is cut off


@dataclass(frozen=True)
class Run:
    """A few consecutive [z, y, x] slices, with what examples are made from."""

    clean: Floats
    own_noise: Array
    padding: Mask
    ramp_noise: Array
    """[dose, draw, y, x], at the paper's dose and at twice that."""
    body: Array
    """The (y, x) of a sample of pixels inside the patient."""
    digest: bytes


def prepare_run(hu: Array, pixel_mm: float, rng: Generator) -> Run:
    hu, padding = with_air_for_padding(hu)
    clean = np.where(padding, hu, clean_run(hu))
    middle = hu[len(hu) // 2]
    scan = SliceScan(middle, pixel_mm)
    draws = [[scan.noise(dose, rng) for _ in range(3)] for dose in (PAPER_DOSE, _MILD_DOSE)]
    inside = ndimage.binary_fill_holes(middle[::4, ::4] > -500)
    body = 4 * np.argwhere(inside if inside.any() else ~inside)
    digest = hashlib.sha256(hu.tobytes()).digest()
    return Run(clean, (hu - clean).astype(np.float16), padding.max(0), np.array(draws, np.float16), body, digest)


def draw_example(run: Run, size: int, rng: Generator, *, with_lesion: bool) -> Floats:
    """Return [8, size, size] HU: a noisy slice and two neighbours, the same without the lesion, target and lesion."""
    span = size + 2 * _RIM
    standard = rng.random() < 0.45  # the two doses of the docs, on anatomy as it was scanned
    zoom = 1.0 if standard or rng.random() < 0.5 else log_uniform(rng, 0.6, 1.7)
    centre = run.body[rng.integers(len(run.body))] + rng.integers(-16, 17, 2)
    slices = _choose_slices(len(run.clean), rng)
    anatomy = crop(run.clean, centre, round(span / zoom))[slices]
    own_noise = crop(run.own_noise, centre, round(span / zoom))[slices].astype(np.float32)
    if zoom != 1:
        anatomy, own_noise = resize(anatomy, (span, span)), resize(own_noise, (span, span))
    if not standard:
        anatomy, own_noise = vary_anatomy(anatomy, own_noise, rng)
    single = slices[0] == slices[1]
    anatomy += _structures(span, rng)

    dose = int(rng.random() < 0.62)
    noise = crop(run.ramp_noise[dose], centre, span)[rng.permutation(3)].astype(np.float32)
    noise *= rng.choice(np.array([-1, 1], np.float32), (3, 1, 1))
    noise = _standard_noise(noise, dose, rng) if standard else _varied_noise(noise, rng)
    # Under heavy added noise the scan's own cannot be told apart, and keeping it also keeps what cleaning lost.
    kept = _TEXTURE_KEPT * (1 + noise[0].var() / (own_noise[0].var() + 1) if standard else 0.25)
    lesion = _faint_lesion(span, float((noise[0] + own_noise[0]).std()), rng) * with_lesion
    absent = anatomy + own_noise + noise
    noisy = np.stack([absent + lesion, absent], 1)
    target = anatomy[0] + lesion[0] + min(kept, 1) * own_noise[0]
    if zoom == 1:
        padding = crop(run.padding, centre, span)
        noisy[..., padding] = target[padding] = AIR_HU
    if not standard and rng.random() < 0.3:
        noisy, target = np.maximum(noisy, -1024), np.maximum(target, -1024)
    elif not (standard or with_lesion) and rng.random() < 0.15:  # saved with a window
        low, high = rng.uniform(-600, -100), rng.choice([rng.uniform(200, 600), 3071])
        noisy, target = noisy.clip(low, high), target.clip(low, high)
    seen = np.subtract(*noisy[0 if lesion[0].any() else 1])
    oddity = rng.random()
    if single:
        noisy[1:] = noisy[0]
    elif oddity < 0.02:  # a volume of two slices
        noisy[2] = noisy[1]
    elif oddity < 0.05:  # a neighbour that shows something else
        other = rng.integers(1, 3)
        noisy[other] = noisy[other, :, ::-1, ::-1] if oddity < 0.04 else AIR_HU
    images = np.concatenate([noisy[:, 0], noisy[:, 1], [target, seen]], dtype=np.float32)[:, _RIM:-_RIM, _RIM:-_RIM]
    return np.rot90(images[..., :: rng.choice([-1, 1])], int(rng.integers(4)), (1, 2))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def crop(images: Array, centre: Array, span: int) -> Array:
    shortfall = [(0, max(0, span - n)) for n in images.shape[-2:]]
    if any(after for _, after in shortfall):
        images = np.pad(images, [(0, 0)] * (images.ndim - 2) + shortfall, mode="symmetric")
    y, x = (min(max(c - span // 2, 0), n - span) for c, n in zip(centre, images.shape[-2:], strict=True))
    return images[..., y : y + span, x : x + span]


def _choose_slices(count: int, rng: Generator) -> list[int]:
    """Mostly the two nearest, as in use; sometimes any two, as in thick scans; sometimes none."""
    centre = int(rng.integers(count))
    others = [int(k) for k in rng.permutation(count) if k != centre]
    kind = rng.random()
    if not others or kind < 0.05:
        return [centre] * 3
    if kind > 0.2:
        others.sort(key=lambda k: abs(k - centre))
    return [centre, *rng.permutation((others * 2)[:2]).tolist()]


def filtered(images: Array, response: Array) -> Array:
    return np.asarray(fft.irfft2(fft.rfft2(images) * response.astype(np.float32), images.shape[-2:]))


def frequencies(span: int) -> tuple[Array, Array]:
    return fft.fftfreq(span).astype(np.float32)[:, None], fft.rfftfreq(span).astype(np.float32)


def vary_anatomy(anatomy: Array, own_noise: Array, rng: Generator) -> tuple[Array, Array]:
    # What cleaning left in flat tissue would pass for anatomy once sharpened, and lung kernels' noise with it.
    smooth = blur(anatomy, 1.3)
    leftover = (anatomy - smooth) * np.exp(-blur((anatomy - smooth) ** 2, 1.5) / 12**2) * (smooth > -300)
    anatomy, own_noise = anatomy - leftover, own_noise + leftover
    if rng.random() < 0.5:
        own_noise = own_noise * 0
    if rng.random() < 0.3:  # slices closer together
        anatomy = anatomy[0] + rng.uniform(0.2, 1) * (anatomy - anatomy[0])
    if rng.random() < 0.08:  # the flat regions and hard edges of a phantom
        levels = np.sort(rng.uniform(-900, 400, 3))
        values = np.array([AIR_HU, *rng.uniform(-150, 300, 2), rng.uniform(-100, 1500)], np.float32)
        return blur(values[np.digitize(blur(anatomy, 3), levels)], rng.choice([0, 0.7])), own_noise * 0
    if rng.random() < 0.4:  # an edge-enhancing kernel
        both = np.stack([anatomy, own_noise])
        anatomy, own_noise = both + rng.uniform(0.3, 3) * (both - blur(both, rng.uniform(0.6, 1.4)))
    return anatomy, own_noise


def _structures(span: int, rng: Generator) -> Floats:
    """Lesions, specks and vessels, faint ones above all; many lie in one slice only."""
    added = np.zeros((3, span, span), np.float32)
    grid = np.arange(span, dtype=np.float32)
    for _ in range(rng.poisson(1.3)):
        y, x = grid[:, None] - rng.uniform(0, span), grid - rng.uniform(0, span)
        angle = rng.uniform(0, np.pi)
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        radius = log_uniform(rng, 0.8, 14)
        stretch = log_uniform(rng, 1, 15 if radius < 2 and rng.random() < 0.4 else 1.6)
        distance = np.hypot((x * cos + y * sin) / stretch, y * cos - x * sin)
        if rng.random() < 0.5:
            shape = np.exp(-0.5 * np.minimum(distance / radius, 8) ** 2)
        else:
            shape = np.clip((radius - distance) / rng.uniform(0.7, 2.5) + 0.5, 0, 1)
        contrast = log_uniform(rng, 100, 700) / radius * (1 if rng.random() < (0.8 if radius < 2 else 0.5) else -1)
        presence = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (1, *rng.uniform(0.5, 1.1, 2))]
        chosen = presence[rng.choice(6, p=[0.3, 0.12, 0.12, 0.08, 0.08, 0.3])]
        added += np.array(chosen, np.float32)[:, None, None] * contrast * shape
    return added


def _faint_lesion(span: int, noise_hu: float, rng: Generator) -> Floats:
    """A broad lesion that is fainter than the noise and yet large enough to detect, or else a speck."""
    is_speck = rng.random() < 0.18
    radius = log_uniform(rng, 0.8, 1.6) if is_speck else log_uniform(rng, 4, 14)
    y, x = np.arange(span) - rng.uniform(radius + 2 * _RIM, span - radius - 2 * _RIM, (2, 1))
    stretch = log_uniform(rng, 0.8, 1.25)
    distance = np.hypot.outer(y * stretch, x / stretch)
    if is_speck:
        shape, contrast = np.exp(-0.5 * np.minimum(distance / radius, 8) ** 2), noise_hu * rng.uniform(8, 18) / radius
    else:
        shape = np.clip((radius - distance) / log_uniform(rng, 0.4, 3) + 0.5, 0, 1)
        contrast = rng.choice([-1, 1]) * noise_hu * rng.uniform(0.42, 1.1) * (7 / radius) ** 0.7
    presence = np.array([1, *(rng.random(2) < rng.choice([0, 0.5, 1], p=[0.45, 0.2, 0.35]))])
    if rng.random() < 0.12:  # in the next slice only, from where it must not leak
        presence[:2] = 0, 1
    return np.asarray(presence[:, None, None] * contrast * shape, np.float32)


def _standard_noise(ramp_noise: Array, dose: int, rng: Generator) -> Array:
    noise = ramp_noise * log_uniform(rng, 0.75, 1.3)
    if dose == 0:
        return noise
    return filtered(noise, filter_window(np.hypot(*frequencies(noise.shape[-1])).clip(max=0.5), "hann"))


def _varied_noise(ramp_noise: Array, rng: Generator) -> Array:
    if rng.random() < 0.12:
        return ramp_noise * 0
    noise = with_any_kernel(ramp_noise, rng)
    if rng.random() < 0.6:
        near = rng.uniform(0, 0.9)
        far = near ** rng.uniform(2, 4) if near < 0.7 else near ** rng.uniform(2, 3)
        mixing = np.linalg.cholesky([[1, near, near], [near, 1, far], [near, far, 1]]).astype(np.float32)
        noise = np.einsum("ij,jyx->iyx", mixing, noise)
    return np.asarray(noise * (log_uniform(rng, 8, 130) / (noise[0].std() + 1e-6)))


def with_any_kernel(ramp_noise: Array, rng: Generator) -> Array:
    """Return [z, y, x] noise with a random texture, at any level."""
    along_y, along_x = frequencies(ramp_noise.shape[-1])
    kind = rng.random()
    if kind < 0.2:
        noise = rng.standard_normal(ramp_noise.shape, np.float32)
        if kind < 0.13:  # a reformat, whose noise is drawn out along one axis
            response = np.exp(-((along_y / log_uniform(rng, 0.08, 1)) ** 2) - (along_x / rng.uniform(0.25, 1)) ** 2)
            noise = filtered(noise, response)
    elif kind < 0.5:  # a lung kernel
        radial = np.hypot(along_y, along_x)
        roll_off = np.exp(-((radial / rng.uniform(0.35, 0.7)) ** rng.uniform(3, 8)))
        noise = filtered(ramp_noise, roll_off * (1 + (radial / rng.uniform(0.15, 0.4)) ** 2))
    else:
        radial = np.hypot(along_y, along_x)
        roll_off = np.exp(-((radial / log_uniform(rng, 0.17, 0.7)) ** rng.uniform(2, 6)))
        # A positive power enhances edges; a negative one gives the coarse grain of iterative reconstruction.
        noise = filtered(ramp_noise, roll_off * (radial + 0.05) ** rng.uniform(-0.6, 0.8))
    return noise
