"""Choosing a GPU and leaving it, on a machine that has none."""

from functools import partial

import numpy as np
import torch

from taskdenoise.ct.networks import build_network
from taskdenoise.runtime import devices
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.weight_files import read_model


def test_apples_gpu_is_taken_only_when_allowed_and_working(monkeypatch):
    monkeypatch.setattr(devices, "_cuda_obstacle", lambda: "no CUDA")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_failure_on", lambda _: "")
    assert devices.choose_device(apple=True).device.type == "mps"
    assert devices.choose_device().device.type == devices.choose_device("cpu", apple=True).device.type == "cpu"
    monkeypatch.setattr(devices, "_failure_on", lambda _: "the GPU failed")
    assert str(devices.choose_device(apple=True)) == "CPU: the GPU failed."


def test_the_cpu_goes_on_from_the_slice_at_which_a_gpu_fails(caplog):
    runner = Runner(partial(build_network, "fast"), read_model("fast"), "cpu")
    runner.choice = devices.DeviceChoice(torch.device("meta"), "a stand-in")

    def make(network, device, indices):
        for index in indices:
            if device.type == "meta" and index == 5:
                raise RuntimeError("out of memory")
            yield torch.tensor([index, device.type == "cpu"])

    np.testing.assert_array_equal(list(runner.stream(make, range(3, 7))), [[3, 0], [4, 0], [5, 1], [6, 1]])
    assert "out of memory" in caplog.text
