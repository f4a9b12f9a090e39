"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from simulator.scenario.scenario import Scenario

ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A YAML file, or the name of an example.")
]
FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a key, like population.agents=1e4. Repeat it for more.",
    ),
]
ThreadsOption = Annotated[int | None, typer.Option(metavar="N", help="All cores unless given.")]


def load(scenario: str, settings: list[str] | None) -> "Scenario":
    """The scenario with its --set options applied."""
    from simulator.loading import load_scenario
    from simulator.scenario.scenario import parse_override

    return load_scenario(scenario, dict(map(parse_override, settings or [])), origin="--set")
