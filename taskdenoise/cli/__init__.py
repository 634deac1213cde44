"""The `taskdenoise` command. Commands import what they need as they run, so that --help answers at once."""

import click

from taskdenoise import __version__
from taskdenoise.cli.batch import batch
from taskdenoise.cli.ct import ct
from taskdenoise.cli.demo import demo
from taskdenoise.cli.evaluate import evaluate
from taskdenoise.cli.mri import mri
from taskdenoise.cli.train import train
from taskdenoise.core.errors import InputError, explain


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (InputError, OSError, MemoryError) as error:
            raise click.ClickException(explain(error, "cli")) from error


@click.group(cls=_Commands, commands=[demo, ct, mri, evaluate, batch, train], context_settings={"show_default": True})
@click.version_option(__version__, prog_name="taskdenoise")
def main() -> None:
    """Denoise low-dose CT and low-field MRI, and measure what that does. For research, not for diagnosis."""
