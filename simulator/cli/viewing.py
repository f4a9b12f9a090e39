"""The commands that make pages."""

from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.options import FolderArgument, ScenarioArgument, SetOption, load
from simulator.cli.output import JsonFlag, print_json, tell


def report(
    folder: FolderArgument,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="DIR/report.html unless given.")
    ] = None,
    limit: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="Compare with sewa, mean_field, adiabatic or kinetic."),
    ] = None,
    cell: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="A sweep's cell to show in detail. By default the one farthest from its limit.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a run's verdict and figures to one HTML file."""
    from simulator.views import report as reporting

    path = reporting.report(folder, to, limit=limit, cell=cell)
    if as_json:
        print_json({"report": str(path), "bytes": path.stat().st_size})
    else:
        print(path)


def explore(
    scenario: ScenarioArgument = "lock-in",
    set_: SetOption = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")
    ] = 8765,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
) -> None:
    """Watch a population learn, with sliders, on a page that only this computer can open."""
    import webbrowser

    from simulator.views.explore import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        tell("Open that address in a browser. Ctrl-C stops the explorer.")
        if not no_browser:
            webbrowser.open(address)

    serve(load(scenario, set_), port, announce)
