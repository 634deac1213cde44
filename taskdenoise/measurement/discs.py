"""Round inserts: finding them in a scan or in a picture of the truth, and fitting their edges."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize, special

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.measurement.edges import find_edges
from taskdenoise.measurement.scans import Scans

_SMOOTHINGS = (1.5, 3.0)
_WIDEST_INSERT_MM = 60.0
_BAND_PIXELS = 8
_LEAST_CLARITY = 15.0  # contrast over noise, times the radius in pixels: a fit then adds under 2% to d'
_MOST_OUT_OF_ROUND_PIXELS = 0.3
_BULGE_IN_NOISE = 12.0  # three times what noise gives, if its grain is two or three pixels wide
_MOST_RING_SPREAD = 0.45  # a point's blur spreads its gradient by 0.52 of its mean distance
_HARMONICS = np.arange(1, 5)


@dataclass(frozen=True)
class Disc:
    centre: tuple[float, float]
    """(row, column)"""
    radius_mm: float
    contrast: float = 0.0
    edge_mm: float = 0.0
    """The standard deviation of a Gaussian blur that would give its edge."""

    @property
    def is_phantom(self) -> bool:
        """So wide a circle is the phantom's own edge."""
        return 2 * self.radius_mm > _WIDEST_INSERT_MM

    def distance_mm(self, point: tuple[float, ...], pixel_mm: tuple[float, float]) -> float:
        return float(np.hypot(*(np.subtract(point, self.centre) * pixel_mm)))


def discs_in_truth(truth: Array, pixel_mm: tuple[float, float]) -> list[Disc]:
    """Return the islands of a noise-free [y, x] picture, each as the disc of its area."""
    discs = []
    for island, background in _islands(truth.astype(np.float64), np.ones(truth.shape, bool)):
        excess = truth[island] - background
        contrast = float(excess[np.abs(excess).argmax()])
        row, column = np.average(np.argwhere(island), 0, np.abs(excess)).tolist()
        discs.append(
            Disc((row, column), float(np.abs(excess.sum() / contrast * np.prod(pixel_mm) / np.pi) ** 0.5), contrast)
        )
    return discs


def _islands(truth: Array, within: Mask) -> Iterator[tuple[Mask, float]]:
    """An island that holds others is the phantom, not an insert."""
    values, counts = np.unique(truth[within], return_counts=True)
    background = float(values[counts.argmax()])
    labels, count = ndimage.label(within & (truth != background), np.ones((3, 3)))
    ashore = set(labels[within & ~ndimage.binary_erosion(within)].tolist())
    for label in sorted(set(range(1, count + 1)) - ashore):
        yield from list(_islands(truth, labels == label)) or [(labels == label, background)]


def discs_in_image(image: Array, pixel_mm: tuple[float, float]) -> list[Disc]:
    """Return the round edges that stand out from the noise of a [y, x] image, from its top down."""
    discs: list[Disc] = []
    for smoothing in _SMOOTHINGS:
        edges, gradient = find_edges(image, smoothing)
        for pixels in _outlines(edges, round(3 * smoothing) + 3):
            guess = _ring(pixels, gradient[*pixels.T], pixel_mm)
            is_new = guess and not any(_is_same(disc, guess, pixel_mm) for disc in discs)
            if guess and is_new and (disc := fit_disc(Scans([image[None]], pixel_mm), range(1), guess)):
                discs.append(disc)
    return sorted(discs, key=lambda disc: (round(disc.centre[0] / 8), disc.centre[1]))


def _outlines(edges: Mask, width: int) -> Iterator[Array]:
    """Yield the [n, 2] pixels of each edge; then of the edge round each hole, for an insert that nears another."""
    labels, _count = ndimage.label(edges)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        yield np.argwhere(labels[box] == label) + [part.start for part in box]
    labels, _count = ndimage.label(~edges)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if all(part.start > 0 and part.stop < size for part, size in zip(box, edges.shape, strict=True)):
            box = tuple(slice(max(0, part.start - width), part.stop + width) for part in box)
            if (hole := labels[box] == label).sum() > width**2:
                near = ndimage.distance_transform_edt(~ndimage.binary_fill_holes(hole))
                yield np.argwhere(edges[box] & (near > 0) & (near <= width)) + [part.start for part in box]


