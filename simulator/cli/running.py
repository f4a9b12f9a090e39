"""The commands that simulate and compare."""

import contextlib
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulator.cli.options import FolderArgument, ScenarioArgument, SetOption, ThreadsOption, load
from simulator.cli.output import JsonFlag, print_json, tell
from simulator.errors import InputError

if TYPE_CHECKING:
    from simulator.comparison.comparison import Comparison

_Limit = Annotated[
    str | None,
    typer.Option(metavar="KIND", help="Compare with sewa, mean_field, adiabatic or kinetic."),
]
_NoFigure = Annotated[bool, typer.Option("--no-figure", help="Draw no figure.")]


def run(
    scenario: ScenarioArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder; runs/<name> unless given.")
    ] = None,
    set_: SetOption = None,
    threads: ThreadsOption = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    limit: _Limit = None,
    no_figure: _NoFigure = False,
    as_json: JsonFlag = False,
) -> None:
    """Simulate a scenario, store it, and compare it with its limit. Run again, it resumes."""
    loaded = load(scenario, set_)
    import simulator
    from simulator.scenario.spec import limit_kind
    from simulator.storage.destination import in_default_folder

    if limit:
        limit = limit_kind(limit)  # so that a slip is reported before the run
    if limit == "kinetic":  # and so is a limit that is out of reach
        for cell in range(loaded.sweep.size):
            loaded.setup(cell).check_has_own_limits(limit)
    with _cluster(scheduler) as client:
        run_into = functools.partial(
            simulator.run, loaded, threads=threads, executor=client, progress=True
        )
        stored = run_into(out) if out else in_default_folder(loaded, run_into)
    figure = stored.path / "comparison.png" if stored.path and not no_figure else None
    _show(simulator.compare(stored, limit), figure, as_json)


def compare(
    folder: FolderArgument,
    limit: _Limit = None,
    figure: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .png, .pdf or .svg; in the folder unless given."),
    ] = None,
    no_figure: _NoFigure = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare a stored run with a limit, in a table and a figure."""
    import simulator

    comparison = simulator.compare(folder, limit)
    if no_figure:
        figure = None
    elif figure is None:
        name = f"comparison-{comparison.table['limit'].iloc[0]}" if limit else "comparison"
        figure = folder / f"{name}.png"
    _show(comparison, figure, as_json)


def _cluster(address: str | None) -> Any:
    """A context that gives a Dask client, or None if there is no address."""
    if address is None:
        return contextlib.nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask", 'install the extra: pip install ".[cluster]"'
        ) from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        fix = "start `dask scheduler`, and give the address that it prints"
        raise InputError(f"no Dask scheduler answers at {address}: {error}", fix) from None


def _show(comparison: "Comparison", figure: Path | None, as_json: bool) -> None:
    from simulator.views.text import comparison_text

    stored = comparison.run
    if not as_json:
        print(comparison_text(comparison), flush=True)
    tell(f"\nThe run is in {stored.path}")
    if figure:
        from simulator.views.comparison import comparison_figure
        from simulator.views.style import save_figure

        tell(f"The figure is {save_figure(comparison_figure(comparison), figure, dpi=150)}")
    if as_json:
        print_json(
            {
                "name": stored.scenario.name,
                "seed": stored.scenario.seed,
                "folder": str(stored.path),
                "figure": str(figure) if figure else None,
                "verdict": comparison.verdict,
                "table": comparison.table.to_dict("records"),
            }
        )
