"""What is measured on one method's realisations at one level."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array
from taskdenoise.evaluation.observers import PairedEstimate, empirical_auc, paired_detectability, scores
from taskdenoise.evaluation.results import Row

TEMPLATE_PAIRS = 32
_MOST_FOR_SPECTRUM = 64


@dataclass(frozen=True)
class Measures:
    estimate: PairedEstimate
    auc: float
    bias_squared: float
    variance: float
    contrast_kept: float | None
    noise_spectrum: Array
    transfer: Array

    def row(self, lesion: str, method: str, sigma: float, plain: "Measures", redcnn: "Measures | None") -> Row:
        own, gain = self.estimate.interval(), (self.estimate - plain.estimate).interval()
        over = (self.estimate - redcnn.estimate).interval() if redcnn else None
        return Row(
            lesion,
            method,
            sigma,
            d_prime=self.estimate.value,
            low=own.low,
            high=own.high,
            auc=self.auc,
            gain=self.estimate.value - plain.estimate.value,
            gain_low=gain.low,
            gain_high=gain.high,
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


def measure(pairs: Array, background: Array, lesion: Array, observer: str) -> Measures:
    """Take [n, 2, y, x] results with and without the lesion, each pair with its own noise, and the [y, x] truth."""
    present, absent = pairs[:, 0], pairs[:, 1]
    template = (present[:TEMPLATE_PAIRS] - absent[:TEMPLATE_PAIRS]).mean(0)
    scored = scores(present[TEMPLATE_PAIRS:], absent[TEMPLATE_PAIRS:], template, observer)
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
