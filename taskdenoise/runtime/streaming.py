"""Running a chain of stages, each of which reads the next slices, over a volume of any length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

import torch
from torch import Tensor

State: TypeAlias = tuple[Tensor, ...]
"""Some slices' features, and then what later stages still need of them."""
Stage: TypeAlias = Callable[[State, Tensor, Tensor], State]
"""Takes a state, and the features of the slices before and after."""


def widened(indices: range, reach: int, count: int) -> range:
    return range(max(0, indices.start - reach), min(count, indices.stop + reach))


def mirrored(index: int, count: int) -> int:
    """Return the slice that stands in for one beyond the ends of two or more."""
    return count - 1 - abs(index % (2 * count - 2) - (count - 1))


def streamed(
    stages: Sequence[Stage], read: Callable[[int], Tensor], wanted: range, count: int, slab: int
) -> Iterator[Tensor]:
    """Yield the last stage's features for each wanted slice of at least two. `read` gives a slice as a batch.

    Each stage sees a slice once, `slab` slices at a time, and holds only the few that it still needs.
    Beyond each end lies the mirror image.
    """
    states: Iterator[tuple[int, State]] = ((k, (read(k),)) for k in widened(wanted, len(stages), count))
    for done, stage in enumerate(stages, 1):
        lead = len(stages) - done
        states = _advanced(stage, states, _slabs(widened(wanted, lead, count), wanted.start + lead, slab), count)
    return (state[0] for _, state in states)


def _slabs(indices: range, start: int, length: int) -> Iterator[list[int]]:
    """Each stage's slabs end a slice after those of the next, so that none waits for a further slab."""
    return (list(part) for _, part in groupby(indices, lambda index: (index - start) // length))


def _advanced(
    stage: Stage, given: Iterator[tuple[int, State]], slabs: Iterable[list[int]], count: int
) -> Iterator[tuple[int, State]]:
    held: dict[int, State] = {}
    for slab in slabs:
        while min(slab[-1] + 1, count - 1) not in held:
            held.update([next(given)])
        own = tuple(map(_joined, zip(*(held[k] for k in slab), strict=True)))
        before, after = (_joined([held[mirrored(k + side, count)][0] for k in slab]) for side in (-1, 1))
        made = stage(own, before, after)
        held = {k: state if k > slab[-1] else state[:1] for k, state in held.items() if k >= slab[-1]}
        del own, before, after
        yield from zip(slab, zip(*(part.chunk(len(slab)) for part in made), strict=True), strict=True)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(parts)) if len(parts) > 1 else parts[0]
