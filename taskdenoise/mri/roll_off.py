"""Finding how a k-space filter or interpolation has rolled off a scan's noise.

Anatomy also fades with frequency, and taking it for filtered noise would erase it. So a filter is read only from
patches that are all alike, as noise is and anatomy is not, and kept only if anatomy alone fits them much worse.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, optimize

from taskdenoise.arrays import Array, Mask
from taskdenoise.mri.air import air_patches, smoothness
from taskdenoise.mri.patches import patches_with_data

TERMS = 7
_MOST_PATCHES, _FEWEST_PATCHES = 2000, 12
_FAINTEST_FITTED = 0.01
_MOST_UNEVEN = 0.2
_CLOSE_FIT = 0.012
_LIMITS = np.array(  # the start, least and most of each value fitted
    [
        *[(0.3, 0, 80)] * 2,  # gentle, along y and x
        *[(0.8, 0, 8)] * 2,  # steep, along y and x
        *[(0.7, 0, 4)] * 2,  # steep and round
        (0.2, 0, 1.5),  # a raised cosine
        (0.01, 1e-4, 0.05),  # the power left beyond the filter
        (1, 0, 100),  # the anatomy's power
        (2.5, 2, 4),  # and its exponent
    ]
)
_STEEP = range(2, 6)


def passed_power(terms: Sequence[float] | Array, y: Array, x: Array) -> Array:
    """Return a filter's power at these frequencies. Its terms span gentle and steep edges, square and round."""
    radius = np.hypot(y, x)
    square = terms[0] * y**2 + terms[1] * x**2 + (terms[2] * y) ** 6 + (terms[3] * x) ** 6
    cosine = terms[6] * (np.sin(np.pi / 2 * y.clip(max=1)) ** 2 + np.sin(np.pi / 2 * x.clip(max=1)) ** 2)
    return np.asarray(np.exp(-square - cosine - (terms[4] * radius) ** 8 - (terms[5] * radius) ** 24))


def find_roll_off(
    slices: Array, filled: tuple[float, float], size: int, *, air_only: bool
) -> tuple[tuple[float, ...], bool]:
    """Return the filter's terms, or none, and whether it came after a magnitude was taken.

    The terms' frequencies are 1 at the edge of the `filled` part of k-space. `size` is that of the patches.
    """
    patches = patches_with_data(slices, size, _MOST_PATCHES)
    if len(patches) < 4 * _FEWEST_PATCHES:
        return (), False
    spectra = _Spectra(patches, filled, air_only)
    if np.count_nonzero(spectra.fitted) < 4 * TERMS or (without := spectra.fit(())[1]) < _CLOSE_FIT:
        return (), False
    # Gentle terms look most like anatomy, so they must earn their place.
    (terms, misfit), (steep, steep_misfit) = spectra.fit(range(TERMS)), spectra.fit(_STEEP)
    terms = terms if misfit < steep_misfit / 1.1 else steep
    if misfit < min(without / 1.4, without - 0.005) and spectra.bears_out(terms):
        return tuple(terms.tolist()), spectra.after_magnitude
    return (), False


