"""The commands that list, copy and check scenarios."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.options import ScenarioArgument, SetOption, ThreadsOption, load
from simulator.cli.output import JsonFlag, print_json, tell
from simulator.errors import InputError
from simulator.files import replacing
from simulator.printing import in_bytes, in_time


def check(
    scenario: ScenarioArgument,
    set_: SetOption = None,
    threads: ThreadsOption = None,
    resolved: Annotated[
        bool, typer.Option("--resolved", help="Print the scenario with every default written out.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Validate a scenario and all its cells, and estimate its time, memory and disk."""
    loaded = load(scenario, set_)
    from simulator.runs import capacity
    from simulator.runs.plan import Plan
    from simulator.theory.limits import default_limits

    plan, cores = Plan(loaded), capacity.count_threads(threads)
    capacity.check_memory(plan, cores, stored=True)
    capacity.check_disk(plan, Path())
    seconds, memory, disk = capacity.requirements(plan, cores)
    if as_json:
        size = {"cells": loaded.sweep.size, "replicates": plan.replicate_count, "threads": cores}
        needs = {"seconds": seconds, "memory_bytes": round(memory), "disk_bytes": round(disk)}
        print_json({"name": loaded.name, **size, **needs, "scenario": loaded.to_dict()})
    elif resolved:
        print(loaded.to_yaml(), end="")
    else:
        counts = f"{plan.replicate_count:,} replicate(s) in {loaded.sweep.size:,} cell(s)"
        print(f"{loaded.name} is valid: {counts}.")
        print(f"time    about {in_time(seconds)} on {cores} thread(s), after start-up")
        if default_limits(loaded.setup())[0] == "kinetic":
            print("        and up to half a minute more a cell if its kinetic limit needs refining")
        print(f"memory  about {in_bytes(memory)}\ndisk    about {in_bytes(disk)}")


def examples(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="One example to print or copy.")
    ] = None,
    copy: Annotated[
        Path | None, typer.Option("--copy", "--to", metavar="DIR", help="Copy into this folder.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the shipped scenarios, print one, or copy them."""
    from simulator.scenario import shipped

    found = shipped.examples() if name is None else {name: shipped.example(name)}
    if copy:
        _copy_examples(found.values(), copy)
    descriptions = {key: shipped.description(path) for key, path in found.items()}
    if as_json:
        print_json([{"name": key, "description": text} for key, text in descriptions.items()])
    elif name and not copy:
        print(found[name].read_text(encoding="utf-8"), end="")
    elif not copy:
        width = max(map(len, descriptions))
        print("\n".join(f"{key:{width}}  {text}" for key, text in descriptions.items()))


def schema(as_json: JsonFlag = True) -> None:
    """Print the scenario format as a JSON Schema, for editors."""
    from simulator.scenario.validation import json_schema

    print_json(json_schema())


def _copy_examples(scenarios: Iterable[Path], folder: Path) -> None:
    """Copy them with the files that they name. If any would overwrite an edit, copy none."""
    from simulator.scenario import shipped

    copies = {
        folder / file.name: file.read_bytes()
        for each in scenarios
        for file in shipped.with_inputs(each)
    }
    for target, content in copies.items():
        if target.exists() and target.read_bytes() != content:
            raise InputError(
                f"{target} exists, and differs from the example", "copy into another folder"
            )
    folder.mkdir(parents=True, exist_ok=True)
    for target, content in copies.items():
        if not target.exists():
            with replacing(target) as file:
                file.write(content)
        tell(f"Wrote {target}")
