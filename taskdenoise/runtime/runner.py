"""A trained network on its device, which moves to the CPU if the GPU fails."""

import copy
import logging
from collections.abc import Callable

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

    def __init__(self, build: Callable[..., nn.Module], weights: Weights, device: str) -> None:
        try:
            with torch.random.fork_rng([]):  # building draws random numbers, and the caller's must not move
                self._cpu_network = build(**weights.description["options"]).eval()
            load_state(self._cpu_network, weights.arrays)
        except (KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"The weights do not fit their network ({error}).") from error
        self._gpu_network: nn.Module | None = None
        self.weights_sha256 = weights.sha256
        self.choice: DeviceChoice = choose_device(device)
        keep_freed_memory()

    @torch.no_grad()
    def __call__(self, run: Callable[..., Tensor], *arrays: Array) -> Array:
        """Call `run` with the network, and then the arrays as tensors on its device."""
        tensors = [to_tensor(array) for array in arrays]
        if self.choice.device.type != "cpu":
            try:
                if self._gpu_network is None:
                    self._gpu_network = copy.deepcopy(self._cpu_network).to(self.choice.device)
                return to_array(run(self._gpu_network, *(tensor.to(self.choice.device) for tensor in tensors)))
            except RuntimeError as error:
                self.choice = on_cpu(gpu_failure(error))
                logging.getLogger(__name__).warning("Going on with the %s", self.choice)
        return to_array(run(self._cpu_network, *tensors))
