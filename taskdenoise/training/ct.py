"""What the training loop needs for the CT models."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.core.blur import blur
from taskdenoise.ct.networks import apply_network, build_network, network_input
from taskdenoise.denoisers.settings import MAX_SIGMA
from taskdenoise.runtime.weight_files import Weights
from taskdenoise.training.batches import Batch, on_device
from taskdenoise.training.ct_examples import Run, draw_example
from taskdenoise.training.loop import starting_network
from taskdenoise.training.patients import split_by_patient

_OPTIONS: dict[str, dict[str, Any]] = {
    "fast": {"widths": [16, 32, 64], "depths": [1, 2, 3]},
    "scnn": {"width": 24},
    "redcnn": {"width": 24},
}
_PATCH = {"fast": 96, "scnn": 48, "redcnn": 48}
_CONTRAST_WANTED, _CONTRAST_WEIGHT = 0.9, 2.0  # squared error alone would shrink a faint lesion to about half
_NO_LESION = 100.0  # in HU^4; a lesion in padding or in no noise counts as kept
_VALIDATION_EXAMPLES = 256


def draw_batch(model: str, runs: list[Run], count: int, rng: Generator) -> dict[str, Array]:
    """The first examples hold a faint lesion, and come again at the end of `inputs` without it."""
    sizes, paired = np.array([len(run.clean) for run in runs]), -(-count // 3)
    chosen = rng.choice(len(runs), count, p=sizes / sizes.sum())
    images = np.stack([draw_example(runs[k], _PATCH[model], rng, with_lesion=n < paired) for n, k in enumerate(chosen)])
    # Cover the whole range, but dwell on small sigmas, where there is most noise to remove.
    sigmas = (MAX_SIGMA * rng.uniform(-0.4, 1, count).clip(min=0) ** 2 * (model == "scnn")).tolist()
    both_sigmas = sigmas + sigmas[:paired]
    return {
        "inputs": network_input(model, np.concatenate([images[:, :3], images[:paired, 3:6]]), both_sigmas),
        "sigmas": np.array(both_sigmas, np.float32),
        "targets": _blur_each(images[:, 6], sigmas),
        "lesions": _blur_each(images[:paired, 7], sigmas[:paired]),
        "is_here": (images[:paired, 0] != images[:paired, 3]).any((1, 2)).astype(np.float32),
        "noise": np.sqrt(np.square(_blur_each(images[:, 0] - images[:, 6], sigmas)).mean((1, 2))),
    }


class CtTask:
    """Eq. 7 on random patches. `fast` and `redcnn` learn sigma 0, since blurring that solves every other sigma."""

    def __init__(
        self,
        model: str,
        runs: dict[str, list[Run]],
        *,
        seed: int,
        batch: int,
        device: torch.device,
        start_from: Weights | None = None,
    ) -> None:
        split = split_by_patient(runs, seed, lambda run: run.digest)
        self.draw = partial(draw_batch, model, split.training, batch)
        held_back = draw_batch(model, split.validation, _VALIDATION_EXAMPLES, np.random.default_rng(0))
        self._validation = on_device(held_back, device)
        build = partial(build_network, model)
        if start_from:  # a network for thin slices would take them over, and hide what is learnt here
            options = {key: value for key, value in start_from.description["options"].items() if key != "thin"}
            start_from = replace(start_from, description={**start_from.description, "options": options})
        self.network, start = starting_network(build, _OPTIONS[model], start_from, seed, device)
        self.description = {"model": model, "batch": batch, **start, **split.description}

    def hidden_filters(self) -> list[Tensor]:
        return [p for p in self.network.parameters() if p.ndim == 4 and len(p) > 4 and p[0].numel() > 4]

    def loss(self, batch: Batch) -> Tensor:
        error, kept = self._scores(batch)
        # Left unweighted, the noisiest examples would drown out clinical doses.
        weighted = error * (batch["noise"] + 12) ** -1.6
        wrong = torch.lerp(kept, (_CONTRAST_WANTED - kept).relu(), batch["is_here"])
        return weighted.mean() + _CONTRAST_WEIGHT * wrong.square().mean()

    def constrain(self) -> None:
        """The CT networks' parameters are free."""

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        error, kept = self._scores(self._validation)
        return {
            "input_rmse_hu": float(self._validation["noise"].mean()),
            "rmse_hu": float(error.sqrt().mean()),
            "contrast_kept": float(kept[self._validation["is_here"] > 0].median()),
        }

    def _scores(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return each example's mean squared error, and the share of each lesion's contrast that is kept."""
        targets, lesions = batch["targets"], batch["lesions"]
        outputs = apply_network(self.network, batch["inputs"], batch["sigmas"])
        response, core = outputs[: len(lesions)] - outputs[len(targets) :], lesions**3
        kept = ((response * core).sum((1, 2)) + _NO_LESION * batch["is_here"]) / (
            (lesions * core).sum((1, 2)) + _NO_LESION
        )
        return (outputs[: len(targets)] - targets).square().mean((1, 2)), kept


def _blur_each(images: Floats, sigmas: list[float]) -> Floats:
    return np.stack([blur(image, sigma) for image, sigma in zip(images, sigmas, strict=True)])
