"""Real scans that need no download: pydicom ships them. No model was trained on them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom.data import get_testdata_file

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.ct.simulation import Dose, simulate_low_dose
from taskdenoise.io.reading import read_volume
from taskdenoise.mri.simulation import simulate_scan

HEAD_WINDOW = (200.0, 40.0)
_HEAD_DOSE = Dose(4e4, "hann")
_ABDOMEN_SNR = 4.0


def head() -> Volume:
    return _shipped("J2K_pixelrep_mismatch.dcm")


def abdomen() -> Volume:
    return _shipped("examples_overlay.dcm")


def low_dose_head() -> Volume:
    volume = head()
    return replace(volume, voxels=simulate_low_dose(volume.voxels, volume.spacing_mm[2], _HEAD_DOSE))


def low_field_abdomen() -> Volume:
    """Eight simulated coils, as [coil, z, y, x]."""
    volume = abdomen()
    return replace(volume, voxels=simulate_scan(volume.voxels, _ABDOMEN_SNR, np.random.default_rng(0)).coils)


def _shipped(name: str) -> Volume:
    path = get_testdata_file(name, download=False)
    if not isinstance(path, str):
        raise InputError(f"This pydicom was installed without its sample {name}. Load a scan of your own.")
    return replace(read_volume(Path(path)), sources=())
