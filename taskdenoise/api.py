"""The functions for plain Python. Arrays are [z, y, x], and inputs are never changed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taskdenoise import pipeline
from taskdenoise.core.arrays import Array, Floats, Progress
from taskdenoise.core.errors import InputError
from taskdenoise.core.planes import acquired_planes, choose_planes
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import CtSettings, MriSettings, Settings

_THICK_SLICES = (2.0, 1.0, 1.0)  # slices that may be far apart must not share their faint detail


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
    return _denoise_image(hu, "The volume", spacing_mm, directions, settings, progress)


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
        spacing_mm: The distance between voxels along each axis. It decides the plane that is denoised;
            without it, that is the plane of the last two axes.
        directions: With `spacing_mm`, as for `denoise_ct`.
        noise_level: The standard deviation of a pixel's real part, in the image's units, instead of the estimate.
        noise_factor: Multiplies the noise level, given or estimated.
        model: "snacdl".
        weights: A file from `taskdenoise train mri`, instead of the shipped weights.
        device: "auto", "cpu" or "cuda".
        progress: Called with the slices done and their total. An exception from it stops the job.

    Returns:
        The result in the input's shape and scale, as float32 or complex64.
    """
    noise: dict[str, Any] = {"noise_level": noise_level, "noise_factor": noise_factor}
    settings = MriSettings(strength=strength, look=look, model=model, weights=weights, device=device, **noise)
    return _denoise_image(image, "The image", spacing_mm, directions, settings, progress)


def denoise_coils(
    coil_images: ArrayLike,
    whiten: bool = True,
    noise_scan: ArrayLike | None = None,
    *,
    strength: float = 1.0,
    look: str = "natural",
    noise_level: float | None = None,
    noise_factor: float = 1.0,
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
        noise_level: The standard deviation of a combined pixel's real part, instead of the estimate.
        noise_factor: Multiplies the noise level, given or estimated.
        model: "snacdl".
        weights: A file from `taskdenoise train mri`, instead of the shipped weights.
        device: "auto", "cpu" or "cuda".
        progress: Called with the slices done and their total. An exception from it stops the job.

    Returns:
        complex64 [z, y, x], with the scale and shading of the root sum of squares, whitened or not.
    """
    noise: dict[str, Any] = {"whiten": whiten, "noise_level": noise_level, "noise_factor": noise_factor}
    settings = MriSettings(strength=strength, look=look, model=model, weights=weights, device=device, **noise)
    coils, name = np.asarray(coil_images), "The coil data"
    pipeline.check(coils, name, settings, has_coils=True)
    scan = Scan(coils, acquired_planes(_THICK_SLICES), name, None if noise_scan is None else np.asarray(noise_scan))
    return pipeline.denoise([scan], settings, progress).frames[0].result


def _denoise_image(
    values: ArrayLike,
    name: str,
    spacing_mm: Sequence[float] | None,
    directions: Array | None,
    settings: Settings,
    progress: Progress | None,
) -> Array:
    given = np.asarray(values)
    is_series = given.ndim == 4 and len(given) > 0 and isinstance(settings, MriSettings)
    if is_series and np.iscomplexobj(given) and spacing_mm is None:
        raise InputError(
            f"{name} is complex with the shape {given.shape}. Give coils to denoise_coils, or a series its spacing_mm."
        )
    frames = list(given) if is_series else [given[None] if given.ndim == 2 else given]
    for volume in frames:
        pipeline.check(volume, name, settings)
    if spacing_mm is None and not isinstance(settings, CtSettings):
        planes = acquired_planes(_THICK_SLICES)
    else:
        spacing: Any = _THICK_SLICES if spacing_mm is None else spacing_mm
        is_in_plane = given.ndim == 2 and np.shape(spacing) == (2,)
        planes = choose_planes(volume.shape, (1.0, *spacing) if is_in_plane else spacing, directions)
    made = pipeline.denoise([Scan(planes.view(frame), planes, name) for frame in frames], settings, progress).frames
    return np.stack([frame.result for frame in made]) if is_series else made[0].result.reshape(given.shape)
