"""The one way into an evaluation, which the panels, the console, Python and the command line all take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain, count
from typing import TYPE_CHECKING, Any, Literal, cast

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import Planes
from taskdenoise.core.volume import Volume
from taskdenoise.ct.other_units import Scale, scale_of
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import FARTHEST_CT_REACH, CtSettings
from taskdenoise.evaluation.dose import ctdi_vol_of
from taskdenoise.evaluation.lesions import Lesion, Site, locate
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.other_units import facts_in_own_units, from_hu, in_own_units, options_in_hu, sites_in_hu
from taskdenoise.evaluation.results import Evaluation
from taskdenoise.mri.noise_model import KnownNoise

if TYPE_CHECKING:
    from taskdenoise.evaluation.contrast_detail import MapExperiment
    from taskdenoise.evaluation.ct_sweep import CtPlaces
    from taskdenoise.evaluation.mri_sweep import MriPlaces
    from taskdenoise.evaluation.sweep import Experiment

MOST_LESIONS = 100
MAP_NAME = "The map's place"
_ARRAYS = ("data", "noise_scan", "noise_gain")


@dataclass(frozen=True)
class Study:
    modality: str
    data: Array
    """[slice, row, column] as `planes` sees the volume, or [coil, z, y, x]."""
    planes: Planes
    sites: Sequence[Site]
    options: EvaluationOptions
    noise_scan: Array | None = None
    map_site: Site | None = None
    """Where the contrast-detail map is wanted, if at all."""
    ctdi_vol_mgy: float | Mapping[str, float | None] | None = None
    """Of the whole scan, or of each lesion's slice by its name."""
    noise_gain: Array | None = None
    known_noise: KnownNoise = KnownNoise()  # noqa: RUF009 - it is frozen

    def __post_init__(self) -> None:
        if not (self.map_site is None) <= len(self.sites) <= MOST_LESIONS:
            raise InputError(f"Place from 1 to {MOST_LESIONS} lesions; there are {len(self.sites)}.")
        names = [site.lesion.name for site in self.sites]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f'Two lesions are called "{twice}". Give each its own name.')

    @classmethod
    def of(
        cls,
        volume: Volume,
        lesions: Sequence[Lesion],
        options: EvaluationOptions,
        map_at: Sequence[int] | int | Literal["auto"] | None = None,
    ) -> "Study":
        """Take a checked volume. `map_at` is a voxel (z, y, x), a slice in which to find even tissue, or "auto"."""
        from taskdenoise.evaluation.sites import evenest_voxel

        def site_of(lesion: Lesion) -> Site:
            return locate(lesion, volume.voxels.shape[-3:], volume.planes, volume.spacing_mm)

        if isinstance(map_at, str | int):
            map_at = evenest_voxel(volume, options.settings, map_at if isinstance(map_at, int) else None)
        map_site = None if map_at is None else site_of(Lesion(MAP_NAME, tuple(map_at), "calcification"))
        sites = list(map(site_of, lesions))
        frames = {each.name: volume.sources[each.at[0]] for each in lesions if volume.sources}
        ctdi = {name: ctdi_vol_of(frame.path, frame.index) for name, frame in frames.items()}
        scan = volume.modality, volume.slices, volume.planes
        return cls(
            *scan,
            sites,
            options,
            volume.noise_scan,
            map_site,
            ctdi,
            volume.noise_gain,
            volume.known_noise or KnownNoise(),
        )

    def arrays(self) -> dict[str, Array]:
        own = {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None}
        return own | self.known_noise.arrays()

    def described(self) -> dict[str, Any]:
        """Return all but the arrays, for JSON. Denoisers to compare must be given by name."""
        places = {"sites": list(map(asdict, self.sites)), "map_site": self.map_site and asdict(self.map_site)}
        facts = {"modality": self.modality, "planes": asdict(self.planes), "ctdi_vol_mgy": self.ctdi_vol_mgy}
        return places | facts | {"options": self.options.keywords()}

    @classmethod
    def from_described(cls, described: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Study":
        def site_of(site: Mapping[str, Any]) -> Site:
            return Site(Lesion(**site["lesion"]), tuple(site["index"]), tuple(site["spacing_mm"]))

        parts = {
            "planes": Planes(**described["planes"]),
            "known_noise": KnownNoise.from_arrays(arrays),
            "sites": list(map(site_of, described["sites"])),
            "map_site": described["map_site"] and site_of(described["map_site"]),
            "options": EvaluationOptions.of(described["modality"], **described["options"]),
        }
        return cls(**{**described, **parts, **{name: arrays.get(name) for name in _ARRAYS}})

    @property
    def slices_read(self) -> list[int] | None:
        """Those of `data` that the results depend on, or None for all."""
        if self.modality != "CT" or getattr(self.options.settings, "not_hu", False):
            return None
        middles = [site.index[0] for site in (*self.sites, self.map_site) if site]
        # The slices that are simulated, and those that clean them.
        return [k for k in range(len(self.data)) if any(abs(k - each) <= 2 * FARTHEST_CT_REACH for each in middles)]

    @cached_property
    def scale(self) -> Scale | None:
        """That of a CT scan which is not in HU."""
        settings = self.options.settings
        if isinstance(settings, CtSettings) and settings.not_hu:
            return scale_of(self.data, "The volume", settings.air, settings.water)
        return None

    @cached_property
    def _places(self) -> "CtPlaces | MriPlaces":
        if self.modality != "CT":
            from taskdenoise.evaluation.mri_sweep import MriPlaces

            scan = Scan(self.data, self.planes, "The scan", self.noise_scan, None, self.noise_gain, self.known_noise)
            return MriPlaces(scan, self.options)
        from taskdenoise.evaluation.ct_sweep import CtPlaces

        scale = self.scale
        hu, options = (
            (scale.to_hu(self.data), options_in_hu(self.options, scale)) if scale else (self.data, self.options)
        )
        return CtPlaces(Scan(hu, self.planes, "The volume"), options)

    @cached_property
    def experiments(self) -> list["Experiment"]:
        from taskdenoise.evaluation.sweep import Experiment

        sites = sites_in_hu(self.sites, self.scale) if self.scale else self.sites
        places = {index: self._places.at(site) for index, site in {s.index: s for s in reversed(sites)}.items()}
        experiments = [Experiment(places[site.index], site, self.options) for site in sites]
        for experiment, asked in zip(experiments, self.sites, strict=True):
            known = self.ctdi_vol_mgy
            ctdi = known.get(asked.lesion.name) if isinstance(known, Mapping) else known
            experiment.result.facts["description"] = asked.lesion.description
            experiment.result.facts |= {"ctdi_vol_mgy": ctdi} if ctdi and self.options.photons is None else {}
        return experiments

    def _map(self) -> list["MapExperiment"]:
        from taskdenoise.evaluation.contrast_detail import MapExperiment

        return [MapExperiment(self._places.at(site), site, self.options) for site in [self.map_site] if site]

    def example(self, sigma: float | None = None) -> tuple[Array, Array, dict[str, Any]]:
        """Return the first lesion in one noisy image, the same denoised, and its facts."""
        settings = self.options.settings
        if sigma is not None and self.modality == "CT":
            settings = replace(cast(CtSettings, settings or CtSettings()), sigma=sigma)
        options = replace(self.options, settings=settings, redcnn=False, compare=())
        (experiment,) = replace(self, sites=self.sites[:1], options=options).experiments
        (noisy, denoised), facts = experiment.example(), experiment.result.facts
        if scale := self.scale:
            noisy, denoised = (from_hu(image, scale) for image in (noisy, denoised))
        return noisy, denoised, facts_in_own_units(facts, scale) if scale else facts

    def unfilled(self) -> Evaluation:
        """Return the results before anything has been scored."""
        lesions = [each.result for each in self.experiments]
        given = {} if self.modality == "CT" else {"noise_floor": self.known_noise.floor}
        return Evaluation(self.modality, self.options.recorded(self.modality) | given, self._places.hashes, lesions)

    def rounds(self, progress: Progress | None = None) -> Iterator[Evaluation]:
        """Yield the results as they fill in, the map first; the last is complete."""
        from taskdenoise.evaluation.sheets import sheets_for
        from taskdenoise.evaluation.sweep import sweep

        maps, experiments, done = self._map(), self.experiments, count(1)
        total = sum(sheets_for(each.realisations(run)) for each in experiments for run in each.runs)
        total += sum(each.sheet_count for each in maps)

        def tick(*_: int) -> None:
            if progress:
                progress(next(done), total)

        evaluation = self.unfilled()
        evaluation.map = maps[0].result if maps else None
        for is_last in chain(*(each.rounds(tick) for each in maps), sweep(experiments, tick), [True]):
            evaluation.is_complete = bool(is_last)
            yield in_own_units(evaluation, self.scale) if self.scale else evaluation

    def run(self, progress: Progress | None = None) -> Evaluation:
        *_, complete = self.rounds(progress)
        return complete
