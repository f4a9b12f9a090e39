"""Drawing a report's figures, and filling in its template, report.html.jinja."""

from typing import Any

import jinja2
import pandas as pd

from simulator.comparison.aggregate import has_sewa_beside
from simulator.comparison.approach import LIMIT_NAMES
from simulator.comparison.comparison import Comparison
from simulator.comparison.verdict import SHOWN_ERROR
from simulator.errors import InputError
from simulator.scenario.sweep_columns import swept_names
from simulator.storage.run import Run
from simulator.views.report.one_run import run_sections
from simulator.views.report.parts import ReportFigure, ReportSection
from simulator.views.report.sweep import sweep_sections
from simulator.views.style import POPULATION, data_url, house_style, new_figure
from simulator.views.sweeps import busiest, first_strategy_rows, spread_out, value_text
from simulator.views.text import with_errors, with_sewa

_DPI, _MOST_ROWS, _LONGEST_TEXT = 170, 24, 2000
_COLUMNS = {
    "mean_share": "share",
    "limit_mean_share": "limit's share",
    "limit_error": "its numerical error",
    "sewa_mean_share": "sEWA share",
    "mean_discounted_cost": "discounted cost",
    "limit_mean_discounted_cost": "limit's discounted cost",
    "sewa_mean_discounted_cost": "sEWA discounted cost",
    "variance": "variance",
    "predicted_variance": "predicted variance",
    "wasserstein": "Wasserstein distance",
    "pooled_wasserstein": "pooled distance",
    "pooled_wasserstein_floor": "its floor",
    "divergence_step": "divergence step",
    "lock_in_step": "lock-in step",
}

_LeftOut = dict[tuple[str, str], list[str]]  # the names of figures, by cause and fix


def page_html(comparison: Comparison, cell: int | None) -> str:
    """The whole page. `cell` is the one to show in detail, or None for the farthest."""
    run, scenario = comparison.run, comparison.run.scenario
    is_sweep = scenario.sweep.size > 1
    shown = _farthest_cell(comparison) if cell is None else cell
    left_out: _LeftOut = {}
    of_the_sweep = _draw(sweep_sections(comparison), left_out) if is_sweep else []
    of_the_cell = _draw(run_sections(comparison, shown), left_out)
    return _template().render(
        accent=POPULATION,
        name=scenario.name,
        description=scenario.setup().description,
        size=run.title.removeprefix(f"{scenario.name}: "),
        verdict=comparison.verdict,
        is_sweep=is_sweep,
        sweep_sections=of_the_sweep,
        cell=shown,
        cell_settings=_cell_settings(comparison, shown),
        is_farthest=cell is None and comparison.rows(shown)["wasserstein"].notna().any(),
        cell_verdict=comparison.verdict_for(shown) if scenario.sweep.axes else "",
        run_sections=of_the_cell,
        numbers=_numbers(comparison),
        all_rows=len(comparison.table),
        omissions=[_omission(names, cause, fix) for (cause, fix), names in left_out.items()],
        scenario=scenario.to_yaml(),
        facts=_provenance(run),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simulator.views", "report"),
        autoescape=True,  # names and descriptions are users' text
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["cut"] = _cut
    return environment.get_template("report.html.jinja")


def _cut(value: object, most: int = _LONGEST_TEXT) -> str:
    text = str(value)
    return text if len(text) <= most else text[:most] + "…"


def _farthest_cell(comparison: Comparison) -> int:
    if comparison.run.scenario.sweep.size == 1:
        return 0
    table = comparison.table
    return int(table.loc[table["wasserstein"].fillna(0).idxmax(), "cell"])


def _cell_settings(comparison: Comparison, cell: int) -> str:
    rows, swept = comparison.rows(cell), swept_names(comparison.run.scenario)
    return ", ".join(f"{name} = {value_text(rows[name].iloc[0])}" for name in swept)


def _draw(sections: list[ReportSection], left_out: _LeftOut) -> list[dict[str, Any]]:
    """The sections with their figures as images. Those that cannot be drawn join `left_out`."""
    drawn = []
    for section in sections:
        figures = []
        for figure in section.figures:
            try:
                image = _image(figure)
            except InputError as error:
                left_out.setdefault((error.cause, error.fix), []).append(figure.name)
            else:
                figures.append({"name": figure.name, "image": image, "caption": figure.caption})
        drawn.append({"heading": section.heading, "text": section.text, "figures": figures})
    return drawn


@house_style()
def _image(wanted: ReportFigure) -> str:
    figure, (ax,) = new_figure(panel=wanted.inches)
    wanted.draw(ax)
    return data_url(figure, _DPI, bbox_inches="tight", pad_inches=0.05)


def _omission(names: list[str], cause: str, fix: str) -> str:
    """Which figures are left out, why, and what would bring them in."""
    sentences = [f"{', '.join(dict.fromkeys(names))}: {cause}", fix]
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences if text)


def _numbers(comparison: Comparison) -> pd.DataFrame:
    """The main columns of the comparison's table as text, for at most 24 rows."""
    table, swept = comparison.table, swept_names(comparison.run.scenario)
    if len(table) <= _MOST_ROWS:
        rows = table
    elif comparison.run.scenario.sweep.size > 1:
        rows = first_strategy_rows(table)
        rows = rows.loc[spread_out(list(rows.index), _MOST_ROWS)]
    else:
        rows = busiest(table, _MOST_ROWS)
    keys = [key for key in ("cell", *swept, "stretch", "group") if key in table]
    varying = [key for key in keys if table[key].nunique() > 1]
    columns = {key: list(map(value_text, rows[key])) for key in [*varying, "strategy"]}
    if (rows["limit"] != "sewa").any():
        columns["limit"] = [LIMIT_NAMES[kind] for kind in rows["limit"]]
    rows = with_sewa(rows)
    hidden = [] if has_sewa_beside(rows) else ["sewa_mean_share", "sewa_mean_discounted_cost"]
    hidden += [] if rows["limit_error"].max() >= SHOWN_ERROR else ["limit_error"]
    for name, heading in _COLUMNS.items():
        if name not in hidden and rows[name].notna().any():
            columns[heading] = with_errors(rows, name)
    return pd.DataFrame(columns)


def _provenance(run: Run) -> dict[str, object]:
    return {
        "seed": run.scenario.seed,
        "created": run.metadata.get("created"),
        "agents' own rule": run.metadata.get("agent_rule"),
        **run.metadata["versions"],
    }
