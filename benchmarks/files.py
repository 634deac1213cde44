"""The time to read and write a 300-slice CT series, as a ratio to another checkout's in the same run.

python -m benchmarks.files OTHER_CHECKOUT
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.data import get_testdata_file

from taskdenoise.io.samples import low_dose_head
from Testing.io.specimens import write_slices

SLICES, ROUNDS = 300, 2
READ = ["dicom", "lossless-jpeg", "a.nrrd", "gzip.nrrd", "a.nii", "a.nii.gz", "a.mha"]
WRITTEN = ["dicom", "a.nrrd", "a.nii", "a.nii.gz", "a.mha"]
JOB = """
import json, shutil, sys, tempfile, time
from pathlib import Path
from types import SimpleNamespace
from taskdenoise.io.dicom_writer import write_dicom_series
from taskdenoise.io.reading import read_volume
from taskdenoise.io.volume_files import write_volume_file

folder, (read, written), times = Path(sys.argv[1]), json.loads(sys.argv[2]), {}
for name in read:
    start = time.perf_counter()
    volume = read_volume(folder / name)
    times[f"Read {name}"] = time.perf_counter() - start
    series = volume if name == "dicom" else series
for name in written:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        if name == "dicom":
            given = [series] if "frames" in write_dicom_series.__annotations__ else series  # 0.5.0 takes one volume
            write_dicom_series(given, Path(out, name), SimpleNamespace(weights_sha256=""), "denoised", "1")
        else:
            write_volume_file([series], Path(out, name), {})
        times[f"Write {name}"] = time.perf_counter() - start
print(json.dumps(times))
"""


def slices(image):
    """A real scanner's header, with its 250 tags, over a real slice."""
    for k in range(SLICES):
        dataset = pydicom.dcmread(get_testdata_file("CT_small.dcm", download=False))
        dataset.set_pixel_data(np.roll(image, k, 1) + np.int16(1024), "MONOCHROME2", 16)
        dataset.ImagePositionPatient, dataset.InstanceNumber = [0, 0, k], k + 1
        yield dataset


def main():
    image, checkouts = low_dose_head().voxels[0].astype(np.int16), [Path(__file__).parents[1], Path(sys.argv[1])]
    with tempfile.TemporaryDirectory() as scratch:
        write_slices(Path(scratch, "dicom"), slices(image))
        write_slices(Path(scratch, "lossless-jpeg"), slices(image), uid.JPEGLosslessSV1)
        volume = sitk.GetImageFromArray(np.array([np.roll(image, k, 1) for k in range(SLICES)]))
        for name in READ[2:]:
            sitk.WriteImage(volume, str(Path(scratch, name)), "gz" in name, 1)
        words, runs = [sys.executable, "-c", JOB, scratch, json.dumps([READ, WRITTEN])], [[], []]
        for _ in range(ROUNDS):
            for found, checkout in zip(runs, checkouts, strict=True):
                place = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout.resolve())}}
                found.append(json.loads(subprocess.check_output(words, **place)))
    for job in runs[0][0]:
        ours, theirs = (min(times[job] for times in found) for found in runs)
        print(f"{job}: {ours:.2f} s, {ours / theirs:.2f} of the other's {theirs:.2f} s")


if __name__ == "__main__":
    main()
