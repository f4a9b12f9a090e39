"""The ways in which a population can be played, and how much each is asked to play."""

from typing import Any, NamedTuple

import pandas as pd

from simulator.compiled.jit import Floats
from simulator.runs.launch import run
from simulator.storage.run import Run


class Trial(NamedTuple):
    """One engine, with the sizes that lead it down one of its code paths.

    `steps` and `replicates` size the statistical runs, and `games` counts the tiny games whose
    outcomes are enumerated. `packed` says that many small replicates share the processor's vectors.
    """

    name: str
    engine: str
    agents: int
    steps: int
    replicates: int
    games: int
    threads: int = 1
    packed: bool = False
    seed: int = 0

    def shortened(self, factor: int) -> "Trial":
        """The trial with this many times less to play."""
        fewer = max(1, self.replicates // factor)
        steps = self.steps * self.replicates // factor // fewer
        return self._replace(steps=steps, replicates=fewer, games=self.games // factor)

    def play(self, scenario: dict[str, Any], steps: int, replicates: int) -> Run:
        """Run a scenario as a user would."""
        settings = {"engine": self.engine, "steps": steps, "replicates": replicates}
        # A population with a panel is never packed, however many replicates it has.
        followed = self.engine == "arrays" and not self.packed
        record = {"agents": int(followed), "resources": False, **scenario.get("record", {})}
        whole = scenario | {"run": settings | {"seed": self.seed}, "record": record}
        return run(whole, threads=self.threads, progress=False)


TRIALS = (
    Trial("arrays", "arrays", agents=3001, steps=50_000, replicates=10, games=200_000),
    Trial("packed", "arrays", agents=250, steps=200, replicates=5120, games=400_000, packed=True),
    Trial("threads", "arrays", agents=40_001, steps=10_000, replicates=1, games=0, threads=2),
    Trial("mesa", "mesa", agents=100, steps=5000, replicates=2, games=4000),
    Trial("counts", "counts", agents=10**9, steps=50_000, replicates=10, games=400_000),
)


def by_step(table: pd.DataFrame, column: str) -> Floats:
    """A column as [replicate, step, row within the step]."""
    shape = table["replicate"].nunique(), table["step"].nunique(), -1
    return table[column].to_numpy(float).reshape(shape)
