"""What every table and column means: the source of codebooks, Stata labels and docs/tables.md.

A label has at most 80 characters, as Stata requires. In a name, `<s>` stands for a strategy.
"""

from typing import NamedTuple

from simulator.comparison.aggregate import OF_THE_ATTRACTOR


class Meaning(NamedTuple):
    """A short label, and whatever else it takes to be exact."""

    label: str
    detail: str = ""


class TableDescription(NamedTuple):
    """What a row stands for, the order of the rows, and the columns."""

    row: str
    order: str
    columns: dict[str, Meaning]


def _columns(text: str) -> dict[str, Meaning]:
    """Entries of `name | label | detail`. An indented line continues the one above."""
    entries = (line.split("|") for line in text.strip().replace("\n    ", " ").splitlines())
    return {name.strip(): Meaning(*map(str.strip, meaning)) for name, *meaning in entries}


KEYS = _columns("""
cell | Cell of the sweep, from 0 | The last swept key varies fastest. Only a sweep's tables have it.
replicate | Replicate, from 0 in each cell
step | Step, from 0 | One update of the attractions, after `population.batch` rounds.
round | Round within the step, from 0 | It is always 0 unless `population.batch` is above 1.
stretch | Stretch between events, from 0
agent | Agent, from 0 in each replicate | Groups take consecutive numbers, in the scenario's order.
group | Group of agents | It is `all` where the scenario names none.
pair | Origin-destination pair | Like `1-20`. Only networks have it. What is said of a group, such
    as `share`, is then of the group's agents on that pair.
strategy | Strategy
resource | Resource
""")

_TRACE = _columns("""
share | Share of the group that chose the strategy | The mean over the step's rounds.
probability | Group's mean probability of choosing the strategy | What the step was played with.
    It is 0 while the strategy is closed.
attraction | Group's mean attraction, before the step's choices | Under `linear_mwu` an attraction
    is ln p.
cost | Strategy's cost at the realised loads, with tolls and shocks | The mean over the step's
    rounds. Missing while the strategy is closed.
discounted_cost | Discounted sum of the strategy's costs, this step included | C(t) = η·C(t−1) +
    cost(t) from C(−1) = 0, with the group's mean η. Missing while the strategy is closed; the sum
    meanwhile takes in the mean cost that the group paid.
perturbed_cost | Cost plus the entropy term of memory loss | It is cost + ((1−η)/λ)·ln softmax(λQ),
    with the group's mean attractions Q. Missing where λ = 0, the group's agents differ in λ or η,
    or the strategy is closed.
""")

_TOTALS = _columns("""
social_cost | Mean cost per agent, with shocks and without tolls | The mean over the step's rounds.
revenue | Mean toll paid per agent | The mean over the step's rounds.
potential | Rosenthal's potential, with tolls and realised shocks | The sum over resources of
    w·(c(w) + c(2w) + … + c(load)), where w = demand / agents. The mean over the step's rounds.
switch_rate | Share of agents whose choice differs from the round before | The mean over the step's
    rounds. The run's first round has none before it, so step 0 is missing without batches.
""")

_RESOURCES = _columns("""
load | Load, in units of demand | The number of users times demand / agents, averaged over the
    step's rounds.
cost | Resource's cost to a user, with any shock and without the toll | The mean over the step's
    rounds. Missing while the resource is closed.
toll | Toll that each user pays
""")

_EXPERIENCE = _columns(
    "experience | Experience weight E, before the step's update | It is 1 under a rule without one."
)

_PANEL = _columns("""
choice | Strategy chosen
cost | Cost paid in this round, with tolls and shocks
payoff | Payoff received in this round | The endowment less `cost`.
discounted_cost | Discounted sum of the agent's own costs, this step included | C(t) = η·C(t−1) +
    the mean `cost` over all the rounds of step t, from C(−1) = 0, with the agent's own η.
payoff_<s> | Payoff, received or foregone, of <s> | In this round, so it is known only after the
    choice. A foregone payoff follows the group's `foregone` setting and is not weighted by δ.
    Missing where the strategy is closed or not among the agent's.
attraction_<s> | Attraction, before the choice, of <s> | The same in all rounds of a step. Under
    `linear_mwu` it is ln p. Missing where the strategy is not among the agent's.
probability_<s> | Probability of choosing <s> | It is 0 while the strategy is closed, and missing
    where it is not among the agent's.
""")

