"""What the training loop needs for SNAC-DL. No clean image enters the loss."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from taskdenoise.arrays import Array
from taskdenoise.mri.coil2coil import Pair, PreparedScan, draw_pair, draw_window
from taskdenoise.mri.network import SnacNetwork, network_inputs
from taskdenoise.mri.rician import stabilise
from taskdenoise.mri.settings import MODEL
from taskdenoise.tensors import to_tensor
from taskdenoise.training.loop import starting_network
from taskdenoise.training.patients import Split
from taskdenoise.weight_files import Weights

_OPTIONS: dict[str, Any] = {"phase_layers": 3, "coarse_layers": 4, "fine_layers": 6}
_PATCH = 56
_FIRST_STAGE_SHARE = 0.25
_SINGLE_SLICE_SHARE = 0.4
_MAGNITUDE_SHARE = 0.35
_VALIDATION_BATCHES = 24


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
    ) -> None:
        self._split, self._batch, self._device = split, batch, device
        self._power = {"mae": 0.5, "mse": 1.0}[loss]
        self.network, start = starting_network(SnacNetwork, _OPTIONS, start_from, seed, device)
        self.description = {"model": MODEL, "loss": loss, "batch": batch, **start, **split.description}

    def hidden_filters(self) -> list[Tensor]:
        return [p for p in self.network.parameters() if p.ndim == 4]

    def constrain(self) -> None:
        for stage in (self.network.phase, self.network.coarse, self.network.fine):
            stage.constrain()

    def loss(self, rng: np.random.Generator) -> Tensor:
        magnitude = rng.random() < _MAGNITUDE_SHARE
        errors = self._squared_errors(self._split.training, rng, magnitude or rng.random() < 0.9, magnitude=magnitude)
        final, *first = ((error + 1e-4).pow(self._power).mean() for error in errors)
        return final + _FIRST_STAGE_SHARE * sum(first)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """The error in predicting the coils held out, most of which is their own noise."""
        errors = [
            float(
                self._squared_errors(self._split.validation, np.random.default_rng(k), add_noise=k % 2 == 0)[0].mean()
            )
            for k in range(_VALIDATION_BATCHES)
        ]
        return {"coil2coil_mse": float(np.mean(errors))}

    def draw(
        self, scan: PreparedScan, window: tuple[Array, Array, Array], rng: np.random.Generator, add_noise: bool
    ) -> Pair:
        return draw_pair(scan, window, rng, add_noise=add_noise)

    def _squared_errors(
        self, scans: list[PreparedScan], rng: np.random.Generator, add_noise: bool, *, magnitude: bool = False
    ) -> list[Tensor]:
        """Return [n, y, x] errors of the result and, for complex inputs, of the first stage."""
        stacked = [scan for scan in scans if scan.neighbour_step]
        single = not stacked or rng.random() < _SINGLE_SLICE_SHARE
        pool = scans if single else stacked
        chosen = [pool[k] for k in rng.integers(len(pool), size=self._batch)]
        pairs = [self.draw(scan, draw_window(scan, _PATCH, rng), rng, add_noise) for scan in chosen]
        turn, flip = int(rng.integers(4)), int(rng.choice([-1, 1]))

        def batched(name: str) -> Array:
            values = np.stack([getattr(pair, name) for pair in pairs]).reshape(len(pairs), -1, _PATCH, _PATCH)
            return np.rot90(values[..., ::flip], turn, (2, 3))

        inputs, aim = batched("inputs")[:, : 1 if single else 3], batched("target")
        if magnitude:
            inputs, aim = stabilise(np.abs(inputs)), (aim * batched("direction").conj()).real
        (image, neighbours), target = network_inputs(inputs, self._device), network_inputs(aim, self._device)[0]
        sigma, gain = (to_tensor(batched(name)).to(self._device) for name in ("sigma", "gain"))
        outputs = (
            [self.network.denoise_magnitude(image, neighbours)] if magnitude else self.network(image, neighbours, sigma)
        )
        return [(gain * output - target).square().sum(1) for output in outputs]
