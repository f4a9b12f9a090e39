"""A run as one self-contained HTML page."""

import os
from pathlib import Path

from simulator.comparison.comparison import compare
from simulator.errors import InputError
from simulator.files import replacing
from simulator.storage.run import Run, open_run
from simulator.views.report.page import page_html

__all__ = ["report"]
_NAME = "report.html"


def report(
    run: "Run | str | os.PathLike[str]",
    to: "str | os.PathLike[str] | None" = None,
    *,
    limit: str | None = None,
    cell: int | None = None,
) -> Path:
    """Write a run's verdict, figures, main numbers and scenario to one HTML file.

    The file has no scripts and needs no network. A figure that needs something the run did not
    record is left out, and the page says why.

    Parameters
    ----------
    run
        A run, or its folder.
    to
        An .html file, or a folder to put report.html in. By default, the run's own folder; a run
        that is only in memory has none.
    limit
        The limit to compare with, as in `compare`.
    cell
        The cell of a sweep to show in detail. By default, the one farthest from its limit.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> import simulator
    >>> changes = {"run.steps": 100, "run.replicates": 2, "record.trace": False}
    >>> path = simulator.report(simulator.run("stable", overrides=changes), "stable.html")
    >>> "has a fixed point" in path.read_text(encoding="utf-8")
    True
    """
    run = run if isinstance(run, Run) else open_run(run)
    path = _destination(run, to)
    if cell is not None:
        run.scenario.setup(cell)  # which refuses a wrong one before any work is done
    text = page_html(compare(run, limit), cell)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(text.encode())
    return path


def _destination(run: Run, to: "str | os.PathLike[str] | None") -> Path:
    if (place := run.path if to is None else to) is None:
        raise InputError("this run has no folder to hold its report", f'give to="{_NAME}"')
    if (path := Path(place).expanduser()).is_dir():
        return path / _NAME
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write a report to '{path.name}'", "end the name in .html")
    return path