_LONG = _columns("""
session_id | Replicate, numbered through all cells from 0 | Only agents that share it interact.
subject_id | Followed agent, numbered through all replicates and cells from 0
case_id | Choice, numbered through the whole run from 0 | It is the number of the choice's row in
    the whole wide `panel`.
chosen | 1 if the agent chose this strategy, else 0 | Each case has exactly one 1.
attraction | Attraction of the strategy, before the choice | Under `linear_mwu` it is ln p.
probability | Probability of choosing the strategy
lag_payoff | Strategy's payoff in the step before, received or foregone | The mean over that step's
    rounds. Missing at step 0, where that step was not recorded, or if the strategy was closed then.
lag_chosen | Whether the agent chose the strategy in the step before | 0 or 1; with batches, the
    share of that step's rounds. Missing at step 0, and where that step was not recorded.
lag_earned | Payoff received from the strategy in the step before | The mean over that step's rounds
    of chosen × payoff, so EWA reinforced an open strategy by δ·`lag_payoff` + (1−δ)·`lag_earned`.
    Missing with `lag_chosen`.
""")

_AGENTS = _columns("""
lambda | Intensity of choice λ | Under `linear_mwu` all the parameters but `epsilon` are missing.
eta | Share η of the attractions that is kept each step | Memory loss is σ = 1 − η.
delta | Weight δ on foregone payoffs
kappa | Cumulation κ: attractions are sums at 1 and averages at 0
initial_experience | Experience weight at step 0
epsilon | Learning rate ε | 1 − exp(−λ), or the rule's own ε under `linear_mwu`.
""")

