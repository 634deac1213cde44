"""Choosing where lesions go: in a segment, or in even tissue. Needs no torch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from taskdenoise.core.arrays import Array, Mask
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import Planes
from taskdenoise.core.volume import Volume
from taskdenoise.ct.other_units import scale_of
from taskdenoise.denoisers.settings import CtSettings, Settings
from taskdenoise.evaluation.ct_noise import constant_areas
from taskdenoise.evaluation.lesions import Lesion, Site

_TISSUES_HU = ((0, 250), (-200, 400), (-950, 3000))  # organs and muscle if there are any, else fat, else anything
_WINDOW, _EVENEST = 25, 0.25
_MOST_SLICES = 8


def evenest_voxel(volume: Volume, settings: Settings | None, index: int | None = None) -> tuple[int, ...]:
    """Return the (z, y, x) of even tissue in a slice of `volume.slices`, or else near the middle one."""
    count = volume.slices.shape[-3]
    wanted = [index] if index is not None else sorted(range(count), key=lambda k: abs(k - count // 2))
    for k in wanted[:: max(1, len(wanted) // _MOST_SLICES)]:
        if np.isfinite(roughness := _roughness(volume, settings, k)).any():
            return _voxel(
                volume.planes, volume.voxels.shape[-3:], (k, *np.unravel_index(roughness.argmin(), roughness.shape))
            )
    raise InputError(f"{volume.name} shows no even tissue with noise there. Name a place yourself.")


def even_tissue(volume: Volume, settings: Settings | None) -> Mask:
    """Return [z, y, x]: the evenest quarter of the tissue in a few slices."""
    mask = np.zeros(volume.voxels.shape[-3:], bool)
    slices = volume.planes.view(mask)
    for k in np.unique(np.linspace(0, len(slices) - 1, _MOST_SLICES + 2)[1:-1].round().astype(int)):
        if (is_tissue := np.isfinite(roughness := _roughness(volume, settings, k))).any():
            slices[k] = roughness <= np.quantile(roughness[is_tissue], _EVENEST)
    return mask


def sample_sites(volume: Volume, mask: Array, count: int, kinds: Sequence[Lesion], seed: int = 0) -> list[Lesion]:
    """Put every kind of lesion at each of `count` random voxels of a [z, y, x] mask."""
    if mask.shape != volume.voxels.shape[-3:]:
        raise InputError(f"The segment has the shape {mask.shape}, and {volume.name} has {volume.voxels.shape[-3:]}.")
    return sampled(mask, volume.planes, count, kinds, seed)


def segment_on(volume: Volume, labels: Volume, label: int | None) -> Mask:
    """Return the scan's [z, y, x] voxels that lie in a label map, which may have a grid of its own."""
    if labels.voxels.dtype.kind not in "iu" and not np.array_equal(labels.voxels, np.rint(labels.voxels.real)):
        raise InputError(f"{labels.name} is no label map, since it does not hold whole numbers.")
    inside = labels.voxels != 0 if label is None else labels.voxels == label
    if not inside.any():
        raise InputError(f"{labels.name} has no voxel {'but 0' if label is None else f'of the value {label}'}.")
    shape, to_labels = volume.voxels.shape[-3:], np.linalg.inv(labels.steps.T)
    if not labels.lies_on(volume):
        matrix, offset = to_labels @ volume.steps.T, to_labels @ (volume.origin - labels.origin)
        inside = ndimage.affine_transform(inside, matrix, offset, shape, order=0, mode="grid-constant")
    if not inside.any():
        raise InputError(f"The segment in {labels.name} lies outside {volume.name}. Give the one that was drawn on it.")
    return np.asarray(inside)


def sampled(mask: Array, planes: Planes, count: int, kinds: Sequence[Lesion], seed: int) -> list[Lesion]:
    """The largest lesion lies wholly in the mask within its slice, and no two sites overlap."""
    if count < 1 or seed < 0 or not kinds:
        raise InputError("Ask for at least one site and one kind of lesion, with a seed that is not negative.")
    width = 2 * max(Site(kind, (0, 0, 0), planes.spacing_mm).radius for kind in kinds) + 1
    slices, rng = planes.view(mask), np.random.default_rng(seed)
    sizes = np.array([np.count_nonzero(each) for each in slices], float)
    free: dict[int, Mask] = {}
    chosen: list[tuple[int, ...]] = []
    while len(chosen) < count and sizes.any():
        k = int(rng.choice(len(sizes), p=sizes / sizes.sum()))
        if k not in free:
            free[k] = ndimage.distance_transform_edt(np.pad(slices[k] != 0, 1))[1:-1, 1:-1] > width // 2
        if free[k].any():
            row, column = rng.choice(np.argwhere(free[k]))
            free[k][max(0, row - width) : row + width, max(0, column - width) : column + width] = False
            chosen.append(_voxel(planes, mask.shape, (k, row, column)))
        sizes[k] *= free[k].any()
    if len(chosen) < count:
        raise InputError(
            f"There is room for {len(chosen)} lesions of {width} pixels, not {count}. "
            "Ask for fewer sites or smaller lesions, or give a larger segment."
        )
    places = enumerate(chosen, 1)
    return [replace(kind, name=f"{kind.description}, site {k}", at=at) for k, at in places for kind in kinds]


def _voxel(planes: Planes, shape: Sequence[int], index: Sequence[int | np.integer]) -> tuple[int, ...]:
    """The inverse of what `locate` does."""
    along = dict(zip(planes.axes, map(int, index), strict=True))
    return tuple(shape[axis] - 1 - along[axis] if axis in planes.flipped else along[axis] for axis in range(3))


def _roughness(volume: Volume, settings: Settings | None, index: int) -> Array:
    """Return how much a slice varies round each pixel, without its noise; infinite where there is no tissue."""
    given = volume.slices[..., index, :, :]
    image = np.linalg.norm(given, axis=0) if given.ndim == 3 else np.abs(given) if np.iscomplexobj(given) else given
    if isinstance(settings, CtSettings) and settings.not_hu:
        image = scale_of(volume.slices, volume.name, settings.air, settings.water).to_hu(image)
    smooth = ndimage.gaussian_filter(np.nan_to_num(image.astype(float)), 2)
    mean = ndimage.uniform_filter(smooth, _WINDOW)
    spread = np.sqrt((ndimage.uniform_filter(smooth**2, _WINDOW) - mean**2).clip(min=0))
    is_scanned = ndimage.minimum_filter(~constant_areas(image), _WINDOW + 6, mode="constant")
    if volume.modality == "CT":
        tissues = [is_scanned & (np.minimum(mean, smooth) > low) & (mean < high) for low, high in _TISSUES_HU]
    else:
        tissues, spread = [is_scanned & (mean >= min(mean.mean(), 0.5 * mean.max()))], spread / (np.abs(mean) + 1e-30)
    return np.where(next((each for each in tissues if each.any()), tissues[0]), spread, np.inf)
