"""The parts of an evaluation's results besides its rows: pictures, dose curves and the map. Intervals are 95%."""

from dataclasses import dataclass, field
from typing import Any

from taskdenoise.evaluation.verdict import outcome_of


@dataclass(frozen=True)
class Pictures:
    """One simulated image of a lesion, as each method shows it."""

    images: dict[str, list[list[int]]]
    """[row][column] from 0 to 255, by method. "truth" has no noise, and "none" no denoising."""
    window: list[float]
    """The values that 0 and 255 stand for."""
    pixel_mm: float


@dataclass(frozen=True)
class DoseCurve:
    """One method's d' against dose, as a percentage of this scan's. For MRI, the dose is the scan time."""

    method: str
    percents: list[float]
    d_prime: list[float]
    low: list[float]
    high: list[float]
    matching: float | None = None
    """The dose at which the method reaches the d' of this scan undenoised. None if that d' is zero."""
    matching_low: float | None = None
    matching_high: float | None = None
    is_extrapolated: bool = False
    """Whether that dose lies beyond those that were simulated."""

    @property
    def saved(self) -> tuple[float, float, float] | None:
        """The percentage of the dose that is saved, and its interval. Negative if the method needs more."""
        if self.matching is None or self.matching_low is None or self.matching_high is None:
            return None
        return 100 - self.matching, 100 - self.matching_high, 100 - self.matching_low


@dataclass(frozen=True)
class Threshold:
    """The faintest sphere of one size that can be detected with one method."""

    diameter_mm: float
    method: str
    contrast: float
    low: float
    high: float
    ratio: float
    """Over the contrast that is needed with no denoising, so that above 1 is a loss. Its interval is paired."""
    ratio_low: float
    ratio_high: float
    is_extrapolated: bool = False
    """Whether the contrast lies beyond those that were simulated."""

    @property
    def outcome(self) -> str:
        """One of "better", "no different" and "worse"."""
        return outcome_of(1 - self.ratio, 1 - self.ratio_high, 1 - self.ratio_low)


@dataclass
class ContrastDetail:
    """What survives at one place: the faintest lesion of each size that can be detected, by method."""

    facts: dict[str, Any]
    """The voxel `at`, and the noise there."""
    method: str
    """That which shows what Apply gives."""
    d_prime: float
    """What counts as detected."""
    thresholds: list[Threshold] = field(default_factory=list)
    realisations: int = 0
    verdict: str = ""

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(each.method for each in self.thresholds))

    def curve(self, method: str) -> list[Threshold]:
        """Return a method's thresholds, from the smallest lesion to the largest."""
        return [each for each in self.thresholds if each.method == method]
