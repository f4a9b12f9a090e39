"""Each replicate's regime and attractor, against plain iteration of the limit and known cases."""

import numpy as np
import pandas as pd
import pytest
from random_routes import ROUTES, periods, random_games, spacing
from random_scenarios import parallel_routes, two_route

import simulator

COUNTS = {"run.engine": "counts", "population.foregone": "observed"}


def by_replicate(comparison):
    return comparison.summary.drop_duplicates("replicate")


def shown(scenario, **overrides):
    """How many replicates show each regime and period."""
    rows = by_replicate(simulator.compare(simulator.run(scenario, overrides=overrides)))
    return (
        rows.fillna({"observed_period": 0})
        .value_counts(["observed_regime", "observed_period"])[lambda counts: counts > 0]
        .to_dict()
    )


def crowding_attracts(rate, agents, steps, start=None, routes=2):
    costs = [[1, -1]] * routes
    scenario = parallel_routes(costs, agents, steps, replicates=32, eta=0.5, **{"lambda": rate})
    scenario["population"] |= {"initial_split": [start, 1 - start]} if start else {}
    return scenario


def judged_stable_scenarios(count, seed):
    """A row for one replicate of each of some random games with a stable orbit of period 8 or less.

    N runs from where the noise's deviation is a tenth of the orbit's spacing up to 10¹². Attractors
    can coexist, so `truth` is the period to which the plain map leads the replicate's last state.
    `on_orbit` says that the replicate kept to that orbit: noise can throw it out of a narrow basin.
    """
    rng, games = np.random.default_rng(seed), random_games(8 * count, seed)
    orbits = games.play(2000, kept=840)
    period = periods(orbits[:, -64:], 8)
    # Long cycles are rare, so they are taken first.
    chosen = sorted(np.flatnonzero(period), key=lambda game: -min(period[game], 3))
    chosen = chosen[: count // 2] + list(rng.permutation(chosen[count // 2 :]))
    noisy, rows, states, series = games.play(2000, agents=1e18, kept=840), [], [], []
    for game in chosen:
        deviation = 1e9 * noisy[game].reshape(-1, period[game], ROUTES).std(axis=0).max()
        fewest = max((10 * deviation / max(spacing(orbits[game], period[game]), 1e-9)) ** 2, 100)
        if fewest > 1e12 or len(rows) == count:
            continue
        # Agents that sort really leave the orbit, so counterfactual costs need memory loss.
        sorts = fewest * (1 - games.eta[game]) < games.rate[game]
        counts = sorts or fewest > 5000 or rng.random() < 0.5
        agents = np.exp(rng.uniform(np.log(fewest), np.log(1e12 if counts else 5000)))
        steps = int(rng.integers(1000, 4000))
        scenario = games.scenario(game, agents, steps, 1, counts) | {"record": {}}
        run = simulator.run(scenario, threads=1)
        late = (
            run.trace[["share", "attraction"]].to_numpy().T.reshape(2, steps, -1)[:, steps // 2 :]
        )
        lacking = ROUTES - late.shape[2]
        series.append(np.pad(late[0], ((0, 0), (0, lacking))))
        states.append(np.append(late[1, -1] * games.rate[game], [-1e300] * lacking))
        rows.append(dict(run.summary.iloc[0], game=game, agents=agents, plain=period[game]))
    table = pd.DataFrame(rows)
    ends = games[table["game"].to_numpy()].play(6000, np.array(states))
    truth = periods(ends, 16, 1e-5)
    regime = np.select([truth == 1, truth > 1], ["fixed_point", "cycle"], "chaos")
    right = (table["observed_regime"] == regime) & (table["observed_period"].fillna(0) == truth)
    return table.assign(truth=truth, right=right, on_orbit=list(map(keeps_to, series, ends, truth)))


def keeps_to(shares, orbit, period):
    """Whether, in some phase, 99% of the steps lie within half the orbit's spacing of it."""
    turns = (np.resize(orbit[phase:][:period], shares.shape) for phase in range(period))
    apart = (np.quantile(np.abs(shares - each).max(axis=1), 0.99) for each in turns)
    return any(each <= spacing(orbit, period) / 2 + 1e-12 for each in apart)


@pytest.mark.slow
def test_regimes_and_periods_on_a_thousand_stable_scenarios():
    table = judged_stable_scenarios(1050, seed=1)
    on_orbit = table[table["on_orbit"]]
    assert len(on_orbit) >= 1000
    assert set(on_orbit["truth"]) >= set(range(1, 9))
    assert on_orbit["right"].mean() >= 0.99
    assert (~table["right"] & (table["observed_regime"] != "unclear")).mean() <= 0.002
    assert (table["limit_period"] != table["plain"]).mean() <= 0.002


@pytest.mark.slow
def test_chaos_is_named_only_where_the_plain_map_never_repeats():
    games = random_games(300, seed=2, rates=(12, 60))
    orbits = games.play(6000, kept=512)
    found, rng = [], np.random.default_rng(2)
    for game, period in enumerate(periods(orbits, 256)):
        run = simulator.run(games.scenario(game, 10 ** rng.uniform(2, 12), 2000, 1), threads=1)
        row = run.summary.iloc[0]
        found.append((period, row["limit_regime"], row["observed_regime"], row["attractor"]))
    table = pd.DataFrame(found, columns=["period", "limit", "observed", "attractor"])
    own = table[table["attractor"] == 0]
    assert (
        (own["observed"].isin(["chaos", "quasiperiodic"])) == (own["period"] == 0)
    ).mean() > 0.99
    chaotic = table[(table["period"] == 0) & (table["limit"] == "chaos")]
    assert len(chaotic) > 30
    assert (chaotic["observed"] == "chaos").mean() > 0.8
    assert not chaotic["observed"].isin(["fixed_point", "cycle"]).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "overrides", "period"),
    [
        (two_route(10**12, 0.4, 8000, replicates=200, a=17.5, sigma=0.25), COUNTS, 2),
        (two_route(20_000, 0.4, 4000, replicates=4, a=17.5, sigma=0.25), {}, 2),
        (two_route(10**10, 0.35, 6000, replicates=32, a=17.5, sigma=0), COUNTS, 14),
    ],
)
def test_slow_noise_doubles_no_period_and_a_long_cycle_is_no_chaos(scenario, overrides, period):
    assert shown(scenario, **overrides) == {("cycle", period): scenario["run"]["replicates"]}


