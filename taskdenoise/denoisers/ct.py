"""What the CT denoisers that work slice by slice share: padding, neighbours and the two looks."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from operator import itemgetter

import numpy as np
import torch
from torch import Tensor

from taskdenoise.core.arrays import Array, Floats, Mask
from taskdenoise.core.blur import blur
from taskdenoise.core.planes import Planes
from taskdenoise.ct.grain import is_oversampled
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.ct.masks import with_masks_mirrored
from taskdenoise.ct.networks import apply_network, build_network, network_input
from taskdenoise.ct.padding import AIR_HU
from taskdenoise.denoisers.interface import Analysis, Denoiser, Maps, Scan
from taskdenoise.denoisers.natural_ct import natural_ct
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.streaming import slab_length
from taskdenoise.runtime.tiles import tiled
from taskdenoise.runtime.weight_files import read_model

_REACH_PIXELS = 128
_REMEMBERED_SLICES = 12
_SLAB_PIXELS = 16 * 512**2


def _prepared(scan: Scan, index: int) -> tuple[Floats, Mask]:
    """Return a slice as the networks take it, and its padding."""
    image = scan.slices[index].astype(np.float32, copy=False)
    check_finite(image, scan.name)
    (image,), (padding,) = with_masks_mirrored(image[None])
    return image, padding


class CtDenoiser(Denoiser):
    runner: Runner

    def __init__(self, settings: CtSettings) -> None:
        self.model = settings.model
        weights = read_model(self.model, settings.weights)
        self.runner = Runner(partial(build_network, self.model), weights, settings.device, apple=True)

    def analyse(self, series: Sequence[Scan], settings: CtSettings) -> Iterator[Analysis]:
        return (CtAnalysis(self, scan) for scan in series)

    @abstractmethod
    def reach(self, planes: Planes) -> int | None: ...

    def trials(self, volumes: Array, index: int, planes: Planes, settings: CtSettings) -> Maps:
        """Simulated volumes have no padding, and the network takes them far sooner together."""
        stacks = volumes[:, planes.neighbours(index, volumes.shape[1])]
        no_padding = np.zeros(stacks[:, 0].shape, bool)
        oversampled = is_oversampled(stacks[0, 0], planes.pixel_mm)
        if settings.look == "smooth":
            return {"smooth": self.denoise_stacks(stacks, settings.network_sigma, oversampled=oversampled)}
        natural, smooth = self.both_looks(stacks, no_padding, settings.network_sigma, oversampled=oversampled)
        return {"natural": natural, "smooth": smooth}

    def run_length(self, scan: Scan) -> int:
        return max(1, min(slab_length(self.runner.choice.device), _SLAB_PIXELS // scan.slices[0].size))

    def both_looks(self, stacks: Floats, padding: Mask, sigma: float, *, oversampled: bool) -> Floats:
        """Take what `denoise_stacks` does, and the slices' padding. Return the natural look and the smooth one."""

        def looks(_: object, given: Tensor, smooth: Tensor, padding: Tensor) -> Tensor:
            smooth = without_noise_in_padding(given, smooth, padding)
            return with_padding_marked(natural_ct(given, smooth, 8 if oversampled else 4), smooth, padding)

        smooth = self.denoise_stacks(stacks, sigma, oversampled=oversampled)
        return self.runner(looks, blur(stacks[:, 0], sigma), smooth, padding.astype(np.float32))

    def denoise_stacks(self, stacks: Floats, sigma: float = 0.0, *, oversampled: bool = False) -> Floats:
        """Take [n, 3, y, x] HU without padding (a slice, then two neighbours) and return [n, y, x], smooth."""

        def apply(piece: Array) -> Array:
            sigmas = np.full(len(piece), sigma, np.float32)
            return self.runner(apply_network, network_input(self.model, piece, sigmas.tolist()), sigmas)

        return tiled(apply, stacks, reach=_REACH_PIXELS, multiple=8)


class CtAnalysis(Analysis):
    def __init__(self, denoiser: CtDenoiser, scan: Scan) -> None:
        self.denoiser, self.scan = denoiser, scan
        self._prepared = lru_cache(_REMEMBERED_SLICES)(partial(_prepared, scan))  # each is also a neighbour

    def maps(self, indices: range, settings: CtSettings) -> Iterator[Maps]:
        denoiser, length = self.denoiser, self.denoiser.run_length(self.scan)
        for start in range(0, len(indices), length):
            for oversampled, alike in groupby(map(self._stack, indices[start : start + length]), itemgetter(0)):
                _, stacks, padding = map(np.array, zip(*alike, strict=True))
                looks = denoiser.both_looks(stacks, padding, settings.network_sigma, oversampled=oversampled)
                yield from ({"natural": natural, "smooth": smooth} for natural, smooth in zip(*looks, strict=True))

    def _stack(self, index: int) -> tuple[bool, tuple[Floats, ...], Mask]:
        """Return whether a slice is oversampled, it and its neighbours, and its padding."""
        planes = self.scan.planes
        wanted = planes.neighbours(index, self.scan.count) if self.denoiser.reach(planes) != 0 else [index]
        images, padding = zip(*map(self._prepared, wanted), strict=True)
        return is_oversampled(images[0], planes.pixel_mm), images, padding[0]


def without_noise_in_padding(given: Tensor, smooth: Tensor, padding: Tensor) -> Tensor:
    """But not where a mask's inside is mirrored. The padding is 1 or 0, since torch's masks are slow on a CPU."""
    return smooth.lerp(given, (AIR_HU + 1 - given).sign_().relu_().mul_(padding))


def with_padding_marked(natural: Tensor, smooth: Tensor, padding: Tensor) -> Tensor:
    """Return both looks, stacked, with NaN for their padding."""
    zero_or_nan = smooth.new_zeros(()) / (1 - padding)
    return torch.stack([natural.to(smooth.device), smooth]).add_(zero_or_nan)
