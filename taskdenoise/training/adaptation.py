"""Fine-tuning SNAC-DL on a user's own scans, kept only if it does better on data held back."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.errors import InputError
from taskdenoise.core.staging import staged
from taskdenoise.mri.network import MODEL
from taskdenoise.runtime.devices import choose_device
from taskdenoise.runtime.weight_files import read_model
from taskdenoise.training import loop
from taskdenoise.training.coil2coil import PreparedScan, prepare_scan
from taskdenoise.training.mri import MriTask
from taskdenoise.training.patients import Split

_RATE = 0.0005
_LEAST_GAIN = 0.001
_MOST_SLICES_A_SCAN = 32


def adapt(
    scans: Sequence[tuple[Array, Array | None]],
    folder: Path,
    name: str,
    *,
    steps: int = 400,
    device: str = "auto",
    progress: Progress | None = None,
) -> tuple[bool, str]:
    """Take each scan's [coil, z, y, x] and noise scan. Return whether the model was saved, and what happened."""
    output = folder / f"{name}.safetensors"
    if not re.fullmatch(r"\w[\w -]{0,59}", name):
        raise InputError("Name the model with up to 60 letters, digits, spaces and hyphens.")
    if output.exists():
        raise InputError(f'There is a model "{name}" already. Choose another name.')
    if sum(coils.shape[1] for coils, _ in scans) < 2:
        raise InputError("Adapting needs coil data with at least two slices, so that some can be held back. Load more.")
    prepared = []
    for coils, noise_scan in scans:
        if progress:
            progress(0, steps)
        start = max(0, (coils.shape[1] - _MOST_SLICES_A_SCAN) // 2)
        prepared.append(prepare_scan(coils[:, start : start + _MOST_SLICES_A_SCAN], noise_scan, "A scan"))
    shipped = read_model(MODEL)
    task = MriTask(
        _split(prepared), loss="mae", seed=0, batch=8, device=choose_device(device).device, start_from=shipped
    )
    before = task.validate()["coil2coil_mse"]
    with tempfile.TemporaryDirectory() as scratch:
        trained = Path(scratch, "adapted.safetensors")
        loop.train(
            task, loop.Schedule(steps, 0, _RATE, _RATE), trained, lambda step, _: progress and progress(step, steps)
        )
        gain = 1 - read_model(MODEL, trained).description["validation"]["coil2coil_mse"] / before
        if gain < _LEAST_GAIN:
            return False, f"Nothing was saved: the error on the data held back changed by {-gain:+.1%}."
        with staged(output) as draft:
            draft.write_bytes(trained.read_bytes())
    return True, f'Saved the model "{name}": the error on the data held back fell by {gain:.1%}.'


def _split(scans: list[PreparedScan]) -> Split[PreparedScan]:
    """Hold back a quarter of the scans, or of the slices if there is only one."""
    if len(scans) == 1:
        (scan,) = scans
        cut = scan.products.shape[1] - max(1, scan.products.shape[1] // 4)
        scans = [
            replace(scan, products=scan.products[:, part], weights=scan.weights[:, part])
            for part in (slice(cut), slice(cut, None))
        ]
        scans = [
            part if part.products.shape[1] > part.neighbour_step else replace(part, neighbour_step=0) for part in scans
        ]
    held_back = max(1, len(scans) // 4)
    return Split(scans[:-held_back], scans[-held_back:], {"adapted": True})
