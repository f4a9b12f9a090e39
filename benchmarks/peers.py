"""The engine's work, written plainly in NumPy, Numba, JAX and Mesa.

Each peer plays parallel routes with linear costs, counterfactual payoffs and double precision,
and returns the shares [step, route, replicate]. They get every fair advantage: scalar parameters
where agents agree, one exp for two routes, and no trace of probabilities, attractions or switches.
"""

import dataclasses
import functools
import math
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
ENDOWMENT = 1.0
MIXED = {"lambda": (2.0, 6.0), "eta": (0.5, 0.9), "delta": (0.5, 1.0), "kappa": (0.0, 1.0)}
IDENTICAL = {"lambda": 4.0, "eta": 0.75, "delta": 0.8, "kappa": 0.5}


@dataclasses.dataclass(frozen=True)
class Job:
    """One piece of work, for ewasim and the peers alike."""

    agents: int
    routes: int
    mixed: bool
    steps: int
    replicates: int = 1

    @property
    def rounds(self) -> int:
        return self.agents * self.steps * self.replicates

    def slopes(self) -> Floats:
        return 0.4 + 0.2 * np.arange(self.routes)

    @property
    def agent_axis(self) -> int:
        """Arrays are [replicate, agent], or the other way round where that makes rows longer."""
        return int(self.agents >= self.replicates)

    @property
    def shape(self) -> tuple[int, int]:
        return (self.replicates, self.agents) if self.agent_axis else (self.agents, self.replicates)

    def parameters(self, rng: np.random.Generator, *shape: int) -> list[Any]:
        if self.mixed:
            return [rng.uniform(*bounds, shape or self.agents) for bounds in MIXED.values()]
        return list(IDENTICAL.values())

    def scenario(self) -> dict[str, Any]:
        routes = {f"r{i}": {"polynomial": [0, slope]} for i, slope in enumerate(self.slopes())}
        spread = {name: {"uniform": bounds} for name, bounds in MIXED.items()}
        return {
            "game": {
                "kind": "congestion",
                "demand": 1,
                "endowment": ENDOWMENT,
                "resources": routes,
            },
            "population": {"agents": self.agents, "learning": spread if self.mixed else IDENTICAL},
            "run": {"steps": self.steps, "replicates": self.replicates, "seed": 1},
        }


def _array_step(xp: Any, job: Job, state: Any, draws: Any, parameters: Any) -> tuple[Any, Any]:
    """One step in NumPy or JAX."""
    (attractions, experience), (intensity, eta, delta, kappa) = state, parameters
    routes, agents, slopes = job.routes, job.agents, job.slopes()
    if routes == 2:
        first = draws * (1 + xp.exp(intensity * (attractions[1] - attractions[0]))) < 1
        chosen = [first, ~first]
    else:
        best = functools.reduce(xp.maximum, attractions)
        cumulative = [xp.exp(intensity * (attractions[0] - best))]
        for attraction in attractions[1:]:
            cumulative.append(cumulative[-1] + xp.exp(intensity * (attraction - best)))
        target = draws * cumulative[-1]
        below = [target < edge for edge in cumulative]
        chosen = [below[0], *(below[j] & ~below[j - 1] for j in range(1, routes))]
    aged = eta * (1 - kappa) * experience + 1
    memory, inverse_experience = eta * experience / aged, 1 / aged
    shares, updated = [], []
    for route in range(routes):
        if xp is np and job.replicates == 1:
            share = np.full((1, 1), np.count_nonzero(chosen[route]) / agents)
        else:
            share = chosen[route].sum(
                axis=job.agent_axis, keepdims=True, dtype="int32"
            ) / np.float64(agents)
        own = ENDOWMENT - slopes[route] * share
        other = delta * (own - slopes[route] / agents)
        updated.append(
            memory * attractions[route] + inverse_experience * xp.where(chosen[route], own, other)
        )
        shares.append(share.ravel())
    return (updated, aged), xp.stack(shares)


def _first_state(xp: Any, job: Job) -> tuple[Any, Any]:
    shape = job.shape
    return [xp.zeros(shape) for _ in range(job.routes)], xp.ones(shape if job.mixed else ())


def with_numpy(job: Job) -> Floats:
    rng = np.random.Generator(np.random.SFC64(1))
    parameters, state = job.parameters(rng, *job.shape), _first_state(np, job)
    shares = np.empty((job.steps, job.routes, job.replicates))
    for step in range(job.steps):
        draws = rng.random(job.shape)
        state, shares[step] = _array_step(np, job, state, draws, parameters)
    return shares


@functools.cache
def _jax_program(job: Job) -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)

    def program(key: Any, parameters: Any) -> Any:
        def step(state: Any, key: Any) -> Any:
            draws = jax.random.uniform(key, job.shape, "float64")
            return _array_step(jax.numpy, job, state, draws, parameters)

        keys = jax.random.split(key, job.steps)
        return jax.lax.scan(step, _first_state(jax.numpy, job), keys)[1]

    return jax.jit(program)