# Time averages, which `comparison` averages again over replicates.
_STATISTICS = _columns("""
from_step | First step that the statistics use | Where the burn-in covers the stretch it is
    `to_step` + 1, and the time averages are missing.
to_step | Last step of the stretch, which the statistics use too
group_size | Number of agents in the group
mean_share | Time average of the strategy's share of the group
variance | Variance of the share over time | With n − 1 in the denominator, for n steps.
autocorrelation | Correlation of the share with itself one step later | Missing if the share is
    constant.
lyapunov | Lyapunov exponent along the replicate's own path | The time average of the logarithm of
    the slope of the limit's map, at the agents' mean log-odds. It is for one group of identical
    agents with δ = 1 on two open strategies. With a batch or counterfactual costs, the costs must
    be linear in the load. Missing otherwise, and where `specialisation` exceeds 0.01.
mean_probability | Time average of the group's mean probability
mean_mixing | Mean of p(1 − p) over the group's agents and over time | p is an agent's probability
    of choosing the strategy.
mean_cost | Time average of the strategy's cost, with tolls and shocks | Missing if it is closed.
mean_discounted_cost | Time average of the strategy's discounted cost | Missing if it is closed.
mean_perturbed_cost | Time average of the strategy's perturbed cost | Missing where that is.
specialisation | How far agents differ: 0 if all mix alike, 1 if each is sure | 1 − `mean_mixing` /
    the time average of P(1 − P), where P is the group's mean probability. Missing where that
    average is below 1e-12.
social_cost | Time average of the mean cost per agent, without tolls | Of the whole population.
revenue | Time average of the mean toll paid per agent | Of the whole population.
switch_rate | Time average of the share of agents that switch | Of the whole population.
last_swing_step | Last step of the stretch at which any share changed by over 0.25 | From the step
    before, and the burn-in counts too. A smaller group's change counts in proportion to its size.
    Missing if there is no such step, or if it falls in the final tenth.
lock_in_step | Last step of the stretch at which any agent switched | The burn-in counts too. It is
    the stretch's first step if nobody switched, and missing if it falls in the final tenth,
    or in the last 20 rounds.
nash | 1 if the agents locked into a pure Nash equilibrium, else 0 | Shocks count at their mean.
    Missing without lock-in.
observed_regime | Regime that the replicate shows | `fixed_point`, `cycle`, `quasiperiodic`,
    `chaos`, `switching` (between attractors), `locked_in` or `unclear`. All its summarised shares
    are judged against the default limit's attractors and the noise around them.
observed_period | Period of the observed regime | It is 1 at a fixed point, and missing unless the
    regime is that or a cycle.
attractor | Attractor of the default limit that the replicate ends on | 0 is the one that the limit
    itself reaches, and any others of the cell and stretch count from 1. Missing, like the other
    `attractor_` columns, where the replicate keeps to none clearly.
attractor_regime | Regime of that attractor
attractor_period | Period of that attractor | Missing where it has none.
attractor_mean_share | Time average of the share on that attractor, in the limit | Without a period
    it is over at most 16,384 steps.
attractor_switches | Moves from one attractor to another in the summarised steps | A visit counts if
    it lasts about 16 steps.
limit | Limit that the run is compared with | `sewa`, `mean_field`, `adiabatic` or `kinetic`.
prediction | Whether the noise theory holds, or else why not | `holds`; or the obstacle: `delta`
    (δ < 1 without the kinetic limit), `linear_rule`, `own_rule`, `shocks`, `experience` (it grows
    without bound), `unstable` (no stable fixed point or cycle), `threshold` (the noise is too large
    to be linear), `sorting`, `kink` (in a cost table), `transient` (the limit has not settled),
    `size`, `habits` (they fade too slowly), `imprecise`, `own_weight` (it matters at this N),
    `frozen`, `short` (too few summarised steps) or `sessions` (unlike parts of a file). Noise
    theory's four `predicted_` columns are missing unless it holds.
predicted_mean_share | Noise theory's mean share, to order 1/N | Missing also where agents differ
    within a group, have δ < 1, or have over 50 strategies in all.
predicted_variance | Noise theory's variance of the share | A cycle's own variance is included.
predicted_noise_variance | Noise theory's variance of the share around the limit's cycle
predicted_autocorrelation | Noise theory's correlation of the share one step apart
predicted_specialisation | `specialisation` by the kinetic equation with an agent's own weight | It
    does not depend on `prediction`. Missing under shocks, under a rule without limits, and where
    next to nobody ever takes the strategy, or leaves it. With counterfactual costs,
    missing also beyond 100 strategies in all, and where it would take longer
    than both a replicate and a third of a second.
predicted_last_swing_step | `last_swing_step` by the same equation
noise_variance | Variance of the share around the mean of each phase of the cycle | The period is
    the default limit's, and the denominator is n − period. Missing where that limit has no period.
sorting_threshold | Population size below which the group's agents specialise | At the same demand.
    It is infinite where they do so at any size: without memory loss, or through self-reinforcement
    with δ < 1. It is 0 for δ = 1 with observed costs. Otherwise it is missing unless each group's
    agents are identical and follow the exponential rule with δ = 1, no cost falls with its load,
    and the limit's regime is clear.
""")

