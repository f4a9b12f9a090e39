"""A comparison as text for a terminal."""

import math
import textwrap

import pandas as pd

from simulator.runs.cells import swept_names
from simulator.runs.comparison import Comparison

_WIDTH = 100
_MOST_ROWS = 40


def comparison_text(comparison: Comparison) -> str:
    """A heading, the verdict, and the table's main columns."""
    scenario, table = comparison.run.scenario, comparison.table
    lines = comparison.verdict.split("\n")
    verdict = "\n".join(textwrap.fill(line, _WIDTH) for line in lines)
    keys = ["cell", *swept_names(scenario)] if scenario.sweep.axes else []
    keys += [
        key for key in ("stretch", "pair", "group") if key in table and table[key].nunique() > 1
    ] + ["strategy"]
    rows = table.head(_MOST_ROWS)
    index = {
        key: [f"{v:.6g}" if isinstance(v, float) else str(v) for v in rows[key]] for key in keys
    }
    beside = ["sewa"] if "sewa_mean_share" in rows and (rows["limit"] != "sewa").any() else []
    limit = str(rows["limit"].iloc[0]) if rows["limit"].nunique() == 1 else "limit"

    def against(column: str) -> dict[str, list[str]]:
        others = {kind: _figures(rows, f"{kind}_{column}") for kind in beside}
        return {
            column.removeprefix("mean_").replace("_", " "): _figures(rows, column),
            limit: _figures(rows, f"limit_{column}"),
        } | others

    spread = {
        "variance": _figures(rows, "variance"),
        "predicted": _figures(rows, "predicted_variance"),
        "Wasserstein": _figures(rows, "wasserstein"),
        "divergence step": _figures(rows, "divergence_step"),
    }
    blocks = [
        _grid(
            [
                *index.items(),
                *against("mean_share").items(),
                *against("mean_discounted_cost").items(),
            ]
        ),
        _grid([*index.items(), *spread.items()]),
    ]
    footer = "Means after the burn-in" + (
        " ± standard error over replicates." if table["replicates"].max() > 1 else "."
    )
    if len(table) > _MOST_ROWS:
        footer += f" These are {_MOST_ROWS} of {len(table):,} rows; --json gives them all."
    return "\n\n".join([comparison.run.title, verdict, *blocks, footer])


def _figures(rows: pd.DataFrame, column: str) -> list[str]:
    errors = rows.get(f"{column}_se", [math.nan] * len(rows))
    digits = 3 if column.endswith(("variance", "wasserstein")) else 5
    style = ",.0f" if column.endswith("step") else f"#.{digits}g"
    return [
        "-"
        if math.isnan(value)
        else f"{value:{style}}" + ("" if math.isnan(error) else f" ± {float(f'{error:.2g}'):g}")
        for value, error in zip(rows[column], errors, strict=True)
    ]


def _grid(columns: list[tuple[str, list[str]]]) -> str:
    cells = [[heading, *values] for heading, values in columns]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in cells]
    return "\n".join("   ".join(row).rstrip() for row in zip(*padded, strict=True))
