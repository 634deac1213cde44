"""d' against sigma for a lesion in a CT scan."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import cast

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import Planes
from taskdenoise.ct.grain import is_oversampled
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.ct.masks import with_masks_mirrored
from taskdenoise.ct.projection import Filter
from taskdenoise.ct.simulation import Dose, SliceScan, slice_profile
from taskdenoise.denoisers.finish import finish
from taskdenoise.denoisers.interface import Denoiser, Scan, load_denoiser
from taskdenoise.denoisers.settings import FARTHEST_CT_REACH, MAX_SIGMA, MODELS, CtSettings
from taskdenoise.evaluation.ct_noise import LocalNoise, flat_patches, noise_of_residual, share_removed
from taskdenoise.evaluation.lesions import DEFAULT_CONTRAST_HU, Site, region
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.results import method_of
from taskdenoise.evaluation.sweep import Experiment, Key, centre_of, with_and_without

_MARGIN = 16  # what blur and the paper's networks see beyond the scored square
_SMALLEST_REGION = 128  # `fast` judges noise from far round, and would smooth a smaller square more than a slice
_NOISE_REGION = 192
_QUIETEST_HU = 1.0
_CLEANING = CtSettings(look="smooth")


class CtExperiment(Experiment):
    """Denoises small volumes round the site, of as many slices as the denoisers read."""

    has_sigma = True

    def __init__(
        self,
        scan: Scan,
        site: Site,
        options: EvaluationOptions,
        settings: CtSettings,
        denoisers: dict[str, Denoiser],
    ) -> None:
        planes, lesion, (index, *centre) = scan.planes, site.lesion, site.index
        self.site, self.pixel_mm, self.look = site, planes.pixel_mm, settings.look
        self.applied = method_of(settings.model), settings.sigma
        self._planes, self._settings, self._denoisers = planes, settings, denoisers
        top = MAX_SIGMA / 2 if lesion.kind == "calcification" else MAX_SIGMA
        self._sigmas = sorted({0.0, settings.sigma, *map(float, options.sigmas or np.linspace(0, top, 17))})
        self._scored = 8 * -(-(2 * site.radius + round(5 * self._sigmas[-1]) + 8) // 8)
        self._kept = self._scored + 2 * _MARGIN
        image, padding = (each[0] for each in _prepared(scan, range(index, index + 1)))
        if region(padding, centre, 2 * site.radius + 1).any():
            raise InputError(f'"{lesion.name}" lies on padding, outside the scanner\'s field of view. Move it inside.')
        # Coarse noise needs a wider region. A simulated dose has the grain of its pixels.
        grain = 1 + is_oversampled(image, planes.pixel_mm)
        self._size = max(self._kept, _SMALLEST_REGION * (grain if options.photons is None else 1))
        self.stages = list(dict.fromkeys([settings.model, *["redcnn"] * options.redcnn]))

        reach = max(FARTHEST_CT_REACH if (far := each.reach(planes)) is None else far for each in denoisers.values())
        nearby = _slices_near(index, reach, scan.count)
        self._middle = index - nearby.start
        given, cleaned = self._given_and_cleaned(scan, nearby, reach)
        self._anatomy = centre_of(cleaned, self._size)
        own = self._own_noise(given - cleaned, cleaned, grain)
        if options.photons is not None:
            dose = Dose(options.photons, cast(Filter, options.filter_name))
            projected = SliceScan(scan.slices[index], planes.pixel_mm)
            self._noise = replace(own, spectrum=projected.local_spectrum(dose, centre[0], centre[1], self._size))
        elif own.deviation < _QUIETEST_HU:
            raise InputError(f'The scan has almost no noise near "{lesion.name}". Set a dose in photons instead.')
        else:
            self._noise = own

        contrast = DEFAULT_CONTRAST_HU[lesion.kind] if lesion.contrast is None else lesion.contrast
        self._lesion = np.float32(contrast) * site.as_scanned(self._size, nearby, slice_profile(own.slice_correlation))
        self.background, self.lesion = (
            centre_of(images[self._middle], self._scored) for images in (self._anatomy, self._lesion)
        )
        noise = {"scan_noise": own.deviation, "simulated_noise": self._noise.deviation}
        self.facts = {**asdict(lesion), "contrast": contrast, **noise, "slice_correlation": own.slice_correlation}

    def _given_and_cleaned(self, scan: Scan, nearby: range, reach: int) -> tuple[Array, Array]:
        """Return a wide region of the nearby slices, and the same without its noise."""
        read = range(max(0, nearby.start - reach), min(scan.count, nearby.stop + reach))
        given = region(_prepared(scan, read)[0], self.site.index[1:], max(_NOISE_REGION, self._size + 2 * _MARGIN))
        wanted = range(nearby.start - read.start, nearby.stop - read.start)
        (analysis,) = self._denoisers["cleaner"].analyse([replace(scan, slices=given)], _CLEANING)
        pairs = zip(given[wanted], analysis.maps(wanted, _CLEANING), strict=True)
        return given[wanted], np.array([finish(image, maps, _CLEANING) for image, maps in pairs])

    def _own_noise(self, residual: Array, cleaned: Array, grain: int) -> LocalNoise:
        """The residual is less than the noise, most of all when coarse. Denoising known noise tells by how much."""
        nearest = self._planes.neighbours(self._middle, len(cleaned))
        chosen, everywhere = flat_patches(cleaned[nearest[:1]]), flat_patches(cleaned[nearest])
        first = noise_of_residual(residual[nearest], everywhere, cleaned.shape[-1], grain)
        trial = cleaned + first.draw(2, len(cleaned), np.random.default_rng(0))
        noisy = trial[:, self._middle]
        maps = self._denoisers["cleaner"].trials(trial, self._middle, self._planes, _CLEANING)
        share = share_removed(noisy - cleaned[self._middle], noisy - finish(noisy, maps, _CLEANING), chosen)
        return noise_of_residual(residual[nearest], everywhere, self._size, grain, share)

    def _volumes(self, count: int, rng: Generator) -> Array:
        return np.asarray(self._anatomy + self._noise.draw(count, len(self._anatomy), rng))

    def realise(self, stage: str, count: int, rng: Generator) -> dict[Key, Array]:
        volumes = with_and_without(self._volumes(count, rng), self._lesion)
        noisy = centre_of(volumes[:, self._middle], self._kept)
        images = {("none", 0.0): noisy} if stage == self.stages[0] else {}
        if MODELS[stage].takes_sigma:
            for sigma in self._sigmas:
                settings = replace(self._settings, model=stage, sigma=sigma)
                images[stage, sigma] = finish(noisy, {self.look: self._map(volumes, settings)}, settings)
        else:  # sigma blurs the map and strength then blends it, so each row needs both
            images[stage, 0.0] = np.stack([noisy, self._map(volumes, replace(self._settings, model=stage))], 1)
        return {key: values.reshape(count, 2, *values.shape[1:]).copy() for key, values in images.items()}

    def _map(self, volumes: Array, settings: CtSettings) -> Array:
        denoiser = self._denoisers[settings.model]
        seen = volumes if denoiser.reach(self._planes) != 0 else centre_of(volumes, self._kept)
        return centre_of(denoiser.trials(seen, self._middle, self._planes, settings)[self.look], self._kept)

    def variants(self, key: Key) -> dict[Key, Callable[[Array], Array]]:
        method = key[0]
        if method != "none" and MODELS[method].takes_sigma:
            return {key: partial(self._blurred_centre, 0.0)}
        name, step = ("blur", self._blurred_centre) if method == "none" else (method_of(method), self._finished)
        return {key: partial(step, 0.0), **{(name, sigma): partial(step, sigma) for sigma in self._sigmas}}

    def _finished(self, sigma: float, noisy_and_map: Array) -> Array:
        noisy, full = np.moveaxis(noisy_and_map, -3, 0)
        blurred = {self.look: self._blurred_centre(sigma, full)}
        return finish(centre_of(noisy, self._scored), blurred, replace(self._settings, sigma=0.0))

    def _blurred_centre(self, sigma: float, images: Array) -> Array:
        """The same as `blur`, but only for the pixels that are scored."""
        if not sigma:
            return centre_of(images, self._scored)
        rows = ndimage.gaussian_filter1d(np.eye(self._kept, dtype=np.float32), sigma, 0)[_MARGIN:-_MARGIN]
        return np.asarray(rows @ (images @ rows.T.copy()))

    def baseline(self, key: Key) -> Key:
        return "none", 0.0

    def example(self, sigma: float) -> tuple[Array, Array]:
        volume = self._volumes(1, np.random.default_rng(0)) + self._lesion
        noisy, settings = centre_of(volume[:, self._middle], self._kept), replace(self._settings, sigma=sigma)
        result = finish(noisy, {self.look: self._map(volume, settings)}, settings)
        return centre_of(noisy[0], self._scored), centre_of(result[0], self._scored)


def _slices_near(index: int, reach: int, count: int) -> range:
    return range(max(0, index - reach), min(count, index + reach + 1))


def _prepared(scan: Scan, indices: range) -> tuple[Array, Array]:
    """Return whole slices as a network sees them, and their padding."""
    images = scan.slices[indices.start : indices.stop].astype(np.float32)
    check_finite(images, scan.name)
    return with_masks_mirrored(images)


def ct_experiments(
    slices: Array, planes: Planes, sites: Sequence[Site], options: EvaluationOptions
) -> tuple[list[CtExperiment], dict[str, str]]:
    """Return an experiment for each site in [slice, row, column], and the hash of each model's weights."""
    settings = cast(CtSettings, options.settings or CtSettings())
    wanted = {"cleaner": CtSettings(device=settings.device)}
    wanted |= {"redcnn": CtSettings(model="redcnn", device=settings.device)} if options.redcnn else {}
    denoisers = {name: load_denoiser(each) for name, each in (wanted | {settings.model: settings}).items()}
    hashes = {name: denoisers[name].weights_sha256 for name in sorted(denoisers)}
    scan = Scan(slices, planes, "The volume")
    return [CtExperiment(scan, site, options, settings, denoisers) for site in sites], hashes
