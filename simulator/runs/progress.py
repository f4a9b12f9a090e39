"""The progress bar, on standard error."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_LINES = 10.0


@contextlib.contextmanager
def progress_bar(name: str, total: float, shown: bool | None) -> Iterator[Callable[[float], None]]:
    """A function to call with the work done. By default it shows only on a terminal.

    Short runs show nothing, and a log gets a line now and then in place of a bar.
    """
    terminal, began = sys.stderr.isatty(), time.monotonic()
    due = began + (_QUIET_SECONDS if terminal else _SECONDS_BETWEEN_LINES)
    bars: list[Any] = []

    def report(done: float) -> None:
        nonlocal due
        if not (terminal if shown is None else shown) or time.monotonic() < due:
            return
        label = name if done else f"{name} (starting; a first run compiles)"
        if not terminal:
            print(f"{label}: {min(done / total, 1):.0%}", file=sys.stderr, flush=True)
            due += _SECONDS_BETWEEN_LINES
            return
        if not bars:
            from rich import console, progress

            columns = (
                progress.TextColumn("{task.description}", markup=False),
                *progress.Progress.get_default_columns()[1:],
            )
            bars.append(
                stack.enter_context(
                    progress.Progress(
                        *columns, console=console.Console(stderr=True), transient=True
                    )
                )
            )
            bars[0].add_task(label, total=total)
        bars[0].update(bars[0].task_ids[0], completed=done, description=label)

    with contextlib.ExitStack() as stack:
        yield report
