"""The `taskdenoise` command. Commands import what they need as they run, so that --help answers at once."""

import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

from taskdenoise import __version__
from taskdenoise.cli.batch import batch
from taskdenoise.cli.ct import ct
from taskdenoise.cli.demo import demo
from taskdenoise.cli.evaluate import evaluate, score
from taskdenoise.cli.measure import measure
from taskdenoise.cli.mri import mri
from taskdenoise.cli.train import train
from taskdenoise.core.blas import one_blas_thread
from taskdenoise.core.errors import InputError, explain


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a redirected output cannot spell every name
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with _stopping_in_order(), one_blas_thread():
                return super().invoke(ctx)
        except (InputError, OSError, MemoryError) as error:
            message = explain(error, "cli").encode("utf-8", "backslashreplace").decode()  # a name need not be UTF-8
            raise click.ClickException(message) from error
        except KeyboardInterrupt:
            raise click.Abort from None


@contextmanager
def _stopping_in_order() -> Iterator[None]:
    """Take `kill` and a closed terminal as Ctrl-C, so that unfinished outputs are removed."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # not under nohup
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@click.group(
    cls=_Commands,
    commands=[demo, ct, mri, evaluate, score, measure, batch, train],
    context_settings={"show_default": True},
)
@click.version_option(__version__, prog_name="taskdenoise")
def main() -> None:
    """Denoise low-dose CT and low-field MRI, and measure what that does. For research, not for diagnosis."""