def test_a_cycle_that_noise_blurs_is_unclear():
    """The doubling is at a = 19, so at 19.1 the 4-cycle's points lie close in pairs."""
    scenario = two_route(1000, 0.4, 4000, replicates=16, a=19.1, sigma=0.25)
    assert shown(scenario, **COUNTS) == {("unclear", 0): 16}
    assert shown(scenario, **COUNTS, **{"population.agents": 1e9}) == {("cycle", 4): 16}


@pytest.mark.parametrize("groups", [1, 2])
def test_replicates_are_counted_on_each_of_two_cycles(groups):
    """Two equal groups have the same dynamics, but take the search for general games."""
    scenario = two_route(10**7, 0.35, 4000, replicates=32, start=None, a=31, sigma=0.25)
    named = {"population.groups": [{"name": f"g{i}"} for i in range(groups)]}
    comparison = simulator.compare(simulator.run(scenario, overrides=COUNTS | named))
    trace = comparison.run.trace.query("step >= 3900")["share"].to_numpy()
    plain = periods(trace.reshape(32, 100, -1), 8, tolerance=0.02)
    np.testing.assert_array_equal(by_replicate(comparison)["observed_period"], plain)
    found = comparison.attractors.drop_duplicates("attractor").set_index("period")
    assert found["replicates"].to_dict() == pd.Series(plain).value_counts().to_dict()
    for attractor in simulator.SEWAMap(a=31, b=0.35, sigma=0.25).attractors:
        row = found.loc[attractor.period]
        assert row["limit_mean_share"] == pytest.approx(attractor.points.mean(), abs=1e-8)
        assert row["mean_share"] == pytest.approx(attractor.points.mean(), abs=1e-3)
    if groups == 1:
        assert "26 replicates end on a cycle of period 3" in comparison.verdict
        assert "6 on a cycle of period 4" in comparison.verdict
        assert "in the 26 on the limit's attractor: their variance is 0.99" in comparison.verdict


@pytest.mark.parametrize("routes", [2, 5])
def test_an_even_start_between_fixed_points_reaches_each(routes):
    scenario = crowding_attracts(1.5 * routes / 2, 10**6, 600, routes=routes)
    comparison = simulator.compare(simulator.run(scenario, overrides=COUNTS))
    winners = comparison.summary["mean_share"].to_numpy().reshape(32, routes).argmax(axis=1)
    attractors = by_replicate(comparison)["attractor"]
    assert len(set(zip(winners, attractors, strict=True))) == attractors.nunique() == routes
    assert "More agents would not close the gap" in comparison.verdict


def test_switches_are_counted():
    scenario = crowding_attracts(1.2, 40, 40_000, start=0.83)
    comparison = simulator.compare(simulator.run(scenario, overrides=COUNTS))
    late = comparison.run.trace.query("step >= 20_000 and strategy == 'r0'")
    side = (late["probability"] > 0.5).where((late["probability"] - 0.5).abs() > 0.3)
    plain = side.dropna().astype(int).groupby(late["replicate"]).agg(lambda s: s.diff().abs().sum())
    rows = by_replicate(comparison)
    assert set(rows["observed_regime"]) == {"switching"}
    assert rows["attractor_switches"].mean() == pytest.approx(plain.mean(), rel=0.05)
    assert "these switch 6.31 times a replicate" in comparison.verdict


