"""What every denoiser offers: it analyses a scan once, and then does its heavy work on any range of slices."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.planes import Planes
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.settings import MODELS, CtSettings, MriSettings, Settings
from taskdenoise.mri.noise_model import KnownNoise, NoiseModel

if TYPE_CHECKING:
    from taskdenoise.runtime.runner import Runner

type Maps = Mapping[str, Array]
"""One slice's [y, x] images under the names in `Settings.maps`, in the scan's units. NaN marks CT padding."""


@dataclass(frozen=True)
class Scan:
    """One frame, as a denoiser sees it."""

    slices: Array
    """[slice, row, column] as `planes` sees the volume, or [coil, z, y, x]."""
    planes: Planes
    name: str
    noise_scan: Array | None = None
    whitened: Array | None = None
    """What `CoilScan.all_combined` gave earlier for the same coils."""
    noise_gain: Array | None = None
    """Of coils that were unfolded from an accelerated scan: see `CoilScan`."""
    known_noise: KnownNoise = KnownNoise()  # noqa: RUF009 - it is frozen
    """Of MRI. Its volumes lie as `slices` do, and its level is that of the image that the user sees."""

    @classmethod
    def of(cls, volume: Volume, whitened: Array | None = None) -> "Scan":
        known = volume.known_noise or KnownNoise()
        return cls(volume.slices, volume.planes, volume.name, volume.noise_scan, whitened, volume.noise_gain, known)

    @property
    def count(self) -> int:
        return int(self.slices.shape[-3])

    @property
    def has_coils(self) -> bool:
        return self.slices.ndim == 4


def are_joint(series: Sequence[Scan], settings: Settings) -> bool:
    """Whether the result for each frame depends on the others."""
    kinds = {(scan.slices.shape, np.iscomplexobj(scan.slices), scan.planes) for scan in series}
    is_series = len(series) > 1 and len(kinds) == 1 and not series[0].has_coils
    return is_series and isinstance(settings, MriSettings) and settings.joint


class Analysis(ABC):
    """What a denoiser has learnt of one frame. Safe to use from several threads."""

    @abstractmethod
    def maps(self, indices: range, settings: Any) -> Iterator[Maps]:
        """Do the heavy work for consecutive slices, and yield each as soon as it is done.

        A slice's maps must not depend on the range that it was asked for in, nor on options of the finish stage.
        """

    def prepare(self, settings: Any, progress: Progress | None = None) -> None:  # noqa: B027 - most have nothing to do
        """Do any heavy work that all frames share. `maps` would otherwise do it, on one core and with no progress."""

    def found(self, settings: Any) -> dict[str, object]:
        """Return what provenance records besides the settings, such as the noise level that was used."""
        return {}

    def noise_model(self, settings: Any) -> NoiseModel:
        """Return the noise that an MR scan is denoised by, as `Scan.slices` lie."""
        raise NotImplementedError

    def summary(self) -> dict[str, Any]:
        """Return what the user is shown of the analysis."""
        return {}


class Denoiser(ABC):
    """One model, loaded and ready."""

    runner: "Runner | None" = None

    @abstractmethod
    def analyse(self, series: Sequence[Scan], settings: Any) -> Iterator[Analysis]:
        """Yield an analysis of each frame in turn. A denoiser that works across frames has them all here."""

    def reach(self, planes: Planes) -> int | None:
        """How many slices each way the maps of a slice depend on. None means all, and lets `analyse` read them."""
        return None

    def run_length(self, scan: Scan) -> int:
        """How many slices to ask for at once. More than one pays where neighbours share their work."""
        return 1

    def trials(self, volumes: Array, index: int, planes: Planes, settings: Any) -> Maps:
        """Return the [n, y, x] maps of one slice in each of many small [n, slice, y, x] volumes, for an evaluation.

        Only the map of the chosen look need be there.
        """
        made = [
            next(analysis.maps(range(index, index + 1), settings))
            for volume in volumes
            for analysis in self.analyse([Scan(volume, planes, "The simulated scan")], settings)
        ]
        return {name: np.array([maps[name] for maps in made]) for name in made[0]}

    @property
    def weights_sha256(self) -> str:
        return self.runner.weights_sha256 if self.runner else ""

    @property
    def device(self) -> str:
        """Where it runs and why, as a sentence."""
        return str(self.runner.choice) if self.runner else ""


def load_denoiser(settings: Settings) -> Denoiser:
    """Load the model that the settings name. This is where torch is first imported."""
    module, name = MODELS[settings.model].denoiser.split(":")
    denoiser: Denoiser = getattr(import_module(f"taskdenoise.denoisers.{module}"), name)(settings)
    if isinstance(settings, CtSettings) and settings.not_hu:
        from taskdenoise.denoisers.other_units import InOtherUnits

        return InOtherUnits(denoiser)
    return denoiser
