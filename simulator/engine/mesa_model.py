"""The `mesa` engine: real agents, with the same choices and attractions as `arrays`."""

import itertools
from typing import Any

import mesa
import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, Integers
from simulator.compiled.team import PROGRESS, raise_if_stopped
from simulator.engine import one_agent
from simulator.engine.mesa_agent import EWAAgent
from simulator.errors import InputError
from simulator.games.prices import new_prices
from simulator.learning.draws import Stream
from simulator.scenario import frames as columns
from simulator.scenario.frames import BY_STRATEGY, Frames, new_frames
from simulator.scenario.loading import Source, load_single
from simulator.scenario.population import draw_parameters, first_attractions
from simulator.scenario.setup import Segment, Setup


class EWAModel(mesa.Model):
    """One replicate of a scenario, to be stepped and inspected.

    Attributes
    ----------
    learners
        The agents, in order.
    game
        The game as it stands, after the events so far.
    steps_played, round
        The number of steps played, and of rounds.
    shares, costs
        The last step's, by (group, strategy).
    datacollector
        If you set one, it collects after every step.
    """

    def __init__(
        self, scenario: "Source | Setup", replicate: int = 0, agent_class: type[EWAAgent] = EWAAgent
    ) -> None:
        setup = scenario if isinstance(scenario, Setup) else load_single(scenario).setup()
        check_agent_class(agent_class)
        super().__init__(rng=setup.seed + (replicate << 64))
        self.setup, self.stream = setup, Stream(np.uint64(setup.seed), replicate)
        self.steps_played = self.round = 0
        self.datacollector: Any = None
        self.shares: dict[tuple[str, str], float] = {}
        self.costs: dict[tuple[str, str], float] = {}
        # Probabilities say nothing of an agent that chooses in some other way.
        own = {
            name
            for name in ("choose", "choice_probabilities")
            if getattr(agent_class, name) is not getattr(EWAAgent, name)
        }
        self._shows_probabilities, self._checks_probabilities = own != {"choose"}, bool(own)
        self.learners: list[EWAAgent] = []
        for cohort, behaviour, drawn in self._draw(setup.segments[0]):
            starts = np.broadcast_arrays(
                *first_attractions(
                    cohort, behaviour.linear, drawn[0], cohort.first_agent + np.arange(cohort.size)
                ),
                drawn[4],
            )
            for *attractions, experience in np.transpose(starts).tolist():
                traits = len(self.learners), cohort.group, cohort.strategies
                self.learners.append(agent_class(self, *traits, np.array(attractions), experience))
        self._segment: Any = None
        self._enter(setup.segments[0])

    def step(self) -> None:
        """Play one batch of rounds, and let every agent learn from it."""
        if (segment := self.setup.segment_at(self.steps_played)) is not self._segment:
            self._enter(segment)
        board, batch, agents = segment.board, self.setup.spec.population.batch, self.learners
        widest = max(len(cohort.strategies) for cohort in segment.cohorts)
        watched = [
            i for c in segment.cohorts for i in range(c.first_agent, c.first_agent + c.watched)
        ]
        self.frames = frames = new_frames(
            board, 1, 1, (batch, BY_STRATEGY + 3 * widest, len(watched))
        )
        self._weigh(frames)
        frame, switches = frames.data[0, 0], 0
        choices, costs = (
            np.empty((batch, len(agents)), np.int64),
            np.zeros((batch, len(agents), widest)),
        )
        for round_ in range(batch):
            picked = [_checked_choice(agent) for agent in agents]
            choices[round_] = picked
            one_agent.settle_round(
                board, self._prices, self.stream, self.round, choices[round_], costs[round_], frame
            )
            paid = np.take_along_axis(costs[round_], choices[round_, :, None], axis=1)[:, 0]
            for agent, choice, cost in zip(agents, picked, paid.tolist(), strict=True):
                switches += agent.choice not in (None, choice)
                agent.choice, agent.cost, agent.payoff = choice, cost, board.endowment - cost
            panel = frames.panel[0, round_]
            panel[columns.CHOICE], panel[columns.PAID] = choices[round_, watched], paid[watched]
            panel[BY_STRATEGY + columns.PAYOFFS :: 3] = board.endowment - costs[round_, watched].T
            self.round += round_ < batch - 1  # `learn` still belongs to the batch's last round
        frame[columns.SWITCH_RATE] = switches
        one_agent.finish_step(frame, board, batch, self.round + 1)
        keys = [(cohort.group, strategy) for cohort, strategy in self.setup.slots]
        self.shares = dict(zip(keys, frames.slots[columns.SHARE, 0, 0].tolist(), strict=True))
        self.costs = dict(zip(keys, frames.slots[columns.COST, 0, 0].tolist(), strict=True))
        for agent in agents:
            own_costs = costs[:, agent.index, : len(agent.strategies)].copy()
            agent.learn(choices[:, agent.index].copy(), own_costs)
        self.round, self.steps_played = self.round + 1, self.steps_played + 1
        self.running = self.steps_played < self.setup.spec.run.steps
        if self.datacollector is not None:
            self.datacollector.collect(self)

    def _weigh(self, frames: Frames) -> None:
        """Fix every agent's probabilities for the step, and note what it is played with."""
        for agent in self.learners:
            agent.probabilities = np.array(agent.choice_probabilities(), float)
            if self._checks_probabilities:
                _check_probabilities(agent)
        lane = 0
        for cohort, (first, stop, *_) in zip(
            self.setup.cohorts, self._segment.board.cohorts.tolist(), strict=True
        ):
            members = self.learners[cohort.first_agent : cohort.first_agent + cohort.size]
            attractions = np.array([agent.attractions for agent in members], float).T
            probabilities = np.array([agent.probabilities for agent in members]).T
            probabilities *= 1.0 if self._shows_probabilities else np.nan
            sums = {
                columns.PROBABILITY: probabilities,
                columns.ATTRACTION: attractions,
                columns.MIXING: probabilities * (1 - probabilities),
            }
            for column, values in sums.items():
                frames.slots[column, 0, 0, first:stop] = values.sum(axis=1)
            panel = frames.panel[
                0, :, : BY_STRATEGY + 3 * (stop - first), lane : lane + cohort.watched
            ]
            panel[:, columns.EXPERIENCE] = [agent.experience for agent in members[: cohort.watched]]
            panel[:, BY_STRATEGY + columns.ATTRACTIONS :: 3] = attractions[:, : cohort.watched]
            panel[:, BY_STRATEGY + columns.PROBABILITIES :: 3] = probabilities[:, : cohort.watched]
            lane += cohort.watched

    def _draw(self, segment: Segment) -> list[tuple[Any, Any, Floats]]:
        """Each cohort with its behaviour and its parameters [parameter, agent]."""
        replicate, drawn = self.stream.replicate, []
        for cohort, behaviour in zip(segment.cohorts, segment.behaviours, strict=True):
            agents = range(cohort.first_agent, cohort.first_agent + cohort.size)
            values = draw_parameters(self.setup, behaviour, range(replicate, replicate + 1), agents)
            drawn.append(
                (
                    cohort,
                    behaviour,
                    np.vstack([np.broadcast_to(v, (1, cohort.size)) for v in values]),
                )
            )
        return drawn

    def _enter(self, segment: Segment) -> None:
        self._segment, self.game, self._prices = segment, segment.game, new_prices(segment.board)
        agents = iter(self.learners)
        for cohort, behaviour, drawn in self._draw(segment):
            is_open = np.array([self.game.is_open(name) for name in cohort.strategies])
            for agent, values in zip(
                itertools.islice(agents, cohort.size), drawn.T.tolist(), strict=True
            ):
                rate, agent.eta, agent.delta, agent.kappa, _ = values
                agent.lambda_, agent.epsilon = (1.0, rate) if behaviour.linear else (rate, None)
                agent.is_open = is_open


