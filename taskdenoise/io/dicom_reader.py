"""Reading a stack of DICOM slices as a volume."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.dicom_series import Slice, Stack, frame_value
from taskdenoise.io.volume_files import itk_reason


def read_stack(stack: Stack, name: str) -> Volume:
    """Return rescaled values (HU for CT), with the slices' own positions."""
    volume, header = stack_layout(stack, name), stack.header
    if header.get("PhotometricInterpretation") != "MONOCHROME2":
        kind = header.get("PhotometricInterpretation")
        raise InputError(f"{name} is a colour or inverted image ({kind}). Use the scanner's original series.")
    if "MOSAIC" in (header.get("ImageType") or []):
        raise InputError(f"{name} is a Siemens mosaic, with its slices tiled into one image. Convert it with dcm2niix.")
    decode = lru_cache(maxsize=1)(_decode)  # the frames of one file are decoded together
    voxels = np.empty(volume.voxels.shape, np.float32)
    for k, item in enumerate(stack.slices):
        # ITK rescales every frame of a file as it does the first.
        (slope, intercept), (first_slope, first_intercept) = _rescale(item, item.frame.index), _rescale(item, 0)
        voxels[k] = decode(item.frame.path)[item.frame.index]
        if (slope, intercept) != (first_slope, first_intercept):
            voxels[k] = (voxels[k] - first_intercept) * (slope / first_slope) + intercept
    return replace(volume, voxels=voxels)


def stack_layout(stack: Stack, name: str) -> Volume:
    """Return the stack's shape and geometry, with zeros for voxels."""
    first, header = stack.slices[0], stack.header
    shape = (len(stack.slices), header.Rows, header.Columns)
    check_size(shape, name)
    voxels, origin = np.broadcast_to(np.float32(0), shape), np.array(first.frame.position)
    if len(voxels) > 1:
        across = (stack.slices[-1].frame.position - origin) / (len(voxels) - 1)
    else:
        across = first.normal * float(frame_value(header, 0, "PixelMeasuresSequence", "SliceThickness") or 1)
    down, along = np.reshape(first.orientation, (2, 3))[::-1] * np.array(first.pixel_mm)[:, None]
    frames = tuple(item.frame for item in stack.slices)
    modality, patient = str(header.get("Modality", "")), str(header.get("PatientID", ""))
    return Volume(voxels, np.array([across, down, along]), origin, name, modality, patient, frames)


def _decode(path: Path) -> Array:
    try:
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
    except RuntimeError as error:
        raise InputError(f'The pixels of "{path.name}" cannot be read: {itk_reason(error)}') from error


def _rescale(item: Slice, index: int) -> tuple[float, float]:
    slope, intercept = (
        frame_value(item.header, index, "PixelValueTransformationSequence", keyword)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    return float(slope or 1), float(intercept or 0)
