"""The functions for plain Python. Arrays are [z, y, x], and inputs are never changed."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taskdenoise import pipeline
from taskdenoise.core.arrays import Array, Floats, Progress
from taskdenoise.core.errors import InputError, worded
from taskdenoise.core.planes import THICK_SLICES, acquired_planes, checked_spacing, choose_planes
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import CtSettings, MriSettings, Settings
from taskdenoise.mri.supplied_noise import Noise, known_noise


def denoise_ct(
    hu: ArrayLike,
    spacing_mm: Sequence[float] | None = None,
    sigma: float = 0.0,
    strength: float = 1.0,
    model: str = "fast",
    *,
    look: str = "natural",
    directions: Array | None = None,
    assume_hu: bool = False,
    not_hu: bool = False,
    air: float | None = None,
    water: float | None = None,
    slice_thickness_mm: float | None = None,
    weights: Path | str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Floats:
    """Denoise a CT scan.

        denoised = td.denoise_ct(hu, spacing_mm=(2.5, 0.7, 0.7))

    Args:
        hu: A [z, y, x] volume or a [y, x] slice, in Hounsfield units.
        spacing_mm: The distance between voxels along each axis. It decides the plane that is denoised, and
            whether the slices are thin enough to be denoised in three dimensions. Without it, they are not, and
            pixels are taken to be 1 mm wide.
        sigma: Resolution to give up for less noise, as the width of a Gaussian in pixels, from 0 to 8.
        strength: Blends from the input (0) to the full result (1).
        model: "fast", or "scnn" or "redcnn" from the sigma-CNN paper.
        look: "natural" keeps lesions and the noise's grain. "smooth" has the least error, for segmentation and
            rendering, and can erase small or faint lesions.
        directions: Row k points along array axis k, in LPS. With it, a scan gives the same result however its
            axes are stored.
        assume_hu: Skips the check for Hounsfield units, as a crop with no air or fat may need.
        not_hu: Says that the scan is CT in other units, such as cone-beam or micro-CT, at any scale and offset.
        air: For such a scan, the value of air. By default it is read from the scan.
        water: Likewise, the value of water or soft tissue.
        slice_thickness_mm: For thin slices, their thickness, which says how much noise they share. By default that
            is read from the noise, as `td.slice_thickness` does.
        weights: A file from `taskdenoise train ct`, instead of the shipped weights.
        device: "auto", "cpu" or "cuda".
        progress: Called with the slices done and their total. An exception from it stops the job.

    Returns:
        The result as float32, in the input's units and shape.
    """
    settings = CtSettings(
        sigma=sigma,
        strength=strength,
        model=model,
        look=look,
        assume_hu=assume_hu,
        not_hu=not_hu,
        air=air,
        water=water,
        slice_thickness_mm=slice_thickness_mm,
        weights=weights,
        device=device,
    )
    given = np.asarray(hu)
    scans = _image_scans(given, "The volume", spacing_mm, directions, settings)
    return _result(scans, settings, progress).reshape(given.shape)


def slice_thickness(hu: ArrayLike, spacing_mm: Sequence[float], directions: Array | None = None) -> float | None:
    """Read the thickness of thin CT slices from how much of their noise they share, as `denoise_ct` does.

    Args:
        hu: A [z, y, x] volume, in Hounsfield units.
        spacing_mm: As for `denoise_ct`.
        directions: As for `denoise_ct`.

    Returns:
        The thickness in mm, or None for a lone slice or slices without noise. Slices that share no noise give 0.55
        of their step, and may be thinner. Anatomy in a scan with little noise makes them seem thicker.
    """
    from taskdenoise.ct.shared_noise import Thickness

    volume = np.asarray(hu)
    pipeline.check(volume, "The volume", CtSettings(assume_hu=True))
    check_finite(volume, "The volume")
    planes = choose_planes(volume.shape, spacing_mm, directions)
    slices = planes.view(volume)
    return Thickness(slices, planes.slice_mm).among(range(len(slices)))


def denoise_mri(
    image: ArrayLike,
    strength: float = 1.0,
    *,
    look: str = "natural",
    spacing_mm: Sequence[float] | None = None,
    directions: Array | None = None,
    noise_level: float | None = None,
    noise_factor: float = 1.0,
    noise: Noise | None = None,
    noise_scan: ArrayLike | None = None,
    joint: bool = True,
    model: str = "snacdl",
    weights: Path | str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Array:
    """Denoise an MR image. A magnitude also loses its noise floor.

    Args:
        image: A magnitude, a signed image, or a complex one whose coils are combined, as [z, y, x] or [y, x].
            The frames of a [frame, z, y, x] series are denoised together; a complex one needs `spacing_mm`.
        strength: Blends from the input (0) to the full result (1).
        look: "natural" or "smooth", as for `denoise_ct`.
        spacing_mm: The distance between voxels along each axis. It decides the plane that is denoised, and how
            much neighbouring slices share. Without it, the last two axes are the plane, and slices count as thick.
        directions: With `spacing_mm`, as for `denoise_ct`.
        noise_level: The standard deviation of a pixel's real part, in the image's units, instead of the estimate.
        noise_factor: Multiplies the noise level, given or estimated.
        noise: Any parts of the noise that you know, or all of it from `read_noise`.
        noise_scan: Images of noise alone, in the image's shape and units, as one frame or several. The noise is
            measured in them, where `noise` does not give it.
        joint: Whether the frames of a series go together. If not, each is denoised alone, by its own noise.
        model: "snacdl".
        weights: A file from `taskdenoise train mri`, instead of the shipped weights.
        device: "auto", "cpu" or "cuda".
        progress: Called with the slices done and their total. An exception from it stops the job.

    Returns:
        The result in the input's shape and scale, as float32 or complex64.
    """
    level: dict[str, Any] = {"noise_level": noise_level, "noise_factor": noise_factor, "joint": joint}
    settings = MriSettings(strength=strength, look=look, model=model, weights=weights, device=device, **level)
    given = np.asarray(image)
    scans = _knowing(_image_scans(given, "The image", spacing_mm, directions, settings), noise, noise_scan)
    return _result(scans, settings, progress).reshape(given.shape)


def denoise_coils(
    coil_images: ArrayLike,
    whiten: bool = True,
    noise_scan: ArrayLike | None = None,
    *,
    strength: float = 1.0,
    look: str = "natural",
    spacing_mm: Sequence[float] | None = None,
    noise_level: float | None = None,
    noise_factor: float = 1.0,
    noise: Noise | None = None,
    model: str = "snacdl",
    weights: Path | str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Array:
    """Combine the images of several coils, and denoise them.

    Args:
        coil_images: Complex [coil, z, y, x] images.
        whiten: Whether to decorrelate the coils' noise before combining them.
        noise_scan: [coil, ...] samples of noise alone, in any units. Without it, the coils' noise covariance is
            read from the images.
        strength: Blends from the plain combination (0) to the full result (1).
        look: "natural" or "smooth", as for `denoise_ct`.
        spacing_mm: The distance between voxels along z, y and x. Without it, slices count as thick.
        noise_level: The standard deviation of a combined pixel's real part, instead of the estimate.
        noise_factor: Multiplies the noise level, given or estimated.
        noise: Any parts of the combined image's noise that you know, or all of it from `read_noise`.
        model: "snacdl".
        weights: A file from `taskdenoise train mri`, instead of the shipped weights.
        device: "auto", "cpu" or "cuda".
        progress: Called with the slices done and their total. An exception from it stops the job.

    Returns:
        complex64 [z, y, x], with the scale and shading of the root sum of squares, whitened or not.
    """
    level: dict[str, Any] = {"whiten": whiten, "noise_level": noise_level, "noise_factor": noise_factor}
    settings = MriSettings(strength=strength, look=look, model=model, weights=weights, device=device, **level)
    scans = _knowing([_coil_scan(coil_images, noise_scan, spacing_mm, settings)], noise, None)
    return _result(scans, settings, progress)


def read_noise(
    image: ArrayLike,
    *,
    spacing_mm: Sequence[float] | None = None,
    directions: Array | None = None,
    noise_scan: ArrayLike | None = None,
    coils: bool = False,
    whiten: bool = True,
) -> Noise:
    """Return the noise that an MR scan would be denoised by. It warns where that cannot be read.

        noise = td.read_noise(image, spacing_mm=spacing)
        td.denoise_mri(image, spacing_mm=spacing, noise=dataclasses.replace(noise, floor=2.0))

    Args:
        image: As for `denoise_mri`, or with `coils` as for `denoise_coils`.
        spacing_mm: As for those.
        directions: As for `denoise_mri`.
        noise_scan: As for those.
        coils: Says that the first axis holds coils. The noise is then that of their combination.
        whiten: As for `denoise_coils`.

    Returns:
        Every part of the noise. The level is zero outside the mask, and a series has one map for all its frames.
    """
    given, settings = np.asarray(image), MriSettings(whiten=whiten, device="cpu")
    if coils:
        scans = [_coil_scan(given, noise_scan, spacing_mm, settings)]
    else:
        scans = _knowing(_image_scans(given, "The image", spacing_mm, directions, settings), None, noise_scan)
    model, warning = pipeline.read_noise(scans, settings)
    _warn(warning, stacklevel=3)
    noise, shape = Noise.of(model, scans[0].planes), given.shape[-3:]
    return replace(noise, level=np.reshape(noise.level, shape), mask=np.reshape(noise.mask, shape))  # type: ignore[arg-type]


def _coil_scan(
    images: ArrayLike, noise_scan: ArrayLike | None, spacing_mm: Sequence[float] | None, settings: MriSettings
) -> Scan:
    coils, name = np.asarray(images), "The coil data"
    pipeline.check(coils, name, settings, has_coils=True)
    planes = acquired_planes(THICK_SLICES if spacing_mm is None else checked_spacing(spacing_mm).tolist())
    return Scan(coils, planes, name, None if noise_scan is None else np.asarray(noise_scan))


def _image_scans(
    given: Array, name: str, spacing_mm: Sequence[float] | None, directions: Array | None, settings: Settings
) -> list[Scan]:
    is_series = given.ndim == 4 and len(given) > 0 and isinstance(settings, MriSettings)
    if is_series and np.iscomplexobj(given) and spacing_mm is None:
        raise InputError(
            f"{name} is complex with the shape {given.shape}. Give coils to denoise_coils, or a series its spacing_mm."
        )
    frames = list(given) if is_series else [given[None] if given.ndim == 2 else given]
    for volume in frames:
        pipeline.check(volume, name, settings)
    if spacing_mm is None and not isinstance(settings, CtSettings):
        planes = acquired_planes(THICK_SLICES)
    else:
        spacing: Any = THICK_SLICES if spacing_mm is None else spacing_mm
        is_in_plane = given.ndim == 2 and np.shape(spacing) == (2,)
        planes = choose_planes(volume.shape, (1.0, *spacing) if is_in_plane else spacing, directions)
    return [Scan(planes.view(frame), planes, name) for frame in frames]


def _knowing(scans: list[Scan], noise: Noise | None, noise_scan: ArrayLike | None) -> list[Scan]:
    if not isinstance(noise, Noise | None):
        raise InputError(f"noise must be a td.Noise, not {type(noise).__name__}. For a map, give td.Noise(level=map).")
    planes = scans[0].planes
    frames = [scan.slices if scan.has_coils else planes.restore(scan.slices) for scan in scans]
    known = known_noise(noise or Noise(), frames, planes, noise_scan)
    return [replace(scan, known_noise=each) for scan, each in zip(scans, known, strict=True)]


def _result(scans: list[Scan], settings: Settings, progress: Progress | None) -> Array:
    made = pipeline.denoise(scans, settings, progress)
    _warn(made.warning, stacklevel=4)
    return np.stack([frame.result for frame in made.frames]) if len(scans) > 1 else made.frames[0].result


def _warn(warning: str, stacklevel: int) -> None:
    if warning:
        warnings.warn(worded(warning, "python"), stacklevel=stacklevel)