# By the names in `LIMIT_STATISTICS`; `limit_column` gives each limit's column.
OF_A_LIMIT = _columns("""
mean_share | Time average of the share in <limit>
error | Numerical error of the mean share in <limit> | On a grid of attractions or of parameters,
    it is the change from a coarser one, which nearly always bounds the error. With particles, and
    for a chaotic kinetic limit, it is a standard error. It is 0 where only rounding enters, and
    missing for any other chaotic limit, or where the run did not store it.
approached | Whether ever more agents would follow <limit> | At the scenario's own batch. It is
    false for every limit under shocks that move shares, and where
    the kinetic limit is out of reach.
variance | Variance of the share over time in <limit> | With n − 1 in the denominator.
mean_discounted_cost | Time average of the discounted cost in <limit>
social_cost | Time average of the mean cost per agent in <limit> | Without tolls.
revenue | Time average of the mean toll paid per agent in <limit>
wasserstein | Wasserstein distance of the share from <limit> | The 1-Wasserstein distance between
    the two distributions over time, and over whole turns if the limit has a cycle. If the limit
    never repeats, sampling keeps it above 0 at any N: see `pooled_wasserstein` in `comparison`.
divergence_step | First step with the share over 0.1 from <limit> | The burn-in counts too, and the
    orbit is never the nudged one. Missing if there is no such step in the stretch.
regime | Long-run regime of <limit> | Where it would end up if the stretch went on for ever:
    `fixed_point`, `cycle`, `quasiperiodic`, `chaos` or `unclear`.
period | Period of <limit> | It is 1 at a fixed point, and missing where there is no period.
nudged | Whether a nearby start stands in for <limit> | That happens where the exact orbit
    rests on an unstable point or symmetry, as no population does.
""")

_OVER_REPLICATES = _columns("""
replicates | Number of replicates
diverged | Share of replicates that have a divergence step | Missing where the distance from the
    limit could not be measured.
locked_in | Share of replicates that have a lock-in step
nash | Share of the locked-in replicates in a pure Nash equilibrium | Missing if none locked in.
observed_regime | Commonest observed regime among the replicates | Cycles of different periods count
    as different regimes.
observed_period | Period of the commonest observed regime
observed_agreement | Share of replicates with the commonest regime and period
on_limit_attractor | Share of replicates that keep to the attractor that the limit reaches | They
    have `attractor` 0, and no switches.
pooled_wasserstein | Distance of all replicates' shares from the invariant distribution | The
    1-Wasserstein distance, in 130 bins, from a long orbit of the limit. The first and last eighth
    of the steps fade in and out. Missing unless the limit
    is chaotic or quasiperiodic, and has reached that attractor by the summarised steps.
pooled_wasserstein_floor | Mean `pooled_wasserstein` that sampling alone would give | As if each
    replicate were a stretch of the limit's own orbit.
invariant_mean_share | Mean share of the invariant distribution | Missing with `pooled_wasserstein`.
""")

MEAN_OVER_REPLICATES = "The mean over the replicates that have a value."
STANDARD_ERROR = Meaning(
    "Standard error of <column>",
    "The standard deviation (with n − 1) over the n replicates that have a value, divided by √n. "
    "Missing where n < 2.",
)
SWEPT = Meaning("Swept value of <key>", "As the cell's scenario states it, before any event.")
SWEPT_CASE = Meaning("Named case of the sweep")

LONG_PANEL = "panel, long layout"
TABLES = {
    "trace": TableDescription(
        "a group's strategy in a recorded step", "replicate, step, group, strategy", _TRACE
    ),
    "totals": TableDescription("a recorded step", "replicate, step", _TOTALS),
    "resources": TableDescription(
        "a resource in a recorded step", "replicate, step, resource", _RESOURCES
    ),
    "panel": TableDescription(
        "a choice of an agent that `record.agents` follows",
        "replicate, step, round, agent",
        _EXPERIENCE | _PANEL,
    ),
    LONG_PANEL: TableDescription(
        "a strategy that was available at a choice",
        "replicate, step, round, agent, strategy",
        _LONG | _EXPERIENCE,
    ),
    "agents": TableDescription(
        "an agent, with its parameters before any event", "replicate, agent", _AGENTS
    ),
    "summary": TableDescription(
        "a group's strategy over a stretch of one replicate",
        "replicate, stretch, group, strategy",
        _STATISTICS,
    ),
    "comparison": TableDescription(
        "a group's strategy over a stretch, across replicates",
        "stretch, group, strategy",
        {name: each for name, each in _STATISTICS.items() if name not in OF_THE_ATTRACTOR}
        | _OVER_REPLICATES,
    ),
    "cells": TableDescription("a cell, with its swept values", "cell", {}),
}
