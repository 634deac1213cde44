"""Settling where each insert lies and in which slices, and measuring its edge."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

from taskdenoise.core.errors import InputError, option
from taskdenoise.measurement.detection import Site, slices_holding
from taskdenoise.measurement.discs import Disc, discs_in_image, discs_in_truth, fit_disc
from taskdenoise.measurement.request import MOST_INSERTS, Insert, Request
from taskdenoise.measurement.results import InsertResult
from taskdenoise.measurement.scans import WHOLE, Scans
from taskdenoise.measurement.transfer import LEAST_RADIUS_IN_EDGES, LEAST_TOTAL_CNR, Transfer, measure_transfer

_MARGIN_PIXELS = 12
_MIDDLE = 0.1  # of the radius
_MOST_TAPER_IN_EDGES = 0.4  # which lowers f50 by about 2%


@dataclass(eq=False)
class Located:
    disc: Disc
    slices: range
    result: InsertResult
    transfer: Transfer | None = None


def outlines(request: Request, notes: list[str]) -> list[tuple[Insert, int, Disc]]:
    """Return each insert with a slice that holds it, and its outline."""
    seed, discs_at = request.middle_slice, cache(partial(_discs_at, request))
    wanted = []
    if (truth := request.true_slice) is not None:
        discs = discs_in_truth(truth, request.pixel_mm)
        if not 0 < len(discs) <= MOST_INSERTS:
            raise InputError(
                f"The truth shows {len(discs)} inserts in the middle slice. It must be free of "
                f"noise, with from 1 to {MOST_INSERTS} inserts on an even background."
            )
        wanted = [(Insert(disc.centre, 2 * disc.radius_mm, disc.contrast), seed, disc) for disc in discs]
    wanted += [(insert, request.place(insert.at)[0], _outline(request, insert, discs_at)) for insert in request.inserts]
    if wanted or request.lcd_ct:
        return wanted
    discs = [disc for disc in discs_at(seed) if not disc.is_phantom][:MOST_INSERTS]
    if not discs:
        notes.append(f"No round insert stands out in slice {seed}. Point at any that are there.")
    return [(Insert(disc.centre), seed, disc) for disc in discs]


def _discs_at(request: Request, seed: int) -> list[Disc]:
    image = request.present.mean(WHOLE, request.slices_for(request.present, seed, WHOLE))
    return discs_in_image(image, request.pixel_mm)


def _outline(request: Request, insert: Insert, discs_at: Callable[[int], list[Disc]]) -> Disc:
    seed, point = request.place(insert.at)
    if insert.diameter_mm:
        return Disc(point, insert.diameter_mm / 2)
    around = [d for d in discs_at(seed) if d.distance_mm(point, request.pixel_mm) <= d.radius_mm]
    disc = min(around, key=lambda each: each.radius_mm, default=None)
    # A point on a faint insert also lies in the phantom, whose own edge is meant only by a point at its middle.
    if disc and (not disc.is_phantom or disc.distance_mm(point, request.pixel_mm) < _MIDDLE * disc.radius_mm):
        return disc
    shown = ", ".join(f"{k:g}" for k in request.index(range(seed, seed + 1), point)[::-1])
    raise InputError(
        f"No round insert stands out at x, y, z = {shown}. For a faint one, point at its centre and give its "
        f"diameter, or give {option('truth')}."
    )


def measure_edge(request: Request, insert: Insert, name: str, seed: int, outline: Disc) -> Located:
    scans, pixel = request.present, max(request.pixel_mm)
    slices = request.slices_for(scans, seed, scans.window(outline.centre, outline.radius_mm + _MARGIN_PIXELS * pixel))
    if not request.chosen_slices:
        site = Site.of(scans, outline, None, [])
        held = slices_holding(site.contrasts(scans.patches(site.window, slices)).mean(0), seed - slices.start)
        slices = slices[held.start : held.stop]
    fitted = fit_disc(scans, slices, outline)
    disc = replace(fitted, radius_mm=outline.radius_mm) if fitted and insert.diameter_mm else fitted or outline
    at = request.index(slices, disc.centre)
    result = InsertResult(name, at, [slices[0], slices[-1]], 2 * disc.radius_mm, true_contrast=insert.contrast)
    if not fitted:
        result.note = "No transfer function: it is too faint, or not round."
        return Located(disc, slices, result)
    if fitted.radius_mm < LEAST_RADIUS_IN_EDGES * max(fitted.edge_mm, pixel):
        result.note = "No transfer function: it is too small beside its blur."
        return Located(disc, slices, result)
    transfer = measure_transfer(scans, slices, fitted)
    result.total_cnr = transfer.total_cnr
    if transfer.total_cnr < LEAST_TOTAL_CNR:
        result.note = (
            f"No transfer function: its total CNR is under {LEAST_TOTAL_CNR:g}. "
            "It needs more images, or clear space round it."
        )
        return Located(disc, slices, result)
    if _taper_mm(scans, slices, fitted) > _MOST_TAPER_IN_EDGES * fitted.edge_mm:
        result.note = "No transfer function: it tapers from slice to slice, which blurs its edge. Point at a rod."
        return Located(disc, slices, result)
    result.frequencies, result.transfer = transfer.frequencies.tolist(), transfer.values.tolist()
    result.contrast, result.f50, result.f10 = transfer.contrast, transfer.falls_to(0.5), transfer.falls_to(0.1)
    if result.f50 and transfer.f50_reach is not None:
        result.f50_low, result.f50_high = result.f50 - transfer.f50_reach, result.f50 + transfer.f50_reach
    return Located(disc, slices, result, transfer)


def _taper_mm(scans: Scans, slices: range, disc: Disc) -> float:
    """Return how much the radius changes between the two halves of the slices, or from a lone one to the next."""
    if half := len(slices) // 2:
        parts = [slices[:half], slices[half:]]
    else:
        parts = [range(k, k + 1) for k in range(max(0, slices[0] - 1), min(scans.shape[0], slices[0] + 2))]
    radii = [found.radius_mm for part in parts if (found := fit_disc(scans, part, disc))]
    return abs(radii[-1] - radii[0]) / (len(radii) - 1) if len(radii) > 1 else 0.0
