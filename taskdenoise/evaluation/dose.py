"""d' against dose, and the dose at which a denoised scan matches the original. Needs no torch."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from taskdenoise.evaluation.findings import DoseCurve
from taskdenoise.evaluation.measures import Calibration, crossing, exponential
from taskdenoise.evaluation.observers import PairedEstimate
from taskdenoise.evaluation.verdict import LEAST_D_PRIME


def noise_factor(percent: float) -> float:
    return float(np.sqrt(100 / percent))


def dose_curve(
    method: str, by_percent: Mapping[float, PairedEstimate], original: PairedEstimate, calibrated: Calibration
) -> DoseCurve:
    """`original` is the d' of this scan with no denoising."""
    percents, found = list(by_percent), list(by_percent.values())
    low, high = map(list, zip(*map(calibrated.interval, found), strict=True))
    points = method, percents, [calibrated(each).value for each in found], low, high
    if original.value < LEAST_D_PRIME:
        return DoseCurve(*points)
    share, is_extrapolated = crossing([percent / 100 for percent in percents], found, original, usual_slope=0.5)
    matching, least, most = (100 * each for each in exponential(share))
    return DoseCurve(*points, matching, least, most, is_extrapolated)


def ctdi_vol_of(path: Path, frame: int = 0) -> float | None:
    """Return the CTDIvol of one slice of a DICOM file in mGy, if it has one."""
    from taskdenoise.io.dicom_tags import Tags, items_of, read_header

    header = read_header(path)
    tags, frames = Tags.of_file(header), items_of(header, "PerFrameFunctionalGroupsSequence")
    found = (tags.of_frame(frames[frame]) if frame < len(frames) else tags).number("CTDIvol")
    return found if found and found > 0 else None
