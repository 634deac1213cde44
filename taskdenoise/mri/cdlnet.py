"""CDLNet (Janjusevic et al. 2022): sparse coding by unrolled shrinkage, with thresholds tau0 + sigma tau1.

Images are folded 2 x 2 into channels, which turns its stride-2 filters into plain convolutions. A complex
image is held as its real channels followed by its imaginary ones.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taskdenoise.runtime.blocks import Block, Pointwise

_SMALLEST_ENERGY = 1e-6
_LAYERS_A_CONTEXT = 3
_MEAN_CELL = 4


def local_mean(images: Tensor) -> Tensor:
    """CDLNet codes what is left after the mean. A local one makes a crop give what the whole slice would."""
    coarse = F.avg_pool2d(images, _MEAN_CELL)
    for _ in range(2):
        coarse = F.avg_pool2d(coarse, 3, 1, 1, count_include_pad=False)
    return F.interpolate(coarse, scale_factor=_MEAN_CELL, mode="bilinear")


class Context(nn.Module):
    """Scales each filter's threshold by the activity and brightness round it, so that faint texture can stay."""

    def __init__(self, filters: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Pointwise(filters + 1, width), Block(width), Block(width), Pointwise(width, filters)
        )
        nn.init.zeros_(self.layers.get_parameter("3.weight"))

    def forward(self, energy: Tensor, brightness: Tensor) -> Tensor:
        """Take both at half the code's size, and return factors at its size."""
        seen = torch.cat([energy.log1p(), brightness], 1).contiguous(memory_format=torch.channels_last)
        return F.interpolate(4 * torch.sigmoid(self.layers(seen) - 1), scale_factor=2, mode="bilinear")


class CdlNet(nn.Module):
    """From z = 0, repeats z <- shrink(z - A_k H^H (H B_k z - y), tau0_k + sigma tau1_k), and returns D z.

    Each coefficient is shrunk by the energy of a learned group of filters, which starts as that filter alone.
    `modes` is the number of threshold sets, one for each kind of measurement H. `context` is the width of
    the networks that scale the thresholds, anew every few layers. With a context of 0 there are neither those nor
    groups, which is the published network.
    """

    def __init__(self, bank: Tensor, layers: int, *, is_complex: bool, modes: int = 1, context: int) -> None:
        """Every layer starts from `bank`: real [filter, channel, 6, 6] filters, scaled here to unit spectral norm."""
        super().__init__()
        self.is_complex = is_complex
        filters = len(bank)
        bank = F.pixel_unshuffle(bank, 2)
        bank = bank / _spectral_norm(bank)
        if is_complex:
            bank = torch.cat([bank, torch.zeros_like(bank)], 1)
        self.analysis = nn.ParameterList(bank.clone() for _ in range(layers))
        self.synthesis = nn.ParameterList(bank.clone() for _ in range(layers))  # the last is D
        self.tau0 = nn.Parameter(torch.full((layers, modes, filters), 0.1))
        self.tau1 = nn.Parameter(torch.full((layers, modes, filters), 0.4))
        self.groups = nn.Parameter(torch.eye(filters).repeat(layers if context else 0, 1, 1))
        starts = range(0, len(self.groups), _LAYERS_A_CONTEXT)
        self.contexts = nn.ModuleDict({str(k): Context(filters, context) for k in starts})

    def forward(
        self,
        adjoint_y: Tensor,
        sigma: Tensor,
        brightness: Tensor,
        normal: Callable[[Tensor], Tensor] | None = None,
        mode: int = 0,
    ) -> Tensor:
        """Take H^H y as [n, channel, y, x], [n, 1, y, x] maps of noise and signal, and H^H H on folded images."""
        folded = F.pixel_unshuffle(adjoint_y, 2).contiguous(memory_format=torch.channels_last)
        sigma, brightness = F.avg_pool2d(sigma, 2), F.avg_pool2d(brightness, 4).asinh()
        code, factors = self._analyse(folded, 0), None
        for k in range(len(self.analysis)):
            if k:
                estimate = self._synthesise(code, k - 1)
                code = self._analyse(folded - (normal(estimate) if normal else estimate), k).add_(code)
            power = code.square()
            if self.is_complex:
                power = torch.add(*power.chunk(2, 1))
            if str(k) in self.contexts:
                factors = self.contexts[str(k)](F.avg_pool2d(power, 2), brightness).permute(0, 2, 3, 1)
            threshold = torch.addcmul(self.tau0[k, mode], sigma[:, 0, ..., None], self.tau1[k, mode])
            code = self._shrink(code, power, threshold if factors is None else threshold.mul_(factors), k)
        return F.pixel_shuffle(self._synthesise(code, len(self.synthesis) - 1), 2)

    @torch.no_grad()
    def constrain(self) -> None:
        """Put filters back in the unit ball, and keep thresholds and groups non-negative."""
        for bank in (*self.analysis, *self.synthesis):
            bank /= bank.square().sum((1, 2, 3), keepdim=True).sqrt().clamp(min=1)
        for values in (self.tau0, self.tau1, self.groups):
            values.clamp_(min=0)

    def _as_real(self, bank: Tensor) -> Tensor:
        if not self.is_complex:
            return bank
        real, imaginary = bank.chunk(2, 1)
        return torch.cat([torch.cat([real, -imaginary], 1), torch.cat([imaginary, real], 1)])

    def _analyse(self, image: Tensor, k: int) -> Tensor:
        return F.conv2d(image, self._as_real(self.analysis[k]), padding=1)

    def _synthesise(self, code: Tensor, k: int) -> Tensor:
        return F.conv2d(code, self._as_real(self.synthesis[k]).transpose(0, 1).flip(2, 3), padding=1)

    def _shrink(self, code: Tensor, power: Tensor, threshold: Tensor, k: int) -> Tensor:
        """Scale towards zero, which keeps the phase."""
        energy = power.permute(0, 2, 3, 1)
        energy = (F.linear(energy, self.groups[k]) if self.contexts else energy) + _SMALLEST_ENERGY
        gain = torch.addcmul(energy.new_ones(()), threshold, energy.rsqrt_(), value=-1).relu_()
        return code * (gain.repeat(1, 1, 1, 2) if self.is_complex else gain).permute(0, 3, 1, 2)


def widened(bank: Tensor, count: int) -> Tensor:
    """Return `count` filters: the bank, then weak random mixtures of it."""
    return torch.cat([bank, 0.5 * torch.tensordot(F.normalize(torch.randn(count - len(bank), len(bank))), bank, 1)])


def cosine_filters(size: int) -> Tensor:
    """Return the [size^2, 1, 6, 6] DCT atoms of an even size, smoothest first. At stride 2 they are a tight frame."""
    order = torch.arange(size)
    waves = F.normalize(torch.cos(math.pi * order[:, None] * (order + 0.5) / size), dim=1)
    atoms = torch.einsum("uy,vx->uvyx", waves, waves).reshape(-1, 1, size, size)
    return F.pad(atoms[(order[:, None] ** 2 + order**2).flatten().argsort(stable=True)], [3 - size // 2] * 4)


def _spectral_norm(bank: Tensor) -> Tensor:
    response = torch.fft.fft2(bank, (16, 16)).permute(2, 3, 0, 1)
    norm: Tensor = torch.linalg.matrix_norm(response, 2).max()
    return norm
