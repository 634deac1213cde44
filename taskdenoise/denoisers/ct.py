"""What the CT denoisers that work slice by slice share: padding, neighbours and the two looks."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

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
from taskdenoise.runtime.tiles import tiled
from taskdenoise.runtime.weight_files import read_model

_REACH_PIXELS = 128
_REMEMBERED_SLICES = 12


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
        oversampled, no_padding = is_oversampled(stacks[0, 0], planes.pixel_mm), np.zeros(stacks.shape[2:], bool)
        maps = {"smooth": self.denoise_stacks(stacks, settings.network_sigma, oversampled=oversampled)}
        if settings.look != "smooth":
            pairs = zip(blur(stacks[:, 0], settings.network_sigma), maps["smooth"], strict=True)
            looks = [both_looks(*pair, no_padding, oversampled=oversampled)["natural"] for pair in pairs]
            maps["natural"] = np.array(looks)
        return maps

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
        planes = self.scan.planes
        for index in indices:
            wanted = planes.neighbours(index, self.scan.count) if self.denoiser.reach(planes) != 0 else [index]
            images, padding = zip(*map(self._prepared, wanted), strict=True)
            stack = np.stack(images)
            oversampled = is_oversampled(stack[0], planes.pixel_mm)
            smooth = self.denoiser.denoise_stacks(stack[None], settings.network_sigma, oversampled=oversampled)[0]
            yield both_looks(blur(stack[0], settings.network_sigma), smooth, padding[0], oversampled=oversampled)


def without_noise_in_padding(given: Floats, smooth: Floats, padding: Mask) -> Floats:
    """Change `smooth` in place, but not where a mask's inside is mirrored."""
    np.copyto(smooth, given, where=padding & (given < AIR_HU + 1))
    return smooth


def both_looks(given: Floats, smooth: Floats, padding: Mask, *, oversampled: bool) -> Maps:
    """Take a [y, x] slice with air for its padding, and the network's result, which is changed in place."""
    smooth = without_noise_in_padding(given, smooth, padding)
    maps = {"smooth": smooth, "natural": natural_ct(given, smooth, cell=8 if oversampled else 4)}
    for image in maps.values():
        np.copyto(image, np.nan, where=padding)
    return maps
