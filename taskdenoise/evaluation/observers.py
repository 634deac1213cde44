"""Model observers, and the detectability index d' with its interval."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, optimize, special

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError

OBSERVERS = ("npw", "npwe", "cho")
PIXELS_PER_DEGREE = 29.0  # a 0.3 mm screen pixel seen from 50 cm
_CHANNELS = 5


@dataclass(frozen=True)
class Detectability:
    """How well an observer tells images with a lesion from images without.

    Attributes:
        d_prime: The difference of the mean scores, over the root of their mean variance.
        low: The lower end of the 95% interval of d'.
        high: Its upper end.
        auc: How often an image with the lesion scored higher than one without. It assumes no distribution.
    """

    d_prime: float
    low: float
    high: float
    auc: float


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class PairedEstimate:
    """An estimate with each realisation's pull on it, so that differences between methods are paired."""

    value: float
    influence: Array

    def __sub__(self, other: "PairedEstimate") -> "PairedEstimate":
        return PairedEstimate(self.value - other.value, self.influence - other.influence)

    def interval(self, doubt: float = 0.0) -> Interval:
        """`doubt` is the standard deviation of an error that all the realisations share."""
        count = len(self.influence)
        sampling = special.stdtrit(count - 1, 0.975) * self.influence.std(ddof=1) / np.sqrt(count)
        reach = float(np.hypot(sampling, special.ndtri(0.975) * doubt))
        return Interval(self.value - reach, self.value + reach)


def detectability(present: ArrayLike, absent: ArrayLike, template: ArrayLike, observer: str = "npw") -> Detectability:
    """Measure how well a model observer finds a lesion.

    Args:
        present: [n, y, x] images with the lesion, each with noise of its own.
        absent: [m, y, x] images without it, independent of those.
        template: The [y, x] mean response to the lesion. It must be known, or come from other images: one taken
            from these would find a lesion where there is none.
        observer: "npw" (non-prewhitening), "npwe" (with an eye filter) or "cho" (channelised Hotelling).

    Returns:
        d' with its 95% interval, and the AUC.
    """
    with_lesion, without, response = (np.asarray(values) for values in (present, absent, template))
    if response.ndim != 2 or with_lesion.shape[1:] != response.shape or without.shape[1:] != response.shape:
        raise InputError(
            "Give present and absent as [n, y, x] and the template as [y, x], not "
            f"{with_lesion.shape}, {without.shape} and {response.shape}."
        )
    fewest = 4 * _CHANNELS if observer == "cho" else 2
    if min(len(with_lesion), len(without)) < fewest:
        raise InputError(f"The {observer} observer needs at least {fewest} images of each class.")
    if not all(v.dtype.kind in "iuf" and np.isfinite(v).all() for v in (with_lesion, without, response)):
        raise InputError("The images and the template must hold finite real numbers.")
    if not response.any():
        raise InputError("The template is zero everywhere, so there is nothing to look for.")
    one, other = scores(with_lesion, without, response, observer)
    variances = np.array([one.var(ddof=1), other.var(ddof=1)])
    if not variances.any():
        raise InputError("The images of each class are all alike, so d' has no finite value. They need noise.")
    d_prime = float((one.mean() - other.mean()) / np.sqrt(variances.mean()))
    # Scaled, d' is a noncentral t variable, with Satterthwaite's degrees of freedom.
    counts = np.array([len(one), len(other)])
    scale = np.sqrt(variances.mean() / (variances / counts).sum())
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    low, high = (_noncentrality(d_prime * scale, freedom, tail) / scale for tail in (0.975, 0.025))
    return Detectability(d_prime, float(low), float(high), empirical_auc(one, other))


def empirical_auc(present: Array, absent: Array) -> float:
    """Return the share of all pairs of scores in which the lesion's is the higher. A tie counts half."""
    ordered = np.sort(absent)
    beaten = ordered.searchsorted(present, "left") + ordered.searchsorted(present, "right")
    return float(beaten.mean() / (2 * len(absent)))


def paired_detectability(one: Array, other: Array) -> PairedEstimate:
    """Return d' for scores with and without the lesion, of which `one[k]` and `other[k]` share their noise."""
    spread = ((one - one.mean()) ** 2 + (other - other.mean()) ** 2) / 2
    variance = spread.sum() / (len(one) - 1)
    if not variance > 0:
        return PairedEstimate(0.0, np.zeros(len(one)))
    d_prime = float((one - other).mean() / np.sqrt(variance))
    return PairedEstimate(d_prime, (one - other) / np.sqrt(variance) - d_prime * spread / (2 * variance))


