"""A trained network on its device, which moves to the CPU if the GPU fails."""

import copy
import logging
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.runtime.devices import DeviceChoice, choose_device, gpu_failure, on_cpu
from taskdenoise.runtime.parallel import keep_freed_memory
from taskdenoise.runtime.tensors import load_state, to_array, to_tensor
from taskdenoise.runtime.weight_files import Weights


class Runner:
    """Safe to call from several threads."""

    def __init__(self, build: Callable[..., nn.Module], weights: Weights, device: str, *, apple: bool = False) -> None:
        try:
            with torch.random.fork_rng([]):  # building draws random numbers, and the caller's must not move
                self._cpu_network = build(**weights.description["options"]).eval()
            load_state(self._cpu_network, weights.arrays)
        except (KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"The weights do not fit their network ({error}).") from error
        self._gpu_network: nn.Module | None = None
        self.options: dict[str, Any] = weights.description["options"]
        self.weights_sha256 = weights.sha256
        self.choice: DeviceChoice = choose_device(device, apple=apple)
        # Metal takes commands from one thread at a time.
        self._turn = threading.Lock() if self.choice.device.type == "mps" else nullcontext()
        keep_freed_memory()

    def __call__(self, run: Callable[..., Tensor], *arrays: Array) -> Array:
        """Call `run` with the network, and then the arrays as tensors on its device."""

        def once(network: nn.Module, device: torch.device, _: range) -> Iterator[Tensor]:
            yield run(network, *(to_tensor(array).to(device) for array in arrays))

        (result,) = self.stream(once, range(1))
        return result

    @torch.no_grad()
    def stream(
        self, make: Callable[[Any, torch.device, range], Iterator[Tensor]], indices: range
    ) -> Generator[Array, None, None]:
        """Yield what `make` yields for each index, given the network and its device. The CPU can take over."""
        if (device := self.choice.device).type != "cpu":
            try:
                with self._turn:
                    if self._gpu_network is None:
                        self._gpu_network = copy.deepcopy(self._cpu_network).to(device)
                    made = map(to_array, make(self._gpu_network, device, indices))
                while indices:
                    with self._turn:
                        result = next(made)
                    indices = indices[1:]
                    yield result
                return
            except RuntimeError as error:
                self.choice = on_cpu(gpu_failure(error))
                logging.getLogger(__name__).warning("Going on with the %s", self.choice)
        yield from map(to_array, make(self._cpu_network, self.choice.device, indices))
