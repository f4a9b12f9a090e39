"""The descriptions cover every column, and docs/tables.md says what they say.

Run this file as a script, with PYTHONPATH=tests/support, to write docs/tables.md again.
"""

import json

import pandas as pd
import pytest
from places import CHECKOUT

import simulator
from simulator.comparison.summary import PREDICTIONS
from simulator.model.setup import LIMITS
from simulator.recording import tables
from simulator.runs.export import codebook_path, descriptions, long_panel
from simulator.runs.export.codebook import describe_columns, limit_columns, meanings
from simulator.runs.export.descriptions import KEYS, LONG_PANEL, TABLES
from simulator.theory.long_run import REGIMES

PAGE = CHECKOUT / "docs" / "tables.md"

OPENING = """# Tables

<!-- Written by `PYTHONPATH=tests/support python tests/runs/export/test_export_codebook.py` from
simulator/runs/export/descriptions.py. Make changes there. -->

A run's tables are pandas frames, such as `run.trace`; [export.md](export.md) tells how to write
them to files. A figure that does not apply is missing, never 0. The row of step t holds the
attractions and probabilities that the step was played with, its choices and costs, and discounted
costs that include it.

`record` thins only `trace`, `totals`, `resources` and `panel`. Discounted costs and summaries come
from every step. Groups, strategies and resources are in the scenario's order, and a sweep's rows go
cell by cell.
"""
SWEPT = """A sweep adds `cell` and a column for each swept key, with its value before any event.
The column takes the key's last word, after the group or resource that it belongs to: `lambda`,
`hasty_eta`, `main_toll`. Named cases are in `case`. Where a table has a column of that name itself,
as `agents` has `lambda`, it keeps its own. Values that are not all numbers below 2⁵³ are text.
"""
NOTES = {
    "panel": "`<s>` stands for each strategy's name.",
    LONG_PANEL: "`--layout long` and `long_panel(run)` give this table.",
    "summary": "Time averages and variances use the steps from `from_step` to `to_step`.",
    "comparison": "This is `simulator.compare(run).table`. It has the columns of `summary`, less "
    "`replicate` and those that describe one attractor, with these added or changed.",
    "cells": "It has `cell` and the swept keys.",
}
LIMIT_NOTE = """These columns describe the limit that `limit` names. Any other limit that the run
was compared with has them too, with `sewa_`, `mean_field_` or `adiabatic_` in place of `limit_` or
in front: `sewa_mean_share`, `sewa_wasserstein`.
"""


def listing(columns):
    rows = (
        f"| `{name}` | {' '.join(filter(None, [label + '.', detail]))} |\n"
        for name, (label, detail) in columns.items()
    )
    return "| column | meaning |\n|---|---|\n" + "".join(rows).replace(" <s>", " `<s>`")


def page():
    parts = [OPENING, "## Keys\n", listing(KEYS), SWEPT]
    for name, (row, order, columns) in TABLES.items():
        parts += [f"## {name}\n", f"A row is {row}. Rows are ordered by {order}.\n"]
        parts += [NOTES[name] + "\n"] if name in NOTES else []
        if name == "comparison":
            summary = TABLES["summary"].columns
            columns = {key: each for key, each in columns.items() if each != summary.get(key)}
        parts += [listing(columns)] if columns else []
        if name == "summary":
            parts += [LIMIT_NOTE, listing(limit_columns())]
        if name == "comparison":
            known = meanings(name)
            averaged = [k for k in known if f"{k}_se" in known and not k.startswith(LIMITS)]
            parts += [
                "These columns, and other limits' distances, are means over the replicates that "
                f"have a value: {', '.join(f'`{key}`' for key in averaged)}.\n",
                "Each has its standard error in `<column>_se`. "
                f"{descriptions.STANDARD_ERROR.detail} The rest are alike in all replicates.\n",
            ]
    return "\n".join(parts)


@pytest.fixture(scope="module")
def frames():
    """Every table of a run in which each limit stands, in some cell, beside the main one."""
    run = simulator.run(
        {
            "game": {"kind": "two_route", "b": 0.4, "endowment": 1},
            "population": {"agents": 6, "learning": {"a": 4, "sigma": 0.25, "kappa": 1}},
            "run": {"steps": 12, "replicates": 2, "seed": 2**64 - 1, "limits": list(LIMITS)},
            "record": {"agents": "all"},
            "sweep": {"population.learning.delta": [1, 0.5], "cases": {"only": {}}},
        }
    )
    found = {name: run.table(name) for name in tables.TABLES}
    derived = {"comparison": simulator.compare(run).table, "cells": run.cells}
    return run, found | derived | {LONG_PANEL: long_panel(run)}


def test_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page(), "run this file as a script"


def test_every_column_of_a_run_is_described(frames):
    run, by_table = frames
    assert by_table.keys() == TABLES.keys()
    for table, frame in by_table.items():
        described = describe_columns(run.scenario, table, list(frame))
        assert [name for name, description in described.items() if not description.label] == [], (
            table
        )


def test_a_new_column_would_be_noticed(frames):
    for table in TABLES:
        described = describe_columns(
            frames[0].scenario, table, ["regret", "sewa_regret", "limit_se"]
        )
        assert not any(description.label for description in described.values())


def test_every_description_is_of_a_real_column(frames):
    for table, frame in frames[1].items():
        described = {name.replace("<s>", "route1") for name in meanings(table).keys() - KEYS}
        assert described - set(frame) == set(), table


def test_labels_fit_stata_and_every_code_is_explained():
    for table in TABLES:
        assert all(0 < len(meaning.label) <= 80 for meaning in meanings(table).values())
    words = {"prediction": PREDICTIONS, "observed_regime": REGIMES, "limit": LIMITS}
    for column, known in words.items():
        assert all(f"`{word}`" in meanings("summary")[column].detail for word in known)


def test_rows_are_in_the_stated_order(frames):
    for table, frame in frames[1].items():
        keys = list(dict.fromkeys(["cell", *TABLES[table].order.split(", ")]))
        assert frame.sort_values(keys).index.equals(frame.index), table
        assert not frame.duplicated(keys).any()


def test_the_codebook_describes_the_file_and_can_run_it_again(frames, tmp_path):
    run, by_table = frames
    path = simulator.export(run, "panel", tmp_path / "panel.dta", cells=1)
    book = json.loads(codebook_path(path).read_bytes())
    columns = {column["name"]: column for column in book["columns"]}
    with pd.read_stata(path, iterator=True) as reader:
        assert reader.variable_labels() == {name: each["label"] for name, each in columns.items()}
        assert reader.value_labels()["choice"] == {1: "route1", 2: "route2"}
    assert columns["choice"]["values"] == {"1": "route1", "2": "route2"}
    assert columns["delta"]["label"] == "Swept value of population.learning.delta"
    assert (book["rows"], book["cells"], book["run"]["seed"]) == (144, [1], str(2**64 - 1))
    (tmp_path / "again.yaml").write_text(book["scenario"], encoding="utf-8")
    pd.testing.assert_frame_equal(simulator.run(tmp_path / "again.yaml").panel, by_table["panel"])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
