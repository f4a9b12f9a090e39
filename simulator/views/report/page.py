"""A report's HTML. All text goes through `_tag`, which escapes it, and nothing is fetched."""

import html
from collections.abc import Iterable, Iterator

from simulator.comparison.comparison import Comparison
from simulator.errors import InputError
from simulator.scenario.sweep_columns import swept_names
from simulator.storage.run import Run
from simulator.views.report.one_run import run_sections
from simulator.views.report.parts import ReportFigure, ReportSection
from simulator.views.report.sweep import sweep_sections
from simulator.views.style import POPULATION, data_url, house_style, new_figure
from simulator.views.sweeps import busiest, first_strategy_rows, spread_out, value_text
from simulator.views.text import with_errors

_DPI, _MOST_ROWS = 170, 24
_LONGEST_TEXT, _LONGEST_SCENARIO = 2000, 200_000
_COLUMNS = {
    "mean_share": "share",
    "limit_mean_share": "limit's share",
    "mean_discounted_cost": "discounted cost",
    "limit_mean_discounted_cost": "limit's discounted cost",
    "variance": "variance",
    "predicted_variance": "predicted variance",
    "wasserstein": "Wasserstein distance",
    "pooled_wasserstein": "pooled distance",
    "pooled_wasserstein_floor": "its floor",
    "divergence_step": "divergence step",
    "lock_in_step": "lock-in step",
}
_HEAD = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 68rem;
  margin: 0 auto; padding: 1rem 1rem 3rem; overflow-wrap: anywhere }}
