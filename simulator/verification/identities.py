"""Laws that every single run obeys, whatever its draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from simulator.verification.evidence import Evidence, identity
from simulator.verification.small_game import EXPERIENCE, START, SmallGame, learn, logit
from simulator.verification.trials import Trial, by_step

_STEPS, _TOLL_STEP, _TOLL = 24, 9, 0.4
_EVENTS: dict[str, Any] = {
    "events": [{"step": _TOLL_STEP, "set": {"game.resources.north.toll": _TOLL}}]
}


def update_rule(trial: Trial) -> Iterator[Evidence]:
    """The update is linear in Q, so the shares alone fix the mean attractions, at any N."""
    # Replicates that record a trace across an event are not packed.
    events, toll = ({}, 0.0) if trial.packed else (_EVENTS, _TOLL)
    # The counts engine can play only agents who stay alike.
    cases = [True] if trial.engine == "counts" else [True, False]
    for alike in cases:
        game = SmallGame(trial.agents, alike)
        trace = trial.play(game.scenario() | events, _STEPS, _replicates(trial)).trace
        shares = by_step(trace, "share")
        expected = np.empty_like(shares)
        for replicate, path in enumerate(shares):
            attractions, experience = START, EXPERIENCE
            for step, split in enumerate(path):
                expected[replicate, step] = attractions
                gains = split @ game.gains(split, toll if step >= _TOLL_STEP else 0.0)
                attractions, experience = learn(attractions, gains, experience)
        name = "update, observed costs" if alike else "update, counterfactual costs"
        yield identity(name, by_step(trace, "attraction"), expected)
        if alike:
            yield identity("logit", by_step(trace, "probability"), logit(expected))


def same_choices(trial: Trial) -> Iterator[Evidence]:
    """Every way of playing individual agents makes the choices of plain `arrays`."""
    plain = trial._replace(engine="arrays", threads=1, packed=False)
    if trial.engine == "counts" or trial == plain:
        return
    scenario = SmallGame(trial.agents, alike=False).scenario() | _EVENTS
    scenario["record"] = {"trace": False}
    scenario["population"]["batch"] = 2
    scenario["population"]["learning"]["eta"] = {"uniform": [0.2, 0.9]}
    found, expected = (
        each.play(scenario, _STEPS, _replicates(trial)).summary[["mean_share", "variance"]]
        for each in (trial, plain)
    )
    yield identity("same choices as arrays", found.to_numpy(), expected.to_numpy())


def _replicates(trial: Trial) -> int:
    return min(trial.replicates, 64)
