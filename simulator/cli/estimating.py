"""The command that fits EWA to a panel."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulator.cli.output import JsonFlag, print_json, tell
from simulator.errors import InputError
from simulator.files import replacing

if TYPE_CHECKING:
    import pandas as pd

    from simulator.estimation.fit import Fit
    from simulator.storage.run import Run

RepeatedFlag = list[str] | None


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


def estimate(
    panel: Annotated[
        Path,
        typer.Argument(
            metavar="PANEL",
            help="A run folder, or a table with agent, step, choice and payoff_<s> or cost_<s>.",
        ),
    ],
    fix: Annotated[RepeatedFlag, _option("NAME=VALUE", "Fix a parameter, like kappa=1.")] = None,
    rule: Annotated[str | None, _option("NAME", "The rule to fit: ewa, or a run's own.")] = None,
    free: Annotated[
        RepeatedFlag, _option("NAME", "initial_experience or initial_attractions.")
    ] = None,
    by: Annotated[
        RepeatedFlag, _option("COLUMN", "Fit each agent, group or other value apart.")
    ] = None,
    prior: Annotated[
        RepeatedFlag, _option("NAME=PRIOR", "Like 'lambda={normal: [1.2, 0.5]}'.")
    ] = None,
    classes: Annotated[int, _option("N", "Latent classes of subjects.")] = 1,
    common: Annotated[
        RepeatedFlag, _option("NAME", "One value for all classes, or all of --by.")
    ] = None,
    random: Annotated[
        RepeatedFlag, _option("lambda", "Let lambda be lognormal over subjects.")
    ] = None,
    cluster: Annotated[str, _option("COLUMN", "agent, session or other columns.")] = "agent",
    endowment: Annotated[float | None, _option("X", "For costs: payoff is X - cost.")] = None,
    starts: Annotated[int, _option("N", "Starting points of the search.")] = 8,
    intervals: Annotated[str | None, _option("METHOD", "profile, wald or bootstrap.")] = None,
    level: Annotated[float, _option("SHARE", "The intervals' confidence.")] = 0.95,
    compare: Annotated[
        bool,
        typer.Option("--compare", help="Test against sEWA, reinforcement and belief learning."),
    ] = False,
    scenario: Annotated[
        str | None, _option("FILE", "Derive the payoffs from this game; PANEL needs only choices.")
    ] = None,
    no_check: Annotated[
        bool,
        typer.Option("--no-check", help="With --scenario: allow other head counts and payoffs."),
    ] = False,
    columns: Annotated[
        RepeatedFlag, _option("ROLE=NAME", "Like agent=group,person or 'payoff_*=earn_*'.")
    ] = None,
    choices: Annotated[
        RepeatedFlag,
        _option("VALUE=STRATEGY", """What a choice means, like 0=main or '{"x=0": "main"}'."""),
    ] = None,
    strategies: Annotated[RepeatedFlag, _option("NAMES", "Only these are strategies.")] = None,
    where: Annotated[
        RepeatedFlag, _option("COLUMN=VALUE", "Use only these rows; repeat for more values.")
    ] = None,
    repeated: Annotated[
        str | None, _option("RULE", "For a repeated step: order (renumber), first or last.")
    ] = None,
    gaps: Annotated[str | None, _option("skip", "Nothing is learnt in missing rounds.")] = None,
    unknown: Annotated[str | None, _option("skip", "Leave out blank or unknown choices.")] = None,
    blanks: Annotated[str | None, _option("closed", "A blank payoff is a closed strategy.")] = None,
    first_step: Annotated[int | None, _option("N", "Learning starts at this step.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
    decimal: Annotated[
        str | None, _option("MARK", "'.' or ',', where numbers are ambiguous.")
    ] = None,
    agents_to: Annotated[
        Path | None, _option("FILE", "Write each subject's parameters, for population.agents_from.")
    ] = None,
    fitted_to: Annotated[
        Path | None, _option("FILE", "Write each row's attractions and probabilities as CSV.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Estimate EWA parameters from a panel by maximum likelihood."""
    from simulator.estimation.estimate import estimate as fit_panel
    from simulator.estimation.panel.build_panel import build_panel
    from simulator.estimation.summary import MOST_TABLES, as_text
    from simulator.readers.yaml_text import read_yaml
    from simulator.storage.run import open_run

    for path in filter(None, (agents_to, fitted_to)):
        if path.suffix.lower() != ".csv" or path.resolve() == panel.resolve():
            raise InputError(f"cannot write to '{path}'", "name a .csv file other than the panel")
    run = open_run(panel) if panel.is_dir() else None
    source = run.panel if run else panel
    history: dict[str, Any] = {"gaps": gaps, "first_step": first_step}
    reading: dict[str, Any] = history | {
        "columns": _pairs(columns, "--columns"),
        "choices": _pairs(choices, "--choices"),
        "where": _selection(where),
        "repeated": repeated,
        "unknown": unknown,
        "sheet": sheet,
        "decimal": decimal,
    }
    if scenario:
        # The other roles get their standard names in the panel that is built.
        history["columns"] = {k: v for k, v in reading["columns"].items() if k == "group"}
        source, reading = build_panel(source, scenario, check=not no_check, **reading), history
        history["gaps"] = "skip" if unknown == "skip" else gaps
    priors = _pairs(prior, "--prior")
    fit = fit_panel(
        source,
        _pairs(fix, "--fix"),
        rule=rule or _default_rule(run),
        free=free,
        by=by,
        priors={name: read_yaml(text)[0] for name, text in priors.items()},
        classes=classes,
        common=common,
        random=random,
        cluster=cluster,
        endowment=endowment,
        starts=starts,
        strategies=strategies,
        blanks=blanks,
        **reading,
    )
    models = fit.compare() if compare else None
    if as_json:
        table = fit.intervals(intervals, level)
        print_json(
            _result(fit, table, models) | {"interval_method": intervals or fit.default_intervals}
        )
    else:
        print(fit.summary(intervals, level))
        if models is not None:
            print(f"\n{as_text(models.reset_index(), index=False)}")
            print("aic and bic ignore clustering. The test, qaic and qbic allow for it.")
        if len(fit.units) <= MOST_TABLES:
            print(f"\nFor a scenario's population:\n{fit.to_yaml()}", end="")
    if agents_to:
        tell(f"Wrote {fit.write_agents(agents_to)}")
    if fitted_to:
        # Numbers only, by the panel's row: a user's labels could pass for spreadsheet formulas.
        with replacing(fitted_to) as file:
            fit.fitted().select_dtypes("number").rename_axis("row").to_csv(file)
        tell(f"Wrote {fitted_to}")


