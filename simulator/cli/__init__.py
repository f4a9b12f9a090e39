"""The `ewasim` command: arguments and printing. Commands import the library when they run."""

import os
import sys

import typer

from simulator.cli import output
from simulator.errors import EwasimError

app = typer.Typer(
    help="Simulate EWA learning in congestion games, and compare it with its limits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    """Run the command line."""
    try:
        app(prog_name="ewasim")
    except (EwasimError, OSError) as error:
        output.tell(f"Error: {error}")
        sys.exit(2)
    except SystemExit as exit_:
        if exit_.code != 130:
            raise
        output.tell("Stopped. Finished work is kept, and the same command carries on from it.")
        os._exit(130)  # a thread may be deep in the compiler, which cannot be interrupted
