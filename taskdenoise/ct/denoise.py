"""Denoising CT volumes, slice by slice."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from taskdenoise.core.arrays import Array, Floats, Progress
from taskdenoise.core.planes import Planes, choose_planes
from taskdenoise.ct.grain import at_half_size, is_oversampled
from taskdenoise.ct.hounsfield import check_finite, check_volume
from taskdenoise.ct.networks import apply_network, build_network, network_input
from taskdenoise.ct.padding import with_air_for_padding
from taskdenoise.ct.settings import CtSettings
from taskdenoise.runtime.parallel import for_each_slice
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.tiles import tiled
from taskdenoise.runtime.weight_files import read_model

_REACH = 128
_HIGHEST_HU = 3071.0  # the usual scale ends here, and metal far beyond would keep the noise round it


class CtDenoiser:
    """One model, loaded and ready."""

    def __init__(self, model: str = "fast", weights: Path | str | None = None, device: str = "auto") -> None:
        self.model = model
        self.runner = Runner(partial(build_network, model), read_model(model, weights), device)

    def denoise_stacks(self, stacks: Floats, sigma: float = 0.0, *, oversampled: bool = False) -> Floats:
        """Take [n, 3, y, x] HU without padding (a slice, then two neighbours) and return [n, y, x]."""
        if self.model == "fast" and stacks.max() > _HIGHEST_HU:
            usual = np.minimum(stacks, np.float32(_HIGHEST_HU))
            return self.denoise_stacks(usual, oversampled=oversampled) + (stacks - usual)[:, 0]
        if oversampled and self.model == "fast":
            return at_half_size(self.denoise_stacks, stacks)

        def apply(piece: Array) -> Array:
            sigmas = np.full(len(piece), sigma, np.float32)
            return self.runner(apply_network, network_input(self.model, piece, sigmas.tolist()), sigmas)

        return tiled(apply, stacks, reach=_REACH, multiple=8)

    def network_output(self, slices: Array, planes: Planes, index: int, sigma: float, name: str) -> Floats:
        """Return the heavy part for one of [slice, y, x], with NaN in its padding. See `CtSettings.finish`."""
        wanted = planes.neighbours(index, len(slices)) if self.model == "fast" else [index]
        stack = slices[wanted].astype(np.float32, copy=False)
        check_finite(stack, name)
        stack, padding = with_air_for_padding(stack)
        output = self.denoise_stacks(stack[None], sigma, oversampled=is_oversampled(stack[0], planes.pixel_mm))[0]
        np.copyto(output, np.nan, where=padding[0])
        return output

    def denoise(
        self, hu: Array, planes: Planes, settings: CtSettings, name: str, progress: Progress | None = None
    ) -> Floats:
        result = np.empty(hu.shape, np.float32)
        slices, results = planes.view(hu), planes.view(result)

        def work(index: int) -> None:
            output = self.network_output(slices, planes, index, settings.network_sigma, name)
            results[index] = settings.finish(slices[index], output)

        for_each_slice(work, len(slices), progress)
        return result


def denoise_ct(
    hu: ArrayLike,
    spacing_mm: Sequence[float] = (1.0, 1.0, 1.0),
    sigma: float = 0.0,
    strength: float = 1.0,
    model: str = "fast",
    *,
    directions: Array | None = None,
    assume_hu: bool = False,
    weights: Path | str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Floats:
    """Return a denoised float32 copy of a [z, y, x] volume or [y, x] slice in Hounsfield units.

    `sigma` gives up resolution for less noise, in pixels from 0 to 8. `strength` blends from the input (0)
    to the full result (1). Row k of `directions` points along array axis k in LPS; with it, a scan gives
    the same result however its axes are stored.

        denoised = denoise_ct(hu, spacing_mm=(2.5, 0.7, 0.7), sigma=1.0)
    """
    settings = CtSettings(sigma, strength, model)
    volume = np.asarray(hu)
    shape = volume.shape
    if volume.ndim == 2:
        volume = volume[None]
        spacing_mm = (1.0, *spacing_mm) if np.shape(spacing_mm) == (2,) else spacing_mm
    check_volume(volume, "The volume", assume_hu=assume_hu)
    planes = choose_planes(volume.shape, spacing_mm, directions)
    return CtDenoiser(model, weights, device).denoise(volume, planes, settings, "The volume", progress).reshape(shape)
