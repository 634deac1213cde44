"""Fine-tuning SNAC-DL on a user's own scans, kept only if it does clearly better on data held back."""

import re
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.core.errors import InputError
from taskdenoise.core.progress import part_of
from taskdenoise.core.staging import staged
from taskdenoise.denoisers.interface import Scan
from taskdenoise.mri.network import MODEL, SnacNetwork
from taskdenoise.mri.thin_network import WIDEST_STEP
from taskdenoise.runtime.devices import choose_device
from taskdenoise.runtime.runner import Runner
from taskdenoise.runtime.weight_files import read_model
from taskdenoise.training import loop
from taskdenoise.training.advice import ENOUGH_SLICES, MOST_SLICES_A_SCAN, slice_count, usable
from taskdenoise.training.coil2coil import PreparedScan, draw_pair, prepare_scan
from taskdenoise.training.held_back import Gain, tile_errors
from taskdenoise.training.mri import MriTask, draw_batch
from taskdenoise.training.patients import Split

_RATE, _BATCH = 0.003, 4
_AS_SCANNED = 0.8  # of the batches
_LEAST_GAIN = 0.02  # of the squared error, or 0.1 dB
_SURE = 3.0  # standard errors
_PREPARING, _JUDGING = 0.03, 0.93  # where they end and start, as shares of the time


def adapt(
    scans: Sequence[Scan],
    folder: Path,
    name: str,
    *,
    steps: int = 400,
    device: str = "auto",
    progress: Progress | None = None,
) -> tuple[bool, str]:
    """Take scans with coils. Return whether the model was saved, and what happened."""
    output = folder / f"{name}.safetensors"
    if not re.fullmatch(r"\w[\w -]{0,59}", name):
        raise InputError("Name the model with up to 60 letters, digits, spaces and hyphens.")
    if output.exists():
        raise InputError(f'There is a model "{name}" already. Choose another name.')
    if not (isinstance(steps, int) and steps > 0):
        raise InputError(f"The steps must be a positive whole number, not {steps!r}.")
    scans, prepared = usable(scans), {}
    for number, scan in enumerate(scans):
        if progress:
            progress(round(_PREPARING * 100 * number / len(scans)), 100)
        found = _prepared(scan)
        prepared[found.digest] = found  # a scan loaded twice would be judged on itself
    learnt, held_back = _split(list(prepared.values()))
    with tempfile.TemporaryDirectory() as scratch:
        trained = Path(scratch, "adapted.safetensors")
        _train(learnt, held_back, trained, steps, device, part_of(progress, _PREPARING, _JUDGING))
        runners = [Runner(SnacNetwork, read_model(MODEL, weights), device) for weights in (None, trained)]
        errors = tile_errors(runners, held_back, part_of(progress, _JUDGING, 1))
        gain = Gain.of(np.concatenate(errors, 2)[0])
        obstacle = _obstacle(gain, [Gain.of(kind) for scan in errors for kind in scan], slice_count(scans))
        if obstacle:
            measured = f"the squared error changed by {-gain.share:+.1%} ± {gain.doubt:.1%}"
            return False, f"Nothing was saved: on the data held back, {measured}. {obstacle}"
        with staged(output) as draft:
            draft.write_bytes(trained.read_bytes())
    is_thin = any(scan.planes.slice_mm <= WIDEST_STEP * scan.planes.pixel_mm for scan in scans)
    return True, (
        f'Saved the model "{name}": on the data held back, the squared error fell by {gain.share:.0%} '
        f"± {gain.doubt:.1%}. Other scans like these will gain somewhat less. Use it for no other kind."
        + " On thin slices it takes the place of the 3D network, which may do better. Compare the two."
        * is_thin
    )


def _obstacle(gain: Gain, by_scan: list[Gain], slices: int) -> str:
    """Return why the model is not to be kept, and what to do instead."""
    if gain.share > max(_LEAST_GAIN, _SURE * gain.doubt):
        is_mixed = any(each.share < -_SURE * each.doubt for each in by_scan)
        return "One scan got worse. Adapt to scans of one kind at a time." * is_mixed
    if slices < ENOUGH_SLICES:
        return f"{slices} slices are few to learn from. Load {ENOUGH_SLICES} or more, or keep the shipped model."
    return "The shipped model suits these scans already, so keep it."


def _prepared(scan: Scan) -> PreparedScan:
    start = max(0, (scan.count - MOST_SLICES_A_SCAN) // 2)
    coils = scan.slices[:, start : start + MOST_SLICES_A_SCAN]
    return prepare_scan(coils, scan.noise_scan, scan.name)


def _split(scans: list[PreparedScan]) -> tuple[list[PreparedScan], list[PreparedScan]]:
    """Hold back a quarter of the scans, or of the slices if there is only one."""
    if len(scans) > 1:
        scans = sorted(scans, key=lambda scan: scan.digest)  # so that the order of loading cannot matter
        return [scan for k, scan in enumerate(scans) if k % 4], scans[::4]
    if (count := _count(scans)) < 2:
        raise InputError("These scans are copies of one slice, so none can be held back. Load others.")
    cut = count - max(1, count // 4)
    return [scans[0].part(slice(cut))], [scans[0].part(slice(cut, None))]


def _count(scans: list[PreparedScan]) -> int:
    return sum(scan.products.shape[1] for scan in scans)


def _train(
    scans: list[PreparedScan],
    held_back: list[PreparedScan],
    output: Path,
    steps: int,
    device: str,
    progress: Progress | None,
) -> None:
    chosen, shipped = choose_device(device).device, read_model(MODEL)
    task = MriTask(
        Split(scans, held_back, {"adapted": True}), loss="mae", seed=0, batch=_BATCH, device=chosen, start_from=shipped
    )
    task.draw = partial(_draw, scans)
    loop.train(task, loop.Schedule(steps, 0, _RATE, _RATE), output, lambda step, _: progress and progress(step, steps))


def _draw(scans: list[PreparedScan], rng: Generator) -> dict[str, Array]:
    """Most batches are complex, at the scans' own SNR. The rest keep up what the model knows of other cases."""
    if rng.random() < _AS_SCANNED:
        return draw_batch(scans, _BATCH, rng, partial(draw_pair, as_scanned=True), complex_only=True)
    return draw_batch(scans, _BATCH, rng)
