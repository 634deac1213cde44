"""d' against the noise level for a lesion in an MR scan."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import cast

import numpy as np
from numpy.random import Generator

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import nearest_slices
from taskdenoise.denoisers.finish import finish
from taskdenoise.denoisers.interface import Scan, load_denoiser
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.denoisers.snacdl import SnacAnalysis, SnacDenoiser
from taskdenoise.evaluation.lesions import DEFAULT_CONTRAST_IN_NOISE, Site, region
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.sweep import Experiment, Key, centre_of, with_and_without
from taskdenoise.mri.phase import without_phase_ramp
from taskdenoise.mri.simulation import complex_noise

_MARGIN = 12


class MriExperiment(Experiment):
    """Works on the acquired matrix, with white noise. Observers see magnitudes, filtered as the scan was."""

    has_sigma = False

    def __init__(self, analysis: SnacAnalysis, site: Site, options: EvaluationOptions, settings: MriSettings) -> None:
        self.site, self.look, self._analysis, self._settings = site, settings.look, analysis, settings
        scan = analysis.scan
        lesion, (index, row, column) = site.lesion, site.index
        own, self._filtering = scan[index], scan.noise.filtering
        shading = float(abs(np.broadcast_to(own.shading, own.image.shape)[row, column]))
        level = scan.unit(scan.noise_level) * shading * self._filtering.noise_passed
        if not level or np.mean(region(own.image, (row, column), 2 * site.radius + 1) == 0) > 0.25:
            raise InputError(f'The scan is masked or has no noise at "{lesion.name}". Move it.')
        nearby = nearest_slices(index, scan.shape[0], scan.noise.neighbour_step)
        nearby = nearby if nearby[1] != index else [index]
        shares = np.divide(self._filtering.acquired, scan.shape[1:])
        size = 8 * -(-(round(2 * site.radius * shares.max()) + 16 + 2 * _MARGIN) // 8)
        self._scored, self.pixel_mm = size - 2 * _MARGIN, float(np.sqrt(np.prod(site.spacing_mm[1:] / shares)))

        def acquired(images: Array) -> Array:
            return region(self._filtering.undo(images), np.rint((row, column) * shares).astype(int).tolist(), size)

        clean = np.array([next(analysis.maps(range(k, k + 1), MriSettings()))["smooth"] for k in nearby])
        anatomy = acquired(scan.as_denoised(clean))
        if scan.has_phase:
            anatomy[0] = without_phase_ramp(anatomy[0])[0]
        in_noise = (
            DEFAULT_CONTRAST_IN_NOISE[lesion.kind] if lesion.contrast_in_noise is None else lesion.contrast_in_noise
        )
        contrast = in_noise * level if lesion.contrast is None else lesion.contrast
        placed = np.zeros((len(nearby), *scan.shape[1:]), np.float32)
        rows, columns = region(np.indices(scan.shape[1:]), (row, column), 2 * site.radius + 1)
        placed[:, rows, columns] = contrast * site.shape(2 * site.radius + 1, nearby)
        change = np.maximum(acquired(placed), -np.abs(anatomy))  # a magnitude stops at zero
        self._anatomy, self._lesion = anatomy, (change * np.exp(1j * np.angle(anatomy))).astype(np.complex64)
        self.background, self.lesion = (
            centre_of(self._filtering.apply(images[0]), self._scored) for images in (np.abs(anatomy), change)
        )
        # A stage for each level. The nearest to the scan's own comes first, since the verdict rests on it.
        factors = sorted(options.noise_factors, key=lambda factor: abs(factor - 1))
        self._own_level, self._levels = level, {str(float(factor)): level * factor for factor in factors}
        self.stages = list(self._levels)
        self._penalty = scan.unwhitened_noise_ratio(index, row, column)
        self._unwhitened = f"{settings.model}-unwhitened"
        is_unwhitened = bool(self._penalty and not settings.whiten)
        self.applied = self._unwhitened if is_unwhitened else settings.model, self._levels[self.stages[0]]
        # The noise is the scan's, whatever the denoiser is told. A level that the user gives is for what they see.
        seen = scan.noise_level * ((self._penalty or 1) if is_unwhitened and settings.noise_level else 1)
        self._told_share = analysis.noise_level(settings) / seen
        self.facts = {**asdict(lesion), "contrast": contrast, "scan_noise": level}

    def realise(self, stage: str, count: int, rng: Generator) -> dict[Key, Array]:
        noise, extra = complex_noise((2, count, *self._anatomy.shape), rng)
        images, level = {}, self._levels[stage]
        images["none", level], images[self._settings.model, level] = self._noisy_and_denoised(noise, level)
        if self._penalty:  # what an unwhitened combination adds is independent of the whitened one's noise
            worse = (noise + np.float32(np.sqrt(self._penalty**2 - 1)) * extra) / np.float32(self._penalty)
            images[self._unwhitened, level] = self._noisy_and_denoised(worse, level * self._penalty)[1]
        return images

    def _noisy_and_denoised(self, noise: Array, level: float) -> tuple[Array, Array]:
        unit = np.float32(level / self._filtering.noise_passed)
        volumes = self._filtering.apply(with_and_without(self._anatomy + unit * noise, self._lesion))
        volumes = volumes if self._analysis.scan.has_phase else np.abs(volumes)
        full = self._analysis.trials(volumes, float(unit) * self._told_share, self.look)
        result = finish(volumes[:, 0], {self.look: full}, self._settings)
        shape = (len(noise), 2, *noise.shape[-2:])
        return np.abs(volumes[:, 0]).reshape(shape), np.abs(result).reshape(shape)

    def variants(self, key: Key) -> dict[Key, Callable[[Array], Array]]:
        return {key: partial(centre_of, size=self._scored)}

    def baseline(self, key: Key) -> Key:
        return "none", key[1]

    def example(self, sigma: float) -> tuple[Array, Array]:
        worse = (self._penalty or 1) if self.applied[0] == self._unwhitened else 1
        noise = complex_noise((1, *self._anatomy.shape), np.random.default_rng(0))
        noisy, denoised = self._noisy_and_denoised(noise, self._own_level * worse)
        return noisy[0, 0], denoised[0, 0]


def mri_experiments(
    scan: Scan, sites: Sequence[Site], options: EvaluationOptions
) -> tuple[list[MriExperiment], dict[str, str]]:
    settings = cast(MriSettings, options.settings or MriSettings())
    denoiser = cast(SnacDenoiser, load_denoiser(settings))
    (analysis,) = denoiser.analyse([scan], replace(settings, whiten=True))
    hashes = {settings.model: denoiser.weights_sha256, "mri-noise": str(analysis.found(settings)["NoiseWeightsSha256"])}
    return [MriExperiment(analysis, site, options, settings) for site in sites], hashes
