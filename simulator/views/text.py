"""Results as text for a terminal."""

import math
import textwrap
from typing import TYPE_CHECKING

import pandas as pd

from simulator.comparison.aggregate import has_sewa_beside, sewa_values
from simulator.comparison.comparison import Comparison
from simulator.comparison.verdict import SHOWN_ERROR
from simulator.printing import Text
from simulator.scenario.sweep_columns import swept_names

if TYPE_CHECKING:
    from simulator.theory.equilibria import Equilibrium

_WIDTH = 100
_MOST_ROWS, _MOST_PATHS = 40, 10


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
    if "pair" in table and not scenario.sweep.axes:
        rows = table.loc[(table["variance"] * table["group_size"] ** 2).nlargest(_MOST_PATHS).index]
    limit = str(rows["limit"].iloc[0]) if rows["limit"].nunique() == 1 else "limit"
    rows = with_sewa(rows)
    beside = ["sewa"] if has_sewa_beside(rows) else []
    index = {
        key: [f"{v:.6g}" if isinstance(v, float) else str(v) for v in rows[key]] for key in keys
    }
    kinds = [("which limit", list(map(str, rows["limit"])))] if limit == "limit" else []

    def against(column: str) -> dict[str, list[str]]:
        others = {kind: with_errors(rows, f"{kind}_{column}") for kind in beside}
        return {
            column.removeprefix("mean_").replace("_", " "): with_errors(rows, column),
            limit: with_errors(rows, f"limit_{column}"),
        } | others

    spread = {
        "variance": with_errors(rows, "variance"),
        "predicted": with_errors(rows, "predicted_variance"),
        "Wasserstein": with_errors(rows, "wasserstein"),
        **{
            heading: with_errors(rows, f"pooled_wasserstein{suffix}")
            for heading, suffix in (("pooled", ""), ("its floor", "_floor"))
            if rows["pooled_wasserstein"].notna().any()
        },
        "divergence step": with_errors(rows, "divergence_step"),
    }
    blocks = [
        _grid(
            [
                *index.items(),
                *kinds,
                *against("mean_share").items(),
                *against("mean_discounted_cost").items(),
            ]
        ),
        _grid([*index.items(), *spread.items()]),
    ]
    if not scenario.sweep.axes:
        blocks.append(_welfare(table.drop_duplicates("stretch").head(_MOST_ROWS), limit))
    footer = "Means after the burn-in" + (
        " ± standard error over replicates." if table["replicates"].max() > 1 else "."
    )
    if (error := rows["limit_error"].max()) >= SHOWN_ERROR:
        footer += f"\nThe limit's shares have a numerical error of up to {error:.1g}."
    if rows["pooled_wasserstein"].notna().any():
        footer += "\nA limit that never repeats is one sample too, and varies as a replicate does."
    if len(table) > len(rows):
        footer += f" These are {len(rows)} of {len(table):,} rows; --json gives them all."
    return Text("\n\n".join([comparison.run.title, verdict, *blocks, footer]))


def equilibrium_text(solved: "Equilibrium", learning: bool) -> str:
    """One stretch's figures, its busiest resources, and any notes."""
    figures, resources = solved.figures(learning), solved.resources
    heading = f"Steps {figures.pop('from_step'):,} to {figures.pop('to_step'):,}"
    lines = [f"{name.replace('_', ' '):20} {_number(value, 12)}" for name, value in figures.items()]
    shown = resources.loc[resources["load"].nlargest(_MOST_ROWS // 2).index].sort_index()
    columns = [(name.replace("_", " "), [_number(v, 6) for v in shown[name]]) for name in shown]
    notes = [textwrap.fill(note, _WIDTH) for note in solved.notes]
    if len(shown) < len(resources):
        notes.append(
            f"These are the busiest {len(shown)} of {len(resources):,}; --json gives them all."
        )
    parts = ["\n".join([heading, *lines]), _grid(columns), "\n".join(notes)]
    return "\n\n".join(filter(None, parts))


def _number(value: str | float | None, digits: int) -> str:
    if isinstance(value, str):
        return value
    return "-" if value is None or math.isnan(value) else f"{value:.{digits}g}"


def _welfare(rows: pd.DataFrame, limit: str) -> str:
    steps = [
        f"{first:,} to {last:,}"
        for first, last in zip(rows["from_step"], rows["to_step"], strict=True)
    ]
    headings = {
        "social_cost": "social cost",
        "limit_social_cost": limit,
        **({"sewa_social_cost": "sewa"} if has_sewa_beside(rows) else {}),
        "revenue": "revenue",
        "switch_rate": "switch rate",
    }
    return _grid(
        [
            ("steps", steps),
            *((heading, with_errors(rows, name)) for name, heading in headings.items()),
        ]
    )


def with_sewa(rows: pd.DataFrame) -> pd.DataFrame:
    """A comparison's rows, with the sEWA limit's means also where that is the main limit."""
    means = ("mean_share", "mean_discounted_cost")
    return rows.assign(**{f"sewa_{name}": sewa_values(rows, name) for name in means})


def with_errors(rows: pd.DataFrame, column: str) -> list[str]:
    """A comparison's column as text, with each standard error that is known."""
    errors = rows.get(f"{column}_se", [math.nan] * len(rows))
    digits = 3 if column.endswith(("variance", "wasserstein", "floor", "error")) else 5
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
