"""What the training loop needs for the network that joins thin MR slices. No clean image enters the loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.planes import nearest_slices
from taskdenoise.mri.denoise import load_network
from taskdenoise.mri.noise_model import neighbour_step
from taskdenoise.mri.rician import stabilise
from taskdenoise.mri.simulation import complex_noise, random_phase
from taskdenoise.mri.slice_denoise import denoised_slice, signal_and_removed
from taskdenoise.mri.thin_network import MODEL, REACH, WIDEST_STEP, ThinMriNetwork, facts_of
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.streaming import mirrored
from taskdenoise.runtime.weight_files import Weights
from taskdenoise.training.batches import Batch, on_device
from taskdenoise.training.loop import starting_network
from taskdenoise.training.mri_anatomy import DEEP, Anatomy, read_anatomies, varied_anatomies
from taskdenoise.training.mri_synthetic import synthetic_anatomies
from taskdenoise.training.patients import Split, split_by_patient

_OPTIONS = {"width": 32, "blocks": 2}
_BLOCK, _PATCH = (14, 93, 93), 48
_SHARES = {"MR": 0.5, "CT": 0.15, "synthetic": 0.35}
_SYNTHETIC_A_VARIANT = 7
_TARGET_NOISE = 0.06
_ACROSS_SLICES_SHARE = 0.25  # errors that differ from slice to slice show as bands in reformats


@dataclass(frozen=True)
class FirstPass:
    values: Array
    """[3, z, y, x]: the first result, what it removed, and the signal as other coils saw it."""
    facts: list[float]


def prepare_passes(
    folders: list[Path], variants: int, blocks: int, seed: int, on_scan: Callable[[], None], workers: int
) -> Split[FirstPass]:
    varied = varied_anatomies(read_anatomies(folders), variants, seed, on_scan, workers)
    real = split_by_patient(varied, seed, lambda anatomy: anatomy.values[0].tobytes())
    made = synthetic_anatomies(_SYNTHETIC_A_VARIANT * variants, seed, torch.device("cpu"))
    training = _first_passes(real.training + made[variants:], blocks, seed, on_scan)
    validation = _first_passes(real.validation + made[:variants], 1 + blocks // 24, seed + 1, on_scan)
    return Split(training, validation, real.description)


def _first_passes(anatomies: list[Anatomy], count: int, seed: int, on_block: Callable[[], None]) -> list[FirstPass]:
    """Scan blocks of anatomy, and denoise them slice by slice with the shipped network."""
    if not (anatomies := [each for each in anatomies if each.step <= WIDEST_STEP and len(each.values) >= DEEP]):
        raise InputError(f"Too few volumes have {DEEP} thin slices. Add some, or raise {option('simulate')}.")
    runner, rng = load_network("snacdl", None, "auto"), np.random.default_rng(seed)
    sources = [anatomy.source for anatomy in anatomies]
    chances = np.array([_SHARES[source] / sources.count(source) for source in sources])
    made = []
    for chosen in rng.choice(len(anatomies), count, p=chances / chances.sum()):
        made.append(_first_pass(runner, anatomies[chosen], rng))
        on_block()
    return made


def _first_pass(runner: Runner, anatomy: Anatomy, rng: Generator) -> FirstPass:
    values = np.pad(anatomy.values, [(0, 0), *((0, max(0, _PATCH - n)) for n in anatomy.values.shape[1:])], "symmetric")
    corners = rng.integers(0, np.maximum(1, np.subtract(values.shape, _BLOCK) + 1), (2, 3))
    blocks = (values[z:, y:, x:][: _BLOCK[0], : _BLOCK[1], : _BLOCK[2]].astype(np.float32) for z, y, x in corners)
    block = np.abs(max(blocks, key=np.sum)) + 1e-4  # air teaches little
    block *= math.exp(rng.uniform(math.log(2), math.log(20 if rng.random() < 0.85 else 200)))
    phase = np.exp(1j * random_phase(block, rng.choice([0.05, 0.2, 0.6]), rng)).astype(np.complex64)
    noise, other = complex_noise((2, len(block) + 4, *block.shape[1:]), rng)
    width = rng.uniform(0.35, 0.9) if rng.random() < 0.2 else 0.01
    noise = ndimage.gaussian_filter1d(noise, width, 0)[2:-2]
    noise, block = noise / noise.real.std(), ndimage.gaussian_filter1d(block, width, 0)
    correlation = max(0.0, float(np.mean(noise.real[1:] * noise.real[:-1])))
    kind = rng.choice(["magnitude", "complex", "signed"], p=[0.55, 0.3, 0.15])
    has_floor = kind == "magnitude"
    block -= np.median(block) * (kind == "signed")
    given = block + noise.real if kind == "signed" else block * phase + noise
    given = stabilise(np.abs(given)) if has_floor else given
    stacks = np.stack([given[nearest_slices(k, len(given), neighbour_step(correlation))] for k in range(len(given))])
    first = np.empty_like(given)
    for parity in (0, 1):
        first[parity::2] = denoised_slice(runner, stacks[parity::2], (bool(parity),), has_floor=has_floor)
    target = block + _TARGET_NOISE * other.real[2:-2]
    facts = facts_of(anatomy.step, correlation, has_floor=has_floor, is_complex=kind == "complex")
    known = signal_and_removed(given, first, has_floor=has_floor)
    return FirstPass(np.concatenate([known, target[None]]).astype(np.float32), facts)


def _draw(passes: list[FirstPass], count: int, rng: Generator) -> dict[str, Array]:
    """Each example is two adjacent slices, with those that they reach."""
    patches, facts = [], []
    for chosen in rng.integers(len(passes), size=count):
        values = passes[chosen].values
        z, y, x = rng.integers(np.subtract(values.shape[1:], (1, _PATCH - 1, _PATCH - 1)))
        slices = [mirrored(k, values.shape[1]) for k in range(z - REACH, z + REACH + 2)][:: rng.choice([-1, 1])]
        patch = values[:, slices, y : y + _PATCH, x : x + _PATCH]
        patches.append(np.rot90(patch[..., :: rng.choice([-1, 1])], int(rng.integers(4)), (2, 3)))
        facts.append(passes[chosen].facts)
    return {
        **dict(zip(("first", "removed", "target"), np.stack(patches, 1), strict=True)),
        "facts": np.array(facts, "f4"),
    }


class ThinMriTask:
    def __init__(
        self, split: Split[FirstPass], *, seed: int, batch: int, device: torch.device, start_from: Weights | None = None
    ) -> None:
        self.draw = partial(_draw, split.training, batch)
        self._validation = on_device(_draw(split.validation, 8 * batch, np.random.default_rng(0)), device)
        self.network, start = starting_network(ThinMriNetwork, _OPTIONS, start_from, seed, device)
        self.description = {"model": MODEL, "batch": batch, **start, **split.description}

    def hidden_filters(self) -> list[Tensor]:
        return [p for name, p in self.network.named_parameters() if p.ndim == 4 and not name.startswith("change.")]

    def constrain(self) -> None:
        """Every parameter is free."""

    def loss(self, batch: Batch) -> Tensor:
        """Each example counts by its logarithm, so that those with little noise left count as much as others."""
        error = self._errors(batch)[1]
        size = error.square().mean((0, 2, 3)) + _ACROSS_SLICES_SHARE * (error[0] - error[1]).square().mean((1, 2))
        return (size + 0.03).log().mean()

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        before, after = (error.square().mean((0, 2, 3)) + 0.01 for error in self._errors(self._validation))
        return {"gain_db": float(10 * (before / after).log10().mean())}

    def _errors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the [2, example, y, x] errors of the first result and of the joined one."""
        first, removed = (torch.cat([batch[name][:, :-1], batch[name][:, 1:]]) for name in ("first", "removed"))
        before = (batch["first"] - batch["target"])[:, REACH : REACH + 2].movedim(1, 0)
        return before, before + self.network(first, removed, batch["facts"].repeat(2, 1)).view_as(before)
