"""Synthetic 3D anatomy, since few real MR volumes have thin slices: organs, folded layers, vessels and spots."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from taskdenoise.runtime.tensors import to_array
from taskdenoise.training.mri_anatomy import Anatomy

_DRAWN = (48, 160, 160)


def synthetic_anatomies(count: int, seed: int, device: torch.device) -> list[Anatomy]:
    return [_Painter(np.random.default_rng([seed, k]), device).anatomy() for k in range(count)]


class _Painter:
    def __init__(self, rng: Generator, device: torch.device) -> None:
        self._rng, self._device = rng, device
        self._generator = torch.Generator(device).manual_seed(int(rng.integers(1 << 62)))
        axes = [torch.fft.fftfreq(_DRAWN[0]), torch.fft.fftfreq(_DRAWN[1]), torch.fft.rfftfreq(_DRAWN[2])]
        self._frequencies = torch.stack(torch.meshgrid(*(axis.to(device) for axis in axes), indexing="ij"), -1)

    def anatomy(self) -> Anatomy:
        rng = self._rng
        is_phantom = rng.random() < 0.15
        self._texture = 0.0 if is_phantom else rng.uniform(0, 0.12)
        values = self._tissue()
        for _ in range(rng.integers(0, 3) if is_phantom else rng.integers(4, 10)):
            paint = (self._organs, self._folds, self._vessels, self._spots)[rng.choice(4, p=[0.35, 0.25, 0.2, 0.2])]
            values = paint(values)
        if rng.random() < 0.6:
            z, y, x = torch.meshgrid(*(torch.arange(n, device=self._device) - n / 2 for n in _DRAWN), indexing="ij")
            radius = (z.square() + (y * rng.uniform(0.8, 1.2)).square() + x.square()).sqrt()
            values = values * _inside(rng.uniform(35, 80) - radius + 20 * self._texture * self._field(30))
        return self._scanned(values)

    def _scanned(self, values: Tensor) -> Anatomy:
        """Cut its k-space, which rings, and now and then thicken its slices."""
        scale, thickness = self._rng.uniform(0.55, 0.9), self._rng.choice([1, 2], p=[0.8, 0.2])
        for axis, length in enumerate(_DRAWN):
            values = torch.fft.irfft(torch.fft.rfft(values, dim=axis), round(scale * length), axis)
        values = F.avg_pool3d(values[None], (int(thickness), 1, 1))[0]
        values = values / values[values > 0.1 * values.max()].mean()
        return Anatomy(to_array(values.half()), float(thickness), "synthetic")

    def _field(self, size: float, *, is_banded: bool = False) -> Tensor:
        """Of unit spread, with features of about this size, often drawn out in some direction."""
        stretch = np.linalg.qr(self._rng.standard_normal((3, 3)))[0] * np.exp(self._rng.normal(0, 0.35, 3))
        radius = (self._frequencies @ torch.tensor(stretch * size, device=self._device).float()).norm(dim=-1)
        gain = (
            (-8 * (radius - 0.5).square()).exp()
            if is_banded
            else (1 + (3 * radius).square()) ** -self._rng.uniform(1.6, 3)
        )
        noise = torch.randn(*gain.shape, 2, device=self._device, generator=self._generator)
        field: Tensor = torch.fft.irfftn(torch.view_as_complex(noise) * gain, _DRAWN)
        return (field - field.mean()) / field.std()

    def _depth(self, size: float, above: float = 0.0, *, is_banded: bool = False) -> Tensor:
        """About how far each voxel lies inside a random region."""
        field = self._field(size, is_banded=is_banded)
        slope = torch.stack(torch.gradient(field)).norm(dim=0)
        return (field - above) / (0.5 * slope + 0.5 * slope.mean())

    def _spread(self, low: float, high: float) -> float:
        return float(np.exp(self._rng.uniform(np.log(low), np.log(high))))

    def _tissue(self) -> Tensor:
        texture = self._texture * self._rng.random() * self._field(self._spread(2, 25))
        return texture.exp() * self._rng.uniform(0.15, 1.5)

    def _region(self) -> Tensor:
        return _inside(self._depth(50, self._rng.uniform(-1, 0.8)) / self._spread(1, 8))

    def _organs(self, values: Tensor) -> Tensor:
        depth = self._depth(self._spread(10, 60), self._rng.uniform(0, 1.3), is_banded=self._rng.random() < 0.5)
        values = values.lerp(self._tissue(), _inside(depth / self._spread(1, 3)))
        rim = _inside(self._spread(0.3, 2) - depth.abs()) * (self._rng.random() < 0.3)
        return values + rim * (self._rng.uniform(0, 1.8) - values)

    def _folds(self, values: Tensor) -> Tensor:
        depth, cleft = self._depth(self._spread(8, 28), is_banded=True).abs(), self._spread(0.2, 1.5)
        deep = self._tissue()
        layered = deep.lerp(deep * self._rng.uniform(0.55, 1.45), _inside((cleft + self._spread(1.5, 5) - depth) / 1.5))
        layered = layered + _inside(cleft * (0.5 * self._field(15)).exp() - depth) * (self._spread(0.1, 2) - layered)
        return values.lerp(layered, self._region())

    def _vessels(self, values: Tensor) -> Tensor:
        size = self._spread(12, 60)
        distance = torch.hypot(self._depth(size, is_banded=True), self._depth(size, is_banded=True))
        tubes = _inside(size * self._spread(0.03, 0.1) * (0.4 * self._field(size)).exp() - distance) * self._region()
        return values + tubes * (self._rng.uniform(0, 2) - values)

    def _spots(self, values: Tensor) -> Tensor:
        spots = _inside(self._depth(self._spread(3, 20), self._rng.uniform(1.9, 3), is_banded=True))
        return values * (1 + spots * int(self._rng.choice([-1, 1])) * self._spread(0.06, 0.8))


def _inside(depth: Tensor) -> Tensor:
    return (depth + 0.5).clamp(0, 1)
