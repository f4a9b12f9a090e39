"""Putting a few cases of a test in the quick tier, and the rest in the slow one."""

import pytest


def quick_only(quick, cases):
    """The cases as parameters, with all but those in `quick` marked slow."""
    assert all(case in cases for case in quick)
    values = ((case, case if isinstance(case, tuple) else (case,)) for case in cases)
    return [
        pytest.param(*value, marks=() if case in quick else pytest.mark.slow)
        for case, value in values
    ]
