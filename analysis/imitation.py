"""Does a rule of your own, imitation, calm a game in which sEWA agents cycle?"""

import numpy as np
from _study import save, study_parser
from numpy.typing import NDArray

import simulator
from simulator.views.style import finish, house_style, new_figure


class Imitator(simulator.EWAAgent):
    """Keeps its route, but copies a random agent with a probability equal to what that one saved.

    This is Schlag's (1998) proportional imitation, for costs between 0 and 1.
    """

    def choose(self) -> int:
        if self.choice is None or self.cost is None:
            return super().choose()
        other = self.model.learners[int(self.draw(0) * len(self.model.learners))]
        return other.choice if self.draw(1) < self.cost - other.cost else self.choice

    def learn(self, choices: NDArray[np.int64], costs: NDArray[np.float64]) -> None:
        """It has no use for attractions."""


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    size = {
        "population.agents": 100 if options.quick else 2000,
        "run.steps": 40,
        "run.replicates": 1,
    }
    figure, (ax,) = new_figure(panel=(6, 3.6))
    for label, rule in (("sEWA agents", None), ("imitators", Imitator)):
        trace = simulator.run("two-cycle", overrides=size, agent_class=rule).trace
        ax.plot(trace["step"][::2], trace["share"][::2], "o-", ms=3, lw=0.8, label=label)
    finish(ax, "Imitators settle at the equilibrium, 0.35", "Step", "Share on route 1")
    save(figure, "imitation", options)


if __name__ == "__main__":
    main()