h1 {{ margin: .5rem 0 0; line-height: 1.2 }}
h2 {{ margin: 2.5rem 0 .5rem; border-bottom: 1px solid #ddd; break-after: avoid }}
p {{ margin: .4rem 0 }}
header p, figcaption, caption {{ color: #555 }}
.verdict {{ margin: 1.2rem 0; padding: .5rem 1rem; background: #f1f7fb;
  border-left: 4px solid {POPULATION} }}
.plates {{ display: grid; gap: 1.5rem 2.5rem; margin-top: 1rem;
  grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }}
figure {{ margin: 0; break-inside: avoid }}
img {{ display: block; width: 100% }}
figcaption, table, pre {{ font-size: .875rem }}
.wide {{ overflow-x: auto }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }}
th, td {{ padding: .25rem 1rem .25rem 0; text-align: left; border-bottom: 1px solid #eee }}
th {{ vertical-align: bottom }}
td {{ white-space: nowrap }}
pre {{ padding: 1rem; background: #f6f6f6; white-space: pre-wrap }}
</style>"""

_Omissions = dict[tuple[str, str], list[str]]  # the names of figures, by cause and fix


def document(comparison: Comparison, cell: int | None) -> str:
    """The whole document."""
    run, omitted = comparison.run, _Omissions()
    description = run.scenario.setup().description
    size = run.title.removeprefix(f"{run.scenario.name}: ")
    parts = [_HEAD, _tag("title", run.scenario.name), "<header>", _tag("h1", run.scenario.name)]
    parts += [*(_tag("p", text) for text in (description, size) if text), "</header><main>"]
    parts.append(_verdict(comparison.verdict))
    if run.scenario.sweep.size > 1:
        parts += _sections(sweep_sections(comparison), omitted)
        parts += _cell_heading(comparison, cell, chosen := _cell(comparison, cell))
    else:
        chosen = 0
        parts += [_verdict(comparison.verdict_for(0))] if run.scenario.sweep.axes else []
    parts += _sections(run_sections(comparison, chosen), omitted)
    parts += [*_numbers(comparison), *_omissions(omitted), *_provenance(run), "</main></html>\n"]
    return "\n".join(parts)


def _tag(name: str, text: object, most: int = _LONGEST_TEXT) -> str:
    text = str(text)
    return f"<{name}>{html.escape(text[:most])}{'…' * (len(text) > most)}</{name}>"


def _verdict(text: str) -> str:
    lines = (_tag("b" if line.endswith(":") else "p", line) for line in text.split("\n") if line)
    return f'<section class="verdict">{"".join(lines)}</section>'


def _cell(comparison: Comparison, cell: int | None) -> int:
    table = comparison.table
    return int(table.loc[table["wasserstein"].fillna(0).idxmax(), "cell"]) if cell is None else cell


def _cell_heading(comparison: Comparison, asked: int | None, cell: int) -> Iterator[str]:
    rows = comparison.rows(cell)
    swept = swept_names(comparison.run.scenario)
    where = ", ".join(f"{name} = {value_text(rows[name].iloc[0])}" for name in swept)
    yield _tag("h2", f"Cell {cell} in detail: {where}")
    farthest = asked is None and rows["wasserstein"].notna().any()
    why = ", which lies farthest from its limit" * bool(farthest)
    yield _tag("p", f"The remaining figures are of this cell{why}. --cell chooses another.")
    yield _verdict(comparison.verdict_for(cell))


def _sections(sections: Iterable[ReportSection], omitted: _Omissions) -> Iterator[str]:
    for section in sections:
        figures = []
        for plate in section.figures:
            try:
                figures.append(_figure(plate))
            except InputError as error:
                omitted.setdefault((error.cause, error.fix), []).append(plate.name)
        if figures:
            yield _tag("h2", section.heading) + _tag("p", section.text) * bool(section.text)
            yield f'<div class="plates">{"".join(figures)}</div>'


@house_style()
def _figure(plate: ReportFigure) -> str:
    figure, (ax,) = new_figure(panel=plate.inches)
    plate.draw(ax)
    source = data_url(figure, _DPI, bbox_inches="tight", pad_inches=0.05)
    image = f'<img alt="{html.escape(plate.name)}" src="{source}">'
    return f"<figure>{image}{_tag('figcaption', plate.caption)}</figure>"


def _numbers(comparison: Comparison) -> Iterator[str]:
    table, swept = comparison.table, swept_names(comparison.run.scenario)
    if len(table) <= _MOST_ROWS:
        rows = table
    elif comparison.run.scenario.sweep.size > 1:
        rows = first_strategy_rows(table)
        rows = rows.loc[spread_out(list(rows.index), _MOST_ROWS)]
    else:
        rows = busiest(table, _MOST_ROWS)
    keys = [key for key in ("cell", *swept, "stretch", "group") if key in table]
    keys = [*(key for key in keys if table[key].nunique() > 1), "strategy"]
    columns = {key: list(map(value_text, rows[key])) for key in keys}
    columns |= {
        heading: with_errors(rows, name)
        for name, heading in _COLUMNS.items()
        if rows[name].notna().any()
    }
    note = "Means after the burn-in, ± a standard error where replicates give one."
    if len(rows) < len(table):
        note += f" These are {len(rows)} of {len(table):,} rows; ewasim export writes them all."
    yield _tag("h2", "Numbers") + _tag("p", note)
    yield _table(columns, zip(*columns.values(), strict=True))


def _table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [[_tag("th", text) for text in headings]]
    lines += [[_tag("td", value) for value in row] for row in rows]
    body = "\n".join(f"<tr>{''.join(cells)}</tr>" for cells in lines if cells)
    return f'<div class="wide" tabindex="0"><table>{body}</table></div>'


def _omissions(omitted: _Omissions) -> Iterator[str]:
    if omitted:
        yield _tag("h2", "Figures left out") + "<ul>"
        for (cause, fix), names in omitted.items():
            listed = ", ".join(dict.fromkeys(names))
            remedy = f" {fix[0].upper()}{fix[1:]}." if fix else ""
            yield _tag("li", f"{listed[0].upper()}{listed[1:]}: {cause}.{remedy}")
        yield "</ul>"


def _provenance(run: Run) -> Iterator[str]:
    facts = {"seed": run.scenario.seed, "created": run.metadata.get("created")}
    facts |= {"agents' own rule": run.metadata.get("agent_rule"), **run.metadata["versions"]}
    yield _tag("h2", "Scenario, seed and versions")
    yield _tag("pre", run.scenario.to_yaml(), _LONGEST_SCENARIO)
    yield _table([], ((name, value) for name, value in facts.items() if value is not None))
