"""A place in an MR scan, where d' is measured against the noise level."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import cast

import numpy as np
from numpy.random import Generator

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.core.errors import InputError
from taskdenoise.ct.simulation import slice_profile
from taskdenoise.denoisers.finish import finish
from taskdenoise.denoisers.interface import Scan, load_denoiser
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.denoisers.snacdl import SnacAnalysis, SnacDenoiser
from taskdenoise.evaluation.lesions import DEFAULT_CONTRAST_IN_NOISE, Lesion, Site, region
from taskdenoise.evaluation.local_noise import MOST_CORRELATION, LocalNoise
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.originals import check_mr_is_original
from taskdenoise.evaluation.peers import peer_of
from taskdenoise.evaluation.place import Key, Place, Run
from taskdenoise.mri.filtering import between_bands
from taskdenoise.mri.noise_model import BANDS

_LEAST_ERROR = 0.12  # in the noise's power
_OTHER_WEIGHTS = {"mri-noise": "NoiseWeightsSha256", "mri-thin": "ThinWeightsSha256"}


class _Model:
    """All that the evaluation asks of the MRI denoiser and of its noise estimate."""

    def __init__(self, scan: Scan, settings: MriSettings) -> None:
        denoiser = cast(SnacDenoiser, load_denoiser(settings))
        self._analysis = cast(SnacAnalysis, next(denoiser.analyse([scan], replace(settings, whiten=True))))
        self._settings, self._scan = settings, self._analysis.scan
        self.has_phase, self.reach = bool(self._scan.has_phase), self._analysis.reach
        self.floor, found = self._scan.noise.floor, self._analysis.found(settings)
        self.cleaned = lru_cache(maxsize=2)(self._cleaned)  # a place asks twice, and so does each lesion there
        self.hashes = {settings.model: denoiser.weights_sha256}
        self.hashes |= {name: str(found[key]) for name, key in _OTHER_WEIGHTS.items() if key in found}

    def noise_at(self, index: int, row: int, column: int) -> LocalNoise:
        noise = self._scan.noise
        level = float(np.broadcast_to(noise.level[index], self._scan.shape[1:])[row, column])
        bands = between_bands(BANDS, 65)[np.r_[:65, 63:0:-1]]  # as an FFT of 128 has them
        spectrum = bands @ noise.spectrum @ bands.T
        correlation, error = min(noise.slice_correlation, MOST_CORRELATION), max(2 * noise.doubt, _LEAST_ERROR)
        return LocalNoise(level**2 * spectrum / spectrum.mean(), correlation, error)

    def masked(self, index: int) -> Array:
        return np.broadcast_to(self._scan.noise.mask[index], self._scan.shape[1:])

    def unwhitened_noise_ratio(self, index: int, row: int, column: int) -> float | None:
        return self._scan.unwhitened_noise_ratio(index, row, column)

    def told_share(self, seen_ratio: float) -> float:
        """The noise that the denoiser is told of, over the scan's. A level that the user gives is for what they see."""
        seen = (self._scan.noise.typical or 1) * (seen_ratio if self._settings.noise_level else 1)
        return self._analysis.noise_model(self._settings).typical / seen

    def given(self, indices: range) -> Array:
        return np.array([self._scan.shown(index) for index in indices])

    def _cleaned(self, indices: range) -> Array:
        return np.array([maps["smooth"] for maps in self._analysis.maps(indices, MriSettings())])

    def denoised(self, volumes: Array, index: int, level: float) -> Array:
        """Return the chosen look of one slice of each [n, slice, y, x], which hold the scan's kind of noise."""
        return self._analysis.trials(volumes, index, level, self._settings.look)


@dataclass(frozen=True)
class MriPlaces:
    """What the places of one scan share."""

    scan: Scan
    options: EvaluationOptions

    @property
    def settings(self) -> MriSettings:
        return cast(MriSettings, self.options.settings or MriSettings())

    @cached_property
    def model(self) -> _Model:
        return _Model(self.scan, self.settings)

    @property
    def hashes(self) -> dict[str, str]:
        return self.model.hashes

    def at(self, site: Site) -> "MriPlace":
        return MriPlace(self, site)


