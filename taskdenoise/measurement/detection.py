"""An insert's d', directly from scans with and without it, and from a transfer function and a noise spectrum."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, special

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.evaluation.observers import Detectability, detectability, eye_filter
from taskdenoise.measurement.discs import Disc
from taskdenoise.measurement.scans import Scans, Window
from taskdenoise.measurement.spectrum import Spectrum, noise_in, slice_correlations
from taskdenoise.measurement.transfer import Transfer, jackknife_reach

_BLUR_PIXELS, _SURROUND_PIXELS = 3, 12
_MOST_MEDIANS = 7.0
_LEAST_T = 5.0  # the best of many runs of slices often reaches 3 by chance


@dataclass(frozen=True)
class Site:
    """An insert and its surroundings."""

    window: Window
    template: Array
    """The insert as the scanner would show it, at unit contrast."""
    surround: Mask

    @classmethod
    def of(cls, scans: Scans, disc: Disc, transfer: Transfer | None, others: list[Disc]) -> "Site":
        pixel = max(scans.pixel_mm)
        window = scans.window(disc.centre, 2 * disc.radius_mm + _SURROUND_PIXELS * pixel)
        surround = np.ones(np.mgrid[window].shape[1:], bool)
        for each in (
            disc,
            *(other for other in others if other.distance_mm(disc.centre, scans.pixel_mm) > other.radius_mm),
        ):
            surround &= np.hypot(*scans.offsets_mm(window, each.centre)) > each.radius_mm + _BLUR_PIXELS * pixel
        size = 2 * max(surround.shape)
        rows, columns = fft.fftfreq(size)[:, None], fft.fftfreq(size)
        turns = rows * (disc.centre[0] - window[0].start) + columns * (disc.centre[1] - window[1].start)
        seen = _seen_spectrum(disc, transfer, size, scans.pixel_mm) * np.exp(-2j * np.pi * turns)
        template = fft.ifft2(seen).real[: len(surround), : len(surround.T)] / np.prod(scans.pixel_mm)
        return cls(window, template, surround)

    def levelled(self, patches: Array) -> Array:
        """Take out the mean level round the insert. One for all images, since each one's own would add its noise."""
        if not self.surround.any():
            return patches
        around = patches[..., self.surround].mean((0, 1))
        departures = np.abs(around - np.median(around))  # a neighbouring object must not count
        return np.asarray(patches - around[departures <= _MOST_MEDIANS * np.median(departures)].mean())

    def contrasts(self, patches: Array) -> Array:
        """Return the insert's contrast in each image."""
        return np.asarray(np.einsum("...yx,yx->...", self.levelled(patches), self.template) / (self.template**2).sum())


def slices_holding(contrasts: Array, seed: int) -> range:
    """Return the run of slices round `seed` outside which a faint insert's contrast is clearly less, or else all."""
    count, sums = len(contrasts), np.concatenate([[0], np.cumsum(contrasts)])
    starts, stops = np.arange(seed + 1)[:, None], np.arange(seed + 1, count + 1)
    strengths = (sums[stops] - sums[starts]) ** 2 / (stops - starts)
    start, stop = divmod(int(strengths.argmax()), len(stops))
    run = range(start, int(stops[stop]))
    inside, outside = contrasts[run], np.delete(contrasts, run)
    if not len(outside) or count < 6:
        return range(count)
    spread = np.sqrt((inside.var() * len(inside) + outside.var() * len(outside)) / (count - 2))
    error = spread * np.sqrt(1 / len(inside) + 1 / len(outside))
    return run if abs(inside.mean() - outside.mean()) > _LEAST_T * error else range(count)


def direct_d_prime(site: Site, present: Array, absent: Array, sign: float, observer: str) -> Detectability:
    """Score [scan, slice, y, x] patches. The template is known, so no image is spent on learning it."""
    one, other = (site.levelled(each).reshape(-1, *site.template.shape) for each in (present, absent))
    found = detectability(one, other, sign * site.template, observer)
    # Slices that share noise count for fewer, and the level round the insert has an error of its own.
    correlations = np.array(slice_correlations(noise_in(absent)))
    overlap = 1 + 2 * correlations @ (1 - np.arange(1, len(correlations) + 1) / absent.shape[1])
    level = 1 + site.template.sum() ** 2 / (site.template**2).sum() / (site.surround.sum() or np.inf)
    low, high = (found.d_prime + (end - found.d_prime) * np.sqrt(overlap * level) for end in (found.low, found.high))
    return replace(found, low=float(low), high=float(high))


def fourier_d_prime(
    disc: Disc, contrast: float, transfer: Transfer, spectrum: Spectrum, observer: str
) -> tuple[float, float | None]:
    """Return a non-prewhitening observer's d' in a linear system with even noise, and half its 95% interval."""
    pixel_mm = spectrum.pixel_mm
    size = max(256, int(4 * disc.radius_mm / min(pixel_mm)))
    signal, frequencies = _seen_spectrum(disc, transfer, size, pixel_mm) ** 2, _frequencies(size, pixel_mm)
    eye = eye_filter((size, size)) ** 2 if observer == "npwe" else 1
    noises = [(signal * eye**2 * np.interp(frequencies, spectrum.frequencies, e)).sum() for e in spectrum.corrected]
    estimates = abs(contrast) * (signal * eye).sum() / np.sqrt(np.array(noises) * size**2 * np.prod(pixel_mm))
    return float(estimates[0]), jackknife_reach(estimates[1:])


def _frequencies(size: int, pixel_mm: tuple[float, float]) -> Array:
    return np.asarray(np.hypot(fft.fftfreq(size, pixel_mm[0])[:, None], fft.fftfreq(size, pixel_mm[1])))


def _seen_spectrum(disc: Disc, transfer: Transfer | None, size: int, pixel_mm: tuple[float, float]) -> Array:
    """TG-233's task function times the transfer function. With none measured, only the pixels blur."""
    frequencies = np.maximum(_frequencies(size, pixel_mm), 1e-12)
    task = disc.radius_mm * special.j1(2 * np.pi * disc.radius_mm * frequencies) / frequencies
    if transfer:
        return np.asarray(task * np.interp(frequencies, transfer.frequencies, transfer.values))
    return np.asarray(task * np.outer(np.sinc(fft.fftfreq(size)), np.sinc(fft.fftfreq(size))))
