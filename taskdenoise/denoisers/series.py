"""An MR series whose frames share one noise model, and are denoised together."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array, Floats, Mask, Progress
from taskdenoise.core.progress import part_of
from taskdenoise.denoisers.interface import Analysis, Maps, Scan
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.mri.checks import check_no_spikes, is_signed
from taskdenoise.mri.denoise import denoise_volume, in_units_of
from taskdenoise.mri.noise import read_noise, typical_level
from taskdenoise.mri.noise_model import NoiseModel
from taskdenoise.mri.patches import emptied, masked, sampled_slices
from taskdenoise.mri.phase import centring, has_measured_phase
from taskdenoise.mri.series import both_looks, expected_frames, smooth_phase
from taskdenoise.mri.series_noise import MOST_FRAMES, read_series_noise
from taskdenoise.mri.sources import without_phase
from taskdenoise.runtime.parallel import for_each_slice
from taskdenoise.runtime.runner import Runner

MOST_CHANNELS = 96
"""Longer series go in runs, so that time and memory grow no faster than their length. A complex frame counts twice."""
_FEW_FRAMES = 4


def analyse_series(runner: Runner, scans: Sequence[Scan]) -> list["FrameAnalysis"]:
    """Return none if the frames have no noise of their own, as when they are copies of one image."""
    for scan in scans:
        check_no_spikes(scan.slices, scan.name)
    frames = _Frames.of(scans)
    if not (read := _read_noise(frames)):
        return []
    series = _Series(runner, frames, *read)
    return [FrameAnalysis(series, number) for number in range(len(scans))]


@dataclass(frozen=True)
class _Frames:
    scans: Sequence[Scan]
    has_phase: bool
    is_signed: bool
    padding: float
    """The value of a mask, which a rescale intercept moves off zero."""
    _masks: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, scans: Sequence[Scan]) -> "_Frames":
        has_phase = np.iscomplexobj(scans[0].slices) and _has_phase(max(scans, key=_has_data))
        has_sign = any(is_signed(scan.slices) for scan in scans)
        samples = (without_phase(scan.slices[sampled_slices(scan.count)]) for scan in scans)
        return cls(scans, has_phase, has_sign, 0.0 if has_phase or has_sign else max(0, min(map(np.min, samples))))

    def values(self, images: Array) -> Array:
        """A complex image whose phase was not measured is a magnitude."""
        return images.astype(np.complex64) if self.has_phase else without_phase(images).astype(np.float32)

    def mask(self, number: int, indices: slice = slice(None)) -> Mask:
        """Return [z, y, x]. Each frame has its own, since registration leaves each with other empty edges."""
        slices = self.scans[number].slices
        if number not in self._masks:
            self._masks[number] = np.packbits([self._mask_of(self.values(image)) for image in slices], -1)
        return np.unpackbits(self._masks[number][indices], -1, slices.shape[-1]).view(bool)

    def _mask_of(self, values: Array) -> Mask:
        image = np.where(masked(values, self.padding), 0, values) if self.padding else values
        return emptied(image, has_floor=not (self.has_phase or self.is_signed))


def _read_noise(series: _Frames) -> tuple[NoiseModel, float] | None:
    """Also return the correlation of neighbouring frames' noise."""
    numbers, known = [k for k, scan in enumerate(series.scans) if _has_data(scan)], series.scans[0].known_noise
    if len(numbers) < 2:
        return None
    numbers = numbers[max(0, len(numbers) - MOST_FRAMES) // 2 :][:MOST_FRAMES]
    frames = np.stack([series.values(series.scans[k].slices) for k in numbers])
    scanned = np.empty(frames.shape, bool)
    for_each_slice(lambda k: np.logical_not(series.mask(numbers[k]), out=scanned[k]), len(numbers))
    for left_out in (known.mask, None if known.level is None else np.asarray(known.level) <= 0):
        if left_out is not None:
            scanned &= ~np.asarray(left_out, bool)
    if series.has_phase:
        frames = np.stack([(frame * smooth_phase(frame).conj()).real for frame in frames])
    floor = 0.0 if series.has_phase else float(not series.is_signed) if known.floor is None else known.floor
    if not (read := read_series_noise(frames, scanned, floor)):
        return None
    mask, sizes = np.asarray(~scanned.any(0)), np.abs(frames).mean(0)

    def completed(noise: NoiseModel) -> NoiseModel:
        noise = replace(noise, **{name: value for name, value in vars(known).items() if value is not None})
        level = np.where(mask, np.float32(0), np.asarray(noise.level, np.float32))
        typical = typical_level(sizes, level, list(range(len(level))))
        return replace(noise, level=level, floor=floor, mask=mask | (level == 0), typical=typical)

    noise = completed(NoiseModel(read.level, read.spectrum, read.slice_correlation, floor, mask))
    if len(frames) <= _FEW_FRAMES:  # no mixture of a few unlike frames cancels their anatomy, which then reads high
        alone = completed(read_noise(frames[-1], known, is_signed=not floor))
        noise = alone if 0 < alone.typical * (1 + alone.doubt) < noise.typical else noise
    return (noise, read.frame_correlation) if noise.typical else None


def _has_data(scan: Scan) -> bool:
    return bool((scan.slices != scan.slices[0, 0, 0]).any())


def _has_phase(scan: Scan) -> bool:
    images = scan.slices[sampled_slices(scan.count)]
    images = images / (np.abs(images).max() or 1)
    return has_measured_phase(images[:, ::3] * centring(images)[::3])


class _Series:
    """Does the work that the frames share once for each noise level. Safe to use from several threads."""

    def __init__(self, runner: Runner, frames: _Frames, noise: NoiseModel, frame_correlation: float) -> None:
        self._runner, self.frames, self.noise, self.frame_correlation = runner, frames, noise, frame_correlation
        self._lock = threading.Lock()
        self._made: tuple[float, list[Array]] = 0.0, []

    def expected(self, scale: float, progress: Progress | None = None) -> list[Array]:
        """Return each frame's result in units of its noise, which is `scale` times that of the model."""
        with self._lock:
            if self._made[0] != scale:
                self._made = 0.0, []  # which frees the last result first
                level = np.asarray(self.noise.level) * np.float32(scale)
                self._made = scale, [frame for run in self._runs(level, progress) for frame in run]
            return self._made[1]

    def _runs(self, level: Floats, progress: Progress | None) -> Iterator[Array]:
        scans, has_phase = self.frames.scans, self.frames.has_phase
        count, spacing_mm = len(scans), scans[0].planes.spacing_mm
        runs = -(-count * (1 + has_phase) // MOST_CHANNELS)
        unit = replace(self.noise, level=np.broadcast_to(np.float32(1), level.shape), floor=0.0, typical=1.0)

        def network(values: Floats, progress: Progress | None) -> Floats:
            return denoise_volume(self._runner, values, unit, spacing_mm, progress)

        for start, stop in pairwise(count * k // runs for k in range(runs + 1)):
            frames = np.empty((stop - start, *level.shape), np.complex64 if has_phase else np.float32)
            for k, scan in enumerate(scans[start:stop]):
                frames[k] = in_units_of(level, self.frames.values(scan.slices))
            share = part_of(progress, start / count, stop / count)
            yield expected_frames(frames, unit, self.frame_correlation, spacing_mm, network, share)


@dataclass(frozen=True)
class FrameAnalysis(Analysis):
    series: _Series
    number: int

    def noise_model(self, settings: MriSettings) -> NoiseModel:
        """Return the noise that every frame is denoised with."""
        noise, scale = self.series.noise, self._scale(settings)
        return replace(noise, level=np.asarray(noise.level) * np.float32(scale), typical=noise.typical * scale)

    def _scale(self, settings: MriSettings) -> float:
        typical = self.series.noise.typical
        return (settings.noise_level or typical) * settings.noise_factor / typical

    def prepare(self, settings: MriSettings, progress: Progress | None = None) -> None:
        self.series.expected(self._scale(settings), progress)

    def maps(self, indices: range, settings: MriSettings) -> Iterator[Maps]:
        frames, noise, scale = self.series.frames, self.series.noise, self._scale(settings)
        expected = self.series.expected(scale)[self.number]
        for index in indices:
            given = frames.scans[self.number].slices[index]
            given = given.astype(np.complex64 if np.iscomplexobj(given) else np.float32)
            values, level = frames.values(given), noise.level[index] * np.float32(scale)
            kept = frames.mask(self.number, slice(index, index + 1))[0] | noise.mask[index]
            looks = both_looks(in_units_of(level, values), expected[index], noise.floor)
            if given.dtype != values.dtype:
                level = level * np.exp(1j * np.angle(given))
            smooth, natural = (np.where(kept, given, look * level) for look in looks)
            yield {"input": given, "smooth": smooth, "natural": natural}

    def found(self, settings: MriSettings) -> dict[str, object]:
        level = self.series.noise.typical * self._scale(settings)
        return {"NoiseLevelUsed": f"{level:.6g}", "FramesTogether": len(self.series.frames.scans)}

    def summary(self) -> dict[str, Any]:
        frames, noise = self.series.frames, self.series.noise
        scan = frames.scans[self.number]
        sizes = np.abs(frames.values(scan.slices[sampled_slices(scan.count), ::2, ::2])).astype(float)
        return {
            "noise_level": noise.typical,
            "snr": float(sizes[sizes >= min(sizes.mean(), sizes.max())].mean()) / noise.typical,
            "noise_doubt": noise.doubt,
            "noise_floor": noise.floor,
            "slice_correlation": noise.slice_correlation,
            "frame_correlation": self.series.frame_correlation,
            "spectrum": noise.spectrum.round(3).tolist(),
            "noise_warning": "",
            "correlation": [],
            "has_phase": bool(frames.has_phase),
        }
