"""The `self` of a rule's methods in compiled code. A rule's author needs none of this.

It is a handful of pointers, to wherever an engine keeps the values of one agent, or of WIDTH agents
in lanes. Reading `self.eta` compiles to a load from there.
"""

import functools
import operator
from typing import Any, TypeAlias

from numba import types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import models, register_model

from simulator.compiled.jit import formula, overload_method
from simulator.compiled.lanes import intrinsic
from simulator.errors import RuleError
from simulator.learning.rule import COMPILED_METHODS, Rule
from simulator.learning.rule_sets import RuleSetType

RuleSelf: TypeAlias = Any  # what `agents_of` returns
# The calls of one method by another. Any further one would reach round what the caller may read.
_CALLS = {("choose", "intensity"), ("update", "next_attraction"), ("expected_gain", "gain")}
_MEMBERS = ("attractions", "size", "parameters", "state", "weights", "places", "block")


class RuleSelfType(types.Type):
    """A rule's `self` within one `method`, or in a kernel if that is "".

    Agents may share values, and engines differ in when they work them out. So each method reaches
    only what is the same on every engine, and anything else fails to compile.
    """

    def __init__(self, rules: RuleSetType, members: tuple[Any, ...], method: str) -> None:
        self.rules, self.members, self.method = rules, members, method
        (self.rule,) = rules.rules
        super().__init__(f"Agents({rules}, {members}, {method})")

    @property
    def readable(self) -> set[str]:
        if not self.method:
            return {"attractions", "size"}
        names = self.rule.named_by(self.method) | {"size"}
        if self.method in ("age", "next_attraction"):
            names.discard("attractions")
        has_weights = self.method in ("age", "next_attraction", "update")
        return names if has_weights else names - self.rule.weights.keys()

    @property
    def writable(self) -> set[str]:
        aged = self.rule.named_by("age")
        if self.method == "age":
            return aged - self.rule.parameters.keys()
        return self.rule.state.keys() - aged if self.method in ("observe", "update") else set()


@register_model(RuleSelfType)
class _RuleSelfModel(models.StructModel):
    def __init__(self, manager: Any, kind: RuleSelfType) -> None:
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
    kind = RuleSelfType(rule, members, "")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        agents = cgutils.create_struct_proxy(kind)(context, builder)
        for member, value in zip(_MEMBERS, arguments[1:], strict=True):
            setattr(agents, member, value)
        return agents._getvalue()

    return kind(rule, *members), build


@formula
def agents_with(rule: Any, attractions: Any, size: int, values: Any) -> RuleSelf:
    """`agents_of`, where all the rule's values lie in order in one view or run of rows."""
    return agents_of(rule, attractions, size, values, values, values, None, 0)


def _compile_method(name: str) -> None:
    """Let kernels call the method, which then sees its own `RuleSelfType`."""

    @intrinsic
    def entering(context: Any, agents: Any) -> Any:
        kind = RuleSelfType(agents.rules, agents.members, name)
        return kind(agents), lambda context, builder, signature, arguments: arguments[0]

    @functools.wraps(getattr(Rule, name))  # Numba takes the signature from here
    def choose(agents: RuleSelfType, *arguments: Any) -> Any:
        if agents.method and (agents.method, name) not in _CALLS:
            caller = f"`{agents.method}` of the rule {agents.rule.name}"
            raise RuleError(f"{caller} cannot call `{name}`. Put what they share in a formula.")
        method = _as_formula(getattr(agents.rule, name))
        return (
            lambda agents: method(entering(agents)),
            lambda agents, first: method(entering(agents), first),
            lambda agents, first, second: method(entering(agents), first, second),
        )[len(arguments)]

    overload_method(RuleSelfType, name, choose)


_as_formula = functools.cache(formula)
for _method in COMPILED_METHODS:
    _compile_method(_method)


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = RuleSelfType

    def generic_resolve(self, agents: RuleSelfType, name: str) -> Any:  # type: ignore[override]
        name = name.removesuffix("_")
        if name not in (*agents.rule.value_names(), "attractions", "size"):
            return None
        if name not in agents.readable:
            raise RuleError(
                f"`{agents.method}` of the rule {agents.rule.name} cannot use `{name}`. (Nor can a "
                "helper use a value that the method itself does not name.)"
            )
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


@imputils.lower_getattr_generic(RuleSelfType)
def _read(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    if name in _MEMBERS:
        return getattr(cgutils.create_struct_proxy(kind)(context, builder, value), name)
    return _access(context, builder, kind, value, name.removesuffix("_"))


@imputils.lower_setattr_generic(RuleSelfType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> Any:
    kind, written = signature.args
    if name not in kind.writable:
        raise RuleError(f"`{kind.method}` of the rule {kind.rule.name} cannot set `{name}`")
    return _access(context, builder, kind, arguments[0], name, written, arguments[1])
