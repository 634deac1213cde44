"""ESPIRiT (Uecker et al. 2014), solved for all points of a coarse grid at once and then interpolated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

_CALIBRATION, _KERNEL = 24, 5
_RELATIVE_THRESHOLD = 0.02
_GRID = 48
_FIELD = 1.2  # an empty border, or maps would wrap round where anatomy reaches the edge
_MOST_COILS = 20
_ITERATIONS = 12
_SECOND_EIGENVALUE = (0.62, 0.78)  # where a second map starts to count, and counts in full


@dataclass(frozen=True)
class Sensitivities:
    coarse: Tensor
    """Unit-norm [coil, y, x] maps on a grid whose corners are the centres of the slice's corner pixels."""
    shape: tuple[int, ...]
    pairs: Tensor | None = None
    """Coarse [y, x, coil, 2] maps where wrapped anatomy overlaps, and zero elsewhere; None if that is nowhere."""

    @property
    def maps(self) -> Tensor:
        """Unit-norm [coil, y, x] maps for every pixel."""
        maps = enlarged(self.coarse, self.shape)
        torch.view_as_real(maps).mul_(length(maps).clamp(min=1e-12).reciprocal()[..., None])
        return maps


def enlarged(coarse: Tensor, shape: Sequence[int]) -> Tensor:
    """Interpolate complex [..., y, x] linearly, from corner to corner."""
    rows, columns = (
        (1 - (torch.linspace(0, few - 1, many)[:, None] - torch.arange(few)).abs()).clamp(min=0)
        for few, many in zip(coarse.shape[-2:], shape, strict=True)
    )
    wide = torch.view_as_real(coarse @ columns.T.to(coarse.dtype)).flatten(-2)
    return torch.view_as_complex((rows @ wide).unflatten(-1, (-1, 2)))


def length(coils: Tensor) -> Tensor:
    """Return the root sum of squares over the first axis."""
    squares = torch.zeros(*coils.shape[1:], 2)
    for coil in torch.view_as_real(coils):
        squares.addcmul_(coil, coil)
    return (squares[..., 0] + squares[..., 1]).sqrt_()


def calibration_region(coils: Tensor, echo: Sequence[float]) -> Tensor:
    """Return the k-space of a [coil, y, x] slice round `echo`, which is in radians a pixel."""
    rows, columns = (
        waves((torch.arange(n) - n // 2) / (_FIELD * n), min(n, _CALIBRATION)).conj()
        * torch.exp(-1j * slope * torch.arange(n))[:, None]
        for n, slope in zip(coils.shape[1:], echo, strict=True)
    )
    return (rows.T.contiguous() @ coils) @ columns


def espirit(calibration: Tensor, reference: Tensor, shape: tuple[int, ...]) -> Sensitivities:
    """Take a slice's `calibration_region`. Its maps are in phase with the virtual coil `reference`.

    They cover the whole slice: masking them by their eigenvalue would erase dark lung.
    """
    # The grid's corners are the corner pixels' centres.
    points = [(torch.linspace(0, n - 1, min(n, _GRID)) - n // 2) / (_FIELD * n) for n in shape]
    uniform = (reference / reference.norm())[:, None, None].expand(-1, *map(len, points))
    if len(calibration) == 1 or min(shape) <= _KERNEL + 1 or not calibration.abs().max() > 0:
        return Sensitivities(uniform.clone(), shape)
    calibration = calibration / calibration.abs().max()
    flat = calibration.flatten(1)
    basis = torch.linalg.eigh(flat @ flat.mH).eigenvectors[:, -_MOST_COILS:]
    calibration = torch.tensordot(basis.mH, calibration, 1)

    operator = _to_image(_kernel_correlation(calibration), points)
    taper = torch.outer(*(torch.hann_window(n + 2, periodic=False)[1:-1] for n in calibration.shape[1:]))
    maps = _to_image((calibration * taper).permute(1, 2, 0)[..., None], points)
    for _ in range(_ITERATIONS // 4):
        maps = _unit(operator @ (operator @ (operator @ (operator @ maps))))
    pairs = _two_maps(operator, maps)
    maps = maps[..., 0] @ basis.T
    maps = (maps * torch.sgn(maps.conj() @ reference)[..., None]).permute(2, 0, 1).contiguous()
    return Sensitivities(
        torch.where(length(maps) > 0.5, maps, uniform), shape, None if pairs is None else basis @ pairs
    )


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


def _unit(columns: Tensor) -> Tensor:
    return columns * torch.view_as_real(columns).flatten(2).norm(dim=-1).clamp(min=1e-18).reciprocal()[..., None, None]


def waves(points: Tensor, count: int) -> Tensor:
    """Return [point, frequency] for the `count` frequencies round zero."""
    angle = 2 * math.pi * points[:, None] * (torch.arange(count) - count // 2)
    return torch.polar(torch.ones_like(angle), angle)


def _to_image(spectra: Tensor, points: list[Tensor]) -> Tensor:
    """Transform the first two axes."""
    rows, columns = (waves(along, count) for along, count in zip(points, spectra.shape, strict=False))
    return (rows @ (columns @ spectra.flatten(2)).flatten(1)).view(len(rows), len(columns), *spectra.shape[2:])


def _kernel_correlation(calibration: Tensor) -> Tensor:
    """Return [lag, lag, coil, coil]: the projection onto the signal's kernels, summed along each lag."""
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
    frequencies = [-torch.arange(lags) / lags] * 2
    spectra = _to_image(kernels.reshape(count, _KERNEL, _KERNEL, -1).permute(1, 2, 0, 3), frequencies)
    correlation = torch.fft.ifft2(spectra @ spectra.mH, dim=(0, 1))
    centred: Tensor = torch.fft.fftshift(correlation, (0, 1)) / _KERNEL**2
    return centred