class _Spectra:
    """The block-DCT power of the parts of a scan that hold noise alone."""

    def __init__(self, patches: Array, filled: tuple[float, float], air_only: bool) -> None:
        size = patches.shape[-1]
        steps = np.arange(size) / size
        self.frequencies = y, x = steps[:, None] / filled[0], steps / filled[1]
        self._radius = np.hypot(steps[:, None], steps).clip(0.5 / size)
        self._inside = (y < 1) & (x < 1)
        self.fitted = (y + 0.5 * y[1] < 1) & (x + 0.5 * x[1] < 1) & (self._radius > 1.2 / size)
        lags = np.arange(1 - size, size)
        waves = np.cos(np.pi * lags[:, None] * steps)
        self._to_lags, self._from_lags = waves * np.where(steps, 1, 0.5), waves.T * (1 - np.abs(lags) / size)

        magnitudes, is_complex = np.abs(patches), np.iscomplexobj(patches)
        air, brightness = air_patches(magnitudes), magnitudes.mean((1, 2))
        darkest = np.median(smoothness(magnitudes[air]))
        looks_like_air = 1.7 < darkest < 3.3
        in_air = self._noise_in(patches[air], 0.3) if looks_like_air else None
        self.after_magnitude = in_air is not None and not is_complex and bool(darkest > 2.15)
        self._linear, self._rayleigh = in_air, None
        if not air_only and (in_air is None or not (is_complex or self.after_magnitude)):
            # A plain magnitude's air hardly shows a steep edge, which its tissue does.
            floor = 2 * brightness[air].max() if looks_like_air and not is_complex else 0
            self._linear, self._rayleigh = self._noise_in(patches[brightness > floor], 0.12), in_air
        # Far beyond its edge, interpolation has lobes that the terms would bend to follow.
        clearest = self._rayleigh if self._linear is None else self._linear
        self.fitted &= clearest is not None and _above(clearest[0], _FAINTEST_FITTED)
        self._clearest = clearest

    def bears_out(self, terms: Array) -> bool:
        """A fit has followed anatomy unless what it passes is noise, and what it stops along the axes is gone."""
        assert self._clearest is not None
        (quiet, other), passed = self._clearest, passed_power(terms, *self.frequencies)
        band = self.fitted & (passed > 0.2) & (self._radius > np.average(self._radius, weights=passed) / 2)
        if not band.any() or np.median((other - quiet)[band]) > _MOST_UNEVEN:
            return False
        left = np.where((passed < 0.01) & self._inside, quiet - np.median(quiet[band] - np.log(passed[band])), np.nan)
        return all(np.isnan(axis).all() or np.nanmedian(axis) < np.log(0.025) for axis in (left[:, :3], left[:3]))

    def fit(self, free_terms: Sequence[int]) -> tuple[Array, float]:
        """Return the filter's terms, the others being zero, and the mean misfit."""
        free, values = [*free_terms, *range(TERMS, len(_LIMITS))], np.zeros(len(_LIMITS))
        start, least, most = _LIMITS.copy().T
        # From the widest filter that could fit, since too narrow a one would cost detail.
        start[2:4] = np.minimum(start[2:4] / [np.max(f * self.fitted) ** 1.5 for f in self.frequencies], 7)

        def errors(tried: Array) -> Array:
            values[free] = tried
            return self._errors(values)

        limits, scales = (least[free], most[free]), np.minimum(most[free] / 40, 1)
        best = optimize.least_squares(
            errors, start[free], bounds=limits, x_scale=scales, loss="soft_l1", f_scale=0.3, ftol=3e-3, max_nfev=25
        )
        values[free] = best.x
        return values[:TERMS], best.cost / len(best.fun)

    def _noise_in(self, patches: Array, share: float) -> Array | None:
        """Return the log power of the quietest share of the patches, and of the next, if they are much alike."""
        count = max(_FEWEST_PATCHES, int(share * len(patches)))
        if len(patches) < 2 * count:
            return None
        power = np.abs(fft.dctn(patches / np.abs(patches).max(), axes=(1, 2), norm="ortho")) ** 2
        # Each half of the coefficients ranks the patches that the other half is read from, or noise would read low.
        relative, odd = power / np.median(power, 0).clip(min=1e-20), np.indices(self.fitted.shape).sum(0) % 2 == 1
        orders = (np.argsort(relative[:, self.fitted & half].sum(1))[: 2 * count] for half in (odd, ~odd))
        by_odd, by_even = (power[order.reshape(2, count)].mean(1) for order in orders)
        quiet, other = np.log(np.where(odd, by_even, by_odd) + 1e-30)
        passed = self.fitted & _above(quiet, 0.08)
        return np.array([quiet, other]) if passed.any() and np.median((other - quiet)[passed]) < _MOST_UNEVEN else None

    def _errors(self, values: Array) -> Array:
        beyond, anatomy, exponent = values[TERMS:]
        power = passed_power(values, *self.frequencies) * self._inside
        with_anatomy = 1 + anatomy * (self._radius / (0.6 * np.average(self._radius, weights=power))) ** -exponent
        errors = [] if self._linear is None else [self._linear[0] - np.log(power * with_anatomy + beyond)]
        if self._rayleigh is not None:  # a magnitude's correlation in air is the square of the complex noise's
            correlation = self._to_lags @ power @ self._to_lags.T
            air = self._from_lags @ (correlation / correlation.max()) ** 2 @ self._from_lags.T * power.mean()
            errors.append(self._rayleigh[0] - np.log(air.clip(min=0) * (1 if errors else with_anatomy) + beyond))
        return np.concatenate([error[self.fitted] - error[self.fitted].mean() for error in errors])


def _above(log_power: Array, share: float) -> Mask:
    """Mark what has over this share of the power at low frequencies, though above those that anatomy fills."""
    return np.asarray(log_power > np.median([log_power[3:5, :4], log_power[:4, 3:5].T]) + np.log(share))
