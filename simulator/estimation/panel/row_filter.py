"""The rows that the option `where` asks for."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simulator.errors import InputError, did_you_mean
from simulator.estimation.panel.name_matching import caseless, number
from simulator.readers.spreadsheet_text import unescaped
from simulator.readers.user_table import UserTable, composed


def rows_with(table: UserTable, column: str, wanted: Any) -> NDArray[np.bool_]:
    """Whether each row has this value, or one of these. A value that never occurs is an error."""
    if getattr(wanted, "ndim", 1) == 0 or isinstance(wanted, str | bytes):
        values = [wanted]
    else:
        values = list(wanted) if isinstance(wanted, Iterable) else [wanted]
    if not values:
        raise InputError(f"no value is given for {column}", "list at least one", "where")
    kept = np.zeros(len(table.frame), bool)
    for value in values:
        if not (rows := _rows(table, column, value)).any():
            known = [text.strip() for text in table.texts(column)[1]]
            fix = did_you_mean(str(value), known)
            if {part.strip() for part in str(value).split(",")} <= {*known}:
                fix = "for several values, give a list (or --where once for each)"
            raise table.error(f"no row has {column} = {value}", fix)
        kept |= rows
    return kept


def _rows(table: UserTable, column: str, value: Any) -> NDArray[np.bool_]:
    """By the text or number, or else in any letter case, or else by the code under a label."""
    codes, texts = table.texts(column)
    if value is None or (isinstance(value, float) and np.isnan(value)) or value is pd.NA:
        return codes < 0
    wanted = composed(str(value))
    # With a comma it is only text: 0,1 may be meant as two values.
    amount = None if "," in wanted else number(wanted)
    # As for `by`, the labels 1.1 and 1.10 are two, while a whole number is one however written.
    if isinstance(value, str) and amount is not None and amount != int(amount):
        amount = None if wanted in map(composed, texts) else amount
    same = [
        wanted in (text, table.shared_labels.get(text))
        or (amount is not None and number(text) == amount)
        for text in map(composed, texts)
    ]
    if not any(same):
        same = [_folded(wanted) == _folded(unescaped(text)) for text in texts]
    if not any(same) and table.codes is not None:
        return _rows(UserTable(table.codes), column, value)
    return np.array([*same, False])[codes]


def _folded(text: str) -> Any:
    """A form in which 1 and TRUE are equal, as are 1e-05 and 0.00001."""
    text = {"true": "1", "false": "0"}.get(caseless(text), caseless(text))
    try:
        return float(text) if len(text) < 16 and text != "nan" else text
    except ValueError:
        return text
