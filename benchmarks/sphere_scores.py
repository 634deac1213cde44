"""The lesion check in three dimensions: many copies of a sphere, each read in its middle slice."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from benchmarks.ct_thin_cases import along_z
from benchmarks.lesion_pictures import CT_PIXEL_MM, ct_noise
from benchmarks.lesion_scores import INPUT_D_PRIME, SHADING_MM, Picture, d_prime, disc, squares, template_scores
from taskdenoise.core.blur import blur

LAYER_MM, MARGIN_MM = 16, 6  # from the middle of a sphere to that of the next along z, and to the ends
TISSUE_HU = 40.0


def sphere(diameter_mm, spacing, size, flat=False):
    """Unit contrast, averaged through each slice. A flat one is a disc that fills just one slice."""
    if flat:
        return disc(diameter_mm / spacing[1], size)[None]
    reach = int(diameter_mm / 2 / spacing[0] + 0.5)
    heights = (np.arange(-reach, reach + 1)[:, None] + (np.arange(9) - 4) / 9) * spacing[0]
    chords = 2 * np.sqrt(((diameter_mm / 2) ** 2 - heights**2).clip(min=0)) / spacing[1]
    return np.array([np.mean([disc(chord, size) for chord in row], 0) for row in chords])


@dataclass
class Stack:
    """Noisy [z, y, x] HU of even tissue."""

    noisy: np.ndarray
    spacing: tuple[float, ...]
    spectrum: np.ndarray | None = None
    """The true one, for BM4D."""

    def noise_in(self, result):
        """Return the noise of a result, away from the ends."""
        margin = min(4, len(result) // 4)
        return result[margin:-margin] - TISSUE_HU


def flat_stack(kernel, shape, rng, step_mm=1.0, correlation=0.4):
    draws, powers = zip(*(ct_noise(kernel, shape[1:], rng) for _ in range(shape[0])), strict=True)
    across = np.abs(fft.fft(along_z(np.eye(shape[0])[0], correlation))) ** 2
    noisy = (TISSUE_HU + along_z(np.array(draws), correlation)).astype(np.float32)
    spacing = (step_mm, CT_PIXEL_MM, CT_PIXEL_MM)
    return Stack(noisy, spacing, shape[0] * across[:, None, None] * powers[0])


def real_stack(hu, spacing):
    """Take an even part of a real scan, and put its noise on soft tissue, without the broad shading."""
    noise = hu - blur(hu, SHADING_MM / spacing[1])
    return Stack(TISSUE_HU + noise - blur(noise, SHADING_MM / spacing[1]), spacing)


class SphereTrial:
    """One size of sphere in a stack. Each round puts its spheres a slice further on, in the same noise."""

    def __init__(self, stack, diameter_mm, rounds=1, flat=False, seed=0):
        self.stack, rng, pixels = stack, np.random.default_rng(seed), diameter_mm / stack.spacing[1]
        self.size, layer = 2 * int(pixels / 2) + 13, int(np.ceil(LAYER_MM / stack.spacing[0]))
        self.shape = sphere(diameter_mm, stack.spacing, self.size, flat)
        self.rounds, margin = [], min(round(MARGIN_MM / stack.spacing[0]), (len(stack.noisy) - 1) // 2)
        picture = Picture(stack.noisy[0], stack.spacing[1], np.ones(stack.noisy.shape[1:], bool), TISSUE_HU)
        for turn in range(rounds):
            middles = range(margin + turn % (len(stack.noisy) - 2 * margin), len(stack.noisy) - margin, layer)
            self.rounds.append([(index, picture.sites(pixels, self.size // 2 + 1, rng)) for index in middles])
        self.count, self.contrast = sum(len(sites) for layers in self.rounds for _, sites in layers), 1.0
        present, absent, _ = self._scores(lambda _, hu: hu)
        self.contrast = INPUT_D_PRIME * absent.std() / (present - absent).mean()

    def with_lesions(self, layers):
        hu, depth = self.stack.noisy.copy(), len(self.shape)
        for index, sites in layers:
            for row, column in sites - self.size // 2:
                hu[index - depth // 2 :, row:, column:][:depth, : self.size, : self.size] += self.contrast * self.shape
        return hu

    def score(self, show):
        """Return d', and the share of the contrast kept. `show(stack, hu)` is a method's result."""
        present, absent, kept = self._scores(show)
        return d_prime(present, absent), kept

    def _scores(self, show):
        without, images, changes = show(self.stack, self.stack.noisy), [], []
        for layers in self.rounds:
            pair = show(self.stack, self.with_lesions(layers)), without
            for index, sites in layers:
                images.append([squares(hu[index] - TISSUE_HU, sites, self.size) for hu in pair])
                changes.append(squares(pair[0][index] - without[index], sites, self.size))
        middle = self.shape[len(self.shape) // 2]
        kept = np.vdot(np.concatenate(changes).mean(0), middle) / (self.contrast * np.vdot(middle, middle))
        return *template_scores(np.concatenate(images, axis=1)), float(kept)


def grain_lengths(noise, spacing):
    """Return how far [z, y, x] noise is drawn out along z and x: the lag in mm at which its correlation halves."""
    lengths = []
    for axis in (0, 2):
        lines = np.moveaxis(noise, axis, 0)
        alike = [np.mean(lines[lag:] * lines[: len(lines) - lag]) for lag in range(5)]
        falling = np.minimum.accumulate(np.divide(alike, alike[0]))
        lengths.append(spacing[axis] * np.interp(0.5, falling[::-1], np.arange(5)[::-1]))
    return lengths
