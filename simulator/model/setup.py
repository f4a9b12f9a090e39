"""One cell of a scenario, checked and resolved: all that an engine or a limit needs."""

import dataclasses
import functools
import numbers
from typing import TYPE_CHECKING, Any

from simulator.errors import InputError
from simulator.games.game import Game
from simulator.games.game_arrays import GameArrays, build_game_arrays
from simulator.learning.rule import Rule
from simulator.learning.support import supports
from simulator.model.behaviour import Behaviour
from simulator.model.cohorts import Cohort
from simulator.model.distributions import Listed

if TYPE_CHECKING:
    from simulator.model.roads import Roads


MAX_AGENTS = 10**12
MAX_KINETIC_SLOTS = 100
LIMITS = ("sewa", "mean_field", "adiabatic", "kinetic")


@dataclasses.dataclass(frozen=True, eq=False)
class Stretch:
    """A stretch between events. Summaries use its steps from `settled_step` on."""

    first_step: int
    settled_step: int
    stop_step: int
    game: Game
    cohorts: tuple[Cohort, ...]
    behaviours: tuple[Behaviour, ...]  # one for each cohort

    @functools.cached_property
    def game_arrays(self) -> GameArrays:
        """The game and cohorts packed for kernels."""
        return build_game_arrays(self.game, self.cohorts)

    @property
    def learns_from_own_choice(self) -> bool:
        """Whether some agents stay random however many there are, as with δ < 1."""
        return any(each.learns_from_own_choice for each in self.behaviours)

    @property
    def shocks_matter(self) -> bool:
        """Whether a random shock can move shares. EWA agents with δ = 1 ignore one that hits all
        of their strategies alike."""
        game = self.game
        shocked = {index for index, each in enumerate(game.resources) if each.is_random}
        if not shocked:
            return False
        for cohort, behaviour in zip(self.cohorts, self.behaviours, strict=True):
            in_use = (game.strategies[name] for name in cohort.strategies if game.is_open(name))
            hit = {frozenset(shocked.intersection(resources)) for resources in in_use}
            heeds_the_level = behaviour.learns_from_own_choice or not behaviour.is_ewa
            if len(hit) > 1 or (heeds_the_level and any(hit)):
                return True
        return False


