"""The scenario format. Each docstring here is what an editor shows for that key."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from simulator.engine import DEFAULT_ENGINE, ENGINES
from simulator.games.game import MAX_PATHS, MAX_POWER
from simulator.learning.rule import attribute
from simulator.learning.rules import LEARNING_KEYS, RULES, parameter_of
from simulator.model.distributions import Distribution, Listed
from simulator.model.setup import LIMITS, MAX_AGENTS
from simulator.readers.numbers import LARGEST
from simulator.scenario.fields import (
    BY_STRATEGY,
    NAME,
    NAMES,
    TABLE,
    number,
    parameter,
    word,
    word_or,
)

DEFAULT_PATHS = 3

Name = Annotated[str, NAME]
Names = Annotated[list[str], NAMES]
Number = Annotated[float, number()]
ByStrategy = Annotated[float | list[float] | dict[str, float], BY_STRATEGY]
Agents = Annotated[int, number(1, MAX_AGENTS, whole=True)]
limit_kind = word(*LIMITS).read


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Bpr(Section):
    """free_flow_time·(1 + b·(load/capacity)^power). A link keeps what it does not restate."""

    free_flow_time: Annotated[float, number(0)] | None = None
    capacity: Annotated[float, number(1e-30)] | None = None
    b: Annotated[float, number(0)] | None = None
    """0.15 unless given."""
    power: Annotated[float, number(0, MAX_POWER)] | None = None
    """4 unless given."""


class Shock(Section):
    """An extra cost, drawn for each round after the choices."""

    add: Number
    probability: Annotated[float, number(0, 1)]


class ResourceSection(Section):
    polynomial: Annotated[list[Number], Field(min_length=1, max_length=MAX_POWER + 1)] | None = None
    """Coefficients from the constant up: [6, 2] is 6 + 2·load."""
    bpr: Bpr | None = None
    table: Annotated[dict[float, float], TABLE] | None = None
    """load: cost, linear in between. It must span every load that can occur."""
    toll: Number | None = None
    """Paid by each user. It counts as revenue, not as social cost."""
    shock: Shock | None = None
    closed: bool | None = None


class GameSection(Section):
    kind: Annotated[str, word("two_route", "congestion", "network")]
    b: Annotated[float, number(0, 1, strict="low high")] | None = None
    """two_route only: the costs are (1 - b)·load and b·load."""
    demand: Annotated[float | str, word_or("agents", number(1e-30))] | None = None
    """The total load, or `agents` for one unit each. two_route has 1, and a network its trips."""
    endowment: Number | None = None
    """Payoff is endowment - cost. It is 0 unless given, and required where delta < 1."""
    resources: dict[Name, ResourceSection] = {}
    strategies: dict[Name, Names] | None = None
    """name: [resource, ...]. By default each resource is a strategy."""
    net: str | None = None
    """network only: the TNTP file of links, from the scenario file's folder."""
    trips: str | None = None
    """network only: the TNTP file of trips."""
    nodes: str | None = None
    """network only: a TNTP file of coordinates, for maps."""
    paths: Annotated[int, number(1, MAX_PATHS, whole=True)] | None = None
    """network only: the fewest paths for a pair, 3 unless given. Equilibria may need more."""
    toll_factor: Annotated[float, number(0)] | None = None
    """network only: the cost of one unit of the file's tolls."""
    distance_factor: Annotated[float, number(0)] | None = None
    """network only: the cost of one unit of length."""


class _RuleSection(Section):
    rule: Annotated[str, word(*RULES)] | None = None


def _learning_field(key: str) -> tuple[Any, Any]:
    _, declared = parameter_of(key)
    description = declared.spellings.get(key, declared).description
    if key not in declared.spellings and declared.default is not None:
        description += f" It is {declared.default:g} unless given."
    reader = parameter(max(declared.low, -LARGEST), min(declared.high, LARGEST))
    kind = Annotated[float | Distribution | Listed, reader] | None
    return kind, Field(None, alias=key, description=description)


if TYPE_CHECKING:
    LearningSection = _RuleSection
else:  # its keys are those of all the rules
    LearningSection = create_model(
        "LearningSection",
        __base__=_RuleSection,
        __module__=__name__,
        __doc__="Each number may be a distribution over agents, such as {uniform: [0.2, 0.6]}.",
        **{attribute(key): _learning_field(key) for key in LEARNING_KEYS},
    )


class Traits(Section):
    """What a group inherits from the population unless it sets its own."""

    learning: LearningSection = LearningSection.model_validate({})
    foregone: Annotated[str, word("counterfactual", "observed")] | None = None
    """Whether the cost of a strategy not chosen includes the agent's own weight (the default)."""
    initial_split: ByStrategy | None = None
    """The first step's probabilities."""
    initial_attractions: ByStrategy | None = None


class GroupSection(Traits):
    name: Name
    share: Annotated[float | str, word_or("rest", number(0, 1))] | None = None
    """Of all agents. Groups are equal if none gives a share or a count."""
    agents: Agents | None = None
    strategies: Names | None = None
    """The strategies open to this group. All, unless given."""


class PopulationSection(Traits):
    agents: Agents
    batch: Annotated[int, number(1, 10**9, whole=True)] = 1
    """Rounds played between updates."""
    agents_from: str | None = None
    """A table with a row of learning parameters for each agent."""
    groups: Annotated[list[GroupSection], Field(min_length=1, max_length=1000)] = [
        GroupSection(name="all")
    ]


class Event(Section):
    step: Annotated[int, number(0, whole=True)]
    """The event applies before this step's choices."""
    set: Annotated[dict[str, Any], Field(min_length=1)]
    """key.path: value, for costs, tolls, closures, demand and learning parameters."""


class RunSection(Section):
    steps: Annotated[int, number(1, 10**10, whole=True)]
    replicates: Annotated[int, number(1, 10**8, whole=True)] = 1
    seed: Annotated[int, number(0, 2**64 - 1, whole=True)] | None = None
    """Drawn and recorded if missing."""
    burn_in: Annotated[int | str, word_or("half", number(0, whole=True))] = "half"
    """The first step that summaries use. `half` skips half of each stretch between events."""
    engine: Annotated[str, word(*ENGINES)] = DEFAULT_ENGINE.name
    common_random_numbers: bool = True
    """Whether the cells of a sweep share their draws."""
    limits: list[Annotated[str, word(*LIMITS)]] = []
    """Limits to compare every step with, besides the default ones."""


class RecordSection(Section):
    """What is stored. Summaries use every step whatever stands here."""

    trace: bool | None = None
    """The table trace. It is stored unless this is false."""
    totals: bool | None = None
    """The table totals. It follows trace unless given."""
    resources: bool | None = None
    """The table resources. It follows trace unless given."""
    every: Annotated[int, number(1, 10**10, whole=True)] = 1
    """Keep the steps that are multiples of this."""
    last: Annotated[int, number(1, 10**10, whole=True)] | None = None
    """Keep only this many steps at the end."""
    agents: Annotated[int | str, word_or("all", number(0, MAX_AGENTS, whole=True))] = 0
    """How many agents the panel follows."""


class Spec(Section):
    """An ewasim scenario."""

    name: Name
    description: str | None = None
    game: GameSection
    population: PopulationSection
    events: Annotated[list[Event], Field(max_length=1000)] = []
    run: RunSection
    record: RecordSection = RecordSection()
    sweep: dict[str, Any] = {}
    """key.path: a list or {from, to, count, scale}. `cases` holds named sets of overrides."""
