"""What the training loop needs for the network that reads an MR scan's noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy import fft
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur
from taskdenoise.core.resampling import resize
from taskdenoise.mri.filtering import band_edge, resize_masked
from taskdenoise.mri.noise_reader import MODEL, PATCH, NoiseReader, describe
from taskdenoise.mri.patches import patches_and_area, plain_level
from taskdenoise.mri.simulation import complex_noise, random_phase, tissue_level
from taskdenoise.runtime.weight_files import Weights
from taskdenoise.training.batches import Batch, on_device, seeded_map
from taskdenoise.training.loop import starting_network
from taskdenoise.training.mri_data import anatomies, varied_anatomy
from taskdenoise.training.mri_processing import (
    Processing,
    finish_magnitude,
    quick_matrix,
    random_air,
    random_processing,
)
from taskdenoise.training.patients import Split, by_patient

_OPTIONS = {"width": 96, "groups": 4, "hidden": 192}
_SCANS_A_PROCESSING = 4
_NEGLIGIBLE_POWER = 0.03
_QUANTILE = 0.4  # reading too much noise erases detail, while too little only leaves some noise


@dataclass(frozen=True)
class Imaged:
    image: Array
    """Complex [slice, y, x], with tissue near 1."""
    highest_snr: float
    """Beyond this, the noise of the scan that it came from would far outweigh the noise that is to be read."""


def prepare_objects(
    folders: list[Path], count: int, seed: int, on_scan: Callable[[], None], workers: int
) -> dict[str, list[Imaged]]:
    rng = np.random.default_rng(seed)
    found = [run for folder in folders for run in anatomies(folder, count, rng)]
    objects = seeded_map(_object, [anatomy[:3] for _, anatomy in found], seed, workers)
    return by_patient([patient for patient, _ in found], objects, on_scan)


def _object(anatomy: Array, rng: Generator) -> Imaged:
    if rng.random() < 0.08:  # flat compartments, as in a phantom
        step = tissue_level(anatomy) * rng.uniform(0.3, 0.9)
        anatomy = np.rint(blur(anatomy, 4.0) / step) + 1e-3
    image = varied_anatomy(anatomy, rng)
    if rng.random() < 0.15:  # with no fine detail of its own
        image = _crop(image, (96, 96), rng)
        image = resize(image, quick_matrix(np.full(2, 96 * rng.uniform(1.3, 3))))
    size = np.abs(image) / tissue_level(np.abs(image))
    own_noise = plain_level(size * (blur(size, 2.0) > 0.5))
    if rng.random() < 0.25:
        texture = blur(rng.standard_normal(image.shape), rng.uniform(0.6, 3))
        image = image * np.exp(rng.uniform(0.02, 0.3) * texture / texture.std())
    size = np.abs(image)
    phase = random_phase(size, rng.choice([0.05, 0.15, 0.3, 0.6]), rng)
    phase += rng.uniform(-1.2, 1.2) * (rng.random() < 0.15) * np.arange(image.shape[2])
    image = (image * np.exp(1j * phase) / tissue_level(size)).astype(np.complex64)
    return Imaged(image, 1.5 / float(np.clip(own_noise, 0.003, 0.05)))


def draw_batch(objects: list[Imaged], count: int, rng: Generator) -> dict[str, Array]:
    """All of a batch has the same number of patches."""
    patches, slices = ((12, 1), (48, 1), (128, 1), (288, 2))[rng.choice(4, p=[0.07, 0.2, 0.48, 0.25])]
    examples: list[dict[str, Array]] = []
    while len(examples) < count:
        examples += _examples(objects, patches, slices, rng)
    # A leading axis of rows keeps them whole when batches are reused, which turns what has more than two axes.
    return {name: np.concatenate([one[name] for one in examples[:count]]) for name in examples[0]}


def _examples(objects: list[Imaged], count: int, slices: int, rng: Generator) -> list[dict[str, Array]]:
    """Put a few objects through one processing, which is the slow thing to measure."""
    height, width = quick_matrix(np.sqrt(count / slices) * 11 * rng.uniform(0.55, 1.25, 2))
    processing, is_magnitude = random_processing((height, width), rng), rng.random() < 0.7
    noise = processing.before(complex_noise((-(-20_000 // (height * width)), height, width), rng))
    floor, noise = float(np.mean(np.abs(noise) ** 2) / 2), processing.after(noise)
    matrix = noise.shape[1:]
    if processing.is_plain and matrix == (height, width):
        if rng.random() < 0.15:  # as a second reading sees it after a first that was wrong
            matrix = quick_matrix(np.maximum(PATCH, rng.uniform(0.3, 0.9) * np.array(matrix)))
        floor, spectrum = 1.0, np.full((PATCH, PATCH), matrix[0] * matrix[1] / (height * width), np.float32)
    else:
        spectrum = _spectrum(noise)
        if rng.random() < 0.6:  # as a second reading sees it, cut to about its band
            shares = np.minimum(1, band_edge(spectrum) * rng.uniform(0.95, 1.2, 2))
            matrix = quick_matrix(np.maximum(PATCH, shares * matrix))
            spectrum = _spectrum(resize(noise, matrix))
    examples = []
    for _ in range(_SCANS_A_PROCESSING):
        chosen = objects[rng.integers(len(objects))]
        highest = min(chosen.highest_snr, 500 if rng.random() < 0.2 else 80)
        snr = np.exp(rng.uniform(np.log(1.5), np.log(highest)))
        signal = _crop(chosen.image[:slices], (height, width), rng)
        image = resize_masked(_scan(signal, snr, processing, is_magnitude, floor**0.5, rng), matrix)
        patches, area = patches_and_area(image, PATCH, 2 * count)
        if len(patches):
            given, unit = describe(patches[np.resize(rng.permutation(len(patches)), count)], min(area, count * 200))
            wanted = {"spectrum": spectrum.reshape(1, -1) / unit**2, "floor": np.array([floor / unit**2], "f4")}
            examples.append(given | wanted | {"is_magnitude": np.array([is_magnitude], "f4")})
    return examples


def _spectrum(noise: Array) -> Array:
    power = (np.abs(fft.dctn(noise, axes=(1, 2), norm="ortho")) ** 2).mean(0) / 2
    rows, columns = (np.arange(n) * PATCH // n == np.arange(PATCH)[:, None] for n in power.shape)
    return np.asarray(rows @ power @ columns.T / np.outer(rows.sum(1), columns.sum(1)), np.float32)


def _crop(image: Array, shape: tuple[int, int], rng: Generator) -> Array:
    """Cut out a part, or shrink the whole into it, with air where it falls short."""
    if rng.random() < 0.5:
        image = image.swapaxes(1, 2)
    if rng.random() < 0.35 and (scale := min(np.divide(shape, image.shape[1:])) * rng.uniform(0.8, 1.2)) < 1:
        image = resize(image, quick_matrix(np.multiply(scale, image.shape[1:])))
    image = np.pad(
        image, [(0, 0), *[(max(0, n - m + 1) // 2,) * 2 for n, m in zip(shape, image.shape[1:], strict=True)]]
    )
    y, x = np.rint(np.subtract(image.shape[1:], shape) * rng.beta(3, 3, 2)).astype(int)
    return image[:, y : y + shape[0], x : x + shape[1]]


def _scan(signal: Array, snr: float, processing: Processing, is_magnitude: bool, floor: float, rng: Generator) -> Array:
    """Return a scan whose noise was 1 in typical tissue before it was processed."""
    uneven: Array | float = 1.0
    if rng.random() < 0.4:
        y, x = (np.linspace(-1, 1, n, dtype=np.float32) + rng.uniform(-0.5, 0.5) for n in signal.shape[1:])
        hill = np.exp(rng.uniform(-0.6, 1.1) * np.exp(-(y[:, None] ** 2 + x**2) / rng.uniform(0.2, 1.5)))
        uneven = hill / np.exp(np.average(np.log(hill), weights=np.abs(signal[0]).clip(0.01, 0.5)))
    image = processing.before(signal * np.float32(snr) + uneven * complex_noise(signal.shape, rng))
    if not is_magnitude:
        image = processing.after(image)
        return image * ~random_air(np.abs(image), rng) if rng.random() < 0.08 else image
    image = np.abs(image)
    if rng.random() < 0.2:  # a root sum of squares; two fields, stretched, stand in for the other coils
        others = np.exp(rng.uniform(np.log(2), np.log(32)))
        power = (np.abs(processing.before(complex_noise((2, *signal.shape), rng))) ** 2).sum(0) - 4 * floor**2
        size = 1.0 if isinstance(uneven, float) else resize(uneven, processing.zero_filled) ** 2
        image = np.sqrt(image**2 + size * (2 * others * floor**2 + np.sqrt(others / 2) * power), dtype=np.float32)
    image = processing.after(image)
    return finish_magnitude(image, floor, rng)


class NoiseTask:
    def __init__(
        self, split: Split[Imaged], *, seed: int, batch: int, device: torch.device, start_from: Weights | None = None
    ) -> None:
        self.draw = partial(draw_batch, split.training, batch)
        self._validation = [
            on_device(draw_batch(split.validation, min(batch, 16), np.random.default_rng(k)), device)
            for k in range(batch)
        ]
        self.network, start = starting_network(NoiseReader, _OPTIONS, start_from, seed, device)
        self.description = {"model": MODEL, "batch": batch, **start, **split.description}

    def hidden_filters(self) -> list[Tensor]:
        return [p for p in self.network.parameters() if p.ndim == 2 and len(p) > 8]

    def constrain(self) -> None:
        """Every parameter is free."""

    def loss(self, batch: Batch) -> Tensor:
        spectrum, floor = (torch.maximum(-_QUANTILE * error, (1 - _QUANTILE) * error) for error in self._errors(batch))
        return spectrum.mean() + 0.3 * floor.mean()

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """Errors of the standard deviation, as logarithms."""
        errors = torch.cat([self._errors(batch)[0] for batch in self._validation]) / 2
        return {
            "spectrum_error": float(errors.abs().mean()),
            "median_level_error": float(errors.mean(1).abs().median()),
        }

    def _errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        wanted = batch["spectrum"]
        spectrum, floor = self.network(
            *(batch[name].unflatten(0, (len(wanted), -1)) for name in ("features", "spectra"))
        )
        least = _NEGLIGIBLE_POWER * wanted[:, :1]
        errors = torch.logaddexp(spectrum.flatten(1), least.log()) - (wanted + least).log()
        return errors, (floor - batch["floor"].log()) * batch["is_magnitude"]
