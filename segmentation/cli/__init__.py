"""The command line. Heavy imports wait until a command runs, so that `--help` is instant."""

import io
import sys

import click

from segmentation import __version__
from segmentation.cli import commands, failures, signals, startup


@click.group(
    commands=commands.ALL,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="segmentation")
def cli() -> None:
    """Turn a transaction log of any size into named customer segments.

    \b
    Example:
      segmentation run sales.csv --out segments
    """


def main() -> None:
    signals.stop_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a code page lacks many a character in a log
        sys.stdout.reconfigure(errors="replace")
    with failures.explained(), startup.quick_exit():
        cli(prog_name="segmentation")
