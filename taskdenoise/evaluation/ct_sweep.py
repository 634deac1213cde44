"""d' against sigma for a lesion in a CT scan."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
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
from taskdenoise.ct.padding import find_padding, with_air_for_padding
from taskdenoise.ct.projection import Filter
from taskdenoise.ct.simulation import Dose, SliceScan
from taskdenoise.denoisers.ct import CtDenoiser
from taskdenoise.denoisers.interface import load_denoiser
from taskdenoise.denoisers.settings import MAX_SIGMA, CtSettings
from taskdenoise.evaluation.ct_noise import LocalNoise, flat_patches, noise_of_residual, share_removed
from taskdenoise.evaluation.lesions import DEFAULT_CONTRAST_HU, Site, region
from taskdenoise.evaluation.measures import Measures
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.sweep import Experiment, Key, centre_of, with_and_without

_MARGIN = 16  # what blur and the paper's networks see beyond the scored square
_SMALLEST_REGION = 128  # `fast` judges noise from far round, and would smooth a smaller square more than a slice
_NOISE_REGION = 192
_QUIETEST_HU = 1.0


class CtExperiment(Experiment):
    def __init__(
        self,
        slices: Array,
        planes: Planes,
        site: Site,
        options: EvaluationOptions,
        settings: CtSettings,
        denoisers: dict[str, CtDenoiser],
    ) -> None:
        self.site, self.pixel_mm, self._denoisers, self._model = site, planes.pixel_mm, denoisers, settings.model
        lesion, (index, *centre) = site.lesion, site.index
        top = MAX_SIGMA / 2 if lesion.kind == "calcification" else MAX_SIGMA
        self._sigmas = sorted({0.0, *map(float, options.sigmas or np.linspace(0, top, 17))})
        self._scored = 8 * -(-(2 * site.radius + round(5 * self._sigmas[-1]) + 8) // 8)
        self._kept = self._scored + 2 * _MARGIN
        # The scan's grain decides how `fast` sees it. A simulated dose has the grain of its pixels.
        self._coarse_scan = is_oversampled(self._without_padding(slices, [index])[0], planes.pixel_mm)
        self._coarse_noise = self._coarse_scan and options.photons is None
        self._size = max(self._kept, _SMALLEST_REGION * (1 + self._coarse_noise))
        self.stages = list(dict.fromkeys([settings.model, *["redcnn"] * options.redcnn]))

        nearby = planes.neighbours(index, len(slices))
        padding = find_padding(slices[index])
        if region(padding, centre, 2 * site.radius + 1).any():
            raise InputError(f'"{lesion.name}" lies on padding, outside the scanner\'s field of view. Move it inside.')
        stacks = np.array([self._near(slices, planes.neighbours(k, len(slices))) for k in nearby])
        cleaned = denoisers["cleaner"].denoise_stacks(stacks, oversampled=self._coarse_scan)
        self._single, self._anatomy = nearby[1] == index, centre_of(cleaned, self._size)
        own = self._own_noise(stacks[:, 0] - cleaned, cleaned)
        if options.photons is not None:
            dose = Dose(options.photons, cast(Filter, options.filter_name))
            self._noise = LocalNoise(
                SliceScan(slices[index], planes.pixel_mm).local_spectrum(dose, centre[0], centre[1], self._size)
            )
        elif own.deviation < _QUIETEST_HU:
            raise InputError(f'The scan has almost no noise near "{lesion.name}". Set a dose in photons instead.')
        else:
            self._noise = own

        contrast = DEFAULT_CONTRAST_HU[lesion.kind] if lesion.contrast is None else lesion.contrast
        self._lesion = np.float32(contrast) * site.shape(self._size, nearby)
        self.background, self.lesion = (centre_of(images[0], self._scored) for images in (self._anatomy, self._lesion))
        noise = {"scan_noise": own.deviation, "simulated_noise": self._noise.deviation}
        self.facts = {**asdict(lesion), "contrast": contrast, **noise}

    @staticmethod
    def _without_padding(slices: Array, indices: list[int]) -> Array:
        images = slices[indices].astype(np.float32)
        check_finite(images, "The volume")
        return with_air_for_padding(images)[0]

    def _near(self, slices: Array, indices: list[int]) -> Array:
        size = max(_NOISE_REGION, self._size + 2 * _MARGIN)
        return region(self._without_padding(slices, indices), self.site.index[1:], size)

    def _own_noise(self, residual: Array, cleaned: Array) -> LocalNoise:
        """The residual is less than the noise, most of all when coarse. Denoising known noise tells by how much."""
        chosen, size = flat_patches(cleaned[:1]), cleaned.shape[-1]
        everywhere, grain = flat_patches(cleaned), 1 + self._coarse_scan
        trial = self._stacks(cleaned, noise_of_residual(residual, everywhere, size, grain), 2, np.random.default_rng(0))
        removed = trial[:, 0] - self._denoisers["cleaner"].denoise_stacks(trial, oversampled=self._coarse_scan)
        share = share_removed(trial[:, 0] - cleaned[0], removed, chosen)
        return noise_of_residual(residual, everywhere, self._size, grain, share)

    def _stacks(self, anatomy: Array, noise: LocalNoise, count: int, rng: Generator) -> Array:
        return np.asarray(anatomy + noise.draw(count, rng)[:, [0, 0, 0] if self._single else [0, 1, 2]])

    def realise(self, stage: str, count: int, rng: Generator) -> dict[Key, Array]:
        return self.denoised(stage, self._stacks(self._anatomy, self._noise, count, rng))

    def denoised(self, stage: str, absent: Array) -> dict[Key, Array]:
        stacks = with_and_without(absent, self._lesion)
        images = {("none", 0.0): centre_of(stacks[:, 0], self._kept)} if stage == self.stages[0] else {}
        for sigma in self._sigmas if stage == "scnn" else [0.0]:
            images[stage, sigma] = self._denoise(stage, stacks, sigma)
        return {key: values.reshape(len(absent), 2, *values.shape[1:]).copy() for key, values in images.items()}

    def _denoise(self, model: str, stacks: Array, sigma: float) -> Array:
        seen = stacks if model == "fast" else centre_of(stacks, self._kept)
        return centre_of(self._denoisers[model].denoise_stacks(seen, sigma, oversampled=self._coarse_noise), self._kept)

    def variants(self, key: Key) -> dict[Key, Callable[[Array], Array]]:
        name = {"none": "blur", "redcnn": "redcnn+blur", "fast": "fast"}.get(key[0])
        steps = {(name, sigma): partial(self._blurred_centre, sigma) for sigma in self._sigmas} if name else {}
        return {key: partial(self._blurred_centre, 0.0), **steps}

    def _blurred_centre(self, sigma: float, images: Array) -> Array:
        """The same as `blur`, but only for the pixels that are scored."""
        if not sigma:
            return centre_of(images, self._scored)
        rows = ndimage.gaussian_filter1d(np.eye(self._kept, dtype=np.float32), sigma, 0)[_MARGIN:-_MARGIN]
        return np.asarray(rows @ (images @ rows.T.copy()))

    def baseline(self, key: Key) -> Key:
        return "none", 0.0

    def conclude(self, measures: dict[Key, Measures]) -> tuple[float | None, str]:
        method = "redcnn+blur" if self._model == "redcnn" else self._model
        best = max(self._sigmas, key=lambda sigma: measures[method, sigma].estimate.value)
        peak, plain = measures[method, best].estimate, measures["none", 0.0].estimate
        verdict = f"Best sigma {best:g}: d' {peak.value:.2f}, against {plain.value:.2f} with no denoising."
        if best and (peak - measures[method, 0.0].estimate).interval().low <= 0:
            verdict += " The difference from sigma 0 is within the noise."
        blurred = max((measures["blur", sigma].estimate for sigma in self._sigmas), key=lambda found: found.value)
        gain = (peak - plain).interval()
        if gain.low <= 0 <= gain.high:
            verdict += " The difference from no denoising is within the noise."
        elif gain.low > 0 and (peak - blurred).interval().low <= 0:
            verdict += f" Plain blur does as well ({blurred.value:.2f})."
        return best, verdict

    def example(self, sigma: float) -> tuple[Array, Array]:
        stack = self._stacks(self._anatomy, self._noise, 1, np.random.default_rng(0)) + self._lesion
        inner = sigma if self._model == "scnn" else 0.0
        result = self._denoise(self._model, stack, inner)[0]
        return centre_of(stack[0, 0], self._scored), self._blurred_centre(sigma - inner, result)


def ct_experiments(
    slices: Array, planes: Planes, sites: Sequence[Site], options: EvaluationOptions
) -> tuple[list[CtExperiment], dict[str, str]]:
    """Return an experiment for each site in [slice, row, column], and the hash of each model's weights."""
    settings = cast(CtSettings, options.settings or CtSettings())
    wanted = {"cleaner": CtSettings(device=settings.device)}
    wanted |= {"redcnn": CtSettings(model="redcnn", device=settings.device)} if options.redcnn else {}
    denoisers = {
        name: cast(CtDenoiser, load_denoiser(each)) for name, each in (wanted | {settings.model: settings}).items()
    }
    hashes = {name: denoisers[name].runner.weights_sha256 for name in sorted(denoisers)}
    return [CtExperiment(slices, planes, site, options, settings, denoisers) for site in sites], hashes
