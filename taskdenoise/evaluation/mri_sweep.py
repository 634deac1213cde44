"""d' against the noise level for a lesion in an MR scan."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import cast

import numpy as np
from numpy.random import Generator

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import nearest_slices
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.denoisers.snacdl import SnacDenoiser
from taskdenoise.evaluation.lesions import DEFAULT_CONTRAST_IN_NOISE, Site, region
from taskdenoise.evaluation.measures import Measures
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.sweep import Experiment, Key, centre_of, with_and_without
from taskdenoise.mri.denoise import denoise_slice, denoise_stacks
from taskdenoise.mri.phase import without_phase_ramp
from taskdenoise.mri.rician import stabilise
from taskdenoise.mri.scan import MriScan
from taskdenoise.mri.simulation import complex_noise

_MARGIN = 12


class MriExperiment(Experiment):
    """Works on the acquired matrix, with white noise. Observers see magnitudes, filtered as the scan was."""

    def __init__(self, scan: MriScan, site: Site, options: EvaluationOptions, denoiser: SnacDenoiser) -> None:
        self.site, self._denoiser, self._has_phase = site, denoiser, scan.has_phase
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

        clean = np.array([denoise_slice(denoiser.runner, scan, k, scan.unit(scan.noise_level)) for k in nearby])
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
        self.facts = {**asdict(lesion), "contrast": contrast, "scan_noise": level}

    def realise(self, stage: str, count: int, rng: Generator) -> dict[Key, Array]:
        noise, extra = complex_noise((2, count, *self._anatomy.shape), rng)
        images, level = {}, self._levels[stage]
        images["none", level], images["snacdl", level] = self._noisy_and_denoised(noise, level)
        if self._penalty:  # what an unwhitened combination adds is independent of the whitened one's noise
            worse = (noise + np.float32(np.sqrt(self._penalty**2 - 1)) * extra) / np.float32(self._penalty)
            images["snacdl-unwhitened", level] = self._noisy_and_denoised(worse, level * self._penalty)[1]
        return images

    def _noisy_and_denoised(self, noise: Array, level: float) -> tuple[Array, Array]:
        unit = np.float32(level / self._filtering.noise_passed)
        stacks = with_and_without(self._anatomy / unit + noise, self._lesion / unit)
        result = denoise_stacks(self._denoiser.runner, stacks if self._has_phase else stabilise(np.abs(stacks)))
        shape = (len(noise), 2, *noise.shape[-2:])
        noisy, result = self._filtering.apply(stacks[:, 0]), self._filtering.apply(result)
        result = np.abs(result) if self._has_phase else result.clip(min=0)
        return np.abs(noisy).reshape(shape) * unit, result.reshape(shape) * unit

    def variants(self, key: Key) -> dict[Key, Callable[[Array], Array]]:
        return {key: partial(centre_of, size=self._scored)}

    def baseline(self, key: Key) -> Key:
        return "none", key[1]

    def conclude(self, measures: dict[Key, Measures]) -> tuple[float | None, str]:
        level = self._levels[self.stages[0]]
        denoised, plain = measures["snacdl", level].estimate, measures["none", level].estimate
        verdict = f"At noise {level:.3g}: d' {denoised.value:.2f}, against {plain.value:.2f} with no denoising."
        gain = (denoised - plain).interval()
        return None, verdict + " The difference is within the noise." * (gain.low <= 0 <= gain.high)

    def example(self, sigma: float) -> tuple[Array, Array]:
        noise = complex_noise((1, *self._anatomy.shape), np.random.default_rng(0))
        noisy, denoised = self._noisy_and_denoised(noise, self._own_level)
        return noisy[0, 0], denoised[0, 0]


def mri_experiments(
    scan: MriScan, sites: Sequence[Site], options: EvaluationOptions
) -> tuple[list[MriExperiment], dict[str, str]]:
    denoiser = SnacDenoiser(cast(MriSettings, options.settings or MriSettings()))
    return [MriExperiment(scan, site, options, denoiser) for site in sites], {"snacdl": denoiser.runner.weights_sha256}
