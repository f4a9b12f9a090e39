"""Subjects who learn alone from random payoffs, simulated straight from the model's equations."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

NAMES = ("lambda", "eta", "delta", "kappa")
LIKE = [{"lambda": 1.0, "eta": 0.7, "delta": 0.5, "kappa": 0.3}]
UNLIKE = [
    {"lambda": 0.7, "eta": 0.9, "delta": 0.6, "kappa": 0.3},
    {"lambda": 1.5, "eta": 0.3, "delta": 0.4, "kappa": 0.3},
]
FAR_APART = [
    {"lambda": 3.0, "eta": 0.98, "delta": 0.5, "kappa": 0.3},
    {"lambda": 2.0, "eta": 0.2, "delta": 0.5, "kappa": 0.3},
]


def lone_learners(
    kinds: Sequence[Mapping[str, float]], subjects: int, steps: int, seed: int
) -> pd.DataFrame:
    """A panel. Each subject is of a random kind, and two strategies pay from 0 to 4 at random."""
    generator = np.random.default_rng(seed)
    table = np.array([[kind[name] for name in NAMES] for kind in kinds], float)
    rate, eta, delta, kappa = table[generator.integers(len(kinds), size=subjects)].T[..., None]
    payoffs = generator.integers(5, size=(subjects, steps, 2)).astype(float)
    attractions, experience = np.zeros((subjects, 2)), np.ones((subjects, 1))
    choices = np.empty((subjects, steps), np.int8)
    for step in range(steps):
        choices[:, step] = (rate * attractions + generator.gumbel(size=(subjects, 2))).argmax(1)
        gains = payoffs[:, step] * np.where(choices[:, step, None] == [0, 1], 1, delta)
        aged = eta * (1 - kappa) * experience + 1
        attractions, experience = (eta * experience * attractions + gains) / aged, aged
    return pd.DataFrame(
        {
            "agent": np.repeat(np.arange(subjects), steps),
            "step": np.tile(np.arange(steps), subjects),
            "choice": pd.Categorical.from_codes(choices.ravel(), pd.Index(["a", "b"])),
            "payoff_a": payoffs[..., 0].ravel(),
            "payoff_b": payoffs[..., 1].ravel(),
        }
    )
