"""Panels for the estimation tests, and a plain likelihood straight from the model's equations."""

import runpy

import numpy as np
import pytest
from places import CHECKOUT, SHARED_DATA

import simulator

DATA = SHARED_DATA
TRUTH = {"lambda": 0.3, "eta": 0.85, "delta": 0.5, "kappa": 0.0}
ROADS = {"main": {"polynomial": [6, 2]}, "side": {"polynomial": [12, 3]}}

# Subjects who are simulated without the product, as in the study of bounds.
_SUBJECTS = runpy.run_path(str(CHECKOUT / "analysis" / "_subjects.py"))
LIKE, FAR_APART = _SUBJECTS["LIKE"], _SUBJECTS["FAR_APART"]
lone_learners = _SUBJECTS["lone_learners"]


def outside(name):
    if not (DATA / name).exists():
        pytest.skip(f"the outside data set {name} is absent")
    return DATA / name


def roads(sessions=4, steps=40, seed=1, **learning):
    return {
        "game": {"kind": "congestion", "demand": "agents", "endowment": 40, "resources": ROADS},
        "population": {"agents": 18, "learning": TRUTH | learning},
        "run": {"steps": steps, "replicates": sessions, "seed": seed},
        "record": {"agents": "all", "trace": False},
    }


def road_panel(*arguments, **keywords):
    return simulator.run(roads(*arguments, **keywords)).panel


def bare(panel):
    """Only what an experiment would record."""
    return panel.filter(regex="^(replicate|agent|step|choice|payoff_)").copy()


# Overlapping routes, batches, a closure, a toll, a restricted group and an uneven start.
TOWN = {
    "game": {
        "kind": "congestion",
        "demand": 2,
        "endowment": 3,
        "resources": {
            "bridge": {"polynomial": [0.2, 1]},
            "centre": {"polynomial": [0.2, 0, 1]},
            "link": {"polynomial": [0.4, 0.5]},
            "ring": {"polynomial": [1.4, 0.5]},
        },
        "strategies": {"old": ["bridge", "centre"], "new": ["bridge", "link"], "ring": ["ring"]},
    },
    "population": {
        "agents": 7,
        "batch": 3,
        "learning": {"lambda": 2, "eta": 0.8, "delta": 0.6, "kappa": 0.3, "initial_experience": 2},
        "groups": [
            {"name": "locals", "agents": 4, "initial_attractions": [0, 0.4, -0.3]},
            {
                "name": "visitors",
                "agents": 3,
                "strategies": ["old", "ring"],
                "foregone": "observed",
                "initial_attractions": [0, -0.3],
            },
        ],
    },
    "events": [
        {"step": 4, "set": {"game.resources.centre.closed": True, "game.resources.ring.toll": 0.2}},
        {"step": 7, "set": {"game.resources.centre.closed": False}},
    ],
    "run": {"steps": 12, "replicates": 3, "seed": 3},
    "record": {"agents": "all"},
}
TOWN_TRUTH = TOWN["population"]["learning"] | {
    "initial_attraction_new": 0.4,
    "initial_attraction_ring": -0.3,
}


def histories(panel):
    """For each subject and step, the rounds' choices and payoffs."""
    names = [column[7:] for column in panel if column.startswith("payoff_")]
    return [
        [
            ([names.index(c) for c in rows["choice"]], rows.filter(like="payoff_").to_numpy())
            for _, rows in subject.groupby("step")
        ]
        for _, subject in panel.groupby(["replicate", "agent"])
    ]


def plain_likelihood(history, rate, eta, delta, kappa, experience, *start):
    attractions, total = np.array(start, float), 0.0
    for choices, payoffs in history:
        is_open = ~np.isnan(payoffs[0])
        scores = np.where(is_open, rate * attractions, -np.inf)
        logs = scores - np.logaddexp.reduce(scores)
        total += logs[choices].sum()
        gains = [
            [
                paid[choice] if j == choice or not is_open[j] else delta * paid[j]
                for j in range(len(start))
            ]
            for choice, paid in zip(choices, payoffs, strict=True)
        ]
        aged = eta * (1 - kappa) * experience + 1
        attractions = (eta * experience * attractions + np.mean(gains, axis=0)) / aged
        experience = aged
    return total
