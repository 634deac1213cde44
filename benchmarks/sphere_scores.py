"""The lesion check in three dimensions: many copies of a sphere, each read in its middle slice."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from benchmarks.ct_thin_cases import along_z
from benchmarks.lesion_pictures import CT_PIXEL_MM, ct_noise
from benchmarks.lesion_scores import INPUT_D_PRIME, Picture, d_prime, disc, squares

LAYER_MM = 16  # between the middles of spheres along z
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
    """Noisy [z, y, x] HU, and where lesions may go."""

    noisy: np.ndarray
    spacing: tuple[float, ...]
    usable: np.ndarray
    spectrum: np.ndarray | None = None
    """The true one, for BM4D. None for a real scan."""

    def picture(self, index, reach=0):
        usable = self.usable[index - reach : index + reach + 1].all(0)
        return Picture(self.noisy[index], self.spacing[1], usable, None if self.spectrum is None else TISSUE_HU)

    def noise_in(self, result):
        """Return the noise of a result, away from the ends, with NaN where the tissue is not uniform."""
        inner = range(4, len(result) - 4)
        noise = np.array([self.picture(index).flattened(result[index]) for index in inner])
        return np.where(self.usable[inner], noise, np.nan)


def flat_stack(kernel, shape, rng, step_mm=1.0, correlation=0.4):
    draws, powers = zip(*(ct_noise(kernel, shape[1:], rng) for _ in range(shape[0])), strict=True)
    across = np.abs(fft.fft(along_z(np.eye(shape[0])[0], correlation))) ** 2
    noisy = (TISSUE_HU + along_z(np.array(draws), correlation)).astype(np.float32)
    spacing = (step_mm, CT_PIXEL_MM, CT_PIXEL_MM)
    return Stack(noisy, spacing, np.ones(shape, bool), shape[0] * across[:, None, None] * powers[0])


def real_stack(hu, spacing, hu_range):
    smooth = ndimage.gaussian_filter(hu.astype(np.float32), (0, 3, 3))
    return Stack(hu.astype(np.float32), spacing, ndimage.minimum_filter((smooth > hu_range[0]) & (smooth < hu_range[1]), 5))


class SphereTrial:
    """One size of sphere in a stack. Each round puts its spheres elsewhere in the same noise."""

    def __init__(self, stack, diameter_mm, rounds=1, flat=False, seed=0):
        self.stack, rng, pixels = stack, np.random.default_rng(seed), diameter_mm / stack.spacing[1]
        self.size, layer = 2 * int(pixels / 2) + 13, int(np.ceil(LAYER_MM / stack.spacing[0]))
        self.shape = sphere(diameter_mm, stack.spacing, self.size, flat)
        self.rounds, margin = [], max(layer // 2, len(self.shape) // 2)
        for turn in range(rounds):
            middles = range(margin + turn * layer // rounds, len(stack.noisy) - margin, layer)
            pictures = {index: stack.picture(index, len(self.shape) // 2) for index in middles}
            self.rounds.append([(k, one, one.sites(pixels, self.size // 2 + 1, rng)) for k, one in pictures.items()])
        self.count, self.contrast = sum(len(sites) for layers in self.rounds for *_, sites in layers), 1.0
        present, absent, _ = self._scores(lambda _, hu: hu)
        self.contrast = INPUT_D_PRIME * absent.std() / (present - absent).mean()

    def with_lesions(self, layers):
        hu, depth = self.stack.noisy.copy(), len(self.shape)
        for index, _, sites in layers:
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
            for index, picture, sites in (layer for layer in layers if len(layer[2])):
                images.append([squares(picture.flattened(hu[index]), sites, self.size) for hu in pair])
                changes.append(squares(pair[0][index] - without[index], sites, self.size))
        middle = self.shape[len(self.shape) // 2]
        kept = np.vdot(np.concatenate(changes).mean(0), middle) / (self.contrast * np.vdot(middle, middle))
        return *template_scores(np.concatenate(images, axis=1)), float(kept)


def grain_lengths(noise, spacing):
    """Return how far [z, y, x] noise is drawn out along z and x: the lag in mm at which its correlation halves."""
    lengths = []
    for axis in (0, 2):
        lines = np.moveaxis(noise, axis, 0)
        alike = [np.nanmean(lines[lag:] * lines[: len(lines) - lag]) for lag in range(9)]
        falling = np.minimum.accumulate(np.divide(alike, alike[0]))
        lengths.append(spacing[axis] * np.interp(0.5, falling[::-1], np.arange(9)[::-1]))
    return lengths
