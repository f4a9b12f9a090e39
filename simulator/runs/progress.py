"""The progress bar, on standard error."""

import sys
import time
from typing import Any, Self

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_LINES = 10.0
_ALL_PLAYED = 0.999


class ProgressBar:
    """Shows how much of `total` is done. If `shown` is None, it does so only on a terminal.

    A short run shows nothing, and a log gets a line now and then in place of a bar.
    """

    def __init__(self, name: str, total: float, shown: bool | None) -> None:
        self._name, self._total = name, total
        self._on_terminal = sys.stderr.isatty()
        self._shown = self._on_terminal if shown is None else shown
        quiet_seconds = _QUIET_SECONDS if self._on_terminal else _SECONDS_BETWEEN_LINES
        self._due = time.monotonic() + quiet_seconds
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def show(self, done: float, is_busy: bool = False) -> None:
        """Bring the display up to date. Workers may still be busy once every round is played."""
        if not self._shown or time.monotonic() < self._due:
            return
        label = self._name if done else f"{self._name} (starting; a first run compiles)"
        if is_busy and done >= _ALL_PLAYED * self._total:
            label = f"{self._name} (working out the limits)"
        if self._on_terminal:
            if self._bar is None:
                self._start_bar(label)
            self._bar.update(self._bar.task_ids[0], completed=done, description=label)
        else:
            print(f"{label}: {min(done / self._total, 1):.0%}", file=sys.stderr, flush=True)
            self._due += _SECONDS_BETWEEN_LINES

    def _start_bar(self, label: str) -> None:
        from rich.console import Console
        from rich.progress import Progress, TextColumn

        plain_label = TextColumn("{task.description}", markup=False)
        columns = plain_label, *Progress.get_default_columns()[1:]
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True)
        self._bar.add_task(label, total=self._total)
        self._bar.start()
