"""Other denoisers to compare with: two of Slicer's filters, and any function. Needs no torch."""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.denoisers.settings import MODELS
from taskdenoise.denoisers.supplied import SuppliedDenoiser
from taskdenoise.evaluation.classical import Diffusion, median_slice

type Function = Callable[[Array, tuple[float, ...]], Array]
type Compared = Function | str
type Peer = Callable[[Array, int], Array]
"""Takes a [slice, y, x] volume and an index, and returns that slice denoised."""

PEERS = {"median": "Median filter", "diffusion": "Anisotropic diffusion"}
_TAKEN = {"none", "blur", "truth", "redcnn+blur", *MODELS, *(f"{model}-unwhitened" for model in MODELS)}
_one_at_a_time = threading.Lock()  # a user's function need not be safe in threads


def named(compare: Mapping[str, Compared] | Sequence[Compared] | Compared | None) -> dict[str, Compared]:
    """Give each denoiser the name of its rows."""
    if isinstance(compare, str) or callable(compare):
        compare = [compare]
    if not isinstance(compare, Mapping):
        listed = [(_name_of(each), each) for each in compare or ()]
        if len(compare := dict(listed)) < len(listed):
            raise InputError("Two of the denoisers to compare have the same name. Give each its own.")
    for name, each in compare.items():
        check_name(name)
        if not (callable(each) or (isinstance(each, str) and (each in PEERS or ":" in each))):
            raise InputError(f"Compare with {', '.join(PEERS)} or a function, named as MODULE:FUNCTION; not {each!r}.")
    return dict(compare)


def check_name(name: object) -> None:
    if not (isinstance(name, str) and name.strip()) or name in _TAKEN:
        raise InputError(f"A denoiser to compare with cannot be called {name!r}. Give it another name.")


def function_of(compared: Compared) -> Compared:
    """Import "MODULE:FUNCTION", from the working folder too. Anything else comes back as it is."""
    if not isinstance(compared, str) or compared in PEERS:
        return compared
    try:
        with _working_folder_on_path():
            function: Function = resolve_name(compared)
    except (Exception, SystemExit) as error:
        raise InputError(
            f'"{compared}" cannot be loaded ({type(error).__name__}: {error}). Name a function as MODULE:FUNCTION, '
            "such as filters:denoise for filters.py in the working folder."
        ) from error
    if not callable(function):
        raise InputError(f'"{compared}" is not a function.')
    return function


def peer_of(name: str, compared: Compared, sample: Callable[[], Array], spacing_mm: tuple[float, ...]) -> Peer:
    """`sample` gives a few whole slices of the scan, on which Slicer's diffusion depends."""
    function = function_of(compared)
    if not isinstance(function, str):
        supplied = SuppliedDenoiser(name, function)

        def call(volume: Array, index: int) -> Array:
            with _one_at_a_time:
                return np.asarray(supplied.apply(volume, spacing_mm)[index])

        return call
    classical = median_slice if function == "median" else Diffusion(_real(sample()), spacing_mm).slice
    return lambda volume, index: classical(_real(volume), index)


def _real(values: Array) -> Array:
    return np.abs(values) if np.iscomplexobj(values) else values


def _name_of(compared: Compared) -> str:
    return compared if isinstance(compared, str) else getattr(compared, "__name__", "theirs")


@contextmanager
def _working_folder_on_path() -> Iterator[None]:
    """`python -m taskdenoise` has it there, and the installed command does not."""
    sys.path.insert(0, folder := str(Path.cwd()))
    try:
        yield
    finally:
        sys.path.remove(folder)
