"""A scan and settings in; the result and its provenance out. Every interface denoises through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.blas import one_blas_thread
from taskdenoise.core.errors import InputError
from taskdenoise.core.fingerprints import remember_result
from taskdenoise.core.progress import part_of
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.volume import Volume
from taskdenoise.ct import hounsfield
from taskdenoise.denoisers.finish import finish
from taskdenoise.denoisers.interface import Analysis, Denoiser, Scan, are_joint, load_denoiser
from taskdenoise.denoisers.settings import CtSettings, MriSettings, Settings
from taskdenoise.mri import checks
from taskdenoise.mri.noise_model import NoiseModel
from taskdenoise.mri.supplied_noise import level_map, recorded

_SHARED_WORK = 0.9  # of a series whose frames go together


@dataclass(frozen=True)
class Frame:
    """Its volumes are [z, y, x], in the order of axes that the scan came in."""

    input: Array
    """The scan itself, or its coils combined."""
    result: Array
    """float32, or complex64 for a complex scan."""
    summary: dict[str, Any]
    noise_map: Array | None = None
    """Of MRI, if it was asked for: the level that was used, with zero in the mask. Frames that agree share one."""


@dataclass(frozen=True)
class Denoised:
    frames: list[Frame]
    provenance: Provenance
    device: str
    warning: str = ""
    """Where the noise could not be read. It names options, as the message of an `InputError` does."""


def check(values: Array, name: str, settings: Settings, *, has_coils: bool = False) -> None:
    """Refuse values that these settings cannot denoise. It reads only a sample, and loads no torch."""
    if isinstance(settings, CtSettings):
        hounsfield.check_volume(values, name, assume_hu=settings.assume_hu, not_hu=settings.not_hu)
    else:
        (checks.check_coils if has_coils else checks.check_image)(values, name)


def checked(volume: Volume, settings: Settings) -> Volume:
    """As `check`, for a volume that may name its modality."""
    if isinstance(settings, CtSettings):
        hounsfield.check_modality(volume.modality, volume.name, not_hu=settings.not_hu)
        volume = replace(volume, unit=hounsfield.checked_unit(volume.unit, volume.name, not_hu=settings.not_hu))
    else:
        checks.check_modality(volume.modality, volume.name)
    checks.check_component(volume.component, volume.name)
    check(volume.voxels, volume.name, settings, has_coils=volume.voxels.ndim == 4)
    return replace(volume, modality=settings.modality)


@one_blas_thread()
def denoise(
    series: Sequence[Scan],
    settings: Settings,
    progress: Progress | None = None,
    *,
    denoiser: Denoiser | None = None,
    keep_noise: bool = False,
) -> Denoised:
    """Denoise the checked frames of one scan, with the model that the settings name unless a denoiser is given."""
    denoiser = denoiser or load_denoiser(settings)
    frames: list[Frame] = []
    found = []
    shared = _SHARED_WORK if are_joint(series, settings) else 0
    supplied = [recorded(scan.known_noise) for scan in series]
    if shared and any(each != supplied[0] for each in supplied):
        raise InputError(
            f"The frames of {series[0].name} are denoised together, by one noise map and one mask. "
            "Give one of each, or denoise the frames singly."
        )
    for turn, (scan, analysis) in enumerate(zip(series, denoiser.analyse(series, settings), strict=True)):
        analysis.prepare(settings, part_of(progress, 0, shared))
        own = part_of(part_of(progress, shared, 1), turn / len(series), (turn + 1) / len(series))
        frame = _denoise_frame(scan, analysis, denoiser.run_length(scan), settings, own)
        if keep_noise:
            noise_map = level_map(analysis.noise_model(settings), scan.planes)
            is_known = frames and np.array_equal(noise_map, frames[0].noise_map)  # type: ignore[arg-type]
            frame = replace(frame, noise_map=frames[0].noise_map if is_known else noise_map)
        frames.append(frame)
        found.append(analysis.found(settings) | supplied[turn])
    provenance = settings.provenance(denoiser.weights_sha256, has_coils=series[0].has_coils)
    provenance = Provenance.of_frames([replace(provenance, found=each) for each in found])
    doubts = (frame.summary.get("noise_warning", "") for frame in frames if not getattr(settings, "noise_level", None))
    return Denoised(frames, provenance, denoiser.device, next(filter(None, doubts), ""))


@one_blas_thread()
def read_noise(series: Sequence[Scan], settings: MriSettings) -> tuple[NoiseModel, str]:
    """Return the noise of the first frame, which a series shares, and any warning as `Denoised` has it."""
    analysis = next(load_denoiser(settings).analyse(series, settings))
    return analysis.noise_model(settings), analysis.summary()["noise_warning"]


def _denoise_frame(
    scan: Scan, analysis: Analysis, run_length: int, settings: Settings, progress: Progress | None
) -> Frame:
    from taskdenoise.runtime.parallel import advance_streams, runs_of

    given = scan.planes.restore(scan.slices[0] if scan.has_coils else scan.slices)
    result = np.empty(given.shape, np.complex64 if np.iscomplexobj(given) else np.float32)
    if scan.has_coils:
        given = np.empty_like(result)
    inputs, results = scan.planes.view(given), scan.planes.view(result)

    def stream(indices: range) -> Iterator[None]:
        for index, maps in zip(indices, analysis.maps(indices, settings), strict=True):
            if scan.has_coils:
                inputs[index] = maps["input"]
            results[index] = finish(inputs[index], maps, settings)
            yield

    advance_streams(((stream(run), len(run)) for run in runs_of(scan.count, run_length)), scan.count, progress)
    remember_result(result, given)
    return Frame(given, result, analysis.summary())