def _ring(pixels: Array, weights: Array, pixel_mm: tuple[float, float]) -> Disc | None:
    middle = np.average(pixels, 0, weights)
    distances = np.hypot(*((pixels - middle) * pixel_mm).T)
    radius = float(np.average(distances, weights=weights))
    spread = np.sqrt(np.average((distances - radius) ** 2, weights=weights))
    is_ring = spread < min(_MOST_RING_SPREAD * radius, _BAND_PIXELS * max(pixel_mm))
    return Disc((middle[0], middle[1]), radius) if is_ring else None


def _is_same(one: Disc, other: Disc, pixel_mm: tuple[float, float]) -> bool:
    return one.distance_mm(other.centre, pixel_mm) + abs(one.radius_mm - other.radius_mm) < 0.6 * other.radius_mm


def fit_disc(scans: Scans, slices: range, guess: Disc) -> Disc | None:
    """Fit a blurred disc to the mean of these slices. Returns None unless one is there, clear and round."""
    pixel = float(np.mean(scans.pixel_mm))
    reach = min(_BAND_PIXELS * pixel, guess.radius_mm + 3 * pixel)
    window = scans.window(guess.centre, guess.radius_mm + reach)
    offsets = scans.offsets_mm(window, guess.centre)
    band = np.abs(np.hypot(*offsets) - guess.radius_mm) <= reach
    offsets, values = offsets[:, band], scans.mean(window, slices)[band]
    inside = np.hypot(*offsets) < guess.radius_mm
    if inside.all() or not inside.any() or not (scale := float(values.std())):
        return None
    values = (values - values[~inside].mean()) / scale

    def misfit(shape: Array) -> Array:
        row, column, radius, edge, contrast, background = shape
        distances = np.hypot(offsets[0] - row * pixel, offsets[1] - column * pixel) / pixel
        return np.asarray(background + contrast * special.ndtr((radius - distances) / edge) - values)

    def slopes(shape: Array) -> Array:
        row, column, radius, edge, contrast, _background = shape
        apart = offsets / pixel - [[row], [column]]
        distances = np.hypot(*apart).clip(min=1e-9)
        depth = (radius - distances) / edge
        rise = contrast * np.exp(-(depth**2) / 2) / (edge * np.sqrt(2 * np.pi))
        return np.transpose([*(rise * apart / distances), rise, -rise * depth, special.ndtr(depth), 1 + 0 * depth])

    start, most = [0, 0, guess.radius_mm / pixel, 1, values[inside].mean(), 0], reach / pixel
    bounds = [-most, -most, 0, 0.1, -np.inf, -np.inf], [most, most, start[2] + most, most, np.inf, np.inf]
    fit = optimize.least_squares(misfit, start, slopes, bounds=bounds, max_nfev=30)
    row, column, radius, edge, contrast, _background = fit.x.tolist()
    noise = float(fit.fun.std())
    if abs(contrast) * radius < _LEAST_CLARITY * noise:
        return None
    centre = np.add(guess.centre, np.array([row, column]) * pixel / scans.pixel_mm).tolist()
    disc = Disc((centre[0], centre[1]), radius * pixel, contrast * scale, edge * pixel)
    offsets = offsets - np.array([[row], [column]]) * pixel
    return disc if _is_same(disc, guess, scans.pixel_mm) and _is_round(disc, offsets, fit.fun * scale, pixel) else None


def _is_round(disc: Disc, offsets_mm: Array, misfit: Array, pixel_mm: float) -> bool:
    from_edge = np.abs(np.hypot(*offsets_mm) - disc.radius_mm)
    noise = misfit[from_edge >= np.median(from_edge)].std()
    by_chance = _BULGE_IN_NOISE * noise / abs(disc.contrast) * np.sqrt(disc.edge_mm / disc.radius_mm)
    bulge = np.abs(edge_harmonics(disc, offsets_mm, misfit[None])[0, 1:]).max()
    return bool(bulge / pixel_mm < _MOST_OUT_OF_ROUND_PIXELS + by_chance)


def edge_harmonics(disc: Disc, offsets_mm: Array, departures: Array) -> Array:
    """Take [image, pixel] departures from a disc, and return how far its edge is displaced in each, in mm.

    The result is complex, [image, 4]: a shift (x + iy), and then bulges that repeat two to four times round it.
    """
    slope = np.exp(-0.5 * ((np.hypot(*offsets_mm) - disc.radius_mm) / disc.edge_mm) ** 2)
    slope *= disc.contrast / (disc.edge_mm * np.sqrt(2 * np.pi))
    waves = slope[:, None] * np.exp(1j * np.arctan2(*offsets_mm)[:, None] * _HARMONICS)
    return np.asarray(2 * departures @ waves / ((slope**2).sum() or 1))