def _split(texts: RepeatedFlag, flag: str) -> Iterator[tuple[str, str]]:
    from simulator.estimation.panel.option_pairs import read_pairs

    for text in texts or []:
        yield from read_pairs(text, flag.removeprefix("--"))


def _pairs(texts: RepeatedFlag, flag: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for name, value in _split(texts, flag):
        if pairs.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice", "keep one of the two", file=flag)
    return pairs


def _selection(texts: RepeatedFlag) -> dict[str, str | list[str]]:
    """A column that is named several times may have any of those values."""
    values: dict[str, list[str]] = {}
    for name, value in _split(texts, "--where"):
        if value not in values.setdefault(name, []):
            values[name].append(value)
    return {name: own if len(own) > 1 else own[0] for name, own in values.items()}


def _default_rule(run: "Run | None") -> str:
    """The one rule that all of a run's agents followed, if it can be fitted, and otherwise EWA."""
    cells = range(run.scenario.sweep.size) if run else ()
    rules = {rule for cell in cells if run for rule in run.scenario.setup(cell).rules}
    able = [rule.name for rule in rules if "likelihood" in rule.supports]
    return able[0] if len(rules) == 1 and able else "ewa"


def _result(fit: "Fit", table: "pd.DataFrame", models: "pd.DataFrame | None") -> dict[str, Any]:
    def records(frame: "pd.DataFrame | None") -> Any:
        return None if frame is None else frame.reset_index().to_dict("records")

    def by_parameter(values: Any) -> Any:
        return records(values) if values.ndim == 2 else values.to_dict()

    return {
        **fit.criteria,
        "estimates": by_parameter(fit.estimates),
        "standard_errors": by_parameter(fit.standard_errors),
        "flags": by_parameter(fit.flags),
        "intervals": records(table),
        "choices": int(fit.histories.counts.sum()),
        "subjects": len(fit.histories.lengths),
        "converged": fit.converged,
        "heterogeneity": fit.heterogeneity and fit.heterogeneity._asdict(),
        "endowments": records(fit.endowments),
        "models": records(models),
        "population": fit.population(),
        "notes": fit.notes,
    }
