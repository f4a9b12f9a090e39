"""Many random games on parallel routes at once, with a plain NumPy sEWA map as their truth."""

import dataclasses

import numpy as np
from random_scenarios import parallel_routes
from scipy.special import softmax

ROUTES = 4
ABSENT = 1e6  # the cost of a route that a game lacks


@dataclasses.dataclass
class Games:
    """Arrays by game: cost polynomials [power, route], λ, η and the first shares [route]."""

    costs: np.ndarray
    rate: np.ndarray
    eta: np.ndarray
    start: np.ndarray

    def __len__(self):
        return len(self.rate)

    def __getitem__(self, chosen):
        return Games(*(values[chosen] for values in dataclasses.astuple(self)))

    def play(self, steps, log_weights=None, agents=None, kept=64):
        """The last shares [game, step, route]. With `agents`, Gaussian sampling noise is added."""
        rng, shares = np.random.default_rng(0), []
        weights = np.log(np.maximum(self.start, 1e-300)) if log_weights is None else log_weights
        constant, linear, square = self.costs.swapaxes(0, 1)
        for step in range(steps):
            x = softmax(weights, axis=1)
            if agents:
                kicks = np.sqrt(x / agents) * rng.standard_normal(x.shape)
                x = x + kicks - x * kicks.sum(axis=1, keepdims=True)
            shares += [x] * (step >= steps - kept)
            paid = constant + x * (linear + x * square)
            weights = self.eta[:, None] * weights - self.rate[:, None] * paid
            weights -= weights.max(axis=1, keepdims=True)
        return np.stack(shares, axis=1)

    def scenario(self, game, agents, steps, replicates, counts=True):
        present = self.costs[game, 0] < ABSENT
        learning = {"lambda": float(self.rate[game]), "eta": float(self.eta[game])}
        costs = self.costs[game].T[present].tolist()
        scenario = parallel_routes(costs, int(agents), steps, replicates=replicates, **learning)
        scenario["population"]["initial_split"] = self.start[game, present].tolist()
        scenario["population"]["foregone"] = "observed" if counts else "counterfactual"
        scenario["run"] |= {"seed": int(game), "engine": "counts" if counts else "arrays"}
        return scenario | {"record": {"trace": False}}


def random_games(count, seed, rates=(1, 60)):
    """Half are the paper's game. The rest have 2 to 4 routes, whose costs may curve."""
    rng, papers = np.random.default_rng(seed), np.arange(count) % 2 == 0
    costs = rng.uniform([[0], [0.3], [0]], [[0.2], [1], [0.5]], (count, 3, ROUTES))
    costs[:, 2] *= rng.random((count, 1)) < 0.5
    b = rng.uniform(0.1, 0.9, count)
    costs[papers] = 0
    costs[papers, 1, :2] = np.column_stack([1 - b, b])[papers]
    present = np.arange(ROUTES) < np.where(papers, 2, rng.integers(2, ROUTES + 1, count))[:, None]
    costs[:, 0][~present] = ABSENT
    start = rng.uniform(0.1, 1, (count, ROUTES)) * present
    eta = np.where(rng.random(count) < 0.15, 1, 1 - rng.random(count) ** 2)
    rate = np.exp(rng.uniform(*np.log(rates), count))
    return Games(costs, rate, eta, start / start.sum(axis=1, keepdims=True))


def periods(shares, longest=16, tolerance=1e-7):
    """Each game's least period in shares[game, step, route], or 0."""
    found = np.zeros(len(shares), int)
    for period in range(longest, 0, -1):
        found[np.abs(shares[:, period:] - shares[:, :-period]).max(axis=(1, 2)) < tolerance] = (
            period
        )
    return found


def spacing(shares, period):
    """The least distance between a cycle's points or, for a fixed point, to a pure state."""
    if period == 1:
        return 1 - shares[-1].max()
    points = shares[-period:]
    return np.abs(points[:, None] - points).max(axis=2)[np.triu_indices(period, 1)].min()
