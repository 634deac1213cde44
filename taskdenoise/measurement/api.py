"""`td.measure`, for arrays and for volumes that know their geometry."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taskdenoise.core.arrays import Array
from taskdenoise.core.blas import one_blas_thread
from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.measurement.job import Job
from taskdenoise.measurement.request import Insert, Request
from taskdenoise.measurement.results import Measurement

_NO_CT_IS_ABOVE = -200


@one_blas_thread()
def measure(
    images: ArrayLike,
    spacing_mm: Sequence[float],
    *,
    absent: ArrayLike | None = None,
    truth: ArrayLike | None = None,
    inserts: Sequence[Insert | Sequence[float]] = (),
    reference: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    noise_at: Sequence[Sequence[float]] = (),
    noise_size: int | None = None,
    slices: Sequence[int] | None = None,
    observer: str = "npw",
    lcd_ct: bool = False,
    unit: str = "HU",
) -> Measurement:
    """Measure noise, resolution, detectability and error in images from any source.

        found = td.measure(phantom, spacing_mm=(2.5, 0.5, 0.5))
        print(found.noise.sd, [insert.f50 for insert in found.inserts])

    Args:
        images: A [z, y, x] scan, a [y, x] slice, or repeated scans as [repeat, z, y, x]. Repeats of one slice may
            be given as [repeat, y, x].
        spacing_mm: The distance between voxels, (z, y, x).
        absent: Likewise, without the inserts. With it, each insert gets d' and the AUC.
        truth: A noise-free [y, x] or [z, y, x] picture of the inserts, which gives their places, sizes and contrasts.
        inserts: Each is an `Insert`, or just a point in one. With neither this nor `truth`, they are searched for.
        reference: A [z, y, x] volume to take the error against, such as the scan at full dose.
        mask: Limits that error to where it is not 0.
        noise_at: The centres of uniform squares for the noise spectrum. By default they are searched for.
        noise_size: Their side in pixels. By default it is 64, or 48 or 32 where that does not fit.
        slices: The first and the last to use. By default, each insert and square takes those in which it looks alike.
        observer: "npw" (non-prewhitening), "npwe" (with an eye filter) or "cho" (channelised Hotelling).
        lcd_ct: Trains the observer on half of the images and scores the rest, as the FDA's LCD_CT does.
        unit: That of the values. "HU" also leaves padding out of the error, and splits that by tissue.

    Returns:
        A `Measurement`.
    """
    others = {"truth": truth, "reference": reference, "mask": mask}
    request = Request(
        _volumes(images, "The images"),
        spacing_mm,
        absent=() if absent is None else _volumes(absent, "The images without inserts"),
        inserts=[each if isinstance(each, Insert) else Insert(each) for each in inserts],
        noise_at=list(noise_at),
        noise_size=noise_size,
        slices=slices,
        observer=observer,
        lcd_ct=lcd_ct,
        unit=unit,
        **dict[str, Any](
            {name: _volumes(each, f"The {name}", 3)[0] for name, each in others.items() if each is not None}
        ),
    )
    return Job(request).run()


def _volumes(given: ArrayLike, name: str, most_axes: int = 4) -> list[Array]:
    try:
        values = np.asarray(given)
    except ValueError as error:
        raise InputError(f"{name} must all have one shape.") from error
    if not (2 <= values.ndim <= most_axes and values.size):
        shapes = "[y, x] or [z, y, x]" + " or [repeat, z, y, x]" * (most_axes == 4)
        raise InputError(f"{name} must be {shapes}, not of the shape {values.shape}.")
    return list(values[(None,) * (4 - values.ndim)])


def request_for(
    scans: Sequence[Volume],
    absent: Sequence[Volume] = (),
    *,
    truth: Volume | None = None,
    reference: Volume | None = None,
    mask: Volume | None = None,
    **options: Any,
) -> Request:
    """`options` are those of `measure`. The slices are those that the first scan would be denoised in."""
    first = scans[0]
    for other in filter(None, (reference, mask)):
        if not first.lies_on(other):
            raise InputError(f"{other.name} does not lie on the grid of {first.name}. Register and resample it first.")
    for other in (*scans[1:], *absent):
        # Repeats need not start at the same place on the table, but must show the phantom alike.
        if not np.allclose(np.delete(other.steps - first.steps, first.planes.axes[0], 0), 0, atol=1e-3):
            raise InputError(f"The pixels of {other.name} differ in size or direction from those of {first.name}.")
    is_hu = first.modality == "CT" or (first.modality != "MR" and _is_like_hu(first.voxels))
    others = {"truth": truth, "reference": reference, "mask": mask}
    settled: dict[str, Any] = {"spacing_mm": first.spacing_mm, "unit": first.unit or "HU" * is_hu}
    settled |= {name: each.voxels for name, each in others.items() if each}
    settled |= {name: value for name, value in options.items() if value is not None}
    images, without = ([each.voxels for each in group] for group in (scans, absent))
    return Request(images, absent=without, axis=first.planes.axes[0], **settled)


def _is_like_hu(voxels: Array) -> bool:
    sample = voxels[:, ::4, ::4].real
    return bool(sample.min() < _NO_CT_IS_ABOVE < sample.max())
