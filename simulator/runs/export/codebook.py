"""The meaning of a run's own columns, and the codebook that goes beside an export."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

from simulator.comparison.aggregate import is_random
from simulator.comparison.summary import limit_column
from simulator.learning.parameters import Declared
from simulator.learning.rules import RULES
from simulator.model.setup import LIMITS
from simulator.runs.export import descriptions
from simulator.runs.export.descriptions import KEYS, LONG_PANEL, OF_A_LIMIT, TABLES, Meaning
from simulator.scenario.scenario import Scenario
from simulator.scenario.sweep_columns import swept_names
from simulator.storage.run import Run

_LONGEST_LABEL = 80  # as Stata requires


class ColumnDescription(NamedTuple):
    """A column's meaning, and the strategy that its name ends in, if any."""

    label: str
    detail: str = ""
    strategy: str = ""


def limit_columns(kind: str = "") -> dict[str, Meaning]:
    """The columns of the main limit, or of the named one beside it."""
    limit = f"the {kind} limit" if kind else "the limit"
    return {
        limit_column(name, kind): Meaning(label.replace("<limit>", limit), detail)
        for name, (label, detail) in OF_A_LIMIT.items()
    }


def meanings(table: str) -> dict[str, Meaning]:
    """Every column that the table can have, swept keys apart."""
    known = KEYS | TABLES[table].columns
    if table in ("summary", "comparison"):
        for kind in ("", *LIMITS):
            known |= limit_columns(kind)
    if table != "comparison":
        return known
    for name, (label, detail) in list(known.items()):
        if is_random(name):
            known[name] = Meaning(label, f"{descriptions.MEAN_OVER_REPLICATES} {detail}".strip())
            error = descriptions.STANDARD_ERROR
            known[f"{name}_se"] = error._replace(label=error.label.replace("<column>", name))
    return known


def _rule_columns(table: str) -> dict[str, Meaning]:
    """The parameters or the state of every learning rule, in the rule's own words."""
    columns = {}
    for rule in RULES.values():
        declared: dict[str, Mapping[str, Declared]] = {
            "agents": rule.parameters,
            "panel": rule.state,
            LONG_PANEL: rule.state,
        }
        for name, each in declared.get(table, {}).items():
            label = textwrap.shorten(
                each.description.rstrip("."), _LONGEST_LABEL, placeholder="..."
            )
            when = "" if table == "agents" else " Its value at the start of the step."
            detail = f"{each.description.rstrip('.')}.{when} Missing under a rule without it."
            columns[name] = Meaning(label, detail)
    return columns


def describe_columns(
    scenario: Scenario, table: str, columns: list[str]
) -> dict[str, ColumnDescription]:
    """Each column's description. One that nothing describes has an empty label."""
    swept, (label, detail) = {}, descriptions.SWEPT
    for name, axis in zip(swept_names(scenario), scenario.sweep.axes, strict=True):
        by_key = Meaning(label.replace("<key>", axis.key), detail)
        swept[name] = by_key if axis.path else descriptions.SWEPT_CASE
    known = (
        swept | _rule_columns(table) | meanings(table)
    )  # as in the tables, where `agents` keeps its own lambda

    def description(name: str) -> ColumnDescription:
        if name in known and not name.endswith("<s>"):
            return ColumnDescription(*known[name])
        prefix, _, strategy = name.partition("_")
        if (pattern := known.get(f"{prefix}_<s>")) and strategy:
            return ColumnDescription(
                pattern.label.replace("<s>", strategy), pattern.detail, strategy
            )
        return ColumnDescription("")

    return {name: description(name) for name in columns}


def codebook(
    run: Run, table: str, rows: int, cells: list[int] | None, columns: list[dict[str, Any]]
) -> bytes:
    """JSON that says what a file holds and which run it came from."""
    content = {
        "table": table,
        "row": TABLES[table].row,
        "order": ("cell, " if run.scenario.sweep.axes and table != "cells" else "")
        + TABLES[table].order,
        "rows": rows,
        "cells": "all" if cells is None else cells,
        "columns": columns,
        "run": run.metadata | {"seed": str(run.scenario.seed)},
        # As YAML it can be run again, and no JSON reader rounds its seeds.
        "scenario": run.scenario.to_yaml(),
    }
    return json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n"