def with_jax(job: Job, generator: str) -> Floats:
    import jax

    program = _jax_program(job)
    parameters = job.parameters(np.random.default_rng(1), *job.shape)
    return np.asarray(program(jax.random.key(1, impl=generator), parameters))


def lowered_jax(job: Job) -> Any:
    """The program before it is compiled, for a look at its machine code."""
    import jax

    parameters = job.parameters(np.random.default_rng(1), *job.shape)
    return _jax_program(job).lower(jax.random.key(1), parameters)


@numba.njit(fastmath=True, error_model="numpy")
def numba_loop(rng: Any, slopes: Floats, parameters: Floats, agents: int, shares: Floats) -> None:
    routes, mixed = len(slopes), parameters.shape[1] > 1
    attractions, experience = np.zeros((agents, routes)), np.ones(parameters.shape[1])
    choices, weights = np.zeros(agents, np.int32), np.empty(routes)
    for step in range(len(shares)):
        counts = np.zeros(routes, np.int64)
        for i in range(agents):
            intensity, draw = parameters[0, i if mixed else 0], rng.random()
            if routes == 2:
                choice = int(
                    draw * (1 + math.exp(intensity * (attractions[i, 1] - attractions[i, 0]))) >= 1
                )
            else:
                best, total = attractions[i, 0], 0.0
                for j in range(1, routes):
                    best = max(best, attractions[i, j])
                for j in range(routes):
                    total += math.exp(intensity * (attractions[i, j] - best))
                    weights[j] = total
                choice = 0
                for j in range(routes - 1):
                    choice += weights[j] <= draw * total
            choices[i] = choice
            counts[choice] += 1
        shares[step] += counts / agents
        own = ENDOWMENT - slopes * counts / agents
        other = own - slopes / agents
        memory = inverse_experience = delta = 0.0
        for i in range(agents):
            if mixed or i == 0:
                eta, delta, kappa = parameters[1, i], parameters[2, i], parameters[3, i]
                aged = eta * (1 - kappa) * experience[i] + 1
                inverse_experience = 1 / aged
                memory, experience[i] = eta * experience[i] * inverse_experience, aged
            for j in range(routes):
                gain = own[j] if j == choices[i] else delta * other[j]
                attractions[i, j] = memory * attractions[i, j] + inverse_experience * gain


def with_numba(job: Job) -> Floats:
    rng = np.random.Generator(np.random.SFC64(1))
    shares = np.zeros((job.replicates, job.steps, job.routes))
    slopes = job.slopes()
    for own in shares:
        numba_loop(rng, slopes, np.reshape(job.parameters(rng), (4, -1)), job.agents, own)
    return shares.transpose(1, 2, 0)


def with_mesa(job: Job) -> Floats:
    import mesa

    class Driver(mesa.Agent):
        def __init__(self, model: Any, parameters: list[float]) -> None:
            super().__init__(model)
            self.intensity, self.eta, self.delta, self.kappa = parameters
            self.attractions, self.experience = [0.0] * job.routes, 1.0

        def choose(self) -> None:
            best = max(self.attractions)
            weights = [math.exp(self.intensity * (q - best)) for q in self.attractions]
            self.choice = self.random.choices(range(job.routes), weights)[0]
            self.model.counts[self.choice] += 1

        def learn(self) -> None:
            aged = self.eta * (1 - self.kappa) * self.experience + 1
            for j, q in enumerate(self.attractions):
                gain = self.model.own[j] if j == self.choice else self.delta * self.model.other[j]
                self.attractions[j] = (self.eta * self.experience * q + gain) / aged
            self.experience = aged

    class Roads(mesa.Model):
        def step(self) -> None:
            self.counts = [0] * job.routes
            self.agents.do("choose")
            own = ENDOWMENT - job.slopes() * self.counts / job.agents
            self.own, self.other = own.tolist(), (own - job.slopes() / job.agents).tolist()
            self.agents.do("learn")

    model, shares = Roads(rng=1), []
    table = np.broadcast_to(np.transpose(job.parameters(model.rng)), (job.agents, 4))
    for parameters in table.tolist():
        Driver(model, parameters)
    for _ in range(job.steps):
        model.step()
        shares.append(model.counts)
    return np.array(shares)[..., None] / job.agents


def summarise(job: Job, shares: Floats, limit: float = 0.5) -> list[Floats]:
    """The core of ewasim's summary, from a peer's shares: time averages, variance, discounted
    costs, and the distance and divergence from a limit."""
    discounted, mean_discounted, settled = np.zeros(shares.shape[1:]), 0.0, job.steps // 2
    for step, costs in enumerate(job.slopes()[:, None] * shares):
        discounted = IDENTICAL["eta"] * discounted + costs
        mean_discounted += discounted / (job.steps - settled) if step >= settled else 0
    late = np.ascontiguousarray(shares[settled:].T)
    distance, parted = np.abs(np.sort(late) - limit).mean(axis=2), np.abs(shares - limit) > 0.1
    return [late.mean(axis=2), late.var(axis=2), mean_discounted, distance, parted.argmax(axis=0)]
