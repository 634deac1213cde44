"""The sigma-CNN of Eq. 3-6, and the RED-CNN that it extends."""

import torch
from torch import Tensor, nn

_LAYERS = 10
_SHORTCUTS = {8: 2, 6: 4}
_HU_PER_UNIT = 200.0
# The last ReLU's zero. At zero attenuation it would clip the noise in air and bias its mean.
_FLOOR_HU = -4000.0
_GATE_SPAN = 4.0


def _convolutions(inputs: int, width: int) -> nn.ModuleList:
    sizes = [inputs, *[width] * (_LAYERS - 1), 1]
    return nn.ModuleList(nn.Conv2d(sizes[k], sizes[k + 1], 5, padding=2) for k in range(_LAYERS))


class RedCnn(nn.Module):
    """Takes and returns [n, 1, y, x] HU."""

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.layers = _convolutions(1, width)
        nn.init.zeros_(self.layers.get_parameter(f"{_LAYERS - 1}.weight"))

    def forward(self, hu: Tensor) -> Tensor:
        outputs = [hu / _HU_PER_UNIT]
        for k, layer in enumerate(self.layers[:-1], start=1):
            features = layer(outputs[-1])
            if k in _SHORTCUTS:
                features += outputs[_SHORTCUTS[k]]
            outputs.append(features.relu_())
        correction: Tensor = self.layers[-1](outputs[-1])
        return (hu + correction * _HU_PER_UNIT).clamp(min=_FLOOR_HU)


class SigmaGate(nn.Module):
    """Sigmoid(slope * sigma + offset) for each channel (Eq. 4)."""

    def __init__(self, channels: int, start: float) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.zeros(channels))
        self.offset = nn.Parameter(torch.full((channels,), start))

    def forward(self, sigma: Tensor) -> Tensor:
        return torch.sigmoid(self.slope * sigma[:, None] + self.offset)[..., None, None]


class SigmaCnn(nn.Module):
    """Takes [n, 2, y, x] HU (a slice, then its copy blurred by sigma) and [n] sigmas; returns [n, 1, y, x] HU."""

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.layers = _convolutions(2, width)
        nn.init.zeros_(self.layers.get_parameter(f"{_LAYERS - 1}.weight"))
        channels = [*[width] * (_LAYERS - 1), 1]
        # Gains start near one and offsets near zero, so that training starts where RED-CNN's does.
        self.gains = nn.ModuleList(SigmaGate(count, _GATE_SPAN / 2) for count in channels)
        self.offsets = nn.ModuleList(SigmaGate(count, -_GATE_SPAN) for count in channels)
        self.shortcuts = nn.ModuleDict({str(k): SigmaGate(width, _GATE_SPAN / 2) for k in _SHORTCUTS})

    def forward(self, hu: Tensor, sigma: Tensor) -> Tensor:
        outputs = [hu / _HU_PER_UNIT]
        for k in range(1, _LAYERS):
            features = self._gated(k, outputs[-1], sigma)
            if k in _SHORTCUTS:
                features = features.addcmul_(self.shortcuts[str(k)](sigma), outputs[_SHORTCUTS[k]])  # Eq. 6
            outputs.append(features.relu_())
        return (hu[:, 1:] + self._gated(_LAYERS, outputs[-1], sigma) * _HU_PER_UNIT).clamp(min=_FLOOR_HU)

    def _gated(self, k: int, features: Tensor, sigma: Tensor) -> Tensor:
        """Eq. 5, before its ReLU."""
        return (self.layers[k - 1](features) * self.gains[k - 1](sigma)).add_(self.offsets[k - 1](sigma))
