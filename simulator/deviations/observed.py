"""The regime that a noisy series of shares shows, judged against its own sampling noise."""

from simulator.compiled.jit import Floats, Integers, formula, kernel, routine
from simulator.theory.long_run import REGIMES

FIXED_POINT, CYCLE, QUASIPERIODIC, CHAOS, LOCKED_IN, UNCLEAR = range(len(REGIMES))

_FEWEST_STEPS, _MOST_STEPS = 32, 1024
_LONGEST_PERIOD = 32
_WIDEST_SWING = 0.35  # of the largest variance that a share with its mean can have
# Multiples of the variance that independent choices alone would give a share:
_PLAINLY_NOISE, _AMPLIFIED_NOISE = 8.0, 200.0


@kernel
def classify(
    shares: Floats, settled: int, stop: int, variance: Floats, sampling: Floats, found: Integers
) -> None:
    """For each replicate, the index in REGIMES and the period, from its most variable slot."""
    for replicate in range(len(shares)):
        slot = 0
        for other in range(shares.shape[1]):
            slot = other if variance[replicate, other] > variance[replicate, slot] else slot
        series = shares[replicate, slot, max(settled, stop - _MOST_STEPS) : stop]
        found[0, replicate], found[1, replicate] = _judge(
            series, max(sampling[replicate, slot], 0.0)
        )


@formula
def _mean(series: Floats) -> float:
    total = 0.0
    for value in series:
        total += value
    return total / len(series)


@formula
def _mismatch(series: Floats, lag: int) -> float:
    """Half the mean square change over a lag: the noise's variance, if the lag is a period."""
    first = second = third = fourth = 0.0
    count = (len(series) - lag) // 4 * 4
    earlier, later = series[:count], series[lag:]
    for step in range(0, count, 4):  # four sums, so that additions overlap
        first += (later[step] - earlier[step]) ** 2
        second += (later[step + 1] - earlier[step + 1]) ** 2
        third += (later[step + 2] - earlier[step + 2]) ** 2
        fourth += (later[step + 3] - earlier[step + 3]) ** 2
    return (first + second + third + fourth) / (2 * count)


@formula
def _repeats(series: Floats, period: int, longest: int, tolerance: float) -> bool:
    """Noise that flips each turn fades over an odd number of turns; a doubled cycle stays."""
    found = False
    for lag in range(period, longest + 1, 2 * period):
        found = found or _mismatch(series, lag) <= tolerance
    return found and _mismatch(series, period) <= 10 * tolerance


@routine
def _judge(series: Floats, sampling: float) -> tuple[int, int]:
    if len(series) < _FEWEST_STEPS:
        return UNCLEAR, 0
    mean, variance, fourth = _mean(series), 0.0, 0.0
    for value in series:
        variance += (value - mean) ** 2
        fourth += (value - mean) ** 4
    variance, fourth = variance / len(series), fourth / len(series)
    # A few agents that swing from end to end are no further above their own noise than this.
    widest = max(_WIDEST_SWING * mean * (1 - mean), 2 * sampling)
    if variance <= min(_PLAINLY_NOISE * sampling, widest) + 1e-30:
        return FIXED_POINT, 1
    half = len(series) // 2
    if (_mean(series[:half]) - _mean(series[half:])) ** 2 > variance:  # still on its way
        return UNCLEAR, 0
    longest, least = min(_LONGEST_PERIOD, len(series) // 4), variance
    for lag in range(1, longest + 1):
        least = min(least, _mismatch(series, lag))
    noisy = least < _AMPLIFIED_NOISE * sampling + 1e-20
    # Noise around a fixed point is small and bell-shaped; a cycle's points lie to either side.
    if noisy and variance < 0.02 * mean * (1 - mean) and fourth > 2 * variance**2:
        return FIXED_POINT, 1
    if noisy and least < 0.1 * variance:
        period = 1
        while not _repeats(series, period, longest, 4 * least + 1e-20):
            period += 1
        # A cycle comes back as well after two turns as after one; chaos and drift do not.
        if period > 1 and _mismatch(series, 2 * period) < 4 * least + 1e-20:
            return CYCLE, period
    if noisy or _mismatch(series, 1) < 0.02 * variance:
        return UNCLEAR, 0
    late = variance
    for lag in range(half // 2, half):
        late = min(late, _mismatch(series, lag))
    if late < 0.1 * least and late < 0.01 * variance:  # it recurs ever more closely
        return QUASIPERIODIC, 0
    return CHAOS, 0
