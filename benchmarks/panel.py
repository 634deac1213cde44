"""How quickly the CT panel answers in the application: SLICER=/path/to/Slicer python -m benchmarks.panel"""

import tempfile
from pathlib import Path

import click

from Testing.application.launch import run_slicer


@click.command(help=__doc__)
@click.option("--slices", default=300)
@click.option("--step", default=2.5, help="The distance between slices, in mm.")
def main(slices, step):
    with tempfile.TemporaryDirectory() as folder:
        done = run_slicer(Path(folder), f"from benchmarks.panel_in_slicer import main\nmain({slices}, {step})")
    rows = [line for line in done.stdout.splitlines() if line.startswith("|")]
    if done.returncode or not rows:
        raise click.ClickException(done.stdout + done.stderr)
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
