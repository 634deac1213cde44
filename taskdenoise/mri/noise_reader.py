"""A small network that reads the spectrum of a scan's noise from a set of its patches.

Anatomy and filtered noise both fade with frequency, and no threshold tells them apart in every scan. The network
compares the patches with each other, pools those that show the noise best, and corrects what they show.
"""

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional as F

from taskdenoise.core.arrays import Array

MODEL = "mri-noise"
PATCH = 16
_FAINTEST, _STRONGEST = 1e-5, 100.0  # training holds little that is stronger
_POOLED_POWER = 0.25  # a low power of each spectrum is averaged, so that a few edges count for little
_MOST_AREA = 400 * PATCH**2
_COSINES = fft.dct(np.eye(PATCH, dtype=np.float32), axis=0, norm="ortho")
_FEATURES = (PATCH // 2) ** 2 + 9


def describe(patches: Array, area: float) -> tuple[dict[str, Array], float]:
    """Return the network's inputs for [n, 16, 16] patches that cover `area` pixels, and their unit."""
    is_complex, sizes = np.iscomplexobj(patches), np.abs(patches)
    power = np.abs(_COSINES @ patches @ _COSINES.T) ** 2 / (1 + is_complex)
    power[:, 0, 0] = power[:, 1, 1]
    unit = float(np.sqrt(np.quantile(power[:, 1:5, 1:5].mean((1, 2)), 0.2))) + 1e-7 * float(sizes.mean())
    power = np.minimum(power / np.float32(unit**2), _STRONGEST**2) + np.float32(_FAINTEST)
    rows = power[:, ::2] + power[:, 1::2]
    bands = (rows[..., ::2] + rows[..., 1::2]).reshape(len(patches), -1) / 4
    # Noise is spread evenly over a patch, while edges are not.
    steps = np.abs(np.diff(np.diff(patches, axis=1), axis=2)).reshape(len(patches), -1) / np.float32(unit) + 1e-3
    sizes = sizes.reshape(len(patches), -1) / np.float32(unit)
    measures = np.stack([sizes.mean(1), sizes.std(1), sizes.min(1), sizes.max(1), steps.mean(1), steps.max(1)], 1)
    step = 0.0 if is_complex else _rounding(patches)
    scan = [is_complex, np.log(min(area, _MOST_AREA) / 1e4), np.log1p(300 * step / unit)]
    facts = np.broadcast_to(scan, (len(patches), len(scan)))
    features = np.concatenate(
        [np.log(bands) / 2, np.log(measures.clip(max=_STRONGEST) + 0.01), facts], 1, dtype=np.float32
    )
    return {"features": features, "spectra": power.reshape(len(patches), -1) ** _POOLED_POWER}, unit


def _rounding(patches: Array) -> float:
    """Return the step that values were rounded to, or 0. That leaves a white floor, which is not the scan's noise."""
    steps = np.diff(np.unique(patches[:: -(-len(patches) // 12)]))
    step = float(np.median(steps)) if len(steps) else 0.0
    return step if step and np.mean(np.abs(steps / step - 1) < 0.05) > 0.4 else 0.0


class _Comparison(nn.Module):
    """Lets each patch see several weighted means of them all."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.choose, self.share = nn.Linear(width, groups), nn.Linear(groups * width, width)
        self.look, self.add = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, patches: Tensor) -> Tensor:
        means = self.choose(patches).softmax(1).mT @ patches
        added: Tensor = self.add((self.look(patches) + self.share(means.flatten(1))[:, None]).relu_())
        return patches + added


class NoiseReader(nn.Module):
    def __init__(self, width: int, groups: int, hidden: int) -> None:
        super().__init__()
        self.compare = nn.Sequential(nn.Linear(_FEATURES, width), *(_Comparison(width, groups) for _ in range(3)))
        self.choose = nn.Linear(width, groups)
        self.look = nn.Linear(groups * (PATCH**2 + width), hidden)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(hidden, hidden), nn.SiLU(), nn.Linear(hidden, hidden)) for _ in range(3)
        )
        self.level, self.shape = nn.Linear(hidden, groups + 2), nn.Linear(hidden, PATCH**2)

    def forward(self, features: Tensor, spectra: Tensor) -> tuple[Tensor, Tensor]:
        """Take [scan, patch, ...]. Return logarithms of power: the [scan, 16, 16] noise, and the noise of its floor."""
        patches = self.compare(features)
        weights = self.choose(patches).softmax(1).mT
        pooled = (weights @ spectra).log() / _POOLED_POWER
        # Each group's level passes straight through, which keeps the precision that averaging gave it.
        levels = torch.logsumexp(pooled.unflatten(2, (PATCH, PATCH))[..., 2:12, 2:12].flatten(2) / 2, 2) * 2 - 8.7
        seen = self.look(torch.cat([(pooled - levels[..., None]) / 2, weights @ patches], 2).flatten(1))
        for layer in self.layers:
            seen = seen + layer(F.layer_norm(seen, seen.shape[1:]))
        seen = F.layer_norm(seen, seen.shape[1:])
        trust, change = self.level(seen).split([levels.shape[1], 2], 1)
        level = (trust.softmax(1) * levels).sum(1) + 0.3 * change[:, 0]
        return (level[:, None] + 0.3 * self.shape(seen)).unflatten(1, (PATCH, PATCH)), level + 0.3 * change[:, 1]
