"""The one training loop: seeded, resumable, and the same on CPU and CUDA."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn

from taskdenoise.core.errors import InputError
from taskdenoise.runtime.tensors import load_state, state_arrays, to_array, to_tensor
from taskdenoise.runtime.weight_files import Weights, read_weights, write_weights
from taskdenoise.training.batches import Batch, Draw, batches
from taskdenoise.training.muon import Muon

_WARM_UP_STEPS = 50
_DECAY_SHARE = 0.8
_CHECKPOINT_STEPS = 250
_VALIDATIONS = 20

Network = TypeVar("Network", bound=nn.Module)


class Task(Protocol):
    """What the loop needs to know about a model and its data."""

    description: dict[str, Any]
    """Stored with the weights; a run resumes only if this is unchanged."""

    @property
    def network(self) -> nn.Module: ...

    def hidden_filters(self) -> list[Tensor]:
        """The filter banks for Muon. Adam takes the other parameters."""

    @property
    def draw(self) -> Draw: ...

    def loss(self, batch: Batch) -> Tensor: ...

    def constrain(self) -> None:
        """Put the parameters back within their bounds after a step."""

    def validate(self) -> dict[str, float]: ...


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int = 0
    filter_rate: float = 0.01
    other_rate: float = 0.002
    reuse: int = 1


Report = Callable[[int, dict[str, float]], object]
"""Called after each step with its number and, now and then, validation scores."""


def starting_network(
    build: Callable[..., Network], options: dict[str, Any], start_from: Weights | None, seed: int, device: torch.device
) -> tuple[Network, dict[str, Any]]:
    """Return a fresh network, or one with earlier weights, and what the description says of it."""
    options = start_from.description["options"] if start_from else options
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = build(**options).to(device)
    if start_from:
        load_state(network, start_from.arrays)
    return network, {"options": options, "started_from": start_from.sha256 if start_from else None}


def checkpoint_path(output: Path) -> Path:
    return output.with_suffix(".checkpoint")


def train(task: Task, schedule: Schedule, output: Path, report: Report, workers: int = 0) -> None:
    """Train, and write the weights at the end. Called again after a stop, it gives what an unbroken run would."""
    filters = task.hidden_filters()
    others = [p for p in task.network.parameters() if all(p is not f for f in filters)]
    optimisers = [Muon(filters, schedule.filter_rate), torch.optim.Adam(others, schedule.other_rate, (0.9, 0.99))]
    description = {**task.description, "schedule": asdict(schedule)}
    checkpoint = checkpoint_path(output)
    done = _resume(checkpoint, task.network, optimisers, description) if checkpoint.exists() else 0
    steps = range(done, schedule.steps)
    fed = batches(task.draw, steps, seed=schedule.seed, reuse=schedule.reuse, workers=workers, device=filters[0].device)
    for step, batch in enumerate(fed, start=done + 1):
        share = min(1.0, step / _WARM_UP_STEPS, (1 - (step - 1) / schedule.steps) / _DECAY_SHARE)
        task.network.zero_grad()
        task.loss(batch).backward()
        size = nn.utils.clip_grad_norm_(task.network.parameters(), 1.0)
        # Reading the size waits for the GPU, so it is read only before weights are written.
        if (step % _CHECKPOINT_STEPS == 0 or step == schedule.steps) and not size.isfinite():
            raise InputError(f"Training diverged by step {step}. Check the scans for extreme values.")
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * share
            optimiser.step()
        task.constrain()
        if step % _CHECKPOINT_STEPS == 0:
            _save_checkpoint(checkpoint, task.network, optimisers, {**description, "step": step})
        due = step % max(_CHECKPOINT_STEPS, schedule.steps // _VALIDATIONS) == 0 and step < schedule.steps
        report(step, task.validate() if due else {})
    scores = task.validate()
    write_weights(output, state_arrays(task.network), {**description, "validation": scores})
    checkpoint.unlink(missing_ok=True)
    report(schedule.steps, scores)


def _save_checkpoint(
    path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer], description: dict[str, Any]
) -> None:
    arrays = state_arrays(network)
    for k, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            arrays |= {f"{k}/{index}/{name}": to_array(value) for name, value in state.items()}
    write_weights(path, arrays, description)


def _resume(path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer], wanted: dict[str, Any]) -> int:
    saved = read_weights(path)
    if changed := [key for key, value in wanted.items() if saved.description.get(key) != value]:
        raise InputError(
            f'"{path}" is from a run with other settings ({", ".join(changed)}). '
            "Repeat that command to resume it, or choose another output."
        )
    load_state(network, saved.arrays)
    for k, optimiser in enumerate(optimisers):
        state = optimiser.state_dict()
        for key, array in saved.arrays.items():
            if key.startswith(f"{k}/"):
                _, index, name = key.split("/")
                state["state"].setdefault(int(index), {})[name] = to_tensor(array).clone()
        optimiser.load_state_dict(state)
    return int(saved.description["step"])
