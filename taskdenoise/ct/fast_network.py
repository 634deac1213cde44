"""The heavy part of the `fast` model: a small U-Net that finds the noise in a slice, whatever sigma is."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taskdenoise.runtime.blocks import Block

HIGHEST_HU = 3071.0  # the usual scale ends here, and metal far beyond would keep the noise round it
_QUIETEST_HU = 0.05


def local_noise_level(hu: Tensor) -> Tensor:
    """Return a smooth measure of fine texture, in HU, at an eighth of the size of [n, 1, y, x] slices.

    Roots are averaged so that edges count for little. It only sets the network's unit, so it need not be exact.
    """
    centre = hu[..., 2:-2, 2:-2]
    curvature = 4 * centre - hu[..., :-4, 2:-2] - hu[..., 4:, 2:-2] - hu[..., 2:-2, :-4] - hu[..., 2:-2, 4:]
    roots = F.avg_pool2d(F.pad(curvature.abs_().sqrt_(), (2, 2, 2, 2), mode="replicate"), 8).sqrt()
    return F.avg_pool2d(roots, 5, 1, 2, count_include_pad=False) ** 4 / 3 + _QUIETEST_HU


def halved(images: Tensor) -> Tensor:
    """Average pooling, ten times as fast as torch's own on a few large channels."""
    rows = images[..., ::2, :] + images[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def tissue_and_noise(quarter: Tensor, unit: Tensor) -> Tensor:
    """Return the two things that contrasts in units of the noise do not show, at an eighth of the size."""
    tissue = F.avg_pool2d(quarter[:, :1], 2).clamp(-1000, 1000) / 500
    return torch.cat([tissue, (unit.clamp(2, 300) / 30).log()], 1)


def pixel_shuffled(images: Tensor) -> Tensor:
    """Turn [n, 4, y, x] into [n, 1, 2 y, 2 x]."""
    count, _, height, width = images.shape
    return images.unflatten(1, (2, 2)).permute(0, 3, 1, 4, 2).reshape(count, 1, 2 * height, 2 * width)


class ContrastFeatures(nn.Conv2d):
    """Filters that sum to zero and halve the size, so that adding a constant to a scan changes nothing."""

    def __init__(self, width: int) -> None:
        super().__init__(3, width, 6, stride=2, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight - self.weight.mean((1, 2, 3), keepdim=True)
        return F.conv2d(_padded(input), weight, stride=2)


def _padded(images: Tensor) -> Tensor:
    """Repeat the edges twice, and put the channels last. One channel at a time is much the faster."""
    count, channels, height, width = images.shape
    padded = images.new_empty(count, height + 4, width + 4, channels)
    for channel in range(channels):
        padded[:, 2:-2, 2:-2, channel] = images[:, channel]
    padded[:, :2], padded[:, -2:] = padded[:, 2:3].clone(), padded[:, -3:-2].clone()
    padded[:, :, :2], padded[:, :, -2:] = padded[:, :, 2:3].clone(), padded[:, :, -3:-2].clone()
    return padded.permute(0, 3, 1, 2)


class FastNetwork(nn.Module):
    """Takes [n, 3, y, x] HU (a slice, then two neighbours) and returns the slice, denoised, as [n, 1, y, x].

    It works in units of the local noise, so one small network serves every dose.
    """

    def __init__(self, widths: Sequence[int], depths: Sequence[int], block: type[Block] = Block) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.look = nn.ModuleList(ContrastFeatures(width) for width in widths)
        self.context = nn.Conv2d(2, coarse, 1)
        self.down_to_middle = nn.Conv2d(fine, middle, 2, stride=2)
        self.encode_middle = block(middle)
        self.down_to_coarse = nn.Conv2d(middle, coarse, 2, stride=2)
        self.coarse = nn.Sequential(*(block(coarse) for _ in range(depths[2])))
        self.up_to_middle = nn.ConvTranspose2d(coarse, middle, 2, stride=2, bias=False)
        self.decode_middle = nn.Sequential(*(block(middle) for _ in range(depths[1])))
        self.up_to_fine = nn.ConvTranspose2d(middle, fine, 2, stride=2, bias=False)
        self.decode_fine = nn.Sequential(*(block(fine) for _ in range(depths[0])))
        self.noise = nn.Conv2d(fine, 4, 3, padding=1, bias=False)
        nn.init.zeros_(self.noise.weight)

    def forward(self, hu: Tensor) -> Tensor:
        centre = hu[:, :1].contiguous()
        unit_coarse = local_noise_level(centre)
        unit_middle = F.interpolate(unit_coarse, scale_factor=2, mode="bilinear")
        unit_fine = F.interpolate(unit_middle, scale_factor=2, mode="bilinear")
        half = halved(hu)
        quarter = halved(half)
        context = tissue_and_noise(quarter, unit_coarse)

        fine = self.look[0](hu).div_(unit_fine)
        middle = self.encode_middle(self.down_to_middle(fine).addcdiv_(self.look[1](half), unit_middle))
        coarse = self.down_to_coarse(middle).addcdiv_(self.look[2](quarter), unit_coarse).add_(self.context(context))
        middle = self.decode_middle(self.up_to_middle(self.coarse(coarse)).add_(middle))
        fine = self.decode_fine(self.up_to_fine(middle).add_(fine))
        return centre - pixel_shuffled(self.noise(fine).mul_(unit_fine))
