"""What the training loop needs for `snacdl` and `cdlnet`. No clean image enters the loss."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.mri.cdlnet import CdlNet
from taskdenoise.mri.network import MODEL, PlainCdlNet, SnacNetwork, network_inputs
from taskdenoise.mri.rician import stabilise
from taskdenoise.runtime.weight_files import Weights
from taskdenoise.training.batches import Batch, on_device
from taskdenoise.training.coil2coil import Pair, PreparedScan, draw_pair, draw_window
from taskdenoise.training.loop import starting_network
from taskdenoise.training.patients import Split

_OPTIONS = {"phase_layers": 3, "coarse_layers": 6, "fine_layers": 6, "phase_filters": 24, "filters": 64, "context": 48}
_PLAIN_OPTIONS = {"layers": 8, "filters": 40}
_PATCH = 64
_FIRST_STAGE_SHARE = 0.25
_SINGLE_SLICE_SHARE = 0.4
_MAGNITUDE_SHARE = 0.3
_VALIDATION_BATCHES = 24


def draw_batch(
    scans: list[PreparedScan],
    count: int,
    rng: Generator,
    draw: Callable[..., Pair] = draw_pair,
    *,
    validating: bool = False,
    complex_only: bool = False,
) -> dict[str, Array]:
    """All of a batch is of one kind: complex or magnitude, and with neighbours or without."""
    magnitude = not (validating or complex_only) and rng.random() < _MAGNITUDE_SHARE
    add_noise = magnitude or rng.random() < (0.5 if validating else 0.95)
    stacked = [scan for scan in scans if scan.neighbour_step]
    single = not stacked or rng.random() < _SINGLE_SLICE_SHARE
    pool = scans if single else stacked
    chosen = [pool[k] for k in rng.integers(len(pool), size=count)]
    pairs = [draw(scan, draw_window(scan, _PATCH, rng), rng, add_noise=add_noise) for scan in chosen]
    turn, flip = int(rng.integers(4)), int(rng.choice([-1, 1]))

    def batched(name: str) -> Array:
        values = np.stack([getattr(pair, name) for pair in pairs]).reshape(count, -1, _PATCH, _PATCH)
        return np.rot90(values[..., ::flip], turn, (2, 3))

    inputs, aim = batched("inputs")[:, : 1 if single else 3], batched("target")
    if magnitude:
        inputs, aim = stabilise(np.abs(inputs)), (aim * batched("direction").conj()).real
    given = dict(zip(("image", "neighbours"), network_inputs(inputs), strict=False))
    return {**given, "sigma": batched("sigma"), "gain": batched("gain"), "target": network_inputs(aim)[0]}


class MriTask:
    def __init__(
        self,
        split: Split[PreparedScan],
        *,
        loss: str,
        seed: int,
        batch: int,
        device: torch.device,
        start_from: Weights | None = None,
        model: str = MODEL,
    ) -> None:
        self.draw = partial(draw_batch, split.training, batch, complex_only=model != MODEL)
        self._validation = [
            on_device(draw_batch(split.validation, 8, np.random.default_rng(k), validating=True), device)
            for k in range(_VALIDATION_BATCHES)
        ]
        self._power = {"mae": 0.5, "mse": 1.0}[loss]
        build: Callable[..., SnacNetwork | PlainCdlNet] = SnacNetwork if model == MODEL else PlainCdlNet
        options = _OPTIONS if model == MODEL else _PLAIN_OPTIONS
        self.network, start = starting_network(build, options, start_from, seed, device)
        self.description = {"model": model, "loss": loss, "batch": batch, **start, **split.description}

    def hidden_filters(self) -> list[Tensor]:
        return [p for p in self.network.parameters() if p.ndim == 4]

    def constrain(self) -> None:
        for stage in self.network.children():
            if isinstance(stage, CdlNet):
                stage.constrain()

    def loss(self, batch: Batch) -> Tensor:
        final, *first = ((error + 1e-4).pow(self._power).mean() for error in self._squared_errors(batch))
        return final + _FIRST_STAGE_SHARE * sum(first)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """The error in predicting the coils held out, much of which is their own noise."""
        return {"coil2coil_mse": float(np.mean([float(self._squared_errors(b)[0].mean()) for b in self._validation]))}

    def _squared_errors(self, batch: Batch) -> list[Tensor]:
        """Return [n, y, x] errors of the result and, for complex inputs, of the first stage."""
        image, neighbours = batch["image"], batch.get("neighbours")
        if image.shape[1] == 1:
            outputs = [self.network.denoise_magnitude(image, neighbours)]
        else:
            outputs = self.network(image, neighbours, batch["sigma"])
        return [(batch["gain"] * output - batch["target"]).square().sum(1) for output in outputs]
