"""What the training loop needs for the `fast` model's network for thin slices."""

from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from taskdenoise.core.arrays import Array
from taskdenoise.ct.networks import FastNetworks
from taskdenoise.runtime.precision import fastest_precision
from taskdenoise.runtime.tensors import load_state
from taskdenoise.runtime.weight_files import Weights
from taskdenoise.training.batches import Batch, on_device
from taskdenoise.training.ct_thin_examples import Slab, draw_example
from taskdenoise.training.patients import split_by_patient

_SHAPES = ((5, 96), (8, 72), (12, 64), (12, 64), (16, 56))  # slices and pixels: each shows the full reach one way
_PAIRED_SHARE, _LESIONS = 0.4, 4
_CONTRAST_WANTED, _CONTRAST_WEIGHT = 0.85, 1.25
_NEGLIGIBLE_HU = 6.0
_VALIDATION_BATCHES = 12


def draw_batch(slabs: list[Slab], count: int, rng: Generator) -> dict[str, Array]:
    """Images are [z, n, y, x]. If there are `lesions`, the first example comes again at the end, with them."""
    depths = np.array([len(slab.clean) for slab in slabs])
    shapes = [shape for shape in _SHAPES if shape[0] <= depths.max()]
    depth, size = shapes[rng.integers(len(shapes))]
    odds = np.sqrt(depths * [slab.voxel.step_mm for slab in slabs]) * (depths >= depth)
    paired = rng.random() < _PAIRED_SHARE
    chosen = rng.choice(len(slabs), count, p=odds / odds.sum())
    examples = [draw_example(slabs[k], depth, size, _LESIONS * (paired and not n), rng) for n, k in enumerate(chosen)]
    first = examples[0]
    return {
        "inputs": np.stack([one.noisy for one in examples] + [first.noisy + first.lesions.sum(0)] * paired, 1),
        "voxels": np.array([one.voxel.encoded() for one in examples + [first] * paired], np.float32),
        "targets": np.stack([one.target for one in examples], 1),
        "lesions": first.lesions,
        "noise": np.array([(one.noisy - one.target).std() for one in examples]),
    }


class ThinTask:
    """Squared error on random blocks. The network for lone and thick slices stays exactly as it was."""

    def __init__(
        self, slabs: dict[str, list[Slab]], *, seed: int, batch: int, device: torch.device, start_from: Weights
    ) -> None:
        split = split_by_patient(slabs, seed, lambda slab: slab.digest)
        self.draw = partial(draw_batch, split.training, batch)
        rng = np.random.default_rng(0)
        self._validation = [on_device(draw_batch(split.validation, 4, rng), device) for _ in range(_VALIDATION_BATCHES)]
        with torch.random.fork_rng([]):
            self.network = FastNetworks(**start_from.description["options"])
            load_state(self.network, start_from.arrays)
            self._thin = self.network.thin or self.network.add_thin()
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._precision = fastest_precision(device)
        options = {**start_from.description["options"], "thin": True}
        start = {"options": options, "started_from": start_from.sha256}
        self.description = {"model": "fast", "batch": batch, **start, **split.description}

    def hidden_filters(self) -> list[Tensor]:
        return [p for p in self._thin.parameters() if p.ndim == 4 and len(p) > 4 and p[0].numel() > 8]

    def loss(self, batch: Batch) -> Tensor:
        error, kept = self._scores(batch)
        lost = (_CONTRAST_WANTED - kept).relu().square().sum() / _LESIONS
        # By the logarithm, as PSNR is, or the noisiest examples would drown out clinical doses.
        return (error + _NEGLIGIBLE_HU**2).log().mean() + _CONTRAST_WEIGHT * lost

    def constrain(self) -> None:
        """The network's parameters are free."""

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        errors, kept = zip(*map(self._scores, self._validation), strict=True)
        return {
            "input_rmse_hu": float(torch.cat([batch["noise"] for batch in self._validation]).mean()),
            "rmse_hu": float(torch.cat(errors).sqrt().mean()),
            "contrast_kept": float(torch.cat(kept).median()),
        }

    def _scores(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return each example's mean squared error, and the share of each lesion's contrast that is kept."""
        targets, lesions = batch["targets"], batch["lesions"]
        outputs = self._thin.volumes(batch["inputs"], batch["voxels"], self._precision)
        kept = ((outputs[:, -1] - outputs[:, 0]) * lesions).sum((1, 2, 3)) / lesions.square().sum((1, 2, 3))
        return (outputs[:, : targets.shape[1]] - targets).square().mean((0, 2, 3)), kept
