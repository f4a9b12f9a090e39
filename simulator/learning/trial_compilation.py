"""Compiling a rule's methods one by one, so that a mistake gets a short message at once.

Within a kernel, Numba would report the same mistake a minute later, under pages of context.
"""

import functools
import re

from numba import types
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from simulator.compiled.jit import return_type
from simulator.compiled.lanes import LANES, MASK, READ_ONLY_ROWS, ROWS
from simulator.errors import RuleError
from simulator.learning.compiled_self import RuleSelfType
from simulator.learning.rule import MeanOutcome, Outcome
from simulator.learning.rule_sets import RuleSet

# The arguments of each method, and whether it must return a number.
_METHODS = {
    "intensity": ((), True),
    "choose": ((types.boolean[::1], ROWS), False),
    "gain": ((types.NamedTuple((LANES, LANES, MASK, LANES), Outcome),), True),
    "expected_gain": ((types.NamedUniTuple(LANES, 4, MeanOutcome),), True),
    "observe": ((LANES, LANES), False),
    "age": ((), False),
    "next_attraction": ((LANES, LANES), True),
    "update": ((ROWS,), False),
}
_ADVICE = (
    "`self` holds many agents' values at once, which Numba calls Lanes. Use `where` in place of "
    "`if`, and only the operations that docs/adding-a-rule.md lists."
)


@functools.cache
def check_compiles(alone: RuleSet) -> None:
    """Raise RuleError if one of the methods of the set's one rule does not compile."""
    (rule,) = alone.rules
    for name, (arguments, returns_a_number) in _METHODS.items():
        if not rule.overrides(name):
            continue
        attractions = ROWS if name == "update" else READ_ONLY_ROWS
        members = attractions, types.intp, ROWS, ROWS, ROWS, types.none, types.intp
        agents = RuleSelfType(alone._numba_type_, members, name)
        where = f"`{name}` of the rule {rule.name}"
        try:
            returned = return_type(getattr(rule, name), agents, *arguments)
        except (NumbaError, UnsupportedBytecodeError, TypeError) as error:
            raise RuleError(f"{where} does not compile.\n\n{_gist(error)}\n\n{_ADVICE}") from None
        if returns_a_number and not (returned == LANES or isinstance(returned, types.Number)):
            raise RuleError(f"{where} must return a number, not {returned}")


def _gist(error: Exception) -> str:
    """Numba's first statement of the cause, and the place in the rule's file."""
    paragraphs = [each.strip() for each in re.split(r"\n\s*\n", str(error))]
    cause = [paragraphs[0].partition("\n")[2] or paragraphs[0]]
    cause += [each for each in paragraphs[1:2] if each.startswith(">>>")]
    place = [each for each in paragraphs if each.startswith("File ")][-1:]
    return re.sub(r"of type Agents\(.*", "of the rule", "\n".join([*cause, *place]))
