"""What several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

PATH = click.Path(path_type=Path)

model = click.option("--model", type=click.Choice(["fast", "scnn", "redcnn"]), default="fast", help="The CT network.")
device = click.option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="auto takes CUDA when it works."
)
sigma = click.option("--sigma", default=0.0, help="Resolution to give up for less noise, in pixels, 0 to 8.")
strength = click.option("--strength", default=1.0, help="Blend from the input (0) to the full result (1).")
whiten = click.option("--whiten/--no-whiten", default=True, help="Whiten the coils' noise before combining them.")
residual = click.option("--residual", type=PATH, help="Also write input minus result.")
figure = click.option("--figure", type=PATH, help="Also write a PNG of the middle slice: input, result and residual.")
series = click.option("--series", type=int, help="Which series to take, where a folder holds several.")
weights = click.option("--weights", type=PATH, help="Your own weights for the model.")
assume_hu = click.option("--assume-hu", is_flag=True, help="Take the values as HU, as for a crop with no air or fat.")


def array_hints(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--variable", help="Which array of a .mat or .npz file to take.")(command)
    command = click.option("--domain", type=click.Choice(["image", "kspace"]), help="What an array holds.")(command)
    command = click.option("--axes", help="An array's axes in order, from coil, z, kz, y, x and frame; such as z,y,x.")(
        command
    )
    return command


@contextmanager
def counted_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    with progress_bar(title) as (bar, line):
        yield lambda done, total: bar.update(line, completed=done, total=total)


@contextmanager
def progress_bar(title: str, total: int | None = None) -> Iterator[tuple["Progress", "TaskID"]]:
    """A bar on standard error that is drawn only in a terminal, and leaves nothing behind."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        yield bar, bar.add_task(title, total=total)
