"""Whether a run is compared with the limit that more agents approach, and if not, what to say."""

from collections.abc import Callable

import pandas as pd

from simulator.model.setup import Setup
from simulator.theory.limits import default_limits, is_approached

LIMIT_NAMES = {
    "sewa": "sEWA",
    "mean_field": "mean-field",
    "adiabatic": "adiabatic",
    "kinetic": "kinetic",
}
UNLIKE_SESSIONS = (
    "Replicates take unlike parts of the file of agents, but the limit is that of the whole file. "
    "So the gap includes who plays. Shuffle the rows, or run each kind of session by itself."
)


def follows_own_rule(rows: pd.DataFrame) -> bool:
    """Whether the agents of a cell's rows learn by a rule that no limit follows."""
    return bool((rows["prediction"] == "own_rule").any())


def caution(setup: Setup, kind: str) -> str:
    """What to know before reading a gap from this limit as an effect of N, or "" if nothing."""
    if is_approached(setup, kind) or not setup.has_own_limits:
        return ""
    name = LIMIT_NAMES[kind]
    apart = [s.first_step for s in setup.stretches if s.learns_from_own_choice or s.shocks_matter]
    if setup.kinetic_obstacle and apart:
        start = f"From step {apart[0]:,} on, more" if apart[0] else "More"
        return (
            f"The kinetic limit is out of reach, because {setup.kinetic_obstacle}. "
            f"{start} agents alone do not approach the {name} limit."
        )
    own = "kinetic" if apart else default_limits(setup)[0]
    return (
        f"More agents approach the {LIMIT_NAMES[own]} limit, not the {name} one. "
        f'To compare with that, use --limit {own} or compare(run, "{own}").'
    )


def cautions(table: pd.DataFrame, setup_of: Callable[[int], Setup]) -> list[str]:
    """The cautions for a table of one cell or many, each once, with how many cells it is for."""
    cells = (table if "cell" in table else table.assign(cell=0)).drop_duplicates("cell")
    doubtful = cells[~cells["limit_approached"] & (cells["prediction"] != "own_rule")]
    texts = [caution(setup_of(cell), kind) for cell, kind in doubtful[["cell", "limit"]].to_numpy()]
    if setup_of(cells["cell"].iloc[0]).listed or (cells["prediction"] == "sessions").any():
        texts += [UNLIKE_SESSIONS for cell in cells["cell"] if setup_of(cell).has_unlike_sessions]
    counts = pd.Series(texts, dtype=object).value_counts().drop("", errors="ignore")
    return [
        text if count == len(cells) else f"For {count:,} of the {len(cells):,} cells: {text}"
        for text, count in counts.items()
    ]
