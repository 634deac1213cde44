"""One row of an evaluation's table. Needs no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One lesion, method and level. For MRI, `sigma` is the noise's standard deviation. Intervals are 95%."""

    lesion: str
    method: str
    sigma: float
    d_prime: float
    low: float
    high: float
    auc: float
    """Empirical: how often an image with the lesion scored higher than one without."""
    gain: float
    """d' less that with no denoising; its interval is paired."""
    gain_low: float
    gain_high: float
    relative_to_redcnn: float | None
    over_redcnn_low: float | None
    """The paired interval of d' less RED-CNN's."""
    over_redcnn_high: float | None
    bias_squared: float
    variance: float
    total_error: float
    contrast_kept: float | None
