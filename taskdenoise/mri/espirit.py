"""ESPIRiT (Uecker et al. 2014), solved for all points of a coarse grid at once and then interpolated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

_CALIBRATION, _KERNEL = 24, 6
_RELATIVE_THRESHOLD = 0.02
_GRID = 48
_FIELD = 1.2  # an empty border, or maps would wrap round where anatomy reaches the edge
_MOST_COILS = 20
_ITERATIONS = 12
_SECOND_EIGENVALUE = (0.62, 0.78)  # where a second map starts to count, and counts in full


@dataclass(frozen=True)
class Sensitivities:
    maps: Tensor
    """Unit-norm [coil, y, x]."""
    pairs: Tensor | None = None
    """Coarse [y, x, coil, 2] maps where wrapped anatomy overlaps, and zero elsewhere; None if that is nowhere."""


def espirit(coils: Tensor, reference: Tensor, echo: Sequence[float]) -> Sensitivities:
    """Take one [coil, y, x] slice. Its maps are in phase with the virtual coil `reference`.

    `echo` is where k-space peaks, in radians a pixel. The maps cover the whole slice: masking them by their
    eigenvalue would erase dark lung.
    """
    count, height, width = coils.shape
    uniform = (reference / reference.norm())[:, None, None].expand(-1, height, width)
    calibration = _calibration(coils, echo)
    if count == 1 or min(calibration.shape[1:]) <= _KERNEL or not calibration.abs().max() > 0:
        return Sensitivities(uniform.clone())
    calibration = calibration / calibration.abs().max()
    flat = calibration.flatten(1)
    basis = torch.linalg.eigh(flat @ flat.mH).eigenvectors[:, -_MOST_COILS:]
    calibration = torch.tensordot(basis.mH, calibration, 1)

    # The grid's corners are the corner pixels' centres, as `align_corners` takes them.
    points = [(torch.linspace(0, n - 1, min(n, _GRID)) - n // 2) / (_FIELD * n) for n in (height, width)]
    operator = _to_image(_kernel_correlation(calibration), points).permute(2, 3, 0, 1).contiguous()
    taper = torch.outer(*(torch.hann_window(n + 2, periodic=False)[1:-1] for n in calibration.shape[1:]))
    maps = _to_image(calibration * taper, points).permute(1, 2, 0)[..., None]
    for _ in range(_ITERATIONS // 2):
        maps = _unit(operator @ (operator @ maps), -2)
    pairs = _two_maps(operator, maps)
    maps = maps[..., 0] @ basis.T
    maps = maps * torch.sgn(maps.conj() @ reference)[..., None]

    channels = torch.view_as_real(maps).flatten(2)[None].permute(0, 3, 1, 2)
    fine = F.interpolate(channels, (height, width), mode="bilinear", align_corners=True)[0].permute(1, 2, 0)
    length = fine.norm(dim=-1, keepdim=True)
    maps = torch.view_as_complex((fine / length.clamp(min=1e-12)).contiguous().view(height, width, count, 2)).permute(
        2, 0, 1
    )
    maps = maps if length.min() > 1e-6 else torch.where(length[..., 0] > 1e-6, maps, uniform)
    return Sensitivities(maps, None if pairs is None else basis @ pairs)


def _two_maps(operator: Tensor, first: Tensor) -> Tensor | None:
    """Return the two leading eigenvectors, faded out where the second eigenvalue is low."""
    low, high = _SECOND_EIGENVALUE
    # The squares of all eigenvalues sum to those of the entries, which rules out nearly every point cheaply.
    entries, leading = (torch.view_as_real(part).flatten(2).norm(dim=-1) for part in (operator, operator @ first))
    if not (possible := entries**2 - leading**2 > low**2).any():
        return None
    values, vectors = torch.linalg.eigh(operator[possible])
    pairs = operator.new_zeros((*operator.shape[:3], 2))
    pairs[possible] = vectors[..., -2:] * ((values[:, -2, None, None] - low) / (high - low)).clamp(0, 1)
    return pairs if pairs.any() else None


def _unit(vectors: Tensor, dim: int) -> Tensor:
    return vectors / torch.view_as_real(vectors).square().sum(-1).sum(dim, keepdim=True).sqrt().clamp(min=1e-30)


def _waves(points: Tensor, count: int) -> Tensor:
    """Return [point, frequency] for the `count` frequencies round zero."""
    angle = 2 * math.pi * points[:, None] * (torch.arange(count) - count // 2)
    return torch.polar(torch.ones_like(angle), angle)


def _calibration(coils: Tensor, echo: Sequence[float]) -> Tensor:
    rows, columns = (
        _waves((torch.arange(n) - n // 2) / (_FIELD * n), min(n, _CALIBRATION)).conj()
        * torch.exp(-1j * slope * torch.arange(n))[:, None]
        for n, slope in zip(coils.shape[1:], echo, strict=True)
    )
    return rows.T @ (coils @ columns)


def _to_image(spectra: Tensor, points: list[Tensor]) -> Tensor:
    return _waves(points[0], spectra.shape[-2]) @ spectra @ _waves(points[1], spectra.shape[-1]).T


def _kernel_correlation(calibration: Tensor) -> Tensor:
    """Return [coil, coil, lag, lag]: the projection onto the signal's kernels, summed along each lag."""
    count = len(calibration)
    blocks = calibration.unfold(1, _KERNEL, 1).unfold(2, _KERNEL, 1).permute(0, 3, 4, 1, 2).flatten(0, 2).flatten(1)
    tall = blocks.shape[0] > blocks.shape[1]
    powers, vectors = torch.linalg.eigh(blocks.mH @ blocks if tall else blocks @ blocks.mH)
    # At low field, noise alone passes the usual threshold and leaves no null space. Marchenko and Pastur
    # give its largest power from the median one; as these blocks overlap, it reaches about twice that.
    ratio = min(blocks.shape) / max(blocks.shape)
    noise_edge = 2 * powers.median() * (1 + math.sqrt(ratio)) ** 2 / (1 - ratio / 3)
    kept = powers >= torch.maximum(_RELATIVE_THRESHOLD**2 * powers[-1], noise_edge).clamp(max=powers[-1])
    kernels = blocks @ vectors[:, kept] / powers[kept].sqrt() if tall else vectors[:, kept]
    lags = 2 * _KERNEL - 1
    spectra = torch.fft.fft2(kernels.T.reshape(-1, count, _KERNEL, _KERNEL), (lags, lags))
    correlation = torch.fft.ifft2(torch.einsum("kayx,kbyx->abyx", spectra, spectra.conj()))
    centred: Tensor = torch.fft.fftshift(correlation, (-2, -1)) / _KERNEL**2
    return centred
