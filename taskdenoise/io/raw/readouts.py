"""From a scanner's list of readouts to coil images with their geometry."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw.cartesian import Images, Slab, cartesian_images, nearest_frames, pooled
from taskdenoise.io.raw.gridding import cells_a_unit, check_covered, forget_trajectory, grid
from taskdenoise.io.raw.sampling import check_gapless, check_reaches_centre, stopped_early
from taskdenoise.mri.sources import central, to_images

_MOST_EXTRA_LINES = 1.25  # times the matrix
_MOST_VOXELS_A_SAMPLE = 100  # beyond any zero-filling
_FEWEST_NOISE_SAMPLES = 10  # a coil; whitening by fewer would cost over 5% of the SNR


@dataclass(frozen=True)
class Readout:
    samples: Array
    """[coil, sample]"""
    offset: tuple[int, int, int]
    """Of its first sample from the centre of k-space, as (partition, line, sample)."""
    slice_number: int
    frame: tuple[int, ...]
    """Its repetition, set, phase and echo."""
    position: Array
    directions: Array
    """Rows: the slice, phase and read axes of the inverse transform, in LPS; zero if the file has none."""
    is_reversed: bool = False
    trajectory: Array | None = None
    average: int = 0
    free_counters: tuple[int, ...] = ()
    """A sequence may count anything with these, such as diffusion directions, or only its own lines."""
    is_image: bool = True
    is_calibration: bool = False


type Frames = dict[tuple[int, ...], dict[int, list[Readout]]]
"""Readouts by their frame's counters, and then by slice."""


@dataclass(frozen=True)
class Encoding:
    """Each is (z, y, x)."""

    matrix: tuple[int, ...]
    field_mm: tuple[float, ...]
    kept_mm: tuple[float, ...]
    """The field of view without oversampling."""

    @property
    def spacing_mm(self) -> Array:
        """A 2D slice is as thick as it is reconstructed, however thick a slab the header says was encoded."""
        spacing = np.divide(self.field_mm, self.matrix)
        return np.array([self.kept_mm[0] if self.matrix[0] == 1 else spacing[0], *spacing[1:]])

    @property
    def kept_matrix(self) -> tuple[int, ...]:
        return tuple(np.rint(self.kept_mm / self.spacing_mm).clip(1, self.matrix).astype(int).tolist())


def reconstruct(
    given: Sequence[Readout], encoding: Encoding, noise: Sequence[Array], name: str, *, zero_fill: bool = False
) -> list[Volume]:
    """Repeats of a line are averaged. Echoes, phases, repetitions and free counters each make frames."""
    if not (readouts := [readout for readout in given if readout.is_image]):
        raise InputError(f"{name} holds no imaging readouts, so there is no raw data to denoise.")
    counters = _frame_counters(readouts)[::-1]
    frames = _by_frame(readouts, counters)
    usable = (
        r for r in given if r.is_calibration and r.trajectory is None and len(r.samples) == len(readouts[0].samples)
    )
    references = _by_frame(usable, counters)
    if set().union(*references.values()) > set().union(*frames.values()):
        raise InputError(
            f"{name} has calibration lines for more slices than it has images of. Simultaneous slices (multiband) "
            "cannot be separated here: denoise the scanner's images."
        )
    _add_embedded_lines(frames, references)
    readouts = [readout for frame in frames.values() for slab in frame.values() for readout in slab]
    coils, slabs = len(readouts[0].samples), sum(map(len, frames.values()))
    if any(len(readout.samples) != coils for readout in readouts):
        raise InputError(f"The readouts of {name} come from different numbers of coils, so they make no single scan.")
    if len({frozenset(frame) for frame in frames.values()}) > 1:
        raise InputError(f"The frames of {name} do not all have the same slices. Was the scan stopped early?")
    check_size((slabs, coils, *encoding.matrix), name)
    if slabs * math.prod(encoding.matrix) > _MOST_VOXELS_A_SAMPLE * sum(r.samples.shape[1] for r in readouts):
        matrix = encoding.matrix[::-1]
        raise InputError(f"{name} has far too few samples for its matrix {matrix}: it is undersampled, or cut off.")
    if readouts[0].trajectory is None:
        encoding = _with_room_for(readouts, encoding, name)
    noise_scan = _noise_scan(noise, readouts)
    note = f"The noise scan of {name} is too short or empty, so the noise is read from the images."
    volumes = []
    for key in sorted(frames):
        slabs_in_order, steps, origin = _placed(list(frames[key].values()), encoding, name)
        if readouts[0].trajectory is None:
            calibrations = partial(_calibrations, frames, references, key, encoding, name)
            found = [
                replace(_slab(slab, encoding, name), calibrations=partial(calibrations, slab[0].slice_number))
                for slab in slabs_in_order
            ]
            images = cartesian_images(found, encoding.kept_matrix, name, noise_scan, zero_fill=zero_fill)
        else:
            images = Images(_gridded_slabs(slabs_in_order, encoding, name), noise_scan)
        volumes.append(images.placed(steps, origin, name, note if noise and noise_scan is None else ""))
    forget_trajectory()
    return volumes


