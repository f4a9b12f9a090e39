"""Whether a run is compared with the limit that more agents approach, and if not, what to say."""

from collections.abc import Callable

import pandas as pd

from simulator.model.setup import Setup, Stretch
from simulator.theory.limits import default_limits, is_approached

LIMIT_NAMES = {
    "sewa": "sEWA",
    "mean_field": "mean-field",
    "adiabatic": "adiabatic",
    "kinetic": "kinetic",
}


def has_partial_attention(stretch: Stretch) -> bool:
    """Whether some agents learn from their own choices, as with δ < 1."""
    return any(each.learns_from_own_choice for each in stretch.behaviours)


def shocks_matter(stretch: Stretch) -> bool:
    """Whether a random shock can change how one strategy compares with another."""
    game = stretch.game
    shocked = {index for index, each in enumerate(game.resources) if each.is_random}
    hit = (
        {
            frozenset(shocked.intersection(game.strategies[name]))
            for name in cohort.strategies
            if game.is_open(name)
        }
        for cohort in stretch.cohorts
    )
    return bool(shocked) and any(len(kinds) > 1 for kinds in hit)


def follows_own_rule(rows: pd.DataFrame) -> bool:
    """Whether the agents of a cell's rows learn by a rule that no limit follows."""
    return bool((rows["prediction"] == "own_rule").any())


def caution(setup: Setup, kind: str) -> str:
    """What to know before reading a gap from this limit as an effect of N, or "" if nothing."""
    if is_approached(setup, kind) or not setup.has_own_limits:
        return ""
    name = LIMIT_NAMES[kind]
    apart = [s.first_step for s in setup.stretches if has_partial_attention(s) or shocks_matter(s)]
    if setup.kinetic_obstacle and apart:
        start = f"From step {apart[0]:,} on, more" if apart[0] else "More"
        return (
            f"The kinetic limit is out of reach, because {setup.kinetic_obstacle}. "
            f"{start} agents alone do not approach the {name} limit."
        )
    own = "kinetic" if apart else default_limits(setup)[0]
    if kind == own or (kind == "mean_field" and own == "sewa"):  # a shock that moves no share
        return ""
    return (
        f"More agents approach the {LIMIT_NAMES[own]} limit, not the {name} one. "
        f'To compare with that, use --limit {own} or compare(run, "{own}").'
    )


def cautions(table: pd.DataFrame, setup_of: Callable[[int], Setup]) -> list[str]:
    """The cautions for a table of one cell or many, each once, with how many cells it is for."""
    cells = (table if "cell" in table else table.assign(cell=0)).drop_duplicates("cell")
    doubtful = cells[~cells["limit_approached"] & (cells["prediction"] != "own_rule")]
    texts = [caution(setup_of(row.cell), row.limit) for row in doubtful.itertuples()]
    counts = pd.Series(texts, dtype=object).value_counts().drop("", errors="ignore")
    return [
        text if count == len(cells) else f"For {count:,} of the {len(cells):,} cells: {text}"
        for text, count in counts.items()
    ]