class MesaEngine:
    """A model behind the engines' contract. An agent may hold anything, so it has no checkpoint."""

    def __init__(self, setup: Setup, replicates: range, agent_class: Any) -> None:
        self.state: dict[str, NDArray[Any]] = {}
        self.width = 1
        (replicate,) = replicates
        self.model = EWAModel(setup, replicate, agent_class or EWAAgent)
        # Mesa 3.3 numbers agents in a table that would keep the model alive for ever.
        getattr(mesa.Agent, "_ids", {}).pop(self.model, None)

    def advance(
        self, segment: Segment, steps: range, signals: Integers, workers: int = 1
    ) -> Frames:
        """Play some steps of a segment."""
        played = []
        for _ in steps:
            raise_if_stopped(signals)
            self.model.step()
            played.append(self.model.frames)
            signals[PROGRESS] += self.model.setup.spec.population.batch
        data = np.concatenate([frames.data for frames in played], axis=1)
        return played[0]._replace(
            data=data, panel=np.concatenate([f.panel for f in played], axis=1)
        )


def check_agent_class(agent_class: Any) -> None:
    """Raise InputError unless it is a subclass of EWAAgent."""
    if not (isinstance(agent_class, type) and issubclass(agent_class, EWAAgent)):
        raise InputError(f"{agent_class!r} is not an agent class", "subclass simulator.EWAAgent")


def _checked_choice(agent: EWAAgent) -> int:
    choice = agent.choose()
    if (
        isinstance(choice, int | np.integer)
        and 0 <= choice < len(agent.strategies)
        and agent.is_open[choice]
    ):
        return int(choice)
    cause = f"{type(agent).__name__}.choose returned {choice!r}"
    raise InputError(cause, f"return the position of an open strategy in {agent.strategies}")


def _check_probabilities(agent: EWAAgent) -> None:
    found = agent.probabilities
    if found.shape != agent.is_open.shape or not (
        found.min() >= 0 and abs(found @ agent.is_open - 1) + found @ ~agent.is_open < 1e-9
    ):
        cause = f"{type(agent).__name__}.choice_probabilities returned {found}"
        raise InputError(cause, "return one for each strategy, summing to 1 over the open ones")
