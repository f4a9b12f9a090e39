"""`Rule`: what every learning rule declares and does. docs/adding-a-rule.md is the guide.

The scenario format, the tables, the engines, the limits and the likelihood all work from a rule's
class, and know no rule by name.
"""

import hashlib
import inspect
import keyword
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from simulator.compiled.cache import stamp
from simulator.compiled.lanes import Mask, Real, Row
from simulator.learning.choice import logit
from simulator.learning.parameters import Declared, Given, Parameter, State, Weight

COMPILED_METHODS = (
    *("intensity", "choose"),
    *("gain", "expected_gain", "observe", "age", "next_attraction", "update"),
)


class Outcome(NamedTuple):
    """What an agent sees of one strategy after a round."""

    payoff: Real  # what the strategy paid, or would have paid
    cost: Real  # the endowment less `payoff`
    chosen: Mask  # whether the agent played it
    received: Real  # the payoff of the strategy that it did play


class MeanOutcome(NamedTuple):
    """The means of one strategy's `Outcome` over infinitely many rounds."""

    payoff: Real
    cost: Real
    probability: Real  # of choosing it
    payoff_if_chosen: Real


class Rule:
    """A learning rule. A subclass in a file of `rules/` is found by itself.

    A step goes: `choose`; after each round, `gain` for each strategy and then `observe`; at the
    end, `age` and `update`. Numba compiles these, with `self` as one agent or as many side by side.
    """

    name: ClassVar[str]
    """What a scenario gives as `rule`."""
    supports: ClassVar[tuple[Literal["limits", "counts", "likelihood"], ...]] = ()
    """What works besides the `arrays` and `mesa` engines. `support.py` checks these claims."""
    learns_alike_at: ClassVar[Mapping[str, float] | None] = None
    """The parameter values, if any, at which an agent's own choice does not affect its gains."""
    is_released: ClassVar[bool] = False
    """Until it is, a run folder remembers the rule's file, and is not reused after an edit."""

    # Collected from the class's attributes, in their order.
    parameters: ClassVar[dict[str, Parameter]]
    state: ClassVar[dict[str, State]]
    weights: ClassVar[dict[str, Weight]]
    attributes: ClassVar[list[str]]  # the parameters and the state, as Python spells them
    source_hash: ClassVar[str]  # of its file as it was imported, and of what that imports from here

    attractions: Row  # one for each strategy
    size: int  # the number of strategies
    lambda_: Any

    def __init_subclass__(cls) -> None:
        cls.is_released = vars(cls).get("is_released", False)  # a variant of EWA is not EWA
        source = Path(inspect.getfile(cls)).read_bytes() + stamp(cls.__module__).encode()
        cls.source_hash = hashlib.sha256(source).hexdigest()[:12]
        attributes = {key: value for base in cls.__mro__[::-1] for key, value in vars(base).items()}

        def declared(kind: type[Declared]) -> dict[str, Any]:
            found = ((key, value) for key, value in attributes.items() if isinstance(value, kind))
            return {key.removesuffix("_"): value for key, value in found}

        cls.parameters, cls.state, cls.weights = map(declared, (Parameter, State, Weight))
        cls.attributes = [attribute(name) for name in (*cls.parameters, *cls.state)]

    def __init__(self, parameters: Mapping[str, Real]) -> None:
        """Agents with these parameters at step 0, for the methods that run in Python."""
        known = {**parameters, **self.first_state(parameters)}
        vars(self).update({attribute(name): values for name, values in known.items()})

    # Choosing.

    def intensity(self) -> Real:
        """What multiplies the attractions in the logit."""
        return self.lambda_

    def choose(self, is_open: Any, probabilities: Row) -> None:
        """Fill in the step's probabilities, with 0 for each strategy that is not open."""
        logit(self.attractions, self.intensity(), is_open, probabilities)

    # Learning.

    def gain(self, outcome: Outcome) -> Real:
        """What the agent notes of one strategy after a round."""
        raise NotImplementedError

    def expected_gain(self, mean: MeanOutcome) -> Real:
        """The mean of `gain`. Only a rule that supports limits needs it."""
        raise NotImplementedError

    def observe(self, choice: Real, received: Real) -> None:
        """Change the state after a round, given the strategy's position and its payoff."""

    def age(self) -> None:
        """Change the state that depends on time alone, and set the weights.

        Agents that agree in all that this reads share one copy of that state, which is quicker.
        """

    def next_attraction(self, attraction: Real, gain: Real) -> Real:
        """A strategy's attraction after the step, given its mean gain over the step's rounds."""
        raise NotImplementedError

    def update(self, gains: Row) -> None:
        """Change the attractions. A rule that needs all the gains at once overrides this."""
        for j in range(self.size):
            self.attractions[j] = self.next_attraction(self.attractions[j], gains[j])

    # Before the run, in plain Python.

    def first_attractions(self, stated: list[Real], is_split: bool) -> list[Real]:
        """From the stated attractions or, if `is_split`, the logarithms of the stated shares."""
        return [value / self.intensity() for value in stated] if is_split else stated

    @classmethod
    def check(cls, given: Mapping[str, Given], has_endowment: bool) -> None:
        """Raise BadParameter if the parameters, each within its range, do not go together."""

    def check_costs(self, highest_cost: float) -> None:
        """Raise BadParameter if agents with the greatest parameters cannot bear this cost."""

    # What follows from the above.

    @classmethod
    def overrides(cls, method: str) -> bool:
        """Whether the rule has its own version of one of these methods."""
        return getattr(cls, method) is not getattr(Rule, method)

    @classmethod
    def value_names(cls) -> tuple[str, ...]:
        """The parameters, the state and the weights, in the order in which kernels keep them."""
        return (*cls.parameters, *cls.state, *cls.weights)

    @classmethod
    def named_by(cls, method: str) -> set[str]:
        """The values, and `attractions`, that a method names. Compiled, it can reach no others."""
        names = getattr(cls, method).__code__.co_names
        return {name for name in (*cls.value_names(), "attractions") if attribute(name) in names}

    @classmethod
    def start_parameters(cls) -> list[str]:
        """The parameters whose only use is to give some state its start."""
        starts = {state.start for state in cls.state.values()}
        used = set[str]().union(*map(cls.named_by, COMPILED_METHODS))
        return [name for name in cls.parameters if name in starts and name not in used]

    @classmethod
    def can_share_ageing(cls) -> bool:
        """Whether one agent may `age` for many, before the others have noted the round."""
        aged = cls.named_by("age") & cls.state.keys()
        return aged.isdisjoint(cls.named_by("gain") | cls.named_by("observe"))

    @classmethod
    def is_separable(cls) -> bool:
        """Whether a strategy can be updated as soon as its own gain is known, which is quicker."""
        changing = cls.named_by("gain") - cls.parameters.keys()
        return not (changing or cls.overrides("observe") or cls.overrides("update"))

    @classmethod
    def scenario_keys(cls) -> dict[str, str]:
        """Each key that a scenario may use, with the name of the parameter that it states."""
        return {
            key: name for name, each in cls.parameters.items() for key in (name, *each.spellings)
        }

    @classmethod
    def first_state(cls, parameters: Mapping[str, Real]) -> dict[str, Real]:
        """The state at step 0 of agents with these parameters."""
        starts = {name: each.start for name, each in cls.state.items()}
        return {
            name: parameters[start] if isinstance(start, str) else float(start)
            for name, start in starts.items()
        }


def attribute(name: str) -> str:
    """A parameter's name as a Python attribute: lambda_ for lambda."""
    return f"{name}_" if keyword.iskeyword(name) else name
