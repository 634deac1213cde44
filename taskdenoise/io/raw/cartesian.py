"""From Cartesian k-space of any format to coil images."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw.sampling import check_reaches_centre
from taskdenoise.mri.covariance import noise_covariance, whitening_matrix
from taskdenoise.mri.partial_fourier import complete, short_side
from taskdenoise.mri.sampling import acceleration, readout_last
from taskdenoise.mri.sources import central, to_images

_POOLED_FRAMES = 8


@dataclass(frozen=True)
class Slab:
    """The centred k-space of one slice or 3D slab."""

    sampled: Mask
    """[kz, ky, kx]"""
    coil_count: int
    coil: Callable[[int], Array]
    """Gives one coil at a time, since oversampled k-space and its transform are many times the result's size."""
    calibrations: Callable[[], Iterable["Slab"]] = tuple
    """Gives what to calibrate on if it has no lines of its own for that, the best first."""
    chosen: "Slab | None" = None
    """The user's calibration scan, which is then the only one."""

    @property
    def has_gaps(self) -> bool:
        order = readout_last(self.sampled)
        return order is None or acceleration(np.asarray(self.sampled.any(order[2]))) > 1


@dataclass(frozen=True)
class Images:
    coils: Array
    noise_scan: Array | None = None
    noise_gain: Array | None = None
    note: str = ""

    def placed(self, steps: Array, origin: Array, name: str, note: str = "") -> Volume:
        voxels, note = self.coils if len(self.coils) > 1 else self.coils[0], f"{note} {self.note}".strip()
        return Volume(voxels, steps, origin, name, noise_scan=self.noise_scan, note=note, noise_gain=self.noise_gain)


def slab_of(kspace: Array, name: str) -> Slab:
    """Take [coil, kz, ky, kx], with zeros where nothing was measured."""
    sampled = np.asarray(kspace.any(0))
    if sampled.any():
        check_reaches_centre(sampled, [n // 2 for n in sampled.shape], name)
    return Slab(sampled, len(kspace), kspace.__getitem__)


def nearest_frames[Frame](frames: Sequence[Frame], index: int) -> Sequence[Frame]:
    first = max(0, min(index - _POOLED_FRAMES // 2, len(frames) - _POOLED_FRAMES))
    return frames[first : first + _POOLED_FRAMES]


def pooled(slabs: Sequence[Slab]) -> Slab:
    """Return the mean of frames that take turns to measure the lines."""
    visits = np.asarray(np.sum([slab.sampled for slab in slabs], 0, np.uint8))

    def coil(index: int) -> Array:
        return np.asarray(sum(slab.coil(index) for slab in slabs) / np.maximum(visits, 1))

    return Slab(visits > 0, slabs[0].coil_count, coil)


def cartesian_images(
    slabs: Sequence[Slab], kept: tuple[int, ...], name: str, noise_scan: Array | None = None, *, zero_fill: bool = False
) -> Images:
    """Return the slabs one after another, each cut to the `kept` voxels in its middle."""
    images = None
    if any(slab.has_gaps for slab in slabs):
        from taskdenoise.io.raw.unfolding import unfolded  # only this needs torch

        images = unfolded(slabs, kept, name, noise_scan)
    if images is None:
        images = Images(np.empty((slabs[0].coil_count, len(slabs) * kept[0], *kept[1:]), np.complex64), noise_scan)
        for slab, target in zip(slabs, np.split(images.coils, len(slabs), 1), strict=True):
            transform_into(target, slab)
    return images if zero_fill else _completed(images, slabs, kept)


def transform_into(coils: Array, slab: Slab) -> None:
    for index, coil in enumerate(coils):
        coil[...] = central(to_images(slab.coil(index), (0, 1, 2)), coil.shape)


def _completed(images: Images, slabs: Sequence[Slab], kept: tuple[int, ...]) -> Images:
    sampled, notes = np.zeros_like(slabs[0].sampled), [images.note]
    for slab in slabs:
        sampled |= slab.sampled
    for axis, letter in enumerate("zyx"):
        measured = np.asarray(sampled.any(tuple({0, 1, 2} - {axis})))
        if not (
            measured.any() and (edge := short_side(measured, kept[axis])) and np.isfinite(images.coils[:, 0]).all()
        ):
            continue
        whiten = whitening_matrix(noise_covariance(images.coils, images.noise_scan))
        parts = np.split(images.coils, 1 if axis else len(slabs), 1)
        helps = [complete(np.moveaxis(part, axis + 1, -1), edge, whiten) for part in parts]
        if any(helps) and images.noise_gain is None:  # which marks coils that now share their noise
            images = replace(images, noise_gain=np.ones((images.coils.shape[1], 2, 2, 2), np.float32))
        outcome = "completed from the other side" if any(helps) else "left empty, since completing it would not help"
        notes.append(f"Partial Fourier along {letter} was {outcome}.")
    return replace(images, note=" ".join(filter(None, notes)))
