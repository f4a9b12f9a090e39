"""Sharing a population between threads only while that is quicker.

A team meets every round. On a busy machine each meeting can cost a whole turn of the scheduler,
which is hundreds of rounds. Results do not depend on the team's size, so it can change at any step.
"""

import math
import time
from collections.abc import Callable

_FIRST_TRIAL, _LONGEST_TRIAL = 1e-3, 0.05  # seconds of one thread's work
_TOLERATED = 1.2
_PATIENCE = 20  # after a slow trial, work alone for this many times the time lost


class Pacer:
    """Times one thread, and then ever longer stretches of the team, while they pay."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self._clock, self._step_seconds = clock, math.inf
        self._timings_left, self._trial, self._alone = 2, _FIRST_TRIAL, 0.0

    def run(self, steps: int, threads: int, play: Callable[[slice, int], None]) -> None:
        """Call `play` with each part of the steps in turn, and the threads to use for it."""
        done = 0
        while done < steps:
            together = not self._timings_left and self._alone <= 0
            seconds = self._trial if together else max(self._alone, _FIRST_TRIAL / 4)
            count = min(max(int(seconds / self._step_seconds), 1), steps - done)
            began = self._clock()
            play(slice(done, done := done + count), threads if together else 1)
            self._judge(together, count, self._clock() - began)

    def _judge(self, together: bool, steps: int, took: float) -> None:
        expected = steps * self._step_seconds
        if not together:  # the very first timing may include compiling
            self._step_seconds = max(took / steps, 1e-9)
            self._timings_left = max(self._timings_left - 1, 0)
            self._alone = (
                0.0 if self._alone <= expected + self._step_seconds else self._alone - expected
            )
        elif took > _TOLERATED * expected + _FIRST_TRIAL:
            self._trial, self._alone = _FIRST_TRIAL, _PATIENCE * (took - expected)
        else:
            self._trial = min(4 * self._trial, _LONGEST_TRIAL)