@pytest.mark.parametrize("in_reach", [True, False])
def test_agents_that_leave_the_mean_field_are_not_judged_by_it(in_reach, monkeypatch):
    """The mean field has a 2-cycle here, while the population rests at 0.384."""
    if not in_reach:  # the run is then judged by its own series
        monkeypatch.setattr("simulator.model.setup.MAX_KINETIC_SLOTS", 0)
    scenario = two_route(
        2000, 0.3, 2000, replicates=4, start=0.5, a=12, eta=0.7, delta=0.3, kappa=1
    )
    row = simulator.compare(simulator.run(scenario, overrides={"game.endowment": 0})).table.iloc[0]
    assert (row["limit_period"], row["observed_regime"]) == (1 if in_reach else 2, "fixed_point")
    assert row["mean_share"] == pytest.approx(0.384, abs=0.002)
    assert row["on_limit_attractor"] == in_reach


def test_chaos_with_partial_attention():
    scenario = two_route(20_000, 0.2, 600, a=30, eta=0.75, delta=0.9, kappa=1)
    run = simulator.run(scenario, overrides={"game.endowment": 0.05})
    shares = run.trace.query("step >= 300 and strategy == 'route1'")["share"].to_numpy()
    assert min((shares[lag:] - shares[:-lag]).std() for lag in range(1, 33)) > 0.1
    row = run.summary.iloc[0]
    assert (row["limit_regime"], row["observed_regime"], row["attractor"]) == ("chaos", "chaos", 0)


def plain_period(shares, agents):
    """The least lag at which a large population repeats itself to within its noise, or 0."""
    if shares.std() < 1.5 / agents**0.5:
        return 1
    scatter = [shares.reshape(-1, lag).std(axis=0).max() for lag in (2, 3, 4, 6)]
    return next(
        (lag for lag, s in zip((2, 3, 4, 6), scatter, strict=True) if s < 1.5 / agents**0.5), 0
    )


@pytest.mark.slow
def test_regimes_with_partial_attention_are_those_of_the_trace():
    """Two routes take the grid, and three take particles."""
    rng, seen = np.random.default_rng(2), set()
    for routes in [2] * 24 + [3] * 4:
        learning = {"eta": rng.uniform(0.2, 0.7), "delta": rng.uniform(0.4, 0.95), "kappa": 1}
        costs = [[rng.uniform(0, 0.2), rng.uniform(0.3, 1)] for _ in range(routes)]
        learning["lambda"] = 10 ** rng.uniform(0.3, 1.2)
        scenario = parallel_routes(costs, 10_000, 240, **learning)
        run = simulator.run(scenario, overrides={"game.endowment": rng.uniform(0, 0.5)}, threads=1)
        row = run.summary.loc[run.summary["variance"].idxmax()]
        shares = run.trace.query("step >= 120 and strategy == @row.strategy")["share"].to_numpy()
        if period := plain_period(shares, 10_000):
            assert (row["observed_period"], row["limit_period"], row["attractor"]) == (
                period,
                period,
                0,
            )
            seen.add((routes, period))
    assert seen >= {(2, 1), (2, 2), (3, 1), (3, 2)}


def test_a_short_pause_is_no_lock_in():
    """Two agents at even odds make no switch in one round of four."""
    run = simulator.run(two_route(2, steps=10, replicates=200, start=0.5, a=0.01, sigma=0.5))
    assert set(run.summary["observed_regime"]) == {"unclear"}


@pytest.mark.parametrize(
    ("agents", "a", "steps"), [(100, 0.005, 2000), (1000, 0.002, 2000), (300, 0.02, 400)]
)
@pytest.mark.parametrize("learning", [{}, {"delta": 0.99, "kappa": 1}])
def test_a_slow_drift_is_no_fixed_point(agents, a, steps, learning):
    scenario = two_route(agents, 0.4, steps, replicates=8, start=0.05, a=a, sigma=0, **learning)
    scenario["game"]["endowment"] = 0
    assert shown(scenario) == {("unclear", 0): 8}


def test_wandering_between_two_attractors_is_no_third_fixed_point():
    scenario = crowding_attracts(1.05, 200, 600, start=0.83)
    run = simulator.run(scenario, overrides=COUNTS | {"run.replicates": 200})
    at_rest = run.summary.query("observed_regime == 'fixed_point'")
    assert len(at_rest) > 20
    assert at_rest["attractor"].notna().all()


def test_switches_are_seen_with_partial_attention_too():
    scenario = crowding_attracts(1.2, 40, 8000, start=0.83)
    scenario["population"]["learning"] |= {"delta": 0.99, "kappa": 1}
    comparison = simulator.compare(simulator.run(scenario, overrides={"game.endowment": 1}))
    shares = comparison.run.trace.query("step >= 4000 and strategy == 'r0'")
    elsewhere = (shares["share"] < 0.5).groupby(shares["replicate"]).mean().between(0.05, 0.95)
    assert elsewhere.sum() > 10
    assert set(by_replicate(comparison)["observed_regime"][elsewhere.to_numpy()]) == {"switching"}
    assert "not with N" not in comparison.verdict


def test_two_noisy_agents_do_not_hide_the_cycle_of_a_crowd():
    groups = [{"name": "pair", "agents": 2}, {"name": "crowd", "share": "rest"}]
    scenario = two_route(10**8, 0.35, 2000, replicates=8, a=17, sigma=0.25)
    assert shown(scenario, **COUNTS, **{"population.groups": groups}) == {("cycle", 4): 8}
