"""Comparisons of tables and runs."""

import numpy as np
import pandas as pd


def assert_same_run(first, second, tables=None):
    """Every value of every table, to the last bit."""
    assert first.table_names == second.table_names
    for name in tables or first.table_names:
        pd.testing.assert_frame_equal(
            first.table(name), second.table(name), check_exact=True, obj=name
        )


def assert_close(found, expected, tolerance=1e-12):
    """Every column of `expected`."""
    assert len(found) == len(expected)
    for name, column in expected.items():
        if pd.api.types.is_numeric_dtype(column):
            np.testing.assert_allclose(
                found[name], column, rtol=tolerance, atol=tolerance, err_msg=name
            )
        else:
            assert list(found[name]) == list(column), name
