"""`taskdenoise train`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taskdenoise.cli import options
from taskdenoise.cli.options import PATH, progress_bar
from taskdenoise.core.errors import InputError
from taskdenoise.denoisers.settings import CT_MODELS, MRI_MODELS

if TYPE_CHECKING:
    from taskdenoise.training.loop import Task

_COUNT = click.IntRange(min=1)


@click.group()
def train() -> None:
    """Train a model on your own scans.

    OUT is a .safetensors file, or a folder to put one in. Repeat a command to resume its run.
    """


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        options.device,
        click.option("--threads", type=_COUNT, help="CPU threads. One is fastest on a busy machine."),
        click.option("--workers", type=click.IntRange(min=0), default=0, help="Processes that make examples."),
        click.option("--reuse", type=click.IntRange(1, 8), default=1, help="Uses of each batch; 8 keeps a GPU busy."),
        click.option("--start-from", type=PATH, help='Weights to go on from, or "shipped".'),
        click.option("--seed", type=click.IntRange(min=0), default=0, help="Fixes the split, the noise and the start."),
        click.option("--rate", type=click.FloatRange(0, 1, min_open=True), default=0.005, help="Peak learning rate."),
        click.option("--batch", type=_COUNT, default=8, help="Patches a step."),
        click.option("--graph", is_flag=True, help="On CUDA, replay each step as a graph, which is faster."),
        click.option("--minutes", type=click.FloatRange(0, min_open=True), help="End by then, whatever --steps is."),
        click.option("--steps", type=_COUNT, default=20_000, help="Length of the run."),
        click.argument("out", type=PATH),
        click.argument("data", type=PATH),
    ):
        command = option(command)
    return command


@dataclass
class _Run:
    model: str
    out: Path
    steps: int
    minutes: float | None
    graph: bool
    batch: int
    rate: float
    seed: int
    start_from: Path | None
    reuse: int
    workers: int
    threads: int | None
    device: str

    def __post_init__(self) -> None:
        """Refuse what can be refused before the slow preparation of the scans."""
        if self.out.suffix != ".safetensors":
            self.out /= f"{self.model}.safetensors"
        if self.out.exists():
            raise InputError(f'"{self.out}" holds finished weights. Choose another output, or remove it.')
        import torch

        from taskdenoise.core.staging import check_destinations
        from taskdenoise.runtime.devices import choose_device
        from taskdenoise.runtime.parallel import keep_freed_memory
        from taskdenoise.runtime.weight_files import read_model

        check_destinations([self.out], [])
        keep_freed_memory()
        torch.set_num_threads(self.threads or torch.get_num_threads())
        self.choice = choose_device(self.device)
        path = None if self.start_from == Path("shipped") else self.start_from
        start = read_model(self.model, path) if self.start_from else None
        self.task_options: dict[str, Any] = {
            "seed": self.seed,
            "batch": self.batch,
            "device": self.choice.device,
            "start_from": start,
        }

    def train(self, task: "Task", other_rate: float) -> None:
        from taskdenoise.training import loop

        counts = task.description["patients"]
        click.echo(f"Training on {counts['training']} patients, validating on {counts['validation']}. {self.choice}")
        with progress_bar("Training", self.steps) as (bar, line):

            def report(step: int, scores: dict[str, float]) -> None:
                bar.update(line, completed=step)
                if scores:
                    shown = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
                    print(f"Step {step} of {self.steps}: validation {shown}", flush=True)

            seconds = self.minutes and 60 * self.minutes
            schedule = loop.Schedule(self.steps, self.seed, self.rate, other_rate, self.reuse, seconds, self.graph)
            loop.train(task, schedule, self.out, report, self.workers)
        click.echo(f"Wrote {self.out}")


@train.command("ct")
@_run_options
@click.option("--model", type=click.Choice(CT_MODELS), default="fast", help="The network.")
@click.option("--thin", is_flag=True, help="Train the 3D network that fast uses on thin slices. Needs --start-from.")
def train_ct(data: Path, model: str, thin: bool, **settings: Any) -> None:
    """Train on the normal-dose DICOM series and volume files below DATA."""
    if thin and not (model == "fast" and settings["start_from"]):
        raise InputError('--thin goes on from weights of the model fast. Give them, or "shipped", with --start-from.')
    run = _Run(model, **settings)
    from taskdenoise.training.ct import CtTask
    from taskdenoise.training.ct_scans import load_runs, load_slabs
    from taskdenoise.training.ct_thin import ThinTask

    with progress_bar("Preparing scans") as (bar, line):
        scans = (data, run.seed, lambda: bar.advance(line), run.workers)
        task = (
            ThinTask(load_slabs(*scans), **run.task_options)
            if thin
            else CtTask(model, load_runs(*scans), **run.task_options)
        )
    run.train(task, run.rate / 4)


@train.command("mri")
@_run_options
@click.option("--model", type=click.Choice(MRI_MODELS), default="snacdl", help="The network.")
@click.option("--loss", type=click.Choice(["mae", "mse"]), default="mae", help="The Coil2Coil loss.")
@click.option("--simulate", type=_COUNT, help="Simulate this many multi-coil scans from each magnitude image in DATA.")
@click.option("--lungs", type=PATH, help="With --simulate: a folder of CT, whose chest scans lend their vessels.")
def train_mri(data: Path, model: str, loss: str, simulate: int | None, lungs: Path | None, **settings: Any) -> None:
    """Train SNAC-DL by Coil2Coil on the multi-coil scans below DATA. It needs no clean images."""
    if lungs and not simulate:
        raise InputError("--lungs only works with --simulate.")
    run = _Run(model, **settings)
    from taskdenoise.training.mri import MriTask
    from taskdenoise.training.mri_data import prepare_folder, prepare_simulated
    from taskdenoise.training.patients import split_by_patient

    with progress_bar("Preparing scans") as (bar, line):
        if simulate:
            scans = prepare_simulated(
                [data, *filter(None, [lungs])], simulate, run.seed, lambda: bar.advance(line), run.workers
            )
        else:
            scans = prepare_folder(data, lambda: bar.advance(line))
    split = split_by_patient(scans, run.seed, lambda scan: scan.digest)
    run.train(MriTask(split, model=model, loss=loss, **run.task_options), run.rate)


@train.command("adapt")
@click.argument("data", type=PATH)
@click.argument("out", type=PATH)
@click.option("--steps", type=_COUNT, default=400, help="Length of the run.")
@options.device
def train_adapt(data: Path, out: Path, steps: int, device: str) -> None:
    """Fine-tune SNAC-DL on the multi-coil scans below DATA. It writes OUT only if that clearly helps."""
    from taskdenoise.core.staging import check_destinations
    from taskdenoise.denoisers.interface import Scan
    from taskdenoise.runtime.parallel import keep_freed_memory
    from taskdenoise.training.adaptation import adapt
    from taskdenoise.training.advice import advice
    from taskdenoise.training.mri_data import coil_scans_below

    out = out if out.suffix == ".safetensors" else out / "adapted.safetensors"
    check_destinations([out], [])
    keep_freed_memory()
    scans = [Scan.of(frame) for _, frame in coil_scans_below(data)]
    click.echo(advice(scans))
    with options.counted_progress("Adapting") as progress:
        saved, outcome = adapt(scans, out.parent, out.stem, steps=steps, device=device, progress=progress)
    click.echo(f"{outcome}\nWrote {out}" if saved else outcome)


@train.command("mri-noise")
@_run_options
@click.option("--simulate", type=_COUNT, default=24, help="Objects to make from each magnitude image in DATA.")
@click.option("--lungs", type=PATH, help="A folder of CT, whose chest scans lend their vessels.")
def train_mri_noise(data: Path, simulate: int, lungs: Path | None, **settings: Any) -> None:
    """Make the shipped reader of MR noise again, from the high-SNR magnitude images below DATA."""
    run = _Run("mri-noise", **settings)
    from taskdenoise.training.mri_noise import NoiseTask, prepare_objects
    from taskdenoise.training.patients import split_by_patient

    with progress_bar("Preparing scans") as (bar, line):
        folders = [data, *filter(None, [lungs])]
        objects = prepare_objects(folders, simulate, run.seed, lambda: bar.advance(line), run.workers)
    split = split_by_patient(objects, run.seed, lambda one: one.image[0, 0].tobytes())
    run.train(NoiseTask(split, **run.task_options), run.rate / 4)


@train.command("mri-thin")
@_run_options
@click.option("--simulate", type=_COUNT, default=24, help="Blocks to take from every million voxels.")
@click.option("--lungs", type=PATH, help="A folder of thin-slice CT, which lends its vessels.")
def train_mri_thin(data: Path, simulate: int, lungs: Path | None, **settings: Any) -> None:
    """Make the shipped 3D network for MRI again, from the high-SNR magnitude volumes below DATA."""
    run = _Run("mri-thin", **settings)
    from taskdenoise.training.mri_thin import ThinMriTask, prepare_anatomies

    with progress_bar("Preparing scans") as (bar, line):
        folders = [data, *filter(None, [lungs])]
        split = prepare_anatomies(folders, simulate, run.seed, lambda: bar.advance(line), run.workers)
    run.train(ThinMriTask(split, **run.task_options), run.rate / 3)
