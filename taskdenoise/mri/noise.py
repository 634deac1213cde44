"""Reading a scan's `NoiseModel` from its images. Each slice's level is read when it is needed."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.mri.noise_map import Evidence, evidence_of, noise_map
from taskdenoise.mri.noise_model import BANDS, KnownNoise, LazySlices, NoiseModel, Slices
from taskdenoise.mri.noise_spectrum import MOST_DOUBT, Grain, read_grain
from taskdenoise.mri.patches import BLOCK, RING, emptied, even_starts, flattest, patches_with_data, without_spikes

_SAMPLED_PAIRS, _MOST_BLOCKS = 6, 3000
_NEAR = 2  # slices each way that pool their evidence
_ALIKE, _EVEN = 2.0, 1.25  # ratios of levels


def read_noise(images: Slices, known: KnownNoise | None = None, *, is_signed: bool = False) -> NoiseModel:
    """Take [z, y, x] magnitudes, signed values or complex ones. Only a few slices are looked at before it returns."""
    known, count = known or KnownNoise(), len(images)
    has_floor = not (is_signed or np.iscomplexobj(images[count // 2]))

    @lru_cache(maxsize=64)
    def mask(index: int) -> Mask:
        empty = emptied(images[index], has_floor=has_floor)
        empty = empty if known.level is None else empty | (known.level[index] == 0)
        return empty if known.mask is None else empty | known.mask[index]

    kind = np.complex64 if np.iscomplexobj(images[count // 2]) else np.float32
    scanned = LazySlices(count, lambda index: np.where(mask(index), 0, without_spikes(images[index])).astype(kind))
    indices = _sample(images)
    sample = np.array([scanned[index] for index in indices])
    grain = _grain(sample, has_floor)
    level = _levels(scanned, indices, grain, has_floor) if known.level is None else known.level
    floor = grain.floor / grain.filtering.noise_passed * has_floor
    correlation = _slice_correlation(sample, np.array(indices), grain)
    model = NoiseModel(level, grain.filtering.spectrum(BANDS), correlation, floor, LazySlices(count, mask))
    supplied = {name: value for name, value in vars(known).items() if value is not None and name != "mask"}
    typical, doubt = typical_level(images, level, indices), grain.doubt * (known.level is None)
    return replace(model, **supplied, typical=typical, doubt=doubt, as_read=grain.filtering)


def typical_level(images: Slices, level: Slices, indices: list[int]) -> float:
    """Return the median level in the tissue of these slices."""
    sizes = np.abs([images[index] for index in indices])
    levels = np.array([np.broadcast_to(level[index], sizes.shape[1:]) for index in indices])
    tissue = (sizes >= sizes.mean(dtype=float)) & (levels > 0)
    return float(np.median(levels[tissue])) if tissue.any() else 0.0


def _sample(images: Slices) -> list[int]:
    """Return pairs of adjacent slices."""
    size = min(2, len(images))
    starts = even_starts(len(images), size, 2 * (len(images) - size) / (2 * _SAMPLED_PAIRS + 1) or 1)
    starts = starts[1:-1] if len(starts) > _SAMPLED_PAIRS else starts  # the ends seldom hold much
    indices = np.unique([starts, starts + size - 1]).tolist()
    if any(images[index].any() for index in indices):
        return list(indices)
    return [index for index in range(len(images)) if images[index].any()][: 2 * _SAMPLED_PAIRS] or indices


def _grain(sample: Array, has_floor: bool) -> Grain:
    """The reader expects nearly even noise. So it sees slices of one scale, and then again if they prove uneven."""
    peak = float(np.abs(sample).max()) or 1.0
    sample = sample / np.float32(peak)
    steps = np.abs(np.diff(sample, axis=1)[:, :, 1:]) + np.abs(np.diff(sample, axis=2)[:, 1:])
    scales = np.array([np.median(each[each > 0]) if each.any() else 0 for each in steps])
    usual = np.quantile(scales[scales > 0], 0.5, method="higher") if scales.any() else 0
    sample = sample[(scales <= _ALIKE * usual) & (_ALIKE * scales >= usual)]
    grain = read_grain(sample, has_floor=has_floor)
    if grain.unit:
        levels = np.asarray(_levels(sample, [], grain, has_floor))
        typical = typical_level(sample, levels, list(range(len(sample))))
        if not 1 / _EVEN < typical / (grain.unit * grain.filtering.noise_passed) < _EVEN:
            grain = read_grain(sample * (typical / levels), has_floor=has_floor)
    return replace(grain, unit=grain.unit * peak)


def _levels(scanned: Slices, sampled: list[int], grain: Grain, has_floor: bool) -> LazySlices:
    shape, usual = scanned[len(scanned) // 2].shape, np.float32(grain.unit * grain.filtering.noise_passed)

    # Where texture may be all that was read, no more than the weakest noise is sure.
    trust = float(np.clip(1 - grain.doubt / MOST_DOUBT, 0, 1))

    @lru_cache(maxsize=64)
    def against(index: int, usual_fine: float) -> Evidence:
        white = grain.filtering.undo_masked(scanned[index] / np.float32(grain.unit))
        return evidence_of(white, has_floor=has_floor, usual_fine=usual_fine)

    def evidence(index: int) -> Evidence:
        if (found := against(index, 1.0)).scale > 1 / _EVEN:
            return found
        fines = [each.fine for k in sampled if 1 / _EVEN < (each := against(k, 1.0)).scale < _EVEN]
        return against(index, float(np.median(fines or [1.0])))

    @lru_cache(maxsize=64)
    def level(index: int) -> Array:
        if not usual:
            return np.zeros(shape, np.float32)
        near = [evidence(k) for k in range(max(0, index - _NEAR), min(len(scanned), index + _NEAR + 1))]
        read = noise_map(evidence(index), near, shape)
        return usual * np.minimum(read, read**trust)

    return LazySlices(len(scanned), level)


def _slice_correlation(sample: Array, indices: Array, grain: Grain) -> float:
    """Interpolated slices share their noise, which the network would take for anatomy."""
    first = np.flatnonzero(np.diff(indices) == 1)
    if not (grain.unit and len(first)):
        return 0.0
    white = grain.filtering.undo_masked(sample / np.float32(grain.unit))
    if not len(pairs := patches_with_data(np.stack([white[first], white[first + 1]], 1), BLOCK, _MOST_BLOCKS)):
        return 0.0
    one, other = flattest(fft.dctn(pairs, axes=(2, 3), norm="ortho"))[..., RING].swapaxes(0, 1)
    return min(1.0, float(abs(np.vdot(one, other)) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-12)))
