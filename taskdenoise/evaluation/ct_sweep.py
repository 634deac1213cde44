"""A place in a CT scan, where d' is measured against sigma."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.core.errors import InputError
from taskdenoise.ct.grain import is_oversampled
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.ct.masks import with_masks_mirrored
from taskdenoise.ct.projection import Filter
from taskdenoise.ct.simulation import Dose, SliceScan, slice_profile
from taskdenoise.denoisers.finish import finish
from taskdenoise.denoisers.interface import Denoiser, Scan, load_denoiser
from taskdenoise.denoisers.settings import FARTHEST_CT_REACH, MAX_SIGMA, CtSettings
from taskdenoise.evaluation.ct_noise import REGION, MeasuredNoise, measure_noise, slices_measured
from taskdenoise.evaluation.lesions import DEFAULT_CONTRAST_HU, Lesion, Site, region
from taskdenoise.evaluation.local_noise import LocalNoise
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.originals import check_noise_is_original
from taskdenoise.evaluation.peers import peer_of
from taskdenoise.evaluation.place import Key, Place, Run
from taskdenoise.evaluation.results import method_of
from taskdenoise.evaluation.streaks import spread_over_noise

_CLEANED_REGION = 128  # `fast` judges noise from far round, and would smooth a smaller square more than a slice
_QUIETEST_HU = 1.0
_THICK_MM = 3.0
_PROJECTED_GRID, _PROJECTED_ERROR = 256, 0.06
_CLEANING = CtSettings(look="smooth")


@dataclass(frozen=True)
class CtPlaces:
    """What the places of one scan share."""

    scan: Scan
    options: EvaluationOptions

    @property
    def settings(self) -> CtSettings:
        return cast(CtSettings, self.options.settings or CtSettings())

    @cached_property
    def denoisers(self) -> dict[str, Denoiser]:
        device = self.settings.device
        wanted = {"cleaner": CtSettings(device=device)}
        wanted |= {"redcnn": CtSettings(model="redcnn", device=device)} if self.options.redcnn else {}
        wanted[self.settings.model] = self.settings
        loaded = {each.key("load"): each for each in wanted.values()}
        denoisers = {key: load_denoiser(each) for key, each in loaded.items()}
        return {name: denoisers[each.key("load")] for name, each in wanted.items()}

    @property
    def hashes(self) -> dict[str, str]:
        return {name: self.denoisers[name].weights_sha256 for name in sorted(self.denoisers)}

    def at(self, site: Site) -> "CtPlace":
        return CtPlace(self, site)


class CtPlace(Place):
    has_sigma = True

    def __init__(self, shared: CtPlaces, site: Site) -> None:
        self._scan, self._options, self._settings = shared.scan, shared.options, shared.settings
        self._denoisers, planes, options = shared.denoisers, shared.scan.planes, shared.options
        self._index, *self._centre = site.index
        self.method, self.look = method_of(self._settings.model), self._settings.look
        reaches = (each.reach(planes) for each in self._denoisers.values())
        self._reach = max(FARTHEST_CT_REACH if reach is None else reach for reach in reaches)
        self.nearby = self._slices_within(self._reach)
        self.middle = self._index - self.nearby.start
        self.check(site)
        # Coarse noise needs wider regions. A simulated dose has the grain of its pixels.
        self._own_grain = 1 + is_oversampled(self._prepared(self._slices_within(0))[0][0], planes.pixel_mm)
        self.grain = self._own_grain if options.photons is None else 1

        measured, self.tissue = self._measured()
        own = measured.noise if measured else LocalNoise(np.zeros((1, 1)))
        correlation = own.overall_slice_correlation if measured else 0.0
        if options.photons is not None:
            dose = Dose(options.photons, cast(Filter, options.filter_name))
            projected = SliceScan(self._scan.slices[self._index], planes.pixel_mm)
            spectrum = projected.local_spectrum(dose, self._centre[0], self._centre[1], _PROJECTED_GRID)
            self.noise = LocalNoise(spectrum, correlation, _PROJECTED_ERROR)
        else:
            if measured and not options.assume_original:
                check_noise_is_original(measured, planes.pixel_mm, site.lesion.name)
            if own.deviation < _QUIETEST_HU:
                raise InputError(
                    f'The scan has almost no noise near "{site.lesion.name}", or too little tissue to measure it in. '
                    "Move it, or set a dose in photons instead."
                )
            self.noise = own
        self._differences = measured.slice_differences if measured and options.photons is None else np.empty(0, "f4")
        self.profile = slice_profile(correlation)
        self.facts = {"scan_noise": own.deviation, "simulated_noise": self.noise.deviation}
        self.facts |= {"slice_correlation": correlation, "noise_area_cm2": measured.area_cm2 if measured else 0.0}
        few = self._slices_within(1)
        sample = partial(self._scan.slices.__getitem__, slice(few.start, few.stop))
        self.peers = {name: peer_of(name, each, sample, planes.spacing_mm) for name, each in options.compared.items()}

    def facts_of(self, lesion: Array) -> dict[str, Any]:
        if not len(self._differences):
            return self.facts
        return self.facts | {"spread_over_noise": spread_over_noise(self._differences, lesion, self.noise)}

    def _slices_within(self, reach: int) -> range:
        return range(max(0, self._index - reach), min(self._scan.count, self._index + reach + 1))

    def _prepared(self, indices: range) -> tuple[Floats, Mask]:
        """Return whole slices as a network sees them, and their padding."""
        images = self._scan.slices[indices.start : indices.stop].astype(np.float32)
        check_finite(images, self._scan.name)
        return with_masks_mirrored(images)

    def _cleaned(self, scan: Scan, wanted: range) -> Floats:
        (analysis,) = self._denoisers["cleaner"].analyse([scan], _CLEANING)
        pairs = zip(scan.slices[wanted], analysis.maps(wanted, _CLEANING), strict=True)
        return np.array([finish(image, maps, _CLEANING) for image, maps in pairs])

    def _measured(self) -> tuple[MeasuredNoise | None, float]:
        """Return the scan's noise, and its value at the voxel."""
        planes, size = self._scan.planes, REGION * self._own_grain
        read = self._slices_within(slices_measured(planes))
        whole, padding = self._prepared(read)
        given, middle = region(whole, self._centre, size), self._index - read.start
        # A mirror image holds the same noise again, and is even about its axis, where it has twice the power.
        is_mirrored = np.pad(padding, [(0, 0), (size, size), (size, size)], constant_values=True)
        is_mirrored = region(is_mirrored, np.add(self._centre, size).tolist(), size)
        as_thick = replace(planes, slice_mm=max(planes.slice_mm, _THICK_MM))  # quicker, and enough to find edges
        cleaned = self._cleaned(replace(self._scan, slices=given, planes=as_thick), range(len(given)))
        tissue = float(np.median(region(cleaned[middle], [size // 2] * 2, 5)))
        return measure_noise(given, cleaned, is_mirrored, middle, planes, self._own_grain), tissue

    def check(self, site: Site) -> None:
        if region(self._prepared(self._slices_within(0))[1], self._centre, 2 * site.radius + 1).any():
            name = site.lesion.name
            raise InputError(f'"{name}" lies on padding, outside the scanner\'s field of view. Move it inside.')

    def contrast(self, lesion: Lesion) -> float:
        if lesion.contrast is None and lesion.contrast_in_noise is not None:
            return lesion.contrast_in_noise * self.noise.deviation
        return DEFAULT_CONTRAST_HU[lesion.kind] if lesion.contrast is None else lesion.contrast

    def listed_runs(self, lesion: Lesion) -> list[Run]:
        top = MAX_SIGMA / 2 if lesion.kind == "calcification" else MAX_SIGMA
        sigmas = sorted({0.0, self._settings.sigma, *map(float, self._options.sigmas or np.linspace(0, top, 17))})
        controls = ["redcnn"] * (self._options.redcnn and self._settings.model != "redcnn")
        return [Run(is_listed=True, sigmas=tuple(sigmas), control=control) for control in ("", *controls)]

    def anatomy(self, size: int) -> Floats:
        read, wide = self._slices_within(2 * self._reach), max(_CLEANED_REGION * self._own_grain, size + 32)
        given = region(self._prepared(read)[0], self._centre, wide)
        wanted = range(self.nearby.start - read.start, self.nearby.stop - read.start)
        return region(self._cleaned(replace(self._scan, slices=given), wanted), [wide // 2] * 2, size)

    def scanned(self, clean: Floats, factor: float, rng: Generator) -> tuple[Array, Floats]:
        noise = self.noise.draw(clean.shape[1], clean.shape[-1], rng)
        return clean + np.float32(factor) * noise, noise[self.middle]

    def key(self, method: str, factor: float) -> Key:
        return method, self._settings.sigma if method == self.method else 0.0

    def denoised(self, volumes: Array, run: Run, rng: Generator) -> dict[Key, Array]:
        """Return the map of the look, once for each sigma that the network is told."""
        model = run.control or self._settings.model
        each = (replace(self._settings, model=model, sigma=sigma) for sigma in run.sigmas or [self._settings.sigma])
        told = {settings.network_sigma: settings for settings in each}
        trials = partial(self._denoisers[model].trials, volumes, self.middle, self._scan.planes)
        return {(model, sigma): trials(settings)[self.look] for sigma, settings in told.items()}

    def finished(self, tiles: Mapping[Key, Array], run: Run) -> dict[Key, Callable[[], Array]]:
        model, noisy = run.control or self._settings.model, tiles["none", 0.0]

        def result(sigma: float) -> Array:
            told = replace(self._settings, model=model, sigma=sigma).network_sigma
            maps = {self.look: _blurred(tiles[model, told], sigma - told)}
            return finish(noisy, maps, replace(self._settings, sigma=0.0))

        makers = super().finished({key: tiles[key] for key in tiles if key[0] != model}, run)
        makers |= {(method_of(model), sigma): partial(result, sigma) for sigma in run.sigmas or [self._settings.sigma]}
        if model == "redcnn" and run.sigmas:
            makers[model, 0.0] = partial(result, 0.0)
        if run.control:
            return {key: maker for key, maker in makers.items() if key[0] != "none"}
        return makers | {("blur", sigma): partial(_blurred, noisy, sigma) for sigma in run.sigmas}


def _blurred(tiles: Array, sigma: float) -> Array:
    """A tile's anatomy goes on at its opposite side."""
    if not sigma:
        return tiles
    rows = ndimage.gaussian_filter1d(np.eye(tiles.shape[-1], dtype=np.float32), sigma, 0, mode="wrap")
    return np.asarray(rows @ (tiles @ rows))
