"""The command that gives a finite population's exact law."""

from typing import Annotated, Any

import typer

from simulator.cli.options import ScenarioArgument, SetOption, load
from simulator.cli.output import JsonFlag, print_json

_LABELS = {"mean_share": "mean share", "variance": "variance", "lyapunov": "Lyapunov exponent"}


def _probability(help_: str) -> Any:
    return typer.Option(metavar="P", help=help_, show_default=False)


def exact(
    scenario: ScenarioArgument,
    set_: SetOption = None,
    below: Annotated[
        float | None, _probability("Give the mean steps until the probability is below this.")
    ] = None,
    above: Annotated[float | None, _probability("Likewise, until it is above this.")] = None,
    start: Annotated[
        float | None, _probability("Count from this probability. Default: the scenario's start.")
    ] = None,
    stretch: Annotated[
        int, typer.Option(metavar="N", help="Which stretch between events, from 0; -1 is the last.")
    ] = -1,
    as_json: JsonFlag = False,
) -> None:
    """The exact long-run law of identical agents on two strategies, or a first-passage time."""
    loaded = load(scenario, set_)
    import simulator

    law = simulator.exact_law(loaded, stretch=stretch)
    result: dict[str, Any] = {"strategy": law.strategy, "attractors": law.attractors}
    if below is None and above is None and start is None:
        result |= {name: getattr(law, name) for name in _LABELS} | {"error": law.error}
        lines = [f"The stationary law of the share of {law.strategy}:"] + [
            f"  {label:<18} {result[name]:<12.6g} (numerical error {law.error[name]:.1g})"
            for name, label in _LABELS.items()
        ]
        if law.attractors > 1:
            lines.append(f"It weighs {law.attractors} attractors. A run may see only one of them.")
    else:
        steps = law.first_passage(below=below, above=above, start=start)
        levels = {"below": below, "above": above}
        result |= levels | {"first_passage": steps, "error": {"first_passage": steps.error}}
        beyond = " or ".join(f"{side} {level:g}" for side, level in levels.items() if level)
        lines = [
            f"Mean steps until the probability of {law.strategy} is {beyond}: "
            f"{steps:,.5g} (numerical error {steps.error:.1g})"
        ]
    if as_json:
        print_json(result)
    else:
        print("\n".join(lines))
