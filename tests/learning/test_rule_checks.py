"""A rule that is declared wrongly, or claims what it cannot do, is refused with the reason."""

from typing import ClassVar

import numpy as np
import pytest

from simulator.compiled.elementary import minimum
from simulator.compiled.jit import formula
from simulator.compiled.lanes import where
from simulator.errors import RuleError
from simulator.learning.declarations import check_declarations
from simulator.learning.draws import parameter_draws
from simulator.learning.parameters import INTENSITY, MEMORY, Parameter, State, Weight
from simulator.learning.rule import Rule
from simulator.learning.rule_sets import rule_set
from simulator.learning.rules import RULES
from simulator.learning.support import check_claim, check_methods
from simulator.learning.trial_compilation import check_compiles


class Sums(Rule):
    """Attractions are discounted sums of payoffs. It can do everything."""

    name = "sums"
    learns_alike_at: ClassVar = {}
    lambda_ = INTENSITY
    eta = MEMORY

    def gain(self, outcome):
        return outcome.payoff

    def expected_gain(self, mean):
        return mean.payoff

    def update(self, gains):
        for j in range(self.size):
            self.attractions[j] = self.eta * self.attractions[j] + gains[j]


def like_sums(name, **changes):
    return type("Changed", (Sums,), {"name": name, "__module__": __name__, **changes})


def squaring(self, gains):
    for j in range(self.size):
        self.attractions[j] = self.attractions[j] * self.attractions[j] + gains[j]


def counting(self):
    self.time += 1.0


def evenly(self, is_open, probabilities):
    for j in range(self.size):
        probabilities[j] = is_open[j] / is_open.sum()


def even_if_closed(self, is_open, probabilities):
    for j in range(self.size):
        probabilities[j] = 1.0 / self.size


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_the_shipped_rules_can_do_what_they_claim(rule):
    check_methods(rule_set(rule))
    for feature in rule.supports:
        check_claim(rule_set(rule), feature)


FALSE_CLAIMS = {
    "uses `outcome.cost`": ("likelihood", {"gain": lambda self, outcome: -outcome.cost}),
    "initial attractions": ("likelihood", {"first_attractions": lambda *_: [0.0] * 3}),
    "depends on play": ("limits", {"mood": State("Mood")}),
    "no method `expected_gain`": ("limits", {"expected_gain": Rule.expected_gain}),
    "does not choose by the logit": ("limits", {"choose": evenly}),
    "intensity changes": (
        "limits",
        {"time": State("Time"), "age": counting, "intensity": lambda self: self.time},
    ),
    "no `learns_alike_at`": ("counts", {"learns_alike_at": None}),
    "not the mean of `gain`": ("limits", {"gain": lambda self, outcome: abs(outcome.payoff)}),
    "must be linear": ("counts", {"gain": lambda self, outcome: minimum(outcome.payoff, 50.0)}),
    "attractions' level": ("limits", {"update": squaring}),
    "own choice even at": (
        "counts",
        {
            "gain": lambda self, outcome: where(outcome.chosen, outcome.payoff, 0.0),
            "expected_gain": lambda self, mean: mean.probability * mean.payoff_if_chosen,
        },
    ),
}


@pytest.mark.parametrize("reason", FALSE_CLAIMS)
def test_a_false_claim_is_refused(reason):
    feature, changes = FALSE_CLAIMS[reason]
    rule = like_sums(f"claim{list(FALSE_CLAIMS).index(reason)}", **changes)
    with pytest.raises(RuleError, match=f"cannot support '{feature}', since .*{reason}"):
        check_claim(rule_set(rule), feature)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"name": "My rule"}, "lower-case"),
        ({"name": "ewa"}, "same name"),
        ({"update": Rule.update}, "`next_attraction` or `update`"),
        ({"lambda_": None}, "INTENSITY"),
        ({"eta": Parameter("Memory", default=1.0, high=1)}, "declare it as MEMORY"),
        ({"delta": Parameter("Attention", default=0.5, high=1)}, "another default"),
        ({"cost": State("Last cost")}, "`cost` is taken"),
        ({"payoff_so_far": State("Total")}, "is taken"),
        ({"kappa": State("Something")}, "state in new and a parameter in ewa"),
        ({"speed": Parameter("Speed", default=2.0, high=1)}, "outside its range"),
        ({"mood": State("Mood", start="first_mood")}, "not one of its parameters"),
        ({"scale": Weight("Scale")}, "does not set the weight"),
        ({"supports": ("limit",)}, "not 'limit'"),
    ],
)
def test_a_faulty_declaration_is_refused(changes, reason):
    check_declarations([*RULES.values(), like_sums("new")])
    with pytest.raises(RuleError, match=reason):
        check_declarations([*RULES.values(), like_sums(**{"name": "new", **changes})])


