"""What is measured on one method's realisations at one level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.evaluation.observers import (
    Interval,
    PairedEstimate,
    empirical_auc,
    paired_detectability,
    paired_scores,
)
from taskdenoise.evaluation.rows import Row

_MOST_FOR_SPECTRUM = 64
_LEAST_D_PRIME, _FARTHEST = 1e-3, 100.0


@dataclass(frozen=True)
class Calibration:
    """Takes out of every d' the luck of the noise that was drawn, which shows in its d' against the closed form."""

    scale: float
    pull: Array
    """Each realisation's, on the logarithm of the drawn noise's d'."""
    uncertainty: float
    """Of the scan's noise as it was measured, as a relative standard deviation of d'."""

    @classmethod
    def of(cls, noise: Array, lesion: Array, expected: float, uncertainty: float, observer: str) -> "Calibration":
        """Take the [n, y, x] noise alone, and a [y, x] lesion with its expected d'."""
        drawn = estimate(np.stack([noise + lesion / np.float32(expected), noise], 1), observer)
        return cls(1 / drawn.value, drawn.influence / drawn.value, uncertainty)

    def __call__(self, found: PairedEstimate) -> PairedEstimate:
        return PairedEstimate(self.scale * found.value, self.scale * (found.influence - found.value * self.pull))

    def interval(self, found: PairedEstimate) -> Interval:
        return self(found).interval(self.uncertainty * abs(self(found).value))


@dataclass(frozen=True)
class Measures:
    estimate: PairedEstimate
    auc: float
    bias_squared: float
    variance: float
    contrast_kept: float | None
    noise_spectrum: Array
    transfer: Array

    @property
    def count(self) -> int:
        return len(self.estimate.influence)

    def row(
        self, lesion: str, key: tuple[str, float], plain: "Measures", redcnn: "Measures | None", calibrated: Calibration
    ) -> Row:
        own, gain = calibrated.interval(self.estimate), calibrated(self.estimate - plain.estimate)
        over = calibrated(self.estimate - redcnn.estimate).interval() if redcnn else None
        return Row(
            lesion,
            *key,
            d_prime=calibrated(self.estimate).value,
            low=own.low,
            high=own.high,
            auc=self.auc,
            gain=gain.value,
            gain_low=gain.interval().low,
            gain_high=gain.interval().high,
            relative_to_redcnn=self.estimate.value / redcnn.estimate.value
            if redcnn and redcnn.estimate.value
            else None,
            over_redcnn_low=over.low if over else None,
            over_redcnn_high=over.high if over else None,
            bias_squared=self.bias_squared,
            variance=self.variance,
            total_error=self.bias_squared + self.variance,
            contrast_kept=self.contrast_kept,
        )


def estimate(pairs: Array, observer: str) -> PairedEstimate:
    return paired_detectability(*paired_scores(pairs, observer))


def logarithm(found: PairedEstimate) -> PairedEstimate:
    """Of a d', which counts as a little above zero at the least."""
    if found.value < _LEAST_D_PRIME:
        return PairedEstimate(float(np.log(_LEAST_D_PRIME)), 0 * found.influence)
    return PairedEstimate(float(np.log(found.value)), found.influence / found.value)


def crossing(
    steps: Sequence[float], curve: Sequence[PairedEstimate], target: PairedEstimate, usual_slope: float
) -> tuple[PairedEstimate, bool]:
    """Return the logarithm of the step, a contrast or a dose, at which d' reaches the target.

    Both axes are logarithmic. Beyond its ends, the curve goes on at half its `usual_slope` or more, and the second
    value is then true.
    """
    x, y, goal = np.log(steps), [logarithm(each) for each in curve], logarithm(target)
    k = next((k for k in range(1, len(y)) if y[k].value >= goal.value), len(y) - 1)
    is_beyond = not y[k - 1].value <= goal.value <= y[k].value
    slope = float((y[k].value - y[k - 1].value) / (x[k] - x[k - 1]))
    slope = max(slope, usual_slope / 2 if is_beyond else 1e-6)
    near, far = sorted((k - 1, k), key=lambda end: abs(y[end].value - goal.value))
    shift = float(np.clip((goal.value - y[near].value) / slope, -np.log(_FARTHEST), np.log(_FARTHEST)))
    there = y[near].influence + np.clip(shift / (x[far] - x[near]), -1, 1) * (y[far].influence - y[near].influence)
    return PairedEstimate(float(x[near] + shift), (goal.influence - there) / max(slope, usual_slope / 4)), is_beyond


def exponential(found: PairedEstimate, doubt: float = 0.0) -> list[float]:
    """Undo a logarithm, and return the value and the ends of its interval."""
    return [float(np.exp(min(each, 50))) for each in (found.value, *found.interval(doubt))]


def measure(pairs: Array, background: Array, lesion: Array, observer: str) -> Measures:
    """Take [n, 2, y, x] results with and without the lesion, each pair with its own noise, and the [y, x] truth."""
    present, absent = pairs[:, 0], pairs[:, 1]
    scored = paired_scores(pairs, observer)
    mean_present, mean_absent = pairs.mean(0, dtype=np.float64)
    response, variance = mean_present - mean_absent, float(present.var(0, ddof=1).mean())
    # The mean of a finite sample keeps some of the variance, which is not bias.
    bias_squared = max(0.0, float(np.mean((mean_present - background - lesion) ** 2)) - variance / len(pairs))
    kept = float((response * lesion).sum() / (lesion**2).sum()) if lesion.any() else None
    noise = absent[:_MOST_FOR_SPECTRUM] - mean_absent.astype(np.float32)
    spectrum = (np.abs(fft.rfft2(noise, norm="ortho")) ** 2).mean(0) * len(pairs) / (len(pairs) - 1)
    given, passed = fft.rfft2(lesion.astype(np.float64)), fft.rfft2(response)
    power = _radial(np.abs(given) ** 2)
    transfer = _radial((passed * given.conj()).real) / np.where(power > 1e-3 * power.max(), power, np.nan)
    return Measures(
        paired_detectability(*scored), empirical_auc(*scored), bias_squared, variance, kept, _radial(spectrum), transfer
    )


def _radial(half_spectrum: Array) -> Array:
    """Average over rings, one a frequency step, up to Nyquist."""
    size = len(half_spectrum)
    ring = np.rint(np.hypot(fft.fftfreq(size)[:, None], fft.rfftfreq(size)) * size).astype(int).ravel()
    return np.asarray(np.bincount(ring, half_spectrum.ravel()) / np.bincount(ring))[: size // 2]