def scores(present: Array, absent: Array, template: Array, observer: str) -> tuple[Array, Array]:
    if observer not in OBSERVERS:
        raise InputError(f"The observer must be one of {', '.join(OBSERVERS)}, not {observer!r}.")
    template = template.astype(np.float64)
    centre = absent.mean(0, dtype=np.float64)
    if observer == "cho":
        channels = _laguerre_gauss(template)
        one, other = (np.einsum("nyx,cyx->nc", images - centre, channels) for images in (present, absent))
        return _hotelling_scores(one, other, np.einsum("yx,cyx->c", template, channels))
    template = _as_seen(template, observer)
    offset = float((centre * template).sum())
    return np.einsum("nyx,yx->n", present, template) - offset, np.einsum("nyx,yx->n", absent, template) - offset


def paired_scores(pairs: Array, observer: str) -> tuple[Array, Array]:
    """Score [n, 2, y, x] images with and without the lesion, each pair with the mean response in all the others."""
    responses = pairs[:, 0] - pairs[:, 1]
    if observer == "cho":  # on five channels, a pair's own share of the template does no harm
        return scores(pairs[:, 0], pairs[:, 1], responses.mean(0), observer)
    templates = _as_seen((responses.sum(0) - responses) / (len(pairs) - 1), observer)
    absent = np.einsum("nyx,nyx->n", pairs[:, 1] - pairs[:, 1].mean(0), templates).astype(float)
    return absent + np.einsum("nyx,nyx->n", responses, templates), absent


def expected_d_prime(lesion: Array, spectrum: Array, observer: str) -> float:
    """Return the closed form for a [y, x] lesion in Gaussian noise, whose spectrum is on a grid at least as large."""
    lesion = lesion.astype(float)
    channels = _laguerre_gauss(lesion) if observer == "cho" else _as_seen(lesion, observer)[None]
    waves = fft.fft2(channels, spectrum.shape).reshape(len(channels), -1)
    covariance = ((waves * spectrum.ravel()) @ waves.conj().T).real / spectrum.size
    signal = np.einsum("cyx,yx->c", channels, lesion)
    return float(np.sqrt(signal @ np.linalg.lstsq(covariance, signal)[0]))


def _as_seen(templates: Array, observer: str) -> Array:
    if observer != "npwe":
        return templates
    return np.asarray(fft.ifft2(fft.fft2(templates) * eye_filter(templates.shape[-2:]) ** 2).real)


def _noncentrality(t: float, freedom: float, tail: float) -> float:
    spread = np.sqrt(1 + t**2 / (2 * freedom))
    if abs(t) > 30:  # the distribution function gives out, and the normal limit is reached
        return float(
            t * np.sqrt(special.chdtri(freedom, tail) / freedom) if t > 1e3 else t - special.ndtri(tail) * spread
        )

    def excess(centre: float) -> float:
        return float(np.nan_to_num(special.nctdtr(freedom, centre, t), nan=float(centre < t))) - tail

    return float(optimize.brentq(excess, t - 6 * spread, t + 6 * spread))


def eye_filter(shape: tuple[int, ...]) -> Array:
    """f^1.3 exp(-0.04 f^2), with f in cycles a degree, as in the FDA's LCD_CT."""
    frequency = np.hypot(fft.fftfreq(shape[0])[:, None], fft.fftfreq(shape[1])) * PIXELS_PER_DEGREE
    return np.asarray(frequency**1.3 * np.exp(-0.04 * frequency**2))


def _laguerre_gauss(template: Array) -> Array:
    """Channels centred on the template, the first as wide as it is at half its height."""
    core = np.abs(template) * (np.abs(template) >= np.abs(template).max() / 2)
    grid = np.indices(template.shape)
    centre = (grid * core).sum((1, 2)) / (core.sum() or 1)
    variance = np.count_nonzero(core) / (2 * np.pi * np.log(2))
    argument = ((grid - centre[:, None, None]) ** 2).sum(0) / variance
    return np.array([np.exp(-argument / 2) * special.eval_laguerre(k, argument) for k in range(_CHANNELS)])


def _hotelling_scores(present: Array, absent: Array, signal: Array) -> tuple[Array, Array]:
    """Score each half of the [n, channel] values with the covariance of the other half."""
    one, other = np.empty(len(present)), np.empty(len(absent))
    for scored, trained in ((np.s_[0::2], np.s_[1::2]), (np.s_[1::2], np.s_[0::2])):
        weights = np.linalg.lstsq(np.cov(present[trained].T) + np.cov(absent[trained].T), signal)[0]
        weights /= weights @ signal or 1
        one[scored], other[scored] = present[scored] @ weights, absent[scored] @ weights
    return one, other