@dataclasses.dataclass(frozen=True, eq=False)
class Setup:
    """One cell of a scenario with nothing left to look up: all that a run or a limit needs."""

    name: str
    description: str | None
    cell: int  # its number in the sweep, or 0

    # Who plays what.
    agents: int
    groups: tuple[str, ...]
    cohorts: tuple[Cohort, ...]
    stretches: tuple[Stretch, ...]
    roads: "Roads | None"
    demand_follows_agents: bool  # so that another N would be another game
    has_counted_groups: bool  # so that another N would not fit the groups

    # How it is played.
    batch: int
    steps: int
    replicates: int
    seed: int
    engine: str
    further_limits: tuple[str, ...]  # to compare with, besides the default ones

    # What is stored.
    recorded: tuple[str, ...]  # the tables that have rows for steps
    record_every: int
    record_last: int | None

    @functools.cached_property
    def slots(self) -> list[tuple[Cohort, str]]:
        """Every strategy of every cohort, in the order of the arrays."""
        return [(cohort, name) for cohort in self.cohorts for name in cohort.strategies]

    @functools.cached_property
    def is_sewa(self) -> bool:
        """Whether all agents are sEWA agents throughout."""
        return all(each.is_sewa for stretch in self.stretches for each in stretch.behaviours)

    @functools.cached_property
    def _varying_values(self) -> list[Any]:
        spreads = (each.distributions.values() for s in self.stretches for each in s.behaviours)
        values: list[Any] = [each for spread in spreads for each in spread]
        return values + [v for c in self.cohorts if c.start.is_listed for v in c.start.values]

    @property
    def listed(self) -> list[Listed]:
        """Each parameter and start that a file gives agent by agent."""
        return list(dict.fromkeys(v for v in self._varying_values if isinstance(v, Listed)))

    @property
    def draws_parameters(self) -> bool:
        """Whether replicates differ in their agents."""
        return any(
            not isinstance(each, Listed) or len(each.values) > self.agents
            for each in self._varying_values
        )

    @functools.cached_property
    def has_unlike_sessions(self) -> bool:
        """Whether replicates take parts of a file that differ by more than chance, as if sorted."""
        return any(each.has_unlike_parts(self.agents) for each in self.listed)

    @property
    def keeps_whole_trace(self) -> bool:
        """Whether the trace has every step."""
        return "trace" in self.recorded and self.record_every == 1 and self.record_last is None

    @property
    def has_sewa_limit(self) -> bool:
        """Whether sEWA agents with the same λ and η exist."""
        return all(
            each.has_sewa_agents for stretch in self.stretches for each in stretch.behaviours
        )

    @functools.cached_property
    def rules(self) -> list[type[Rule]]:
        """The learning rules that any of its agents follow."""
        return list(dict.fromkeys(each.rule for each in self.stretches[0].behaviours))

    @property
    def has_own_limits(self) -> bool:
        """Whether the mean-field, adiabatic and kinetic limits can follow all of its rules."""
        return all(supports(rule, "limits") for rule in self.rules)

    @functools.cached_property
    def learns_from_own_choice(self) -> bool:
        """Whether any do in any stretch."""
        return any(stretch.learns_from_own_choice for stretch in self.stretches)

    @property
    def feels_own_weight(self) -> bool:
        """Whether some agents add their own weight to the strategies that they did not choose."""
        return any(cohort.counterfactual for cohort in self.cohorts)

    @property
    def kinetic_obstacle(self) -> str:
        """Why the limit that more agents approach is out of reach, or "" if it is not."""
        if any(stretch.shocks_matter for stretch in self.stretches):
            return "shocks hit all agents at once, so the shares stay random however many there are"
        if self.learns_from_own_choice and (slots := len(self.slots)) > MAX_KINETIC_SLOTS:
            return (
                f"there are {slots:,} strategies in all, and it follows at most {MAX_KINETIC_SLOTS}"
            )
        return ""

    def check_has_own_limits(self, kind: str) -> None:
        """Raise InputError unless this limit can follow all of its rules, and is within reach."""
        for rule in self.rules:
            if not supports(rule, "limits"):
                cause = f"the rule {rule.name} has no {kind} limit"
                raise InputError(cause, "use the sewa limit, which is that of the same λ and η")
        if kind == "kinetic" and (obstacle := self.kinetic_obstacle):
            fix = "use the mean_field limit, which takes long batches as well as many agents"
            raise InputError(f"the kinetic limit is out of reach, because {obstacle}", fix)

    def as_sewa(self) -> "Setup":
        """The same game with sEWA agents of the same λ, η and start."""
        if self.is_sewa:
            return self
        if not self.has_sewa_limit:
            raise InputError(
                "the sewa limit needs epsilon between 0 and 1", "use the mean_field limit"
            )
        stretches = (
            dataclasses.replace(
                stretch, behaviours=tuple(map(Behaviour.as_sewa, stretch.behaviours))
            )
            for stretch in self.stretches
        )
        # The linear rule's attractions are log weights, which sEWA agents would scale by λ.
        cohorts = (
            dataclasses.replace(cohort, start=cohort.start._replace(is_split=True))
            if behaviour.rate_name != "lambda"
            else cohort
            for cohort, behaviour in zip(self.cohorts, self.stretches[0].behaviours, strict=True)
        )
        return dataclasses.replace(self, cohorts=tuple(cohorts), stretches=tuple(stretches))

    def stretch_number(self, stretch: int) -> int:
        """The stretch that a user means, who may count from the end. Raises InputError."""
        count = len(self.stretches)
        if not isinstance(stretch, numbers.Integral) or not -count <= stretch < count:
            raise InputError(f"there is no stretch {stretch!r}", f"use 0 to {count - 1}")
        return stretch % count

    def stretch_at(self, step: int) -> Stretch:
        """The stretch that holds the step; the last one goes on for ever."""
        return next((s for s in self.stretches if step < s.stop_step), self.stretches[-1])
