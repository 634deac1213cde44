"""The SNAC-DL network: a complex CDLNet finds the phase, and a real one finds the signal along it.

Given the phase, half the noise is known to be noise, and neighbouring slices can help whatever their own
phase. The second stage alone also serves magnitude images. Everything is in units of the noise's standard
deviation in the real or the imaginary part.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taskdenoise.core.arrays import Array
from taskdenoise.mri.cdlnet import CdlNet, cosine_filters, local_mean, widened
from taskdenoise.mri.rician import stabilise

MODEL = "snacdl"
_NEIGHBOUR_FILTERS = 12
_REAL_NOISE, _AIR_MEAN = 0.75, 0.75  # the second is that of a stabilised magnitude
_MOST_UNLIKE = 40.0  # a neighbour that differs by far more than in training would show through


class SnacNetwork(nn.Module):
    def __init__(
        self,
        phase_layers: int,
        coarse_layers: int,
        fine_layers: int,
        *,
        phase_filters: int,
        filters: int,
        context: int,
    ) -> None:
        super().__init__()
        atoms = cosine_filters(6)
        own = atoms * torch.tensor([1.0, 0, 0])[:, None, None]
        shared = atoms[:_NEIGHBOUR_FILTERS] * torch.tensor([0, 0.5**0.5, 0.5**0.5])[:, None, None]
        bank = widened(torch.cat([own, shared]), filters)
        self.phase = CdlNet(
            widened(cosine_filters(4), phase_filters), phase_layers, is_complex=True, context=context // 2
        )
        self.faintest = nn.Parameter(torch.zeros(()))
        self.bias = nn.Sequential(nn.Linear(2, 12), nn.ReLU(), nn.Linear(12, 1))
        self.coarse = CdlNet(bank, coarse_layers, is_complex=False, modes=4, context=context)
        self.fine = CdlNet(bank, fine_layers, is_complex=False, modes=4, context=context)

    def forward(self, image: Tensor, neighbours: Tensor | None, sigma: Tensor) -> tuple[Tensor, Tensor]:
        """Return the result and the first stage's, for an [n, 2, y, x] image of real and imaginary parts.

        `neighbours` holds two stabilised magnitudes, and `sigma` is an [n, 1, y, x] noise map.
        """
        first = self.first_stage(image, sigma)
        found = _magnitude(first.detach())
        direction = first.detach() / found.clamp(min=1e-12)
        along = (image * direction).sum(1, keepdim=True)
        # Where there is little signal the phase follows the noise, and the second stage would keep a floor.
        power = found**4
        trust = power / (power + (sigma * self.faintest.exp()) ** 4)
        return torch.lerp(first, self._denoise_real(along, neighbours, sigma, mode=0) * direction, trust), first

    def first_stage(self, image: Tensor, sigma: Tensor) -> Tensor:
        mean = local_mean(image)
        first: Tensor = mean + self.phase(image - mean, sigma, _magnitude(image))
        return first

    def denoise_magnitude(self, image: Tensor, neighbours: Tensor | None) -> Tensor:
        """Return the signal behind an [n, 1, y, x] stabilised magnitude, without the Rician bias."""
        mean = self._denoise_real(image, neighbours, torch.ones_like(image), mode=2)
        bias: Tensor = self.bias(torch.cat([mean, local_mean(mean)], 1).clamp(max=6).permute(0, 2, 3, 1) - 1)
        return mean - bias.permute(0, 3, 1, 2) / (1 + mean.square() / 4)

    def _denoise_real(self, image: Tensor, neighbours: Tensor | None, sigma: Tensor, mode: int) -> Tensor:
        """Denoise [n, 1, y, x], first at half size and then what that leaves.

        With no neighbours, the measurement H leaves their channels out.
        """
        stack = F.pad(image, (0, 0, 0, 0, 0, 2)) if neighbours is None else torch.cat([image, neighbours], 1)
        measured = (torch.arange(12, device=image.device) < 4)[:, None, None]
        normal = (lambda folded: folded * measured) if neighbours is None else None
        mode += neighbours is None
        half = 2 * F.avg_pool2d(stack, 2)  # doubled, to keep the noise at one
        mean = local_mean(half)
        half = mean + self.coarse(half - mean, F.avg_pool2d(sigma, 2), half[:, :1], normal, mode)
        mean = F.interpolate(half / 2, scale_factor=2, mode="bilinear")
        if neighbours is None:
            mean = mean * measured[::4]
        detail: Tensor = self.fine(stack - mean, sigma, mean[:, :1], normal, mode)
        return mean[:, :1] + detail[:, :1]


class PlainCdlNet(nn.Module):
    """The model `cdlnet`, which is the abstract's own network. It is called as `SnacNetwork` is, and sees one slice."""

    def __init__(self, layers: int, filters: int) -> None:
        super().__init__()
        self.sparse = CdlNet(widened(cosine_filters(6), filters), layers, is_complex=True, context=0)

    def forward(self, image: Tensor, neighbours: Tensor | None, sigma: Tensor) -> tuple[Tensor]:
        mean = local_mean(image)
        return (mean + self.sparse(image - mean, sigma, sigma),)

    def denoise_magnitude(self, image: Tensor, neighbours: Tensor | None) -> Tensor:
        """Real values hold half the noise of complex ones. Nearly all of the floor goes with the last step."""
        mean = self(F.pad(image, (0, 0, 0, 0, 0, 1)), None, torch.full_like(image, _REAL_NOISE))[0][:, :1]
        return (mean - _AIR_MEAN**3 / mean.clamp(min=_AIR_MEAN).square()).clamp(min=0)


def _magnitude(parts: Tensor) -> Tensor:
    return torch.hypot(*parts.chunk(2, 1))


def network_inputs(stacks: Array) -> list[Array]:
    """Split [n, 1 or 3, y, x] (a slice, then any neighbours) into the network's image and any neighbours."""
    image, others = stacks[:, :1], stacks[:, 1:]
    size = image
    if np.iscomplexobj(stacks):
        size, others = np.abs(image), stabilise(np.abs(others))
        image = np.concatenate([image.real, image.imag], 1)
    others = np.clip(others, size - _MOST_UNLIKE, size + _MOST_UNLIKE)
    return [image, others] if others.size else [image]
