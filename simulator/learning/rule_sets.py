"""Passing rules to kernels. A rule's author needs none of this.

A kernel takes a `RuleSet`, whose Numba type names its rules. So a kernel is compiled for those
rules, and each call of a method goes straight to their code.
"""

import functools
from collections.abc import Callable
from typing import Any

from numba import extending, types
from numba.extending import models, register_model

from simulator.compiled.jit import formula, overload
from simulator.compiled.lanes import intrinsic
from simulator.learning.rule import Rule


class RuleSet:
    """Some rules, as a kernel's argument. A cohort gives its rule by its position here."""

    def __init__(self, rules: tuple[type[Rule], ...]) -> None:
        self.rules, self._numba_type_ = rules, RuleSetType(rules)

    def position(self, rule: type[Rule]) -> int:
        """Where the rule stands in the set."""
        return self.rules.index(rule)

    def __reduce__(self) -> tuple[Any, ...]:
        return rule_set, self.rules


_cached_rule_set: Any = functools.cache(RuleSet)


def rule_set(*rules: type[Rule]) -> RuleSet:
    """The set of these rules, in this order."""
    return _cached_rule_set(rules)


class RuleSetType(types.Dummy):
    """Its name holds a hash of each rule's file, so the compile cache notices an edit to one."""

    def __init__(self, rules: tuple[type[Rule], ...]) -> None:
        self.rules = rules
        names = (f"{rule.name}_{rule.source_hash}" for rule in rules)
        super().__init__(f"Rules({','.join(names)})")


register_model(RuleSetType)(models.OpaqueModel)


@extending.unbox(RuleSetType)
def _unbox(kind: Any, value: Any, unboxing: Any) -> Any:
    return extending.NativeValue(unboxing.context.get_dummy_value())


@intrinsic
def _split(context: Any, rules: Any) -> Any:
    """The first rule, and the others."""
    parts = types.Tuple([RuleSetType(rules.rules[:1]), RuleSetType(rules.rules[1:])])
    return parts(rules), lambda context, *_: context.get_constant_null(parts)


def for_each_rule(function: Callable[..., None]) -> Callable[..., None]:
    """Turn `function(rule, *rest)` into a formula of `(rules, position, *rest)`."""
    function = formula(function)

    def dispatch(rules: RuleSet, position: int, *rest: Any) -> None:
        raise NotImplementedError("only kernels can call this")

    def only(rules: Any, position: int, *rest: Any) -> None:
        function(rules, *rest)

    def first_or_later(rules: Any, position: int, *rest: Any) -> None:
        first, others = _split(rules)
        if position == 0:
            function(first, *rest)
        else:
            dispatch(others, position - 1, *rest)

    def choose(rules: Any, position: Any, *rest: Any) -> Any:
        return only if len(rules.rules) == 1 else first_or_later

    overload(dispatch, choose)
    return dispatch


def if_separable(function: Callable[..., None]) -> Callable[..., bool]:
    """Make `function(rule, *rest)` a formula that runs only if `Rule.is_separable`, and says so."""
    function = formula(function)

    def attempt(rule: Any, *rest: Any) -> bool:
        return False

    def succeed(rule: Any, *rest: Any) -> bool:
        function(rule, *rest)
        return True

    def choose(rule: Any, *rest: Any) -> Any:
        return succeed if rule.rules[0].is_separable() else attempt

    overload(attempt, choose)
    return attempt


@intrinsic
def count_values(context: Any, rule: Any) -> Any:
    """How many parameters a rule has, and how much state."""
    counts, kind = (len(rule.rules[0].parameters), len(rule.rules[0].state)), types.intp
    pair = types.UniTuple(kind, 2)
    return pair(rule), lambda context, builder, *_: context.get_constant_generic(
        builder, pair, counts
    )
