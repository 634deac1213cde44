"""Running a chain of stages, each of which reads the next slices, over a volume of any length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

type State = tuple[Tensor, ...]
"""Some slices' features, and then what later stages still need of them."""

_GPU_SLAB = 8


class Stage(NamedTuple):
    run: Callable[..., State]
    """Takes a state, and then the features of each other slice within reach, in order."""
    reach: int


def slab_length(device: torch.device) -> int:
    """A GPU spends its time on starting operations, and a CPU is fastest while a slice fits its cache."""
    return 1 if device.type == "cpu" else _GPU_SLAB


def widened(indices: range, reach: int, count: int) -> range:
    return range(max(0, indices.start - reach), min(count, indices.stop + reach))


def mirrored(index: int, count: int) -> int:
    """Return the slice that stands in for one beyond the ends of two or more."""
    return count - 1 - abs(index % (2 * count - 2) - (count - 1))


def streamed(
    stages: Sequence[Stage], read: Callable[[range], Iterable[State]], wanted: range, count: int, slab: int
) -> Iterator[State]:
    """Yield the last stage's state for each wanted slice. `read` yields the first state of each slice in a range.

    Each stage sees a slice once, `slab` slices at a time, and holds only the few that it still needs.
    """
    lead = sum(stage.reach for stage in stages)
    needed = widened(wanted, lead, count)
    states: Iterator[tuple[int, State]] = zip(needed, read(needed), strict=True)
    for stage in stages:
        lead -= stage.reach
        slabs = _slabs(widened(wanted, lead, count), wanted.start + lead, slab)
        states = _advanced(stage, states, slabs, count)
    return (state for _, state in states)


def all_at_once(stages: Sequence[Stage], slices: Tensor) -> Tensor:
    """As `streamed`, for training on [z, n, channel, y, x]. Each stage reaches one slice."""
    depth, count = slices.shape[:2]
    state: State = (slices.flatten(0, 1),)
    for stage in stages:
        features = state[0].permute(0, 2, 3, 1)  # or the gradients would come back in another layout
        padded = torch.cat([features[count : 2 * count], features, features[-2 * count : -count]])
        state = stage.run(state, *(part.permute(0, 3, 1, 2) for part in (padded[: -2 * count], padded[2 * count :])))
    return state[0].unflatten(0, (depth, count))


def _slabs(indices: range, start: int, length: int) -> Iterator[list[int]]:
    """Each stage's slabs end as far beyond the next one's as that reaches, so that none waits for a further slab."""
    return (list(part) for _, part in groupby(indices, lambda index: (index - start) // length))


def _advanced(
    stage: Stage, given: Iterator[tuple[int, State]], slabs: Iterable[list[int]], count: int
) -> Iterator[tuple[int, State]]:
    held: dict[int, State] = {}
    lags = [lag for lag in range(-stage.reach, stage.reach + 1) if lag]
    for slab in slabs:
        while min(slab[-1] + stage.reach, count - 1) not in held:
            held.update([next(given)])
        own = tuple(map(_joined, zip(*(held[k] for k in slab), strict=True)))
        made = stage.run(own, *(_joined([held[mirrored(k + lag, count)][0] for k in slab]) for lag in lags))
        held = {k: state if k > slab[-1] else state[:1] for k, state in held.items() if k > slab[-1] - stage.reach}
        del own
        yield from zip(slab, zip(*(part.chunk(len(slab)) for part in made), strict=True), strict=True)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(parts)) if len(parts) > 1 else parts[0]
