"""What several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from taskdenoise.denoisers.settings import SMOOTH_COST, Settings

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

PATH = click.Path(path_type=Path)

device = click.option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="auto takes a GPU when it works."
)
residual = click.option("--residual", type=PATH, help="Also write input minus result.")
figure = click.option("--figure", type=PATH, help="Also write a PNG of the middle slice: input, result and residual.")
series = click.option(
    "--series", metavar="N", help="Which series to take, where a folder holds several. 1+2 joins two."
)


def denoising(*kinds: type[Settings]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command every option in the table for these kinds of settings. One left out keeps its default."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for name in reversed(dict.fromkeys(name for kind in kinds for name in kind.options())):
            owners = [kind for kind in kinds if name in kind.options()]
            described, flag = owners[0].options()[name], name.replace("_", "-")
            defaults = {getattr(kind, name) for kind in owners}
            default = defaults.pop() if len(defaults) == 1 else None
            value: Any = PATH if described.kind is Path else described.kind
            if isinstance(value, tuple):
                choices = (choice for kind in owners for choice in cast(tuple[str], kind.options()[name].kind))
                value = click.Choice(list(dict.fromkeys(choices)))
            declared = f"--{flag}/--no-{flag}" if default is True else f"--{flag}"
            shown = {"is_flag": True} if value is bool else {"type": value}
            command = click.option(declared, default=default, help=described.help, **shown)(command)
        return command

    return decorate


def take_settings[Kind: Settings](kind: type[Kind], arguments: dict[str, Any]) -> Kind:
    """Remove the options that `denoising` added from a command's arguments, and return them as settings."""
    chosen = {name: arguments.pop(name) for name in kind.options()}
    settings = kind(**{name: value for name, value in chosen.items() if value is not None})
    if settings.look == "smooth":
        click.echo(SMOOTH_COST, err=True)
    return settings


def array_hints(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--variable", help="Which array of a .mat, .npz or .h5 file to take.")(command)
    command = click.option("--domain", type=click.Choice(["image", "kspace"]), help="What an array holds.")(command)
    command = click.option("--axes", help="An array's axes in order, from coil, z, kz, y, x and frame; such as z,y,x.")(
        command
    )
    return command


def hints(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that describe a bare array, and pass them to it as `hints`."""

    @wraps(command)
    def with_hints(**arguments: Any) -> None:
        from taskdenoise.io.raw import ArrayHints

        given = {field.name: arguments.pop(field.name) for field in fields(ArrayHints)}
        command(**arguments, hints=ArrayHints(**given))

    separate = "The calibration scan of an accelerated array: another array of its file, or a file."
    sized = click.option("--spacing", type=float, nargs=3, metavar="X Y Z", help="An array's voxel size in mm.")
    unfilled = click.option("--zero-fill", is_flag=True, help="Leave the missing side of partial Fourier empty.")
    return array_hints(sized(click.option("--calibration", metavar="NAME", help=separate)(unfilled(with_hints))))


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
