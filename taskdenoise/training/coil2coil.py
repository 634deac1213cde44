"""Complex Coil2Coil: two sets of coils see one image, each with noise of its own."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import nearest_slices
from taskdenoise.core.resampling import resize
from taskdenoise.mri.coils import CoilCombiner
from taskdenoise.mri.covariance import noise_covariance
from taskdenoise.mri.noise import read_noise
from taskdenoise.mri.noise_model import neighbour_step
from taskdenoise.mri.patches import sampled_slices
from taskdenoise.mri.phase import centring, phase_ramps
from taskdenoise.mri.simulation import complex_noise
from taskdenoise.runtime.tensors import to_array

_MOST_GROUPS = 6  # coils are pooled to this many, which bounds memory


@dataclass(frozen=True)
class PreparedScan:
    """[group, z, y, x] sums over groups of whitened coils, on the acquired matrix and in units of the noise."""

    products: Array
    """conj(S) y"""
    weights: Array
    """|S|^2"""
    neighbour_step: int
    digest: bytes

    def part(self, slices: slice) -> "PreparedScan":
        products = self.products[:, slices]
        step = self.neighbour_step * (products.shape[1] > self.neighbour_step)
        return replace(self, products=products, weights=self.weights[:, slices], neighbour_step=step)


@dataclass(frozen=True)
class Pair:
    """`gain` times the denoised `inputs[0]` estimates `target`."""

    inputs: Array
    """Complex [3, y, x]: a slice, then two neighbours."""
    sigma: Array
    gain: Array
    target: Array
    direction: Array
    """The input's phase before noise was added. The target's part along it estimates the magnitude."""


def prepare_scan(coils: Array, noise_scan: Array | None, name: str) -> PreparedScan:
    """Take [coil, z, y, x]. Whitening comes before any split, or the halves would share their noise."""
    combiner = CoilCombiner(coils, noise_covariance(coils, noise_scan))
    products, weights = [], []
    for index in range(coils.shape[1]):
        whitened, found = combiner.whitened(index)
        images, maps = to_array(whitened), to_array(found.maps)
        if len(images) < 2:
            raise InputError(f"{name} has one working coil, and Coil2Coil needs at least two.")
        groups = [np.s_[k::_MOST_GROUPS] for k in range(min(len(images), _MOST_GROUPS))]
        products.append([(maps[group].conj() * images[group]).sum(0) for group in groups])
        weights.append([(np.abs(maps[group]) ** 2).sum(0) for group in groups])
    by_group, weight = np.swapaxes(products, 0, 1), np.swapaxes(weights, 0, 1)
    sample = by_group[:, sampled_slices(coils.shape[1])].sum(0)
    to_centre = centring(sample)
    noise = read_noise(by_group.sum(0) * to_centre)
    if not noise.typical:
        raise InputError(f"{name} holds no noise to learn from.")
    weight = resize(weight, noise.filtering.acquired(weight.shape)).clip(1e-3).astype(np.float16)
    by_group = noise.filtering.undo(by_group * to_centre) / np.float32(noise.typical / noise.filtering.noise_passed)
    for images in by_group.swapaxes(0, 1):
        images *= phase_ramps(images.sum(0)[None]).conj()
    return PreparedScan(
        by_group, weight, neighbour_step(noise.slice_correlation), hashlib.sha256(coils[0, 0].tobytes()).digest()
    )


def draw_window(scan: PreparedScan, size: int, rng: Generator) -> tuple[Array, Array, Array]:
    """Return the index of a random [3, size, size] patch; the brighter of two, since air teaches little."""
    depth, height, width = scan.products.shape[1:]
    z = int(rng.integers(depth))
    slices = np.array([z, *rng.permutation(nearest_slices(z, depth, scan.neighbour_step)[1:])])
    corners = rng.integers(0, (max(1, height - size + 1), max(1, width - size + 1)), (2, 2))
    y, x = max(corners, key=lambda c: np.abs(scan.products[0, z, c[0] : c[0] + size : 4, c[1] : c[1] + size : 4]).sum())
    return slices[:, None, None], (y + np.arange(size))[:, None] % height, (x + np.arange(size)) % width


def draw_pair(
    scan: PreparedScan, window: tuple[Array, Array, Array], rng: Generator, *, add_noise: bool, as_scanned: bool = False
) -> Pair:
    """Split the coils into input (B) and target (A). With `add_noise`, the input is also made noisier.

    `as_scanned` keeps the input near the scan's own SNR instead: it gets more of the coils, and no further noise.
    """
    order, add_noise = rng.permutation(count := len(scan.products)), add_noise and not as_scanned
    fewest, most = (max(1, count // 3), 2 * count // 3) if as_scanned else (1, count // 2)
    in_b, in_a = np.split(order, [rng.integers(fewest, most + 1)])
    products, weights = scan.products[:, *window], scan.weights[:, *window].astype(np.float32)
    root_b, root_a = np.sqrt(weights[in_b].sum(0)), np.sqrt(weights[in_a, 0].sum(0))
    inputs = products[in_b].sum(0) / root_b  # sqrt(b) x, in uniform noise as at inference
    direction = np.exp(1j * np.angle(inputs[0])).astype(np.complex64)
    sigma, unit = np.ones(inputs.shape[1:], np.float32), 1.0
    if add_noise:
        ramp = np.linspace(-1, 1, len(sigma), dtype=np.float32)
        slopes = rng.uniform(-0.2, 0.2, 2).astype(np.float32) * (rng.random() < 0.3)
        added = np.exp(slopes[0] * ramp + slopes[1] * ramp[:, None]) * float(10 ** rng.uniform(0, 1.15))
        inputs = inputs + added * complex_noise(inputs.shape, rng)
        sigma = np.sqrt(1 + added**2)
        # The estimate is usually close. Were it always in doubt, faint signal could not be told from the floor.
        misjudged = rng.uniform(0.92, 1.14) if rng.random() < 0.25 else rng.normal(1.005, 0.015)
        unit = float(sigma.mean() * misjudged)
    # Both sides estimate sqrt(a b) x, so nothing is divided by a weak coil's sensitivity.
    target = products[in_a, 0].sum(0) / root_a * root_b[0] / unit
    return Pair(inputs / unit, sigma / unit, root_a, target, direction)
