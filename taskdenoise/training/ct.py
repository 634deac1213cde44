"""What the training loop needs for the CT models."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from taskdenoise.arrays import Array, Floats
from taskdenoise.blur import blur
from taskdenoise.ct.examples import Run, draw_example, prepare_run
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.ct.networks import build_network, run_network
from taskdenoise.ct.settings import MAX_SIGMA
from taskdenoise.io.ct_reading import checked_ct
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.tensors import to_array, to_tensor
from taskdenoise.training.loop import starting_network
from taskdenoise.training.patients import patient_of, split_by_patient
from taskdenoise.weight_files import Weights

_OPTIONS: dict[str, dict[str, Any]] = {
    "fast": {"widths": [24, 48, 64], "depths": [1, 2, 4]},
    "scnn": {"width": 24},
    "redcnn": {"width": 24},
}
_PATCH = {"fast": 80, "scnn": 48, "redcnn": 48}
_CONTRAST_WEIGHT = 8.0  # squared error alone would shrink a faint lesion to about half
_RUN_SLICES = 5
_MOST_RUNS_A_SCAN = 8  # slices far apart teach as much as all of them, and memory stays bounded
_VALIDATION_EXAMPLES = 256


def load_runs(folder: Path, seed: int, on_scan: Callable[[], None] = lambda: None) -> dict[str, list[Run]]:
    """Return each patient's runs of slices, from every normal-dose scan below the folder."""
    rng = np.random.default_rng(seed)
    runs: dict[str, list[Run]] = {}
    for path, volume in read_all_volumes(folder):
        slices, planes = checked_ct(volume).slices, volume.planes
        count = min(_MOST_RUNS_A_SCAN, -(-len(slices) // _RUN_SLICES))
        for start in np.linspace(0, max(0, len(slices) - _RUN_SLICES), count).astype(int):
            hu = slices[start : start + _RUN_SLICES]
            check_finite(hu, volume.name)
            patient = volume.patient or patient_of(path.relative_to(folder))
            runs.setdefault(patient, []).append(prepare_run(hu, planes.pixel_mm, rng))
        on_scan()
    return runs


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
        self._training, self._validation = split.training, split.validation
        self._model, self._batch, self._device = model, batch, device
        build = partial(build_network, model)
        self.network, start = starting_network(build, _OPTIONS[model], start_from, seed, device)
        self.description = {"model": model, "batch": batch, **start, **split.description}

    def hidden_filters(self) -> list[Tensor]:
        return [p for p in self.network.parameters() if p.ndim == 4 and len(p) > 4 and p[0].numel() > 4]

    def loss(self, rng: np.random.Generator) -> Tensor:
        error, lost_contrast, noise = self._squared_errors(self._training, self._batch, rng)
        error = error + _CONTRAST_WEIGHT * lost_contrast
        # Left unweighted, the noisiest examples would drown out clinical doses.
        return (error * to_tensor((np.sqrt(noise) + 12) ** -1.6).to(self._device)).mean()

    def constrain(self) -> None:
        """The CT networks' parameters are free."""

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        error, _, noise = self._squared_errors(self._validation, _VALIDATION_EXAMPLES, np.random.default_rng(0))
        return {"input_rmse_hu": float(np.sqrt(noise).mean()), "rmse_hu": float(np.sqrt(to_array(error)).mean())}

    def _squared_errors(self, runs: list[Run], count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor, Floats]:
        """Return each example's mean squared error, the part of it along the faint lesion, and the input's."""
        sizes = np.array([len(run.clean) for run in runs])
        chosen = rng.choice(len(runs), count, p=sizes / sizes.sum())
        examples = [draw_example(runs[k], _PATCH[self._model], rng) for k in chosen]
        stacks, targets, lesions = (np.stack(part) for part in zip(*examples, strict=True))
        sigmas = self._draw_sigmas(count, rng).tolist()
        noise = _blur_each(stacks[:, 0] - targets, sigmas)
        error = run_network(self.network, stacks, sigmas) - to_tensor(_blur_each(targets, sigmas)).to(self._device)
        pattern = F.normalize(to_tensor(lesions).flatten(1)).to(self._device)
        along_lesion = (error.flatten(1) * pattern).sum(1).square() / pattern.shape[1]
        return error.square().mean((1, 2)), along_lesion, np.square(noise).mean((1, 2))

    def _draw_sigmas(self, count: int, rng: np.random.Generator) -> Array:
        """Cover the whole range, but dwell on small sigmas, where there is most noise to remove."""
        return MAX_SIGMA * rng.uniform(-0.4, 1, count).clip(min=0) ** 2 * (self._model == "scnn")


def _blur_each(images: Floats, sigmas: list[float]) -> Floats:
    return np.stack([blur(image, sigma) for image, sigma in zip(images, sigmas, strict=True)])
