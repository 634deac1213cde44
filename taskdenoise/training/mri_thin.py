"""What the training loop needs for the MRI network for thin slices. No clean image enters the loss."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from taskdenoise.core.errors import InputError
from taskdenoise.mri.thin_network import MODEL, ThinMriNetwork
from taskdenoise.runtime.precision import fastest_precision
from taskdenoise.runtime.streaming import all_at_once
from taskdenoise.runtime.weight_files import Weights
from taskdenoise.training.batches import Batch, on_device
from taskdenoise.training.loop import starting_network
from taskdenoise.training.mri_anatomy import FEWEST_SLICES, Anatomy, read_anatomies, varied_anatomies
from taskdenoise.training.mri_synthetic import synthetic_anatomies
from taskdenoise.training.mri_thin_examples import draw_examples
from taskdenoise.training.patients import Split, split_by_patient

_OPTIONS = {"widths": [32, 48, 64]}
_SLICES_A_BLOCK = 12
_SYNTHETIC_A_VARIANT = 3
_VALIDATION_BATCHES = 8
_ACROSS_SLICES_SHARE = 0.05  # errors that differ from slice to slice show as bands in reformats


def prepare_anatomies(
    folders: list[Path], variants: int, seed: int, on_scan: Callable[[], None], workers: int
) -> Split[Anatomy]:
    if not (found := read_anatomies(folders)):
        raise InputError(f'No volume below "{folders[0]}" has {FEWEST_SLICES} thin slices.')
    varied = varied_anatomies(found, variants, seed, on_scan, workers)
    real = split_by_patient(varied, seed, lambda anatomy: anatomy.values[0].tobytes())
    made = synthetic_anatomies(_SYNTHETIC_A_VARIANT * variants, seed, torch.device("cpu"))
    return Split(real.training + made, real.validation, real.description)


class ThinMriTask:
    def __init__(
        self, split: Split[Anatomy], *, seed: int, batch: int, device: torch.device, start_from: Weights | None = None
    ) -> None:
        self.draw = partial(draw_examples, split.training, _SLICES_A_BLOCK * batch)
        self._validation = [
            on_device(draw_examples(split.validation, _SLICES_A_BLOCK * batch, np.random.default_rng(k)), device)
            for k in range(_VALIDATION_BATCHES)
        ]
        self.network, start = starting_network(ThinMriNetwork, _OPTIONS, start_from, seed, device)
        self.description = {"model": MODEL, "batch": batch, **start, **split.description}

    def hidden_filters(self) -> list[Tensor]:
        return [p for name, p in self.network.named_parameters() if p.ndim == 4 and not name.startswith("noise.")]

    def constrain(self) -> None:
        """Every parameter is free."""

    def loss(self, batch: Batch) -> Tensor:
        """Each example counts by its logarithm, so that those with little noise left count as much as others."""
        error = self._error(batch)
        return (_size(error) + _ACROSS_SLICES_SHARE * _size(error.diff(dim=1)) + 0.04).log().mean()

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        ratios = [_size(batch["given"] - batch["target"]) / _size(self._error(batch)) for batch in self._validation]
        return {"gain_db": float(10 * torch.cat(ratios).log10().mean())}

    def _error(self, batch: Batch) -> Tensor:
        given = batch["given"].movedim(1, 0)[:, :, None]
        stages = self.network.stages(batch["facts"].repeat(len(given), 1), fastest_precision(given.device))
        return all_at_once(stages, given)[:, :, 0].movedim(0, 1) - batch["target"]


def _size(error: Tensor) -> Tensor:
    return error.square().mean((1, 2, 3))
