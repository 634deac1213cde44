"""CUDA graphs. A small network's step is thousands of short operations, and starting them takes longer than they do."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

from taskdenoise.training.batches import Batch

_PLAIN_STEPS = 3  # in which libraries make their plans, and optimisers their state


class Replayed:
    """Records a step once for each shape of batch, and then replays it."""

    def __init__(self, step: Callable[[Batch], Tensor]) -> None:
        self._step, self._stream = step, torch.cuda.Stream()
        self._seen: Counter[object] = Counter()
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, Batch, Tensor]] = {}

    def __call__(self, batch: Batch) -> Tensor:
        kind = tuple((name, values.shape, values.dtype) for name, values in batch.items())
        self._seen[kind] += 1
        if self._seen[kind] <= _PLAIN_STEPS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                result = self._step(batch)
            torch.cuda.synchronize()
            return result
        if kind not in self._graphs:
            graph, inputs = torch.cuda.CUDAGraph(), {name: values.clone() for name, values in batch.items()}
            with torch.cuda.graph(graph, stream=self._stream):
                self._graphs[kind] = graph, inputs, self._step(inputs)
        graph, inputs, result = self._graphs[kind]
        for name, values in batch.items():
            inputs[name].copy_(values)
        graph.replay()
        return result
