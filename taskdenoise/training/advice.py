"""What to tell the user before adapting a model. Needs no torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from taskdenoise.core.errors import InputError, option

if TYPE_CHECKING:
    from taskdenoise.denoisers.interface import Scan

MOST_SLICES_A_SCAN = 32
ENOUGH_SLICES = 6
"""From `benchmarks/adaptation.py`."""


def usable(scans: Sequence["Scan"]) -> list["Scan"]:
    """Return the scans whose coils have noise of their own, which Coil2Coil needs."""
    kept = [scan for scan in scans if scan.noise_gain is None]
    if scans and not kept:
        raise InputError(
            "Unfolding an accelerated scan, or completing partial Fourier, mixes its coils' noise, so nothing can be "
            f"learnt from it. Use scans that are not accelerated, and load them with {option('zero_fill', True)}."
        )
    if slice_count(kept) < 2:
        raise InputError("Adapting needs coil data with at least two slices, so that some can be held back. Load more.")
    return kept


def slice_count(scans: Sequence["Scan"]) -> int:
    return sum(min(scan.count, MOST_SLICES_A_SCAN) for scan in scans)


def advice(scans: Sequence["Scan"]) -> str:
    """Say what adapting to these scans can be expected to give."""
    kept = usable(scans)
    count, left_out = slice_count(kept), len(scans) - len(kept)
    sentences = (
        f"Adapting to {count} slices. This helps scans with a pattern of their own, such as tagging, and ordinary "
        "anatomy hardly at all.",
        f"The whole gain takes about {ENOUGH_SLICES} slices, from several scans."
        * (count < ENOUGH_SLICES or len(kept) < 2),
        f"Left out, since unfolding or partial Fourier mixed their coils' noise: {left_out} of the scans."
        * bool(left_out),
    )
    return " ".join(filter(None, sentences))
