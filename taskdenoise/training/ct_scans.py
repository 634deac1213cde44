"""Reading a folder of normal-dose scans as runs of consecutive slices, for training."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.ct.hounsfield import check_finite
from taskdenoise.ct.thin_network import THICKEST_STEP_MM, Voxel
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.pipeline import checked
from taskdenoise.training.batches import seeded_map
from taskdenoise.training.ct_examples import Run, prepare_run
from taskdenoise.training.ct_thin_examples import Slab, prepare_slab
from taskdenoise.training.patients import by_patient, patient_of

# Slices far apart teach as much as all of them, and memory stays bounded.
_RUN_SLICES, _MOST_RUNS_A_SCAN = 5, 8
_SLAB_SLICES, _MOST_SLABS_A_SCAN = 72, 5


class _Piece(NamedTuple):
    patient: str
    hu: Array
    voxel: Voxel


def load_runs(
    folder: Path, seed: int, on_run: Callable[[], None] = lambda: None, workers: int = 0
) -> dict[str, list[Run]]:
    """Return each patient's short runs of slices, from every scan below the folder."""
    return _prepared(_run, list(_pieces(folder, _RUN_SLICES, _MOST_RUNS_A_SCAN)), seed, on_run, workers)


def load_slabs(
    folder: Path, seed: int, on_slab: Callable[[], None] = lambda: None, workers: int = 0
) -> dict[str, list[Slab]]:
    """Return each patient's slabs, from the scans below the folder whose slices are thin."""
    pieces = _pieces(folder, _SLAB_SLICES, _MOST_SLABS_A_SCAN)
    thin = [piece for piece in pieces if len(piece.hu) >= _RUN_SLICES and piece.voxel.step_mm <= THICKEST_STEP_MM]
    if not thin:
        raise InputError(
            f'No scan in "{folder}" has {_RUN_SLICES} or more slices at most {THICKEST_STEP_MM} mm apart. '
            "Train without --thin."
        )
    return _prepared(_slab, thin, seed, on_slab, workers)


def _pieces(folder: Path, length: int, most: int) -> Iterator[_Piece]:
    for path, volume in read_all_volumes(folder):
        slices, planes = checked(volume, CtSettings()).slices, volume.planes
        patient = volume.patient or patient_of(path.relative_to(folder))
        for start in np.linspace(0, max(0, len(slices) - length), min(most, -(-len(slices) // length))).astype(int):
            hu = slices[start : start + length].copy()
            check_finite(hu, volume.name)
            yield _Piece(patient, hu, Voxel(planes.slice_mm, planes.pixel_mm))


def _prepared[Made](
    prepare: Callable[[_Piece, Generator], Made],
    pieces: list[_Piece],
    seed: int,
    on_each: Callable[[], None],
    workers: int,
) -> dict[str, list[Made]]:
    return by_patient([piece.patient for piece in pieces], seeded_map(prepare, pieces, seed, workers), on_each)


def _run(piece: _Piece, rng: Generator) -> Run:
    return prepare_run(piece.hu, piece.voxel.pixel_mm, rng)


def _slab(piece: _Piece, rng: Generator) -> Slab:
    return prepare_slab(piece.hu, piece.voxel, rng)
