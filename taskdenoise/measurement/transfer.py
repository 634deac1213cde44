"""The task transfer function of a round insert, by the circular-edge method of AAPM TG-233."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.measurement.discs import Disc, edge_harmonics
from taskdenoise.measurement.scans import Scans

LEAST_TOTAL_CNR = 15.0
"""Contrast over the noise of the mean image. Below it, f50 is too noisy to use."""
LEAST_RADIUS_IN_EDGES = 5.0
"""A smaller disc has no level middle, and its curve would blur the edge."""

_BIN_PIXELS = 0.1
_REACH_IN_EDGES, _LEAST_REACH_PIXELS = 9, 9
_FREQUENCIES = np.linspace(0, 0.75, 97)  # cycles a pixel; fine bins see past the Nyquist frequency
_SECTORS = 12
_MOST_UNEVENNESS = 3.0  # of a sector, over the median one's


@dataclass(frozen=True)
class Transfer:
    frequencies: Array
    """Cycles a mm."""
    values: Array
    contrast: float
    total_cnr: float
    f50_reach: float | None
    """Half the width of the 95% interval of f50."""

    def falls_to(self, level: float) -> float | None:
        return _falls_to(self.frequencies, self.values, level)


def measure_transfer(scans: Scans, slices: range, disc: Disc) -> Transfer:
    pixel = float(np.mean(scans.pixel_mm))
    reach = min(disc.radius_mm, max(_REACH_IN_EDGES * disc.edge_mm, _LEAST_REACH_PIXELS * pixel))
    window = scans.window(disc.centre, disc.radius_mm + reach)
    offsets = scans.offsets_mm(window, disc.centre)
    band = np.abs(np.hypot(*offsets) - disc.radius_mm) < reach
    sectors = (np.arctan2(*offsets) % (2 * np.pi) / (2 * np.pi) * _SECTORS).astype(int) % _SECTORS
    band &= _clear_sectors(scans.mean(window, slices), np.hypot(*offsets), sectors, band, disc, pixel)[sectors]
    sector, offsets, values = sectors[band], offsets[:, band], scans.patches(window, slices)[..., band]
    shifts = _shifts(disc, offsets, values)[..., None]
    beyond = (np.hypot(offsets[0] - shifts.imag, offsets[1] - shifts.real) - disc.radius_mm).clip(-reach, reach)
    bins = ((beyond + reach) / (_BIN_PIXELS * pixel)).astype(int)
    cells, count = (bins * _SECTORS + sector).ravel(), (bins.max() + 1) * _SECTORS
    weights = (None, beyond.ravel(), (values - values.mean()).ravel())
    sums = np.array([np.bincount(cells, each, count).reshape(-1, _SECTORS) for each in weights])
    # A tilt can move a pixel into a bin of its own in just a few images, and that bin would be nearly all noise.
    sums = sums[:, sums[0].sum(1) >= values[..., 0].size / 2]
    frequencies, totals = _FREQUENCIES / pixel, sums.sum(2)
    curve, contrast = _transform(totals, reach, frequencies, pixel)
    counts, distances, levels = totals
    noise = float((values - np.interp(beyond, distances / counts, levels / counts)).mean((0, 1)).std())
    # A jackknife over sectors holds however the noise of neighbouring slices is related.
    partial = (_transform(totals - sums[..., k], reach, frequencies, pixel)[0] for k in np.unique(sector))
    f50s = np.array([_falls_to(frequencies, each, 0.5) for each in partial], float)
    spread = jackknife_reach(f50s)
    total_cnr = abs(contrast) / max(noise, 1e-6 * abs(disc.contrast))
    return Transfer(frequencies, curve, contrast, total_cnr, spread)


def _clear_sectors(image: Array, distances: Array, sectors: Array, band: Mask, disc: Disc, pixel: float) -> Mask:
    """Return which sectors hold no other object, such as a neighbouring insert or a bubble."""
    level = band & (np.abs(distances - disc.radius_mm) > 3 * disc.edge_mm)
    if not level.any():
        return np.ones(_SECTORS, bool)
    rings = np.unique((distances[level] / pixel).astype(int), return_inverse=True)[1]
    departures = image[level] - np.array(ndimage.median(image[level], rings, range(rings.max() + 1)))[rings]
    squares, counts = (np.bincount(sectors[level], each, _SECTORS) for each in (departures**2, None))
    unevenness = np.sqrt(squares / counts.clip(min=1))
    return np.asarray(unevenness <= _MOST_UNEVENNESS * np.median(unevenness[counts > 0]))


def jackknife_reach(estimates: Array) -> float | None:
    """From estimates that each leave out one part of the data, return half the width of the 95% interval."""
    if (count := len(estimates)) < 2 or not np.isfinite(estimates).all():
        return None
    return float(special.stdtrit(count - 1, 0.975) * estimates.std() * np.sqrt(count - 1))


def _shifts(disc: Disc, offsets: Array, values: Array) -> Array:
    """Return where the disc lies in each [scan, slice], as x + iy in mm, since rods tilt and phantoms move."""
    departures = (values - values.mean((0, 1))).reshape(-1, values.shape[-1])
    harmonics = edge_harmonics(disc, offsets, departures)
    seen, along = harmonics[:, 0].reshape(values.shape[:2]), np.arange(values.shape[1]) - (values.shape[1] - 1) / 2
    tilt = along * (seen.mean(0) @ along) / ((along @ along) or 1)
    # Noise bulges the edge as much as it seems to shift it. Following such shifts would sharpen nothing.
    noise, scatter = np.mean(np.abs(harmonics[:, 1:]) ** 2), np.mean(np.abs(seen - tilt) ** 2)
    return np.asarray(tilt + (seen - tilt) * (1 - noise / scatter if scatter > noise else 0))


def _transform(totals: Array, reach: float, frequencies: Array, pixel: float) -> tuple[Array, float]:
    """From each bin's count, summed distance and summed value, return the transfer function and the contrast."""
    counts, distances, levels = totals[:, totals[0] > 0]
    distances, edge_spread = distances / counts, levels / counts
    between = (distances[1:] + distances[:-1]) / 2
    # Level over its inner half: a Hann window would narrow the line spread, and so raise f50.
    taper = np.sin(np.pi * np.clip(1 - np.abs(between) / reach, 0, 0.5)) ** 2
    line_spread = -np.diff(edge_spread) * taper
    spectrum = np.abs(np.exp(-2j * np.pi * np.outer(frequencies, between)) @ line_spread)
    return spectrum / (spectrum[0] or 1) / np.sinc(frequencies * _BIN_PIXELS * pixel), float(line_spread.sum())


def _falls_to(frequencies: Array, values: Array, level: float) -> float | None:
    if not (k := int(np.argmax(values < level))):
        return None
    return float(np.interp(level, values[[k, k - 1]], frequencies[[k, k - 1]]))
