"""The worker's side of the jobs in `calls`."""

import time
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.planes import THICK_SLICES, Planes, acquired_planes
from taskdenoise.denoisers.fast import FastDenoiser
from taskdenoise.denoisers.interface import Scan, load_denoiser
from taskdenoise.denoisers.settings import CtSettings, MriSettings
from taskdenoise.evaluation import exchange
from taskdenoise.evaluation.results import Evaluation
from taskdenoise.evaluation.stability import stability as measure_stability
from taskdenoise.evaluation.study import Study
from taskdenoise.evaluation.tables import write_all
from taskdenoise.io.coil_sets import CoilSet, read_coil_sets
from taskdenoise.io.dicom_export import export_over_source
from taskdenoise.io.raw import ArrayHints
from taskdenoise.mri.supplied_noise import level_map
from taskdenoise.runtime.parallel import copy_slices
from taskdenoise.training import adaptation
from taskdenoise.worker.channel import Channel
from taskdenoise.worker.preview_sources import scans_in
from taskdenoise.worker.shared_arrays import SharedArrays, attach


def evaluate(channel: Channel, address: dict[str, Any], described: dict[str, Any]) -> None:
    for evaluation in _study(channel, address, described).rounds(channel.progress):
        channel.say(evaluation=evaluation.to_json())


def example(channel: Channel, address: dict[str, Any], described: dict[str, Any], sigma: float) -> None:
    *images, facts = _study(channel, address, described).example(sigma)
    channel.say(images=np.array(images).tolist(), facts=facts)


def write_trials(channel: Channel, address: dict[str, Any], described: dict[str, Any], folder: str) -> None:
    exchange.write_trials(_study(channel, address, described), Path(folder), progress=channel.progress)


def score_trials(channel: Channel, folder: str, returned: dict[str, str]) -> None:
    channel.say(evaluation=exchange.score_trials(folder, returned, channel.progress).to_json())


def stability(channel: Channel, address: dict[str, Any], device: str, pixel_mm: float) -> None:
    found = measure_stability(FastDenoiser(CtSettings(device=device)), _attached(channel, address)["stack"], pixel_mm)
    channel.say(marked=np.flatnonzero(found.distrusted).tolist())


def noise_map(
    channel: Channel, address: dict[str, Any], planes: dict[str, Any], name: str, settings: dict[str, Any], frame: int
) -> None:
    arrays, chosen, seen = _attached(channel, address), MriSettings(**settings), Planes(**planes)
    analysis = next(islice(load_denoiser(chosen).analyse(scans_in(arrays, seen, name), chosen), frame, None))
    arrays["noise map"][:] = level_map(analysis.noise_model(chosen), seen)


def export(channel: Channel, evaluation: str, kind: str, path: str) -> None:
    write_all(Evaluation.from_json(evaluation), {kind: Path(path)})


def export_dicom(channel: Channel, address: dict[str, Any], **arguments: Any) -> None:
    export_over_source(_attached(channel, address)["voxels"], **arguments)


def load_raw(channel: Channel, path: str | None, hints: dict[str, Any]) -> None:
    for number, found in enumerate(read_coil_sets(Path(path) if path else None, ArrayHints(**hints))):
        facts = dict(vars(found))
        arrays = {name: array for name in CoilSet.ARRAYS if (array := facts.pop(name)) is not None}
        shared = SharedArrays({name: (array.shape, array.dtype) for name, array in arrays.items()})
        try:
            for name, array in arrays.items():
                copy_slices(shared.arrays[name], array)
            channel.say(address=shared.address, facts=facts)
            while channel.latest.get("attached") != number:
                channel.check()
                time.sleep(0.01)
        finally:
            shared.unlink()


def adapt(channel: Channel, address: dict[str, Any], folder: str, name: str, steps: int, device: str) -> None:
    arrays = _attached(channel, address)
    keys, planes = (key for key in arrays if key.startswith("scan")), acquired_planes(THICK_SLICES)
    scans = [Scan(arrays[key], planes, "A scan", arrays.get(f"noise of {key}")) for key in keys]
    saved, outcome = adaptation.adapt(scans, Path(folder), name, steps=steps, device=device, progress=channel.progress)
    channel.say(saved=saved, outcome=outcome)


def _attached(channel: Channel, address: dict[str, Any]) -> dict[str, Array]:
    arrays = attach(address)
    channel.say(attached=True)
    return arrays


def _study(channel: Channel, address: dict[str, Any], described: dict[str, Any]) -> Study:
    return Study.from_described(described, _attached(channel, address))
