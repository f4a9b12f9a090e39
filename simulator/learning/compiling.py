"""What lets kernels call a rule's methods. A rule's author needs none of this.

A kernel takes a `RuleSet`, whose Numba type names its rules, so each call goes straight to their
code. Within the kernel, `agents_of` makes the `self` of those methods: pointers to where the
engine keeps the values of one agent, or of WIDTH agents in lanes.
"""

import functools
import hashlib
import inspect
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from numba import extending, types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import models, register_model

from simulator.compiled.cache import stamp
from simulator.compiled.jit import formula, overload, overload_method
from simulator.compiled.lanes import intrinsic
from simulator.errors import RuleError
from simulator.learning.rule import Rule

Agents: TypeAlias = Any  # what `agents_of` returns


class RuleSet:
    """Some rules, as a kernel's argument. A cohort gives its rule by its position here."""

    def __init__(self, rules: tuple[type[Rule], ...]) -> None:
        self.rules, self._numba_type_ = rules, _RuleSetType(rules)

    def position(self, rule: type[Rule]) -> int:
        """Where the rule stands in the set."""
        return self.rules.index(rule)

    def __reduce__(self) -> tuple[Any, ...]:
        return rule_set, self.rules


_cached_rule_set: Any = functools.cache(RuleSet)


def rule_set(*rules: type[Rule]) -> RuleSet:
    """The set of these rules, in this order."""
    return _cached_rule_set(rules)


class _RuleSetType(types.Dummy):
    """Its name holds a hash of each rule's file, so the compile cache notices an edit to one."""

    def __init__(self, rules: tuple[type[Rule], ...]) -> None:
        self.rules = rules
        names = (f"{rule.name}_{source_hash(rule)}" for rule in rules)
        super().__init__(f"Rules({','.join(names)})")


def source_hash(rule: type[Rule]) -> str:
    """A hash of the rule's file, and of the modules of this package that it imports."""
    return _module_hash(rule.__module__, inspect.getfile(rule))


@functools.cache
def _module_hash(module: str, file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes() + stamp(module).encode()).hexdigest()[:12]


register_model(_RuleSetType)(models.OpaqueModel)


@extending.unbox(_RuleSetType)
def _unbox(kind: Any, value: Any, unboxing: Any) -> Any:
    return extending.NativeValue(unboxing.context.get_dummy_value())


@intrinsic
def _split(context: Any, rules: Any) -> Any:
    """The first rule, and the others."""
    parts = types.Tuple([_RuleSetType(rules.rules[:1]), _RuleSetType(rules.rules[1:])])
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


_MEMBERS = ("attractions", "size", "parameters", "state", "weights", "places", "block")


_METHODS = (
    *("intensity", "choose"),
    *("gain", "expected_gain", "observe", "age", "next_attraction", "update"),
)


class _AgentsType(types.Type):
    """A rule's `self` within one `method`, or in a kernel if that is "".

    Agents may share values, and engines differ in when they work them out. So each method reaches
    only what is the same on every engine, and anything else fails to compile.
    """

    def __init__(self, rules: _RuleSetType, members: tuple[Any, ...], method: str) -> None:
        self.rules, self.members, self.method = rules, members, method
        (self.rule,) = rules.rules
        super().__init__(f"Agents({rules}, {members}, {method})")

    @property
    def readable(self) -> set[str]:
        rule, method = self.rule, self.method
        if method == "age":
            return {*rule.ageing_names()}
        if method == "gain" and rule.is_separable():
            return {*rule.parameters, "size"}
        names = {*rule.parameters, *rule.state, "size"}
        if method != "next_attraction":
            names.add("attractions")
        return names | {*rule.weights} if method in ("next_attraction", "update") else names

    @property
    def writable(self) -> set[str]:
        rule, aged = self.rule, {*self.rule.ageing_names()}
        if self.method == "age":
            return aged - {*rule.parameters}
        return {*rule.state} - aged if self.method in ("observe", "update") else set()


@register_model(_AgentsType)
class _AgentsModel(models.StructModel):
    def __init__(self, manager: Any, kind: _AgentsType) -> None:
        super().__init__(manager, kind, list(zip(_MEMBERS, kind.members, strict=True)))


