"""The `ewasim` command: arguments and printing. Commands import the library when they run."""

import errno
import os
import sys
import warnings

import typer

from simulator.cli import (
    estimating,
    exact,
    exporting,
    output,
    running,
    scenarios,
    solving,
    theory,
    verifying,
    viewing,
)
from simulator.errors import EwasimError
from simulator.printing import print_in_utf8, printable

_INTERRUPTED = 130  # the exit code after Ctrl-C

app = typer.Typer(
    help="Simulate EWA learning in congestion games, and compare it with its limits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    running.run,
    running.compare,
    viewing.report,
    viewing.explore,
    exporting.export,
    estimating.estimate,
    scenarios.check,
    scenarios.examples,
    scenarios.schema,
    solving.equilibrium,
    exact.exact,
    theory.theory,
    theory.diagram,
    verifying.verify,
):
    app.command()(command)


def main() -> None:
    """Run the command line."""
    print_in_utf8()
    warnings.formatwarning = _plain_warning
    try:
        app(prog_name="ewasim")
    except (EwasimError, OSError) as error:
        output.tell(f"Error: {error}")
        if getattr(error, "errno", None) in (errno.EACCES, errno.EROFS):
            output.tell("Fix: change the permissions, or name another place to write to")
        elif getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            output.tell("Fix: make room, or name another place to write to")
        sys.exit(2)
    except SystemExit as exit_:
        if exit_.code != _INTERRUPTED:
            raise
        if sys.argv[1:2] == ["run"]:
            output.tell("Stopped. The same command carries on from what is stored.")
        else:
            output.tell("Stopped.")
        os._exit(_INTERRUPTED)  # a thread may be in the compiler, which cannot be interrupted


def _plain_warning(message: Warning | str, *source: object, **more: object) -> str:
    """A warning without the line of source code that Python would show."""
    return printable(f"Warning: {message}\n", sys.stderr)
