"""The lesion check's arithmetic: many copies of a disc, denoised with and without them in the same noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage, special, stats

from taskdenoise.core.blur import blur

INPUT_D_PRIME = 2.5
SHADING_MM = 6.0
FEWEST_SITES = 100
SPOT_DEVIATIONS = (3.0, 4.0)


def disc(diameter, size):
    """A disc of unit contrast with partly covered pixels, on a square of `size` pixels."""
    fine = (np.arange(8 * size) + 0.5) / 8 - size // 2 - 0.5
    inside = np.hypot(fine[:, None], fine) <= diameter / 2
    return inside.reshape(size, 8, size, 8).mean((1, 3)).astype(np.float32)


def squares(image, sites, size):
    rows, columns = (np.reshape(sites, (-1, 2))[:, k, None] + np.arange(size) - size // 2 for k in (0, 1))
    return image[rows[:, :, None], columns[:, None, :]]


def d_prime(present, absent):
    """From the empirical AUC, since a denoiser's scores are not Gaussian."""
    auc = stats.mannwhitneyu(present, absent).statistic / (len(present) * len(absent))
    return float(np.sqrt(2) * special.ndtri(min(auc, 1 - 0.5 / len(present) / len(absent))))


@dataclass
class Picture:
    """One noisy slice, and where lesions may go."""

    noisy: np.ndarray
    """[y, x], or [coil, y, x]."""
    pixel_mm: float
    usable: np.ndarray
    truth: np.ndarray | None = None
    """None for a real scan, whose broad shading is taken out instead."""
    unit: np.ndarray | float = 1.0
    """What a lesion of unit contrast adds to each pixel of `noisy`: its phase, and the coils' sensitivities."""
    noise: np.ndarray | float | None = None
    """For the peers: the true spectrum or standard deviation."""
    repeat: np.ndarray | None = None
    """The same with other noise, which tells noise from anatomy that a method changed."""

    def noise_in(self, show):
        if self.repeat is None:
            return self.flattened(show(self, self.noisy))
        return (show(self, self.noisy) - show(self, self.repeat)) / np.sqrt(2)

    def flattened(self, image):
        if self.truth is not None:
            return image - self.truth
        return image - blur(image * self.usable, SHADING_MM / self.pixel_mm) / self._usable_share

    @cached_property
    def _usable_share(self):
        return blur(self.usable, SHADING_MM / self.pixel_mm).clip(min=0.01)

    @cached_property
    def _depth(self):
        return ndimage.distance_transform_edt(np.pad(self.usable, 1))[1:-1, 1:-1]

    def sites(self, diameter, border, rng):
        """Return places, well apart, where a disc lies in usable tissue with a margin."""
        step, free = int(diameter) + 18, self._depth > int(diameter / 2) + 3
        free[:border], free[-border:], free[:, :border], free[:, -border:] = False, False, False, False
        if self.truth is not None:
            first = rng.integers(step, size=2)
            return np.argwhere(free[first[0] :: step, first[1] :: step]) * step + first
        chosen = []  # a grid would miss most of a real scan's few uniform places
        for row, column in rng.permutation(np.argwhere(free))[:3000].tolist():
            if free[row, column]:
                chosen.append((row, column))
                free[max(0, row - step) : row + step, max(0, column - step) : column + step] = False
        return np.array(chosen)