def _by_frame(readouts: Iterable[Readout], counters: list[int]) -> Frames:
    frames: Frames = {}
    for readout in readouts:
        key = (*(readout.free_counters[k] for k in counters), *readout.frame)
        frames.setdefault(key, {}).setdefault(readout.slice_number, []).append(readout)
    return frames


def _add_embedded_lines(frames: Frames, references: Frames) -> None:
    """Calibration lines between the image's own are part of it. A separate scan repeats some, in another contrast."""
    for key in frames.keys() & references.keys():
        for number in frames[key].keys() & references[key].keys():
            extra = [readout for readout in references[key][number] if not readout.is_image]
            if {r.offset[:2] for r in extra}.isdisjoint(r.offset[:2] for r in frames[key][number]):
                frames[key][number] += extra


def _calibrations(
    frames: Frames, references: Frames, key: tuple[int, ...], encoding: Encoding, name: str, number: int
) -> Iterator[Slab]:
    """Yield a slice's reference lines, its own frame's before any other's, and then frames that interleave with it."""
    if holders := [other for other in (key, *references) if number in references.get(other, ())]:
        lines = references[holders[0]][number]
        corner, size = _extent(lines)
        z, y, _ = (corner + size // 2).tolist()
        centred = [replace(r, offset=(r.offset[0] - z, r.offset[1] - y, r.offset[2])) for r in lines]
        yield _slab(centred, replace(encoding, matrix=(*size[:2].tolist(), max(size[2], encoding.matrix[2]))), name)
    alike = [other for other in sorted(frames) if (other[:-4], other[-3], other[-1]) == (key[:-4], key[-3], key[-1])]
    yield pooled([_slab(frames[other][number], encoding, name) for other in nearest_frames(alike, alike.index(key))])


def _frame_counters(readouts: Sequence[Readout]) -> list[int]:
    """Return the free counters that tell apart readouts which would otherwise be averaged."""
    lines = [(r.frame, r.slice_number, r.offset[:2], r.average) for r in readouts]
    columns, count = zip(*(readout.free_counters for readout in readouts), strict=True), len(set(lines))
    return [k for k, column in enumerate(columns) if any(column) and len({*zip(lines, column, strict=True)}) > count]


def _with_room_for(readouts: Sequence[Readout], encoding: Encoding, name: str) -> Encoding:
    """Scanners round the number of lines up, past the header's matrix. The voxels are then a little finer."""
    matrix = np.maximum(encoding.matrix, _extent(readouts)[1])
    if np.any(matrix > np.ceil(_MOST_EXTRA_LINES * np.array(encoding.matrix))) or matrix[0] > encoding.matrix[0] == 1:
        raise _outside(encoding.matrix, name)
    return replace(encoding, matrix=tuple(matrix.tolist()))


def _extent(readouts: Sequence[Readout]) -> tuple[Array, Array]:
    """Return the offset of the box that holds the readouts, and its size."""
    starts = np.array([readout.offset for readout in readouts])
    ends = starts + np.array([(1, 1, readout.samples.shape[1]) for readout in readouts])
    return starts.min(0), ends.max(0) - starts.min(0)


def _noise_scan(noise: Sequence[Array], readouts: Sequence[Readout]) -> Array | None:
    coils = len(readouts[0].samples)
    scan = np.concatenate([np.empty((coils, 0), np.complex64), *(part for part in noise if len(part) == coils)], axis=1)
    if scan.shape[1] < _FEWEST_NOISE_SAMPLES * coils or not np.isfinite(scan).all():
        return None
    is_silent = (scan == scan[:, :1]).all(1)
    return None if is_silent.any() and any(r.samples[is_silent].any() for r in readouts) else scan


def _placed(slabs: list[list[Readout]], encoding: Encoding, name: str) -> tuple[list[list[Readout]], Array, Array]:
    """Return the slabs in order, with the steps and the origin of their volume."""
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
    return slabs, steps, origin


def _slab(readouts: list[Readout], encoding: Encoding, name: str) -> Slab:
    if len({readout.is_reversed for readout in readouts}) > 1:
        raise InputError(f"{name} is echo-planar, which needs the scanner's ghost correction. Denoise its images.")
    matrix, placed = encoding.matrix, []
    corner, size = _extent(readouts)
    visits = np.zeros(size, np.float32)
    for readout in readouts:
        z, y, x = np.subtract(readout.offset, corner).tolist()
        place = np.s_[z, y, x : x + readout.samples.shape[1]]
        placed.append((place, readout.samples[:, ::-1] if readout.is_reversed else readout.samples))
        visits[place] += 1
    check_reaches_centre(visits > 0, np.where(size == matrix, 0, -corner).tolist(), name)
    # The transform is periodic, so lines past one edge of the matrix belong at the other.
    shift, box = tuple((corner + np.array(matrix) // 2).tolist()), tuple(map(slice, size))

    def coil(index: int) -> Array:
        kspace = np.zeros(matrix, np.complex64)
        for place, samples in placed:
            kspace[place] += samples[index]
        if visits.max() > 1:
            kspace[box] /= np.maximum(visits, 1)
        return np.roll(kspace, shift, (0, 1, 2)) if any(shift) else kspace

    sampled = np.zeros(matrix, bool)
    sampled[box] = visits > 0
    return Slab(np.roll(sampled, shift, (0, 1, 2)), len(readouts[0].samples), coil)


def _gridded_slabs(slabs: list[list[Readout]], encoding: Encoding, name: str) -> Array:
    kept = encoding.kept_matrix
    coils = np.empty((len(slabs[0][0].samples), len(slabs) * kept[0], *kept[1:]), np.complex64)
    for slab, target in zip(slabs, np.split(coils, len(slabs), 1), strict=True):
        for coil, image in zip(target, _gridded(slab, encoding, name), strict=True):
            coil[...] = central(image, kept)
    return coils


def _gridded(readouts: list[Readout], encoding: Encoding, name: str) -> Iterable[Array]:
    """Spirals and radial lines, in a plane, a stack of planes or 3D."""
    matrix, planes = encoding.matrix, defaultdict(list)
    for readout in readouts:
        planes[readout.offset[0] + matrix[0] // 2].append(readout)
    shape = matrix if len(planes) == 1 and matrix[0] > 1 else matrix[1:]
    if len(planes) > 1:
        check_gapless(np.isin(np.arange(min(planes), max(planes) + 1), list(planes)), name)
        if min(planes) < 0 or max(planes) >= matrix[0]:
            raise _outside(matrix, name)
        if matrix[0] // 2 not in planes:
            raise stopped_early(name)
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