@formula
def _secretly_eta(agent):
    return agent.eta


def ageing_by_eta(self):
    self.time += _secretly_eta(self)


def resetting(self, choice, received):
    self.time = 0.0


def scaling(self):
    self.scale = 2.0


def scaled(self, outcome):
    return self.scale * outcome.payoff


def noting(self, outcome):
    self.time = outcome.payoff
    return outcome.payoff


def meddling(self, choice, received):
    self.attractions[0] = received


def forgetting(self, choice, received):
    self.eta = 0.0


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("hidden", {"age": ageing_by_eta}, "`age` of the rule hidden cannot use `eta`"),
        ("resets", {"age": counting, "observe": resetting}, "`observe` .* cannot set `time`"),
        ("forgets", {"observe": forgetting}, "cannot set `eta`"),
        ("early", {"age": scaling, "scale": Weight("Scale"), "gain": scaled}, "cannot use `scale`"),
        ("meddles", {"observe": meddling}, "ReadOnlyRows"),
        ("calls", {"gain": lambda self, outcome: self.intensity()}, "cannot call `intensity`"),
        ("choosy", {"gain": noting}, "`gain` .* cannot set `time`"),
    ],
)
def test_a_method_cannot_reach_what_would_differ_between_engines(name, changes, reason):
    with pytest.raises(RuleError, match=reason):
        check_compiles(rule_set(like_sums(name, time=State("Time"), **changes)))


def test_a_closed_strategy_cannot_be_chosen():
    with pytest.raises(RuleError, match="be 0 for closed strategies"):
        check_methods(rule_set(like_sums("careless", choose=even_if_closed)))


def with_an_if(self, outcome):
    if outcome.chosen:
        return outcome.payoff
    return 0.0


def with_a_power(self, outcome):
    return outcome.payoff**2


def with_a_slip(self, outcome):
    return self.etta * outcome.payoff


def with_no_result(self, outcome):
    outcome.payoff * 2.0


@pytest.mark.parametrize(
    ("gain", "shown"),
    [
        (with_an_if, "if outcome.chosen:"),
        (with_a_power, "outcome.payoff**2"),
        (with_a_slip, "Unknown attribute 'etta'"),
        (with_no_result, "must return a number"),
        (lambda self: 1.0, "does not compile"),
    ],
)
def test_a_mistake_in_a_method_gets_a_short_message(gain, shown):
    with pytest.raises(RuleError, match="`gain` of the rule") as refusal:
        check_compiles(rule_set(like_sums(f"mistake{id(gain)}", gain=gain)))
    assert shown in str(refusal.value)
    assert len(str(refusal.value)) < 800


def test_a_parameter_that_starts_some_state_may_have_other_uses():
    first = Parameter("The first mood.", default=0.0)
    rule = like_sums("moody", first=first, mood=State("", "first"), patience=State("", "eta"))
    assert rule.start_parameters() == ["first"]


def test_each_parameter_has_draws_of_its_own():
    names = ["lambda", "eta", "delta", "kappa", "initial_experience", "speed", "patience"]
    draws = np.array([parameter_draws(1, name, range(2), range(5000)).ravel() for name in names])
    # Each of the 21 correlations has a standard error of 0.01, so this fails once in 10⁵ seeds.
    assert np.abs(np.corrcoef(draws) - np.eye(len(names))).max() < 0.05