class MriPlace(Place):
    """The anatomy has no phase of its own, and observers see magnitudes."""

    smallest_tile = 40  # its network costs ten times CT's for each pixel

    def __init__(self, shared: MriPlaces, site: Site) -> None:
        self._model, self._settings, self._factors = shared.model, shared.settings, shared.options.noise_factors
        (self._index, *self._centre), model, self.look = site.index, shared.model, shared.settings.look
        self.nearby = range(max(0, self._index - model.reach), min(shared.scan.count, self._index + model.reach + 1))
        self.middle, self.noise = self._index - self.nearby.start, model.noise_at(*site.index)
        self._masked = model.masked(self._index)
        self.check(site)
        self.profile = slice_profile(self.noise.overall_slice_correlation)
        self._penalty = model.unwhitened_noise_ratio(*site.index)
        self._unwhitened = f"{self._settings.model}-unwhitened"
        self.method = self._unwhitened if self._penalty and not self._settings.whiten else self._settings.model
        self._told = self.noise.deviation * model.told_share(1 if self._settings.whiten else self._penalty or 1)
        cleaned = model.cleaned(range(self._index, self._index + 1))[0]
        self.tissue = float(np.median(self.shown(region(cleaned, self._centre, 5))))
        self.facts = {"scan_noise": self.noise.deviation, "slice_correlation": self.noise.overall_slice_correlation}
        few = range(max(0, self._index - 1), min(shared.scan.count, self._index + 2))
        if not (shared.options.assume_original or shared.scan.has_coils):
            check_mr_is_original(shared.scan.slices[few.start : few.stop])
        spacing_mm, compared = shared.scan.planes.spacing_mm, shared.options.compared.items()
        self.peers = {name: peer_of(name, each, lambda: model.given(few), spacing_mm) for name, each in compared}

    def check(self, site: Site) -> None:
        if not self.noise.deviation or region(self._masked, self._centre, 2 * site.radius + 1).mean() > 0.25:
            raise InputError(f'The scan is masked or has no noise at "{site.lesion.name}". Move it.')

    def contrast(self, lesion: Lesion) -> float:
        given = lesion.contrast_in_noise
        in_noise = DEFAULT_CONTRAST_IN_NOISE[lesion.kind] if given is None else given
        return in_noise * self.noise.deviation if lesion.contrast is None else lesion.contrast

    def listed_runs(self, lesion: Lesion) -> list[Run]:
        factors = sorted(set(map(float, self._factors)), key=lambda factor: abs(factor - 1))
        others = {self._settings.model, self._unwhitened} - {self.method} if self._penalty else set()
        first, *rest = (Run(factor, is_listed=True, control=each) for each in ("", *others) for factor in factors)
        return [first, *(replace(run, is_brief=True) for run in rest)]

    def anatomy(self, size: int) -> Floats:
        return np.asarray(self.shown(region(self._model.cleaned(self.nearby), self._centre, size)), np.float32)

    def _drawn(self, like: Array, rng: Generator) -> Array:
        real, imaginary = (self.noise.draw(like.shape[1], like.shape[-1], rng) for _ in range(2))
        return np.asarray(real + 1j * imaginary)

    def scanned(self, clean: Floats, factor: float, rng: Generator) -> tuple[Array, Floats]:
        noise, floor = self._drawn(clean, rng), self._model.floor
        drawn = noise[self.middle].real
        if not (self._model.has_phase or floor):
            return clean + np.float32(factor) * noise.real, drawn
        volumes = clean.clip(min=0) + np.float32(factor) * noise  # a magnitude stops at zero
        if self._model.has_phase:
            return volumes, drawn
        power, others, level = np.abs(volumes) ** 2, floor**2 - 1, self.noise.deviation
        if others:  # the further coils of a root sum of squares add a chi-squared term, with this mean and spread
            spread = math.sqrt(max(others, 0)) * self.noise.draw(clean.shape[1], clean.shape[-1], rng)
            power += np.float32(2 * factor**2 * level) * (np.float32(others * level) + spread)
        return np.sqrt(power.clip(min=0)), drawn

    def key(self, method: str, factor: float) -> Key:
        return method, self.noise.deviation * factor

    def denoised(self, volumes: Array, run: Run, rng: Generator) -> dict[Key, Array]:
        method, ratio = run.control or self.method, 1.0
        if self._penalty and method == self._unwhitened:
            ratio = self._penalty  # what an unwhitened combination adds is independent of the whitened one's noise
            volumes = volumes + np.float32(run.factor * np.sqrt(max(0, ratio**2 - 1))) * self._drawn(volumes, rng)
        full = self._model.denoised(volumes, self.middle, self._told * run.factor * ratio)
        return {self.key(method, run.factor): finish(volumes[:, self.middle], {self.look: full}, self._settings)}
