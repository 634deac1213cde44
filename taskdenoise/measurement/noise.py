"""Choosing uniform squares, and measuring their noise."""

import numpy as np
from scipy import fft

from taskdenoise.core.errors import InputError, option
from taskdenoise.measurement.edges import central_material, find_edges, squares_in
from taskdenoise.measurement.inserts import Located
from taskdenoise.measurement.request import NOISE_SIZES, Request
from taskdenoise.measurement.results import NoiseResult
from taskdenoise.measurement.scans import WHOLE, Scans, Window
from taskdenoise.measurement.spectrum import Spectrum, measure_spectrum, noise_in, slice_correlations

_MARGIN_PIXELS = 4
_AIR_HU = -900
_MOST_CLIPPED = 0.01


def measure_noise(request: Request, inserts: list[Located], notes: list[str]) -> tuple[Spectrum, NoiseResult] | None:
    scans = request.without or request.present
    size, squares = _squares(request, scans, inserts)
    if not squares:
        notes.append(f"No noise spectrum: no uniform square of {size} pixels was found. Point at one.")
        return None
    windows = [_square(centre, size, scans.shape) for _seed, centre in squares]
    runs = [request.slices_for(scans, seed, window) for (seed, _centre), window in zip(squares, windows, strict=True)]
    patches = [scans.patches(window, run) for window, run in zip(windows, runs, strict=True)]
    noises = [noise_in(each) for each in patches]
    spectrum = measure_spectrum(noises, request.pixel_mm)
    if not spectrum.variance > 0:
        notes.append("No noise spectrum: the squares hold no noise, or the repeated scans are copies of one.")
        return None
    values = np.concatenate([each.ravel() for each in patches])
    if (clipped := float(np.mean(values == values.min()))) > _MOST_CLIPPED:
        notes.append(f"The noise is clipped: {clipped:.0%} of the squares' values are {values.min():g}.")
    if request.noise_at and len(scans.volumes) == 1 and any(find_edges(e.mean((0, 1)), 2.0)[0].any() for e in patches):
        notes.append("A square that you placed holds an edge, which counts as noise. Move it, or make it smaller.")
    if request.unit == "HU" and values.mean() < _AIR_HU and not request.noise_at:
        notes.append("The noise was read in air, which fills the middle of the slice. Point at another material.")
    return spectrum, NoiseResult(
        mean=float(values.mean()),
        sd=spectrum.variance**0.5,
        integral=spectrum.integral,
        peak_frequency=spectrum.peak_frequency,
        mean_frequency=spectrum.mean_frequency,
        slice_correlation=float(np.mean([[*slice_correlations(noise), 0][0] for noise in noises])),
        size=size,
        images=len(scans.volumes) * sum(map(len, runs)),
        squares=[request.index(run, centre) for run, (_seed, centre) in zip(runs, squares, strict=True)],
        slices=[[run[0], run[-1]] for run in runs],
        frequencies=spectrum.frequencies.tolist(),
        spectrum=spectrum.radial.tolist(),
        corrected_spectrum=spectrum.corrected[0].tolist(),
        spectrum_2d=fft.fftshift(spectrum.plane).tolist(),
    )


def _squares(
    request: Request, scans: Scans, inserts: list[Located]
) -> tuple[int, list[tuple[int, tuple[float, float]]]]:
    """Return their size, and the slice and centre of each. They keep near the inserts, since noise varies."""
    pixel = max(scans.pixel_mm)
    sizes = [request.noise_size] if request.noise_size else NOISE_SIZES
    if request.noise_at:
        return min(sizes[0], *scans.shape[1:]), [request.place(point) for point in request.noise_at]
    seed = round(inserts[0].result.at[request.axis]) if inserts else request.middle_slice
    image, taken = scans.mean(WHOLE, request.slices_for(scans, seed, WHOLE)), np.zeros(scans.shape[1:], bool)
    discs = [found.disc for found in inserts if not found.disc.is_phantom]
    for disc in discs if scans is request.present else ():
        window = scans.window(disc.centre, reach := disc.radius_mm + _MARGIN_PIXELS * pixel)
        taken[window] |= np.hypot(*scans.offsets_mm(window, disc.centre)) < reach
    region = central_material(image, taken)
    near = [disc.centre for disc in discs] or [(len(image) / 2, image.shape[1] / 2)]
    for size in sizes:
        if centres := squares_in(region, size, near):
            return size, [(seed, centre) for centre in centres]
    return sizes[-1], []


def _square(centre: tuple[float, float], size: int, shape: tuple[int, ...]) -> Window:
    top, left = (round(k) - size // 2 for k in centre)
    if min(top, left) < 0 or top + size > shape[1] or left + size > shape[2]:
        raise InputError(
            f"A noise square of {size} pixels crosses the edge of the image. Move it, or lower {option('noise_size')}."
        )
    return slice(top, top + size), slice(left, left + size)