@intrinsic
def agents_of(
    context: Any,
    rule: Any,
    attractions: Any,
    size: Any,
    parameters: Any,
    state: Any,
    weights: Any,
    places: Any,
    block: Any,
) -> Any:
    """The `self` of a rule's methods. `parameters`, `state` and `weights` are views or rows.

    The k-th of the rule's `value_names` lies at `places[2k] + block·places[2k + 1]` of its one of
    the first two. A weight lies at k, and so does every value if `places` is None.
    """
    members = attractions, types.intp, parameters, state, weights, places, types.intp
    kind = _AgentsType(rule, members, "")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        agents = cgutils.create_struct_proxy(kind)(context, builder)
        for member, value in zip(_MEMBERS, arguments[1:], strict=True):
            setattr(agents, member, value)
        return agents._getvalue()

    return kind(rule, *members), build


@formula
def agents_with(rule: Any, attractions: Any, size: int, values: Any) -> Agents:
    """`agents_of`, where all the rule's values lie in order in one view or run of rows."""
    return agents_of(rule, attractions, size, values, values, values, None, 0)


@intrinsic
def count_values(context: Any, rule: Any) -> Any:
    """How many parameters a rule has, and how much state."""
    counts, kind = (len(rule.rules[0].parameters), len(rule.rules[0].state)), types.intp
    pair = types.UniTuple(kind, 2)
    return pair(rule), lambda context, builder, *_: context.get_constant_generic(
        builder, pair, counts
    )


def _compile_method(name: str) -> None:
    """Let kernels call the method, which then sees its own `_AgentsType`."""

    @intrinsic
    def entering(context: Any, agents: Any) -> Any:
        kind = _AgentsType(agents.rules, agents.members, name)
        return kind(agents), lambda context, builder, signature, arguments: arguments[0]

    @functools.wraps(getattr(Rule, name))  # Numba takes the signature from here
    def choose(agents: _AgentsType, *arguments: Any) -> Any:
        method = _as_formula(getattr(agents.rule, name))
        return (
            lambda agents: method(entering(agents)),
            lambda agents, first: method(entering(agents), first),
            lambda agents, first, second: method(entering(agents), first, second),
        )[len(arguments)]

    overload_method(_AgentsType, name, choose)


_as_formula = functools.cache(formula)
for _method in _METHODS:
    _compile_method(_method)


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = _AgentsType

    def generic_resolve(self, agents: _AgentsType, name: str) -> Any:  # type: ignore[override]
        name = name.removesuffix("_")
        if name not in (*agents.rule.value_names(), "attractions", "size"):
            return None
        if name not in agents.readable:
            raise RuleError(f"`{agents.method}` of the rule {agents.rule.name} cannot use `{name}`")
        if name in _MEMBERS:
            return agents.members[_MEMBERS.index(name)]
        row = agents.members[_MEMBERS.index("parameters")]
        return _item_signature(self.context, operator.getitem, row).return_type


def _item_signature(typing: Any, operation: Any, row: Any, *value: Any) -> Any:
    function = typing.resolve_value_type(operation)
    return typing.resolve_function_type(function, (row, types.intp, *value), {})


def _access(context: Any, builder: Any, kind: Any, value: Any, name: str, *written: Any) -> Any:
    """Read one of the rule's values or, given a type and a value as `written`, write it."""
    rule, agents = kind.rule, cgutils.create_struct_proxy(kind)(context, builder, value)
    home = next(each for each in ("parameters", "state", "weights") if name in getattr(rule, each))
    position = rule.value_names().index(name)
    index = context.get_constant(types.intp, position)
    if home != "weights" and kind.members[_MEMBERS.index("places")] != types.none:
        first, stride = (
            builder.load(cgutils.gep(builder, agents.places, 2 * position + part))
            for part in (0, 1)
        )
        index = builder.add(first, builder.mul(agents.block, stride))
    operation, row = operator.setitem if written else operator.getitem, kind.members[2]
    signature = _item_signature(context.typing_context, operation, row, *written[:1])
    arguments = getattr(agents, home), index, *written[1:]
    return context.get_function(operation, signature)(builder, arguments)


@imputils.lower_getattr_generic(_AgentsType)
def _read(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    if name in _MEMBERS:
        return getattr(cgutils.create_struct_proxy(kind)(context, builder, value), name)
    return _access(context, builder, kind, value, name.removesuffix("_"))


@imputils.lower_setattr_generic(_AgentsType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> Any:
    kind, written = signature.args
    if name not in kind.writable:
        raise RuleError(f"`{kind.method}` of the rule {kind.rule.name} cannot set `{name}`")
    return _access(context, builder, kind, arguments[0], name, written, arguments[1])
