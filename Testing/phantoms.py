"""Small scans for the tests."""

from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.data import get_testdata_file

from taskdenoise.io import samples

PICTURES = Path(__file__).resolve().parents[1] / "build" / "screenshots"


def radius(size):
    return np.hypot(*(np.mgrid[:size, :size] - size // 2))


def body(slices=3, size=96, noise=30.0, seed=0):
    """A 40 HU disc in air, with white noise."""
    clean = np.where(radius(size) < 0.42 * size, 40.0, -1000.0)
    return (clean + np.random.default_rng(seed).normal(0, noise, (slices, size, size))).astype(np.float32)


def abdomen():
    """A real [1, 128, 160] MR magnitude."""
    return samples.abdomen().voxels[:, 90:218, 160:320].astype(np.float32)


def rms(values):
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))


def write_image(path, voxels, spacing=(0.7, 0.7, 2.0), direction=None, origin=(-10.0, 20.0, 30.0)):
    image = sitk.GetImageFromArray(voxels, isVector=False)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    if direction is not None:
        image.SetDirection(np.ravel(direction).tolist())
    sitk.WriteImage(image, str(path))
    return path


def read_voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(str(path)))


def write_series(folder, positions, *, series=1, prefix="", change=lambda dataset, k: None):
    """Write copies of a real 128 x 128 CT slice, with no extension and in scrambled order."""
    folder.mkdir(parents=True, exist_ok=True)
    for k, position in enumerate(positions):
        dataset = pydicom.dcmread(get_testdata_file("CT_small.dcm", download=False))
        dataset.ImagePositionPatient = list(position) if np.ndim(position) else [0, 0, position]
        dataset.SeriesInstanceUID, dataset.SeriesNumber, dataset.InstanceNumber = f"1.2.3.{series}", series, k + 1
        dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = pydicom.uid.generate_uid()
        dataset.PixelData = (dataset.pixel_array + k).tobytes()
        change(dataset, k)
        dataset.save_as(folder / f"{prefix}{series}-{(7 * k) % 11}-{k}")
    return folder
