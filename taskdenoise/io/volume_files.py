"""NRRD, NIfTI and MetaImage files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from taskdenoise.core.errors import InputError
from taskdenoise.core.limits import check_size
from taskdenoise.core.volume import Volume
from taskdenoise.io.nifti import check_nifti

_FORMATS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}
SUFFIXES = ", ".join(_FORMATS)
_NOTES, _OUR_NOTE = "ITK_FileNotes", "Written by TaskDenoise"  # all the text that NIfTI keeps


def volume_suffix(path: Path) -> str:
    """Return the path's suffix in lower case if it names a volume format, else an empty string."""
    return next((suffix for suffix in _FORMATS if path.name.lower().endswith(suffix)), "")


def itk_reason(error: RuntimeError) -> str:
    """ITK's message, less the source location that it starts with."""
    return str(error).strip().splitlines()[-1].split("): ")[-1].strip()


def _reader(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(_FORMATS[volume_suffix(path)])
    reader.SetFileName(str(path))
    return reader


def is_foreign_scan(path: Path) -> bool:
    """Whether the file holds a volume that TaskDenoise did not write."""
    reader = _reader(path)
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return False
    notes = reader.GetMetaData(_NOTES) if reader.HasMetaDataKey(_NOTES) else ""
    return not (reader.HasMetaDataKey("TaskDenoise.Format") or notes == _OUR_NOTE)


def read_volume_file(path: Path) -> list[Volume]:
    """Return the file's one volume, or each frame of a 4D file."""
    name, reader = f'"{path.name}"', _reader(path)
    try:
        reader.ReadImageInformation()
        size = reader.GetSize()
        count, index = reader.GetNumberOfComponents(), _sequence_index(reader)
        is_vector = "vector" in sitk.GetPixelIDValueAsString(reader.GetPixelID())
        if is_vector and not (index and len(index[1].split()) == count):
            raise InputError(f"{name} has {count} values a voxel, like a colour image. Give a scan.")
        check_size((*size, count) if is_vector else size, name)
        if reader.GetImageIO() == "NiftiImageIO":
            check_nifti(reader, path, name)
        image = reader.Execute()
    except RuntimeError as error:
        raise InputError(f"{name} cannot be read: {itk_reason(error)}") from error
    n = min(len(size), 3)
    columns, origin = np.eye(3), np.zeros(3)
    columns[:n, :n] = (np.reshape(image.GetDirection(), (len(size), -1)) * image.GetSpacing())[:n, :n]
    origin[:n] = image.GetOrigin()[:n]
    values = sitk.GetArrayFromImage(image)
    frames = (np.moveaxis(values, -1, 0) if is_vector else values).reshape(-1, *(*size, 1)[2::-1])
    time_step = (*image.GetSpacing(), 1.0, 1.0)[3]
    return [
        Volume(voxels, columns.T[::-1], origin, name, time_step=time_step, sequence_index=index) for voxels in frames
    ]


def _sequence_index(reader: sitk.ImageFileReader) -> tuple[str, str] | None:
    """Slicer has put the frames' axis first, and last."""
    for keys in ([f"axis {axis} index type", f"axis {axis} index values"] for axis in (0, 3)):
        if all(map(reader.HasMetaDataKey, keys)):
            return reader.GetMetaData(keys[0]), reader.GetMetaData(keys[1])
    return None


def check_file_can_hold(volume: Volume, path: Path) -> None:
    """Refuse, before any work is done, a format that would distort the geometry."""
    if not volume.is_evenly_spaced:
        gaps = np.linalg.norm(np.diff([frame.position for frame in volume.sources], axis=0), axis=1)
        raise InputError(
            f"The slices of {volume.name} are from {gaps.min():.3g} to {gaps.max():.3g} mm apart, and a volume "
            "file needs one spacing. Check that no slice is missing, or name a folder as the output to get DICOM."
        )
    if volume.is_sheared and _FORMATS[volume_suffix(path)] == "NiftiImageIO":
        raise InputError(f"{volume.name} has gantry tilt, which NIfTI would distort. Write .nrrd or a DICOM folder.")


def write_volume_file(frames: Sequence[Volume], path: Path, keys: Mapping[str, str] | None = None) -> None:
    """Several frames make a 4D file, or a Slicer sequence if they came from one."""
    volume = frames[0]
    images = [sitk.GetImageFromArray(frame.voxels, isVector=False) for frame in frames]
    for image in images:
        image.SetSpacing(volume.spacing_mm[::-1])
        image.SetDirection(volume.directions[::-1].T.ravel().tolist())
        image.SetOrigin(volume.origin.tolist())
    suffix, image = volume_suffix(path), images[0]
    if volume.sequence_index and _FORMATS[suffix] == "NrrdImageIO":
        image = sitk.Compose(images)
        keys = {
            **(keys or {}),
            "axis 0 index type": volume.sequence_index[0],
            "axis 0 index values": volume.sequence_index[1],
        }
    elif len(images) > 1:
        image = sitk.JoinSeries(images, 0.0, volume.time_step)
    for key, value in (keys or {}).items():
        image.SetMetaData(key, value)
    if _FORMATS[suffix] == "NiftiImageIO":
        image.SetMetaData(_NOTES, _OUR_NOTE)
    lower_case = path.with_name(path.name[: -len(suffix)] + suffix)  # ITK knows no other
    try:
        sitk.WriteImage(image, str(lower_case), compressionLevel=1)
    except RuntimeError as error:
        raise OSError(f'"{path.name}" cannot be written: {itk_reason(error)}') from error
    lower_case.replace(path)
