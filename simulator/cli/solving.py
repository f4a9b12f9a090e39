"""The command that solves a game."""

from typing import Annotated

import typer

from simulator.cli.options import ScenarioArgument, SetOption, load
from simulator.cli.output import JsonFlag, print_json


def equilibrium(
    scenario: ScenarioArgument,
    set_: SetOption = None,
    flows_only: Annotated[
        bool,
        typer.Option(
            "--flows-only", help="Leave out the stability of learning, which takes longest."
        ),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Wardrop, logit and optimal flows, marginal-cost tolls, and where learning turns unstable."""
    loaded = load(scenario, set_)
    import simulator
    from simulator.views.text import equilibrium_text

    solved = [
        simulator.equilibrium(loaded, index) for index in range(len(loaded.setup().stretches))
    ]
    if not as_json:
        print("\n\n".join(equilibrium_text(each, not flows_only) for each in solved))
        return
    stretches = [
        each.figures(not flows_only)
        | {"resources": each.resources.to_dict("records"), "notes": each.notes}
        for each in solved
    ]
    print_json(stretches[0] | {"stretches": stretches})
