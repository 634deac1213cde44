"""ISMRMRD and fastMRI files."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import h5py
import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.core.volume import Volume
from taskdenoise.io.raw import ArrayHints
from taskdenoise.io.raw.arrays import axis_labels
from taskdenoise.io.raw.cartesian import cartesian_images, slab_of
from taskdenoise.io.raw.containers import Held, check_stored, choose_array, from_array, hdf5_array
from taskdenoise.io.raw.isolation import isolated
from taskdenoise.io.raw.readouts import Encoding, Readout, reconstruct

# ISMRMRD's flags, numbered from 1.
_NOISE, _CALIBRATION, _CALIBRATION_AND_IMAGING, _REVERSE = 19, 20, 21, 22
_SIEMENS_COUNTERS = 5  # Ida to Ide, which its converter puts first among the user's
_NO_LINE = (19, 23, 24, 26, 27, 28, 29, 30, 31)

type Remainder = Callable[[], list[Volume]]
"""The work that is left once the file has been parsed."""


def read_hdf5(path: Path, hints: ArrayHints) -> list[Volume]:
    return isolated(lambda: _parse(path, hints), path)()


def _parse(path: Path, hints: ArrayHints) -> Remainder:
    name = f'"{path.name}"'
    with h5py.File(path) as file:
        groups = {key: item for key, item in file.items() if isinstance(item, h5py.Group) and _is_ismrmrd(item)}
        if groups and (hints.variable is None or hints.variable in groups):
            hints.refuse(path, "axes", "domain", "spacing", "calibration")
            return _parse_scan_among(groups, path, hints)
        if isinstance(file.get("kspace"), h5py.Dataset) and hints.variable in (None, "kspace"):
            return _parse_fastmri(file, path, hints)
        if hints.variable or hints.axes:
            return partial(from_array, Held(hdf5_array(file, path, hints), hints, None), path, hints)
        raise InputError(
            f"{name} holds no raw data: neither ISMRMRD acquisitions nor a fastMRI kspace array. "
            f"If it holds another array, name that with {option('variable')}."
        )


def _is_ismrmrd(group: h5py.Group) -> bool:
    return "xml" in group and "head" in (getattr(group.get("data"), "dtype", np.dtype(bool)).names or ())


def _parse_scan_among(groups: dict[str, h5py.Group], path: Path, hints: ArrayHints) -> Remainder:
    """Beside the scan there may be a noise measurement, a calibration or another scan, in any order."""
    name, scans = f'"{path.name}"', {}
    for key in [hints.variable] if hints.variable else sorted(groups, key=lambda key: key != "dataset"):
        check_stored(groups[key]["data"], name)
        acquisitions = groups[key]["data"][()]
        if any(_is_imaging(head) for head in acquisitions["head"]):
            scans[key] = acquisitions
            if key == "dataset":
                break
    if not scans:
        raise InputError(f"{name} holds no imaging readouts, so there is no raw data to denoise.")
    key = choose_array(scans, path, hints)
    choice = f"Read the group {key!r} of {name}, which has {len(groups)}." * (len(groups) > 1)
    return partial(_ismrmrd, _text(groups[key]["xml"]), scans[key], name, choice, hints.zero_fill)


def _text(dataset: h5py.Dataset) -> bytes:
    return bytes(np.ravel(dataset[()])[0])


def _noted(frames: list[Volume], *notes: str) -> list[Volume]:
    return [replace(frame, note=" ".join(filter(None, (frame.note, *notes)))) for frame in frames]


def _is_imaging(head: Any) -> bool:
    is_other = _has(head, *_NO_LINE) or (_has(head, _CALIBRATION) and not _has(head, _CALIBRATION_AND_IMAGING))
    return not (head["encoding_space_ref"] or is_other)


def _spaces_like_the_first(header: ElementTree.Element) -> list[int]:
    """A separate calibration scan may have an encoding of its own. It serves if its field of view is the same."""
    fields = [
        [float(encoding.findtext(f"{{*}}encodedSpace/{{*}}fieldOfView_mm/{{*}}{axis}") or 0) for axis in "xyz"]
        for encoding in header.findall("{*}encoding")
    ]
    return [number for number, field in enumerate(fields) if np.allclose(field, fields[0], rtol=0.01)]


def _numbers(header: ElementTree.Element, *paths: str) -> tuple[float, ...]:
    """Values under the first <encoding>; NaN for one that is absent."""
    texts = (header.findtext("/".join(f"{{*}}{tag}" for tag in f"encoding/{path}".split("/"))) for path in paths)
    return tuple(float(text or "nan") for text in texts)


def _zyx(header: ElementTree.Element, path: str) -> tuple[float, ...]:
    return _numbers(header, *(f"{path}/{axis}" for axis in "zyx"))


def _where_given(sizes: tuple[float, ...], otherwise: tuple[float, ...]) -> tuple[float, ...]:
    """Some writers leave sizes out, or at zero."""
    return tuple(size if size > 0 else other for size, other in zip(sizes, otherwise, strict=True))


def _has(head: Any, *flags: int) -> bool:
    return bool(int(head["flags"]) & sum(1 << (flag - 1) for flag in flags))


def _ismrmrd(xml: bytes, acquisitions: Array, name: str, choice: str, zero_fill: bool) -> list[Volume]:
    header = ElementTree.fromstring(xml)
    is_cartesian = (header.findtext("{*}encoding/{*}trajectory") or "cartesian").lower() in ("cartesian", "epi")
    encoded = tuple(map(int, _zyx(header, "encodedSpace/matrixSize")))
    given_field = _zyx(header, "encodedSpace/fieldOfView_mm")
    field = _where_given(given_field, encoded)
    wanted = _zyx(header, "reconSpace/fieldOfView_mm")  # of no use for cropping unless the whole is known
    kept = _where_given(tuple(size * (whole > 0) for size, whole in zip(wanted, given_field, strict=True)), field)
    encoding = Encoding(encoded, field, kept)
    if not is_cartesian:
        in_plane = np.array(_where_given(_zyx(header, "reconSpace/matrixSize"), encoded)[1:], float)
        # The trajectory ends short of an interpolated matrix. Beyond these bounds, the encoded size counts samples.
        if 0.45 < (acquired := encoded[2] * kept[2] / field[2] / in_plane[1]) < 1:
            in_plane *= acquired
        encoding = Encoding((encoded[0], *map(round, in_plane.tolist())), (field[0], *kept[1:]), kept)
    note = "" if field == given_field else f"{name} lacks a field of view; 1 mm voxels stand in where it is missing."
    limits = _numbers(header, *(f"encodingLimits/kspace_encoding_step_{k}/center" for k in (2, 1)))
    centre = [int(n // 2 if np.isnan(limit) else limit) for limit, n in zip(limits, encoded, strict=False)]
    # Siemens' axes are for a forward transform, and ours is the inverse.
    sign = -1 if "siemens" in header.findtext(".//{*}systemVendor", "").lower() else 1
    table = [float(header.findtext(f".//{{*}}relativeTablePosition/{{*}}{axis}") or 0) for axis in "xyz"]
    readouts, noise, spaces = [], [], _spaces_like_the_first(header)
    for head, trajectory, data in acquisitions:
        count, index = int(head["number_of_samples"]), head["idx"]
        used = slice(int(head["discard_pre"]), count - int(head["discard_post"]))
        if not (count and data.size):
            continue
        samples = data.view(np.complex64).reshape(-1, count)[:, used]
        if _has(head, _NOISE):
            noise.append(samples)
        is_image, is_calibration = _is_imaging(head), _has(head, _CALIBRATION, _CALIBRATION_AND_IMAGING)
        is_calibration &= is_cartesian and head["encoding_space_ref"] in spaces and not _has(head, *_NO_LINE)
        if not (is_image or is_calibration):
            continue
        if not (is_cartesian or trajectory.size):
            raise InputError(f"{name} is not Cartesian, and its readouts hold no trajectory. Export it with one.")
        first = -(count // 2) if count == encoded[2] else -int(head["center_sample"] or count // 2)
        steps = (int(index["kspace_encode_step_2"]) - centre[0], int(index["kspace_encode_step_1"]) - centre[1])
        readouts.append(
            Readout(
                samples,
                (*steps, first + used.start),
                int(index["slice"]),
                tuple(int(index[key]) for key in ("repetition", "set", "phase", "contrast")),
                head["position"].astype(float) + table,
                sign * np.array([head["slice_dir"], head["phase_dir"], head["read_dir"]], float),
                _has(head, _REVERSE),
                None if is_cartesian else trajectory.reshape(count, -1)[used],
                int(index["average"]),
                tuple(index["user"][:_SIEMENS_COUNTERS].tolist()) if is_cartesian or sign < 0 else (),
                is_image,
                is_calibration,
            )
        )
    patient, frames = _patient(header), reconstruct(readouts, encoding, noise, name, zero_fill=zero_fill)
    shortfall = _shortfall(header, [readout for readout in readouts if readout.is_image], name)
    return _noted([replace(frame, patient=patient) for frame in frames], choice, note, shortfall)


def _patient(header: ElementTree.Element) -> str:
    return header.findtext("{*}subjectInformation/{*}patientID", "").strip()


def _shortfall(header: ElementTree.Element, readouts: list[Readout], name: str) -> str:
    """Headers often give limits that a finished scan does not reach, so this is no refusal."""
    counts = {
        "kspace_encoding_step_1": ("lines", _spanned({readout.offset[1] for readout in readouts})),
        "kspace_encoding_step_2": ("partitions", _spanned({readout.offset[0] for readout in readouts})),
        "slice": ("slices", len({readout.slice_number for readout in readouts})),
    }
    for counter, (things, count) in counts.items():
        first, last = _numbers(header, *(f"encodingLimits/{counter}/{end}" for end in ("minimum", "maximum")))
        if count < last - first:
            return f"{name} holds {count} of the {last - first + 1:g} {things} that its header gives."
    return ""


def _spanned(lines: set[int]) -> int:
    """Count the lines that acceleration skips too, and as many again beyond each end."""
    return max(lines) - min(lines) + 2 * int(np.diff(sorted(lines)).max(initial=1)) - 1


def _parse_fastmri(file: h5py.File, path: Path, hints: ArrayHints) -> Remainder:
    """Its k-space is [slice, coil, readout, line], without the coil axis for one coil."""
    kspace, name, patient = file["kspace"], f'"{path.name}"', str(file.attrs.get("patient_id", ""))
    check_stored(kspace, name)
    own_axes = ["z", "coil", "y", "x"] if kspace.ndim == 4 else ["z", "y", "x"]
    if axis_labels(hints.axes) not in ([], own_axes) or hints.domain == "image":
        return partial(
            from_array,
            Held(kspace[()], replace(hints, domain=hints.domain or "kspace"), ",".join(own_axes)),
            path,
            hints,
        )
    if kspace.dtype.kind != "c" or kspace.ndim not in (3, 4):
        raise InputError(
            f"The kspace of {name} must be complex [slice, coil, y, x], not {kspace.dtype} {kspace.shape}. "
            f"If it has other axes, name them with {option('axes')}."
        )
    if "ismrmrd_header" not in file:
        hints = replace(hints, axes=",".join(own_axes), domain="kspace")
        return partial(_of_patient, partial(from_array, Held(kspace[()], hints, None), path, hints), patient)
    hints.refuse(path, "spacing", "calibration")
    return partial(_fastmri, kspace[()], _text(file["ismrmrd_header"]), patient, name, hints.zero_fill)


def _of_patient(remainder: Remainder, patient: str) -> list[Volume]:
    return [replace(frame, patient=patient) for frame in remainder()]


def _fastmri(kspace: Array, xml: bytes, patient: str, name: str, zero_fill: bool) -> list[Volume]:
    header, matrix = ElementTree.fromstring(xml), kspace.shape[-2:]
    field, wanted = _zyx(header, "encodedSpace/fieldOfView_mm"), _zyx(header, "reconSpace/fieldOfView_mm")
    spacing = np.array([_where_given(wanted, field)[0], field[2] / matrix[0], field[1] / matrix[1]])
    kept = np.clip((round(wanted[2] / spacing[1]), round(wanted[1] / spacing[2])), 1, matrix).tolist()
    slabs = [slab_of(lines.reshape(-1, 1, *matrix), name) for lines in kspace]
    images = cartesian_images(slabs, (1, *kept), name, zero_fill=zero_fill)
    return [replace(images.placed(np.diag(spacing)[:, ::-1], np.zeros(3), name), patient=patient)]
