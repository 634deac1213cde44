"""The one training loop: seeded, resumable, and the same on CPU and CUDA."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from taskdenoise.core.errors import InputError
from taskdenoise.runtime.tensors import load_state, state_arrays, to_array, to_tensor
from taskdenoise.runtime.weight_files import Weights, read_weights, write_weights
from taskdenoise.training.batches import Batch, Draw, batches
from taskdenoise.training.graphs import Replayed
from taskdenoise.training.muon import Muon

_WARM_UP_STEPS = 50
_DECAY_SHARE = 0.8
_CHECKPOINT_STEPS = 250
_VALIDATIONS = 20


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

    def loss(self, batch: Batch) -> Tensor:
        """It may make examples on the device: torch's random numbers depend only on the seed and the step."""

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
    seconds: float | None = None
    """The run ends, with its rates brought down, at this time if that comes before the last step."""
    graph: bool = False
    """On CUDA, replay steps as graphs. Batches must have few shapes, and the loss must never wait for the GPU."""

    def progress(self, step: int, seconds: float) -> float:
        return max(step / self.steps, seconds / self.seconds if self.seconds else 0)


Report = Callable[[int, dict[str, float]], object]
"""Called after each step with its number and, now and then, validation scores."""


def starting_network[Network: nn.Module](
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
    device = task.hidden_filters()[0].device
    replays = schedule.graph and device.type == "cuda"
    optimisers = _optimisers(task, schedule, capturable=replays)
    # The checkpoints of 0.5.0 name neither a time nor graphs.
    planned = {key: value for key, value in asdict(schedule).items() if value or key not in ("seconds", "graph")}
    description = {**task.description, "schedule": planned}
    checkpoint = checkpoint_path(output)
    step, spent = _resume(checkpoint, task.network, optimisers, description) if checkpoint.exists() else (0, 0.0)
    learn: Callable[[Batch], Tensor] = partial(_learn, task, optimisers)
    learn = Replayed(learn) if replays else learn
    steps, began, validated = range(step, schedule.steps), time.monotonic() - spent, (step, 0.0)
    progress = schedule.progress(step, spent)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        for batch in batches(
            task.draw, steps, seed=schedule.seed, reuse=schedule.reuse, workers=workers, device=device
        ):
            step += 1
            _set_rates(optimisers, schedule, min(1.0, step / _WARM_UP_STEPS, (1 - progress) / _DECAY_SHARE))
            torch.manual_seed(hash((schedule.seed, step)))
            size = learn(batch)
            progress = schedule.progress(step, spent := time.monotonic() - began)
            # Reading the size waits for the GPU, so it is read only before weights are written.
            if (step % _CHECKPOINT_STEPS == 0 or progress >= 1) and not size.isfinite():
                raise InputError(f"Training diverged by step {step}. Check the scans for extreme values.")
            if step % _CHECKPOINT_STEPS == 0:
                _save_checkpoint(checkpoint, task.network, optimisers, {**description, "step": step, "spent": spent})
            due = step - validated[0] >= _CHECKPOINT_STEPS and validated[1] + 1 / _VALIDATIONS <= progress < 1
            validated = (step, progress) if due else validated
            report(step, task.validate() if due else {})
            if progress >= 1:
                break
    scores = task.validate()
    write_weights(output, state_arrays(task.network), {**description, "step": step, "validation": scores})
    checkpoint.unlink(missing_ok=True)
    report(step, scores)


def _optimisers(task: Task, schedule: Schedule, *, capturable: bool) -> list[torch.optim.Optimizer]:
    filters = task.hidden_filters()
    others = [p for p in task.network.parameters() if all(p is not f for f in filters)]
    rates: list[Any] = [schedule.filter_rate, schedule.other_rate]
    if capturable:  # a graph would keep a plain number for ever
        rates = [torch.tensor(rate, device=filters[0].device) for rate in rates]
    return [Muon(filters, rates[0]), torch.optim.Adam(others, rates[1], (0.9, 0.99), capturable=capturable)]


def _set_rates(optimisers: list[torch.optim.Optimizer], schedule: Schedule, share: float) -> None:
    for optimiser, peak in zip(optimisers, (schedule.filter_rate, schedule.other_rate), strict=True):
        (group,) = optimiser.param_groups
        group["lr"] = group["lr"].fill_(peak * share) if isinstance(group["lr"], Tensor) else peak * share


def _learn(task: Task, optimisers: list[torch.optim.Optimizer], batch: Batch) -> Tensor:
    """Take one step, and return the size of its gradient."""
    task.network.zero_grad()
    task.loss(batch).backward()
    size = nn.utils.clip_grad_norm_(task.network.parameters(), 1.0)
    for parameter in task.network.parameters():
        if parameter.grad is not None:
            parameter.grad.nan_to_num_(0)  # one batch that overflows must not cost a whole run
    for optimiser in optimisers:
        optimiser.step()
    task.constrain()
    return size


def _save_checkpoint(
    path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer], description: dict[str, Any]
) -> None:
    arrays = state_arrays(network)
    for k, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            arrays |= {f"{k}/{index}/{name}": to_array(value) for name, value in state.items()}
    write_weights(path, arrays, description)


def _resume(
    path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer], wanted: dict[str, Any]
) -> tuple[int, float]:
    """Return the steps taken and the seconds spent."""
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
    return int(saved.description["step"]), float(saved.description.get("spent", 0))
