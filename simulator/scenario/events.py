"""The states that a scenario's events take it through."""

from collections.abc import Iterator
from typing import NamedTuple

from simulator.learning.rules import LEARNING_KEYS, RULES
from simulator.readers.yaml_text import KeyPath
from simulator.scenario import spec
from simulator.scenario.document import Document
from simulator.scenario.keys import BadKey
from simulator.scenario.validation import validate

_CHANGEABLE_LEARNING_KEYS = {
    key
    for rule in RULES.values()
    for key, name in rule.scenario_keys().items()
    if name not in rule.start_parameters()
}


class ScenarioState(NamedTuple):
    """The scenario from one step on, and the keys that the step's events set."""

    step: int
    document: Document
    spec: spec.Spec
    changed: tuple[KeyPath, ...] = ()


def states(document: Document, scenario: spec.Spec) -> Iterator[ScenarioState]:
    """The scenario as written, and then after each step that has events."""
    steps = scenario.run.steps
    shortened = any(path == ("run", "steps") for path, _ in document.overridden)
    for index, event in enumerate(scenario.events):
        if event.step >= steps and not (shortened or document.stored):
            cause = f"the run ends with step {steps - 1:,}, so this never happens"
            raise BadKey(("events", index, "step"), cause, "move it earlier, or raise run.steps")
    yield (state := ScenarioState(0, document, scenario))
    for step in sorted({event.step for event in scenario.events if event.step < steps}):
        changed = _apply(state.document, document, scenario, step)
        paths = tuple(path for path, _ in changed.overridden[len(state.document.overridden) :])
        with changed.explaining():
            state = ScenarioState(step, changed, validate(changed.tree), paths)
        yield state


def _apply(document: Document, written: Document, scenario: spec.Spec, step: int) -> Document:
    changed: set[KeyPath] = set()
    for index, event in enumerate(scenario.events):
        for key, value in event.set.items() if event.step == step else ():
            where, known = ("events", index, "set", key), len(document.overridden)
            document = document.override(key, value, written.origin(where))
            for path, _ in document.overridden[known:]:
                _check_changeable(scenario.game, path, where)
                if path in changed:
                    raise BadKey(where, f"this is set twice at step {step}", "keep one")
                changed.add(path)
    return document


def _is_changeable(key: str | int) -> bool:
    """An unknown key passes here, to be named as such later."""
    return key in _CHANGEABLE_LEARNING_KEYS or key not in ("rule", *LEARNING_KEYS)


def _check_changeable(game: spec.GameSection, path: KeyPath, where: KeyPath) -> None:
    match path:
        case ("game", "b" | "demand" | "endowment"):
            return
        case ("game", "resources", name, _, *_):
            if game.kind != "congestion" or name in game.resources:
                return
            raise BadKey(where, f"there is no resource '{name}'", "name one of the game's")
        case ("population", *_, "learning", key) if _is_changeable(key):
            return
        case ("population", *_, "learning", key) if key != "rule":
            cause = "this cannot change during a run"
            raise BadKey(where, cause, "it only gives the agents their start, so set it beforehand")
    fix = "events change costs, tolls, shocks, closures, demand and learning parameters"
    raise BadKey(where, "this cannot change during a run", fix)