class Trial:
    """One size of disc in some pictures. `show(picture, values)` is a method's real [y, x] image of the values."""

    def __init__(self, pictures, diameter_mm, plain, wanted, seed=0, most_rounds=60):
        rng, self.rounds = np.random.default_rng(seed), []
        self.size = 2 * int(diameter_mm / min(each.pixel_mm for each in pictures) / 2) + 13
        for turn in range(most_rounds):  # a real scan has few uniform places, so each slice is used again
            picture = pictures[turn % len(pictures)]
            if len(sites := picture.sites(diameter_mm / picture.pixel_mm, self.size // 2 + 1, rng)):
                self.rounds.append((picture, sites, disc(diameter_mm / picture.pixel_mm, self.size)))
            if self.count >= wanted:
                break
        self.contrast = 1.0
        if self.count >= FEWEST_SITES:
            present, absent, _ = self._scores(plain)
            self.contrast = INPUT_D_PRIME * absent.std() / (present - absent).mean()

    @property
    def count(self):
        return sum(len(sites) for _, sites, _ in self.rounds)

    def with_lesions(self, picture, sites, shape):
        lesions = np.zeros(picture.usable.shape, np.float32)
        for row, column in sites - self.size // 2:
            lesions[row : row + self.size, column : column + self.size] = self.contrast * shape
        return picture.noisy + lesions * picture.unit

    def score(self, show):
        """Return d', and the share of the contrast kept."""
        present, absent, kept = self._scores(show)
        return d_prime(present, absent), kept

    def _scores(self, show):
        images, kept = [], []
        for picture, sites, shape in self.rounds:
            pair = show(picture, self.with_lesions(picture, sites, shape)), show(picture, picture.noisy)
            images.append([squares(picture.flattened(image), sites, self.size) for image in pair])
            change = squares(pair[0] - pair[1], sites, self.size)
            kept.append((change * shape).sum((1, 2)) / (self.contrast * (shape**2).sum()))
        return *template_scores(np.concatenate(images, axis=1)), float(np.concatenate(kept).mean())


def template_scores(images):
    """Score [present or absent, site, y, x], each half of the sites with the template of the other half."""
    scores = np.empty(images.shape[:2])
    for scored, others in ((np.s_[::2], np.s_[1::2]), (np.s_[1::2], np.s_[::2])):
        template = (images[0, others] - images[1, others]).mean(0)
        scores[:, scored] = (images[:, scored] * template).sum((2, 3)) / np.linalg.norm(template)
    return scores


def noise_figures(pictures, show, size=16):
    """Return the noise's standard deviation and its mean frequency, in the usable squares of the pictures."""
    patches = []
    for picture in pictures:
        whole = ndimage.minimum_filter(picture.usable, size + 1, mode="constant")
        sites = np.argwhere(whole[:: size // 2, :: size // 2]) * (size // 2)
        patches.append(squares(picture.noise_in(show), sites, size))
    patches = np.concatenate(patches)
    window = np.outer(*[np.hanning(size + 2)[1:-1]] * 2)
    power = (np.abs(fft.fft2((patches - patches.mean()) * window)) ** 2).mean(0)
    frequency = np.hypot(fft.fftfreq(size)[:, None], fft.fftfreq(size))
    return float(patches.std()), float((power * frequency).sum() / power.sum())


def spots(pictures, show, diameters_mm, draws=2):
    """Count the lesion-like spots in usable tissue, and those in Gaussian noise of the same spectrum.

    A spot is a peak or a pit of a disc's matched filter, beyond three or four local standard deviations.
    """
    rng, counts = np.random.default_rng(0), np.zeros((1 + draws, len(SPOT_DEVIATIONS)))
    for picture in pictures:
        noise = picture.flattened(show(picture, picture.noisy))
        noise = (noise - noise[picture.usable].mean()) * picture.usable
        phases = np.exp(1j * np.angle(fft.rfft2(rng.standard_normal((draws, *noise.shape)))))
        images = [noise, *fft.irfft2(np.abs(fft.rfft2(noise)) * phases, noise.shape)]
        for diameter in np.divide(diameters_mm, picture.pixel_mm):
            size = 2 * int(diameter / 2) + 3
            inside = ndimage.minimum_filter(picture.usable, size + 2, mode="constant")
            share = ndimage.uniform_filter(inside.astype(np.float32), 65).clip(min=1e-6)
            for k, image in enumerate(images):
                matched = np.abs(ndimage.correlate(image, disc(diameter, size))) * inside
                variance = ndimage.uniform_filter(matched**2, 65) / share
                peaks = inside & (matched == ndimage.maximum_filter(matched, size))
                counts[k] += (matched[peaks] ** 2 > np.outer(np.square(SPOT_DEVIATIONS), variance[peaks])).sum(1)
    return counts[0], counts[1:].mean(0)
