"""A scan round one voxel, and the means to scan and denoise it again and again. CT and MRI each have their own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.evaluation.lesions import Lesion, Site
from taskdenoise.evaluation.local_noise import LocalNoise
from taskdenoise.evaluation.peers import Peer

type Key = tuple[str, float]
"""A method and its level: sigma for CT, and the noise for MRI."""


@dataclass(frozen=True)
class Run:
    """One pass over the realisations. Every run draws the same noise."""

    factor: float = 1.0
    """Multiplies the noise."""
    is_listed: bool = False
    """Whether its results are rows of the table."""
    sigmas: tuple[float, ...] = ()
    """Those to sweep, if any."""
    control: str = ""
    """A model to run instead of the user's and those compared with it."""
    is_brief: bool = False
    """Whether it only adds a point to a curve, for which the first realisations are enough."""


class Place(ABC):
    nearby: range
    """The slices that are simulated: as many as the denoiser reads."""
    middle: int
    """The one among them that is scored."""
    tissue: float
    """The value there, without noise."""
    noise: LocalNoise
    """What is simulated. For MRI, its part along the signal's phase."""
    profile: Floats
    """The shares of itself and its neighbours that a slice sees."""
    facts: dict[str, Any]
    method: str
    """That which shows what Apply gives."""
    peers: dict[str, Peer]
    look: str
    has_sigma = False
    smallest_tile = 48
    """Round a lesion, in units of `grain`."""
    grain = 1
    """The pixels that the denoiser sees as one."""

    @abstractmethod
    def check(self, site: Site) -> None:
        """Refuse a lesion that lies where nothing was scanned."""

    @abstractmethod
    def contrast(self, lesion: Lesion) -> float: ...

    @abstractmethod
    def listed_runs(self, lesion: Lesion) -> list[Run]:
        """The first is that of the verdict."""

    @abstractmethod
    def anatomy(self, size: int) -> Floats:
        """Return [slice, size, size] without its noise."""

    @abstractmethod
    def scanned(self, clean: Floats, factor: float, rng: Generator) -> tuple[Array, Floats]:
        """Add the same noise to each of [n, slice, y, x]. Also return what `noise` drew for the middle slice."""

    @abstractmethod
    def denoised(self, volumes: Array, run: Run, rng: Generator) -> dict[Key, Array]:
        """Do our models' heavy work on [n, slice, y, x], and return [n, y, x] of the middle slice."""

    @abstractmethod
    def key(self, method: str, factor: float) -> Key:
        """Return the row that stands for a method at the user's settings."""

    def facts_of(self, lesion: Array) -> dict[str, Any]:
        """Return `facts`, and any that depend on a lesion's [y, x] shape."""
        return self.facts

    def shown(self, images: Array) -> Floats:
        """Return what an observer sees."""
        return np.abs(images) if np.iscomplexobj(images) else images

    def finished(self, tiles: Mapping[Key, Array], run: Run) -> dict[Key, Callable[[], Array]]:
        """Return the light step that makes each row's images from the [..., y, x] tiles of the heavy work."""
        return {key: partial(tiles.__getitem__, key) for key in tiles}
