"""Denoising along an MR scan, with flat memory. Values are in units of the noise."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.blur import blur
from taskdenoise.core.planes import nearest_slices
from taskdenoise.core.resampling import resize
from taskdenoise.mri import thin_network
from taskdenoise.mri.network import MODEL, PlainCdlNet, SnacNetwork
from taskdenoise.mri.noise_model import NoiseModel, neighbour_step
from taskdenoise.mri.patches import without_spikes
from taskdenoise.mri.rician import stabilise
from taskdenoise.mri.slice_denoise import denoised_slice
from taskdenoise.mri.thin_stream import thin_results
from taskdenoise.runtime.parallel import advance_streams, runs_of, thread_count
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.weight_files import read_model

_CLEARLY_NEGATIVE = -3.0  # inversion recovery can give such values, and they stay
_FEWEST_THIN_SLICES = 5
_MOST_SHARED = 0.9  # slices whose noise is more alike have nothing to tell each other
_LONGEST_RUN = 128
_KEPT_BEYOND_REACH = 10  # enough for a slab on a GPU
_last_built: dict[tuple[str, str], Runner] = {}


def load_network(model: str, weights: Path | str | None, device: str) -> Runner:
    """Building a network takes as long as denoising a small slice, so the last one is kept."""
    read = read_model(model, weights)
    if not (runner := _last_built.get(key := (read.sha256, device))):
        _last_built.clear()
        _last_built[key] = runner = Runner(PlainCdlNet if model == "cdlnet" else SnacNetwork, read, device)
    return copy(runner)  # so that a failure of the GPU lasts for one job


@cache
def _shipped_sha256() -> str:
    return read_model(MODEL).sha256


@cache
def thin_runner(device: str) -> Runner:
    return Runner(thin_network.ThinMriNetwork, read_model(thin_network.MODEL), device)


def run_length(count: int) -> int:
    """Each run pays for the slices beyond its ends, so there are no more runs than keep the cores busy."""
    threads = thread_count()
    return -(-count // (threads * -(-count // (threads * _LONGEST_RUN))))


def denoise_volume(
    runner: Runner, values: Array, noise: NoiseModel, spacing_mm: Sequence[float], progress: Progress | None = None
) -> Array:
    """Return the smooth look of [z, y, x] values, in their own units."""
    result = np.array(values, np.complex64 if np.iscomplexobj(values) else np.float32)
    stack = Stack(runner, len(values), noise, spacing_mm[0] / (spacing_mm[1] * spacing_mm[2]) ** 0.5)

    def stream(indices: range) -> Iterator[None]:
        slices = stack.denoised(lambda k: in_units_of(noise.level[k], values[k])[None], indices)
        for index, (_, made) in zip(indices, slices, strict=True):
            np.copyto(result[index], made[0] * noise.level[index], where=~noise.mask[index])
            yield

    runs = runs_of(len(values), run_length(len(values)))
    advance_streams(((stream(run), len(run)) for run in runs), len(values), progress)
    return result


def in_units_of(level: Array, values: Array) -> Array:
    """Where there is no noise, the result is zero, like a mask."""
    result = np.zeros(values.shape, np.complex64 if np.iscomplexobj(values) else np.float32)
    return np.divide(values, level, out=result, where=level > 0)


@dataclass(frozen=True)
class _Slice:
    """[n, y, x]. All but the first are in units of the noise before any filter."""

    given: Array
    spikes: Array
    calm: Array
    """Without spikes, and stabilised if it is a magnitude."""
    white: Array
    """The same on the acquired matrix, with any filter undone."""


@dataclass(frozen=True)
class Stack:
    """`count` slices that lie `step` pixels apart."""

    runner: Runner
    count: int
    noise: NoiseModel
    step: float

    @property
    def _neighbour_step(self) -> int:
        return neighbour_step(self.noise.slice_correlation) * ("fine_layers" in self.runner.options)

    @property
    def _is_shipped(self) -> bool:
        return self.runner.weights_sha256 == _shipped_sha256()

    @property
    def is_thin(self) -> bool:
        """Other weights than the shipped ones apply to every scan, so they go slice by slice."""
        return (
            self.count >= _FEWEST_THIN_SLICES
            and self.step <= thin_network.WIDEST_STEP
            and self.noise.slice_correlation <= _MOST_SHARED
            and self._is_shipped
        )

    @property
    def reach(self) -> int:
        """How many slices each way a result depends on, away from the ends."""
        return thin_network.REACH if self.is_thin else self._neighbour_step

    def denoised(self, read: Callable[[int], Array], indices: range) -> Iterator[tuple[Array, Array]]:
        """Yield each wanted slice and its result. `read` gives the same slice of several volumes, as [n, y, x]."""
        prepared = lru_cache(self.reach + _KEPT_BEYOND_REACH)(lambda index: self._prepared(read(index)))
        if self.is_thin:
            runners = thin_runner(self.runner.choice.device.type), self.runner
            results = thin_results(*runners, lambda k: prepared(k).white, self.count, self.noise, self.step, indices)
        else:
            results = (self._with_neighbours(prepared, index) for index in indices)
        for index, result in zip(indices, results, strict=True):
            yield prepared(index).given, self._finished(prepared(index), result)

    def _prepared(self, given: Array) -> _Slice:
        passed = np.float32(self.noise.filtering.noise_passed)
        scaled = given * passed
        calm = without_spikes(scaled, margin=20, most=1e6)
        spikes = scaled - calm
        calm = stabilise(np.maximum(calm, 0), self.noise.floor * float(passed)) if self.noise.floor else calm
        return _Slice(given, spikes, calm, self.noise.filtering.undo(calm))

    def _with_neighbours(self, prepared: Callable[[int], _Slice], index: int) -> Array:
        others = [k for k in nearest_slices(index, self.count, self._neighbour_step)[1:] if k != index]
        stacks = np.stack([prepared(k).white for k in (index, *others)], 1)
        missing = self.noise.filtering.missing_noise(stacks.shape[1:]) if np.iscomplexobj(stacks) else 0.0
        # With neighbours, a second view gains the shipped network only 0.04 dB.
        twice = not (others and self._is_shipped) or bool(np.ndim(missing))
        return denoised_slice(self.runner, stacks, has_floor=bool(self.noise.floor), twice=twice, missing=missing)

    def _finished(self, own: _Slice, result: Array) -> Array:
        filtering = self.noise.filtering
        whole, acquired = own.given.shape[1:], own.white.shape[1:]
        result = resize(filtering.apply(result), whole)
        if acquired != whole:
            result += _edges_only(own.calm - resize(resize(own.calm, acquired), whole), result)
        result = ((result.clip(min=0) if self.noise.floor else result) + own.spikes) / np.float32(
            filtering.noise_passed
        )
        return np.where(own.given < _CLEARLY_NEGATIVE, own.given, result) if self.noise.floor else result


def _edges_only(beyond_band: Array, signal: Array) -> Array:
    """Outside the acquired band lie sharp edges, and a little noise: in the dark, that of the magnitude itself."""
    energy = blur(np.abs(beyond_band) ** 2, 2.0).clip(min=1e-12)
    usual = np.quantile(energy[:, ::3, ::3], 0.75, (1, 2), keepdims=True)
    noise = np.minimum(3 * usual, 0.03 + 2 / (4 + np.abs(signal) ** 2))
    return np.asarray(beyond_band * np.maximum(0, 1 - noise / energy))
