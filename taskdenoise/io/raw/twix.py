"""Siemens .dat files."""

from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import twixtools
from twixtools.geometry import quat_to_rotmat

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints
from taskdenoise.io.raw.isolation import isolated
from taskdenoise.io.raw.readouts import Encoding, Readout, reconstruct

_CARTESIAN, _THREE_D = 1, 4
_READOUT_OVERSAMPLING = 2
_CALIBRATION = ("PATREFSCAN", "PATREFANDIMASCAN")
_NOT_CALIBRATION = (
    "NOISEADJSCAN",
    "PHASCOR",
    "PHASESTABSCAN",
    "REFPHASESTABSCAN",
    "RTFEEDBACK",
    "HPFEEDBACK",
    "noname60",
)
_CLOSING_BYTES = 512  # of the block that ends a measurement, which holds no samples


def read_twix(path: Path, hints: ArrayHints) -> list[Volume]:
    hints.refuse(path, "axes", "domain", "variable", "spacing", "calibration")
    return reconstruct(*isolated(lambda: _parse(path), path), f'"{path.name}"', zero_fill=hints.zero_fill)


def _parse(path: Path) -> tuple[list[Readout], Encoding, list[Array]]:
    """Take the last measurement; earlier ones are adjustments, the noise scan among them."""
    name = f'"{path.name}"'
    with redirect_stdout(StringIO()) as printed:  # twixtools only prints that it has met damage, and goes on
        measurements = twixtools.read_twix(str(path), parse_geometry=False, parse_pmu=False, verbose=False)
    extent = measurements[-1].get("raidfile_hdr")
    is_cut_off = extent is not None and int(extent["off_"]) + int(extent["len_"]) > path.stat().st_size + _CLOSING_BYTES
    if is_cut_off or "error" in printed.getvalue().lower():
        raise InputError(f"{name} cannot be read: it is cut off or damaged. Copy it again.")
    noise = [block.data for scan in measurements for block in scan["mdb"] if block.is_flag_set("NOISEADJSCAN")]
    protocol = measurements[-1]["hdr"]["MeasYaps"]
    kspace, slab = protocol["sKSpace"], protocol["sSliceArray"]["asSlice"][0]
    if "pulseq" in protocol.get("tSequenceFileName", "").lower() or kspace["ucTrajectory"] != _CARTESIAN:
        raise InputError(
            f"{name} comes from a Pulseq or non-Cartesian sequence, and does not say where its samples lie. "
            "Convert it to ISMRMRD with its trajectory, or sort it into an array."
        )
    dicom = measurements[-1]["hdr"].get("Dicom", {})
    table = np.array([float(dicom.get(f"lGlobalTablePos{axis}") or 0) for axis in ("Sag", "Cor", "Tra")])
    readouts = [_readout(b, table) for b in measurements[-1]["mdb"] if b.is_image_scan() or _is_calibration(b)]
    lines = [readout.offset for readout in readouts if readout.is_image]
    kept = (slab["dThickness"], slab["dPhaseFOV"], slab["dReadoutFOV"])
    oversampling = [1 + kspace.get(f"d{axis}OversamplingForDialog", 0) for axis in ("Slice", "Phase")]
    partitions = kspace["lPartitions"] if kspace["ucDimension"] == _THREE_D else 1
    matrix = [partitions, kspace["lPhaseEncodingLines"], _READOUT_OVERSAMPLING * kspace["lBaseResolution"]]
    for axis in (0, 1):  # an odd count of lines may lie one further out than the header's size
        matrix[axis] = max(matrix[axis], *(max(-2 * line[axis], 2 * line[axis] + 1) for line in lines), 1)
    field = (
        kept[0] * (oversampling[0] if partitions > 1 else 1),
        kept[1] * oversampling[1],
        _READOUT_OVERSAMPLING * kept[2],
    )
    return readouts, Encoding(tuple(matrix), field, kept), noise


def _is_calibration(block: Any) -> bool:
    return any(map(block.is_flag_set, _CALIBRATION)) and not any(map(block.is_flag_set, _NOT_CALIBRATION))


def _readout(block: Any, table: Array) -> Readout:
    header = block.mdh
    place = header.SliceData.SlicePos
    phase, read, normal = quat_to_rotmat(*header.SliceData.Quaternion).T.astype(float)
    return Readout(
        block.data,
        (int(block.cPar) - int(header.CenterPar), int(block.cLin) - int(header.CenterLin), -int(header.CenterCol)),
        int(block.cSlc),
        (int(block.cRep), int(block.cSet), int(block.cPhs), int(block.cEco)),
        np.array([place.Sag, place.Cor, place.Tra]) + table,  # DICOM measures from the landmark, not the isocentre
        -np.array([normal, phase, read]),  # Siemens' axes are for a forward transform, and ours is the inverse
        block.is_flag_set("REFLECT"),
        average=int(header.Counter.Ave),
        free_counters=tuple(int(getattr(header.Counter, f"Id{letter}")) for letter in "abcde"),
        is_image=block.is_image_scan(),
        is_calibration=_is_calibration(block),
    )
