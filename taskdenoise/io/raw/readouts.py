"""From a scanner's list of readouts to coil images with their geometry."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.mri.checks import check_fully_sampled
from taskdenoise.mri.sources import central, to_images


@dataclass(frozen=True)
class Readout:
    samples: Array
    """[coil, sample]"""
    offset: tuple[int, int, int]
    """Of its first sample from the centre of k-space, as (partition, line, sample)."""
    slice_number: int
    frame: tuple[int, ...]
    position: Array
    directions: Array
    """Rows: the slice, phase and read axes of the inverse transform, in LPS; zero if the file has none."""
    is_reversed: bool = False
    trajectory: Array | None = None


@dataclass(frozen=True)
class Encoding:
    """Each is (z, y, x)."""

    matrix: tuple[int, ...]
    field_mm: tuple[float, ...]
    kept_mm: tuple[float, ...]
    """The field of view without oversampling."""

    @property
    def spacing_mm(self) -> Array:
        return np.asarray(np.divide(self.field_mm, self.matrix))

    @property
    def kept_matrix(self) -> tuple[int, ...]:
        return tuple(np.rint(self.kept_mm / self.spacing_mm).clip(1, self.matrix).astype(int).tolist())


def reconstruct(readouts: Sequence[Readout], encoding: Encoding, noise: Sequence[Array], name: str) -> list[Volume]:
    """Repeats of a line are averaged. Echoes, phases and repetitions each become a frame."""
    if not readouts:
        raise InputError(f"{name} holds no imaging readouts, so there is no raw data to denoise.")
    frames: defaultdict[tuple[int, ...], defaultdict[int, list[Readout]]] = defaultdict(lambda: defaultdict(list))
    for readout in readouts:
        frames[readout.frame][readout.slice_number].append(readout)
    coils = len(readouts[0].samples)
    if any(len(readout.samples) != coils for readout in readouts):
        raise InputError(f"The readouts of {name} come from different numbers of coils, so they make no single scan.")
    check_size((sum(map(len, frames.values())), coils, *encoding.matrix), name)
    usable = [samples for samples in noise if len(samples) == coils]
    noise_scan = np.concatenate(usable, axis=1) if usable else None
    return [_volume(list(frames[key].values()), encoding, noise_scan, name) for key in sorted(frames)]


def _volume(slabs: list[list[Readout]], encoding: Encoding, noise_scan: Array | None, name: str) -> Volume:
    first = slabs[0][0]
    directions = first.directions if abs(np.linalg.det(first.directions)) > 0.5 else np.eye(3)[::-1]
    if any(not np.allclose(slab[0].directions, first.directions, atol=1e-3) for slab in slabs):
        raise InputError(f"The slices of {name} are not parallel, as in a localizer, so they make no volume.")
    slabs.sort(key=lambda slab: (round(float(slab[0].position @ directions[0]), 3), slab[0].slice_number))
    spacing, kept = encoding.spacing_mm, encoding.kept_matrix
    steps = directions * spacing[:, None]
    origin = slabs[0][0].position - np.array(kept) // 2 @ steps
    gaps = np.diff([slab[0].position for slab in slabs], axis=0) / kept[0]
    if gaps.any():
        if not np.allclose(gaps, gaps[0] if kept[0] == 1 else steps[0], atol=0.03 * spacing[0]):
            raise InputError(f"The slices or slabs of {name} are unevenly spaced, so they make no single volume.")
        steps[0] = gaps.mean(0)
    build = _cartesian if first.trajectory is None else _gridded
    coils = np.empty((len(first.samples), len(slabs) * kept[0], *kept[1:]), np.complex64)
    for slab, target in zip(slabs, np.split(coils, len(slabs), 1), strict=True):
        for coil, image in zip(target, build(slab, encoding, name), strict=True):
            coil[...] = central(image, kept)
    return Volume(coils if len(coils) > 1 else coils[0], steps, origin, name, noise_scan=noise_scan)


def _cartesian(readouts: list[Readout], encoding: Encoding, name: str) -> Iterator[Array]:
    """Yield one coil at a time, since oversampled k-space and its transform are many times the result's size."""
    if len({readout.is_reversed for readout in readouts}) > 1:
        raise InputError(f"{name} is echo-planar, which needs the scanner's ghost correction. Denoise its images.")
    matrix, placed = encoding.matrix, []
    visits = np.zeros(matrix, np.float32)
    for readout in readouts:
        z, y, x = (offset + n // 2 for offset, n in zip(readout.offset, matrix, strict=True))
        if not (0 <= z < matrix[0] and 0 <= y < matrix[1] and x >= 0 and x + readout.samples.shape[1] <= matrix[2]):
            raise _outside(matrix, name)
        place = np.s_[z, y, x : x + readout.samples.shape[1]]
        placed.append((place, readout.samples[:, ::-1] if readout.is_reversed else readout.samples))
        visits[place] += 1
    check_fully_sampled((visits.max(2) if matrix[0] > 1 else visits[0]) > 0, name)
    shares = 1 / np.maximum(visits, 1)
    for coil in range(len(readouts[0].samples)):
        kspace = np.zeros(matrix, np.complex64)
        for place, samples in placed:
            kspace[place] += samples[coil]
        kspace *= shares
        yield to_images(kspace, (0, 1, 2))


def _gridded(readouts: list[Readout], encoding: Encoding, name: str) -> Iterable[Array]:
    """Spirals and radial lines, in a plane, a stack of planes or 3D."""
    from taskdenoise.io.raw.gridding import cells_a_unit, check_covered, grid  # only these need sigpy

    matrix, planes = encoding.matrix, defaultdict(list)
    for readout in readouts:
        planes[readout.offset[0] + matrix[0] // 2].append(readout)
    shape = matrix if len(planes) == 1 and matrix[0] > 1 else matrix[1:]
    if len(planes) > 1:
        check_fully_sampled(np.isin(np.arange(min(planes), max(planes) + 1), list(planes))[:, None], name)
        if min(planes) < 0 or max(planes) >= matrix[0]:
            raise _outside(matrix, name)
    middle = _points(planes[min(planes, key=lambda z: abs(z - matrix[0] // 2))], len(shape), name)
    scale = cells_a_unit(np.abs(middle).max(0), shape, encoding.field_mm[-len(shape) :])  # outer planes may be smaller
    check_covered(middle * scale, shape, name)
    images = np.zeros((len(readouts[0].samples), *matrix), np.complex64)
    for z, members in planes.items():
        samples = np.concatenate([readout.samples for readout in members], axis=1)
        target = images[:, z] if len(planes) > 1 else images.reshape(-1, *shape)
        target[...] = grid(samples, _points(members, len(shape), name) * scale, shape)
    return (to_images(coil, (0,)) for coil in images) if len(planes) > 1 else images


def _points(readouts: list[Readout], axes: int, name: str) -> Array:
    """A column after the coordinates holds density weights in the writer's own scale."""
    points = np.concatenate([r.trajectory[:, axes - 1 :: -1] for r in readouts if r.trajectory is not None])
    if points.shape[1] < axes or not (np.isfinite(points).all() and points.any()):
        raise InputError(f"The trajectory of {name} does not give {axes} coordinates a sample. Export it again.")
    return points


def _outside(matrix: tuple[int, ...], name: str) -> InputError:
    return InputError(f"{name} has readouts outside the matrix {matrix[::-1]} that its header gives.")
