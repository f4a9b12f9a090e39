"""Reading a Stata file, with its value labels and the strategies' own names.

pandas reads the file. It does not read characteristics, and it refuses to apply value labels if
two numbers share one, which Stata allows. Those two things are done here.
"""

import collections
import io
import re
import struct
from typing import Any

import pandas as pd

from simulator.readers.user_table import UserTable

# Stata cannot spell every strategy's name in a variable's. So an export gives such a variable two
# characteristics, which are texts that Stata keeps with it: its name in ewasim, and in the file.
COLUMN, VARIABLE = "ewasim_column", "ewasim_variable"
_HEADER = re.compile(rb"<stata_dta><header><release>(\d+)</release><byteorder>(LSF|MSF)")
_BEFORE_MAP = b"</header><map>"
_CHARACTERISTICS_IN_MAP = 8


def read_stata(data: bytes, name: str) -> UserTable:
    """The table with labels in `frame`, and the numbers behind them in `codes`."""
    with pd.read_stata(io.BytesIO(data), convert_categoricals=False, iterator=True) as reader:
        numbers, label_sets = reader.read(), reader.value_labels()
        # pandas tells which set of labels each variable has only in this private list.
        labels_by_variable = [label_sets.get(each) for each in reader._lbllist]
    codes = UserTable.of(numbers, name).frame
    frame, shared_labels = codes.copy(deep=False), {}
    for variable, labels in zip(codes, labels_by_variable, strict=True):
        if labels and pd.api.types.is_numeric_dtype(codes[variable]):
            frame[variable], shared = _labelled(codes[variable], labels)
            shared_labels.update(shared)
    names = _column_names(list(codes), _characteristics(data))
    frame, codes = frame.set_axis(names, axis=1), codes.set_axis(names, axis=1)
    return UserTable(frame, name, codes=codes, shared_labels=shared_labels)


def _labelled(numbers: pd.Series, labels: dict[Any, str]) -> tuple[pd.Categorical, dict[str, str]]:
    """The numbers as labels, and the label behind each `label (number)`.

    Numbers that share a label get that form, so that they stay distinct.
    """
    positions, distinct = pd.factorize(numbers, sort=True)
    texts = [labels[n] if labels.get(n, "").strip() else f"{n:.17g}" for n in distinct]
    counts, shared = collections.Counter(texts), {}
    for index, text in enumerate(texts):
        if counts[text] > 1:
            texts[index] = f"{text} ({distinct[index]:.17g})"
            shared[texts[index]] = text
    return pd.Categorical.from_codes(positions, texts, ordered=True), shared


def _column_names(variables: list[str], characteristics: dict[tuple[str, str], str]) -> list[str]:
    """Each variable's name in ewasim. One that was renamed or copied in Stata keeps that name."""
    names = []
    for variable in variables:
        is_as_exported = characteristics.get((variable, VARIABLE)) == variable
        original = characteristics.get((variable, COLUMN), variable)
        names.append(original if is_as_exported else variable)
    return names


def _characteristics(data: bytes) -> dict[tuple[str, str], str]:
    """Each one's text by its variable and name, from format 117 on. `help dta` has the layout."""
    if not (header := _HEADER.match(data)):
        return {}
    order = "<" if header[2] == b"LSF" else ">"
    width = 33 if header[1] == b"117" else 129  # of a name
    starts = struct.unpack_from(f"{order}14Q", data, data.index(_BEFORE_MAP) + len(_BEFORE_MAP))
    at, found = starts[_CHARACTERISTICS_IN_MAP] + len(b"<characteristics>"), {}
    while data.startswith(b"<ch>", at):
        (size,) = struct.unpack_from(f"{order}I", data, at + len(b"<ch>"))
        at += len(b"<ch>") + struct.calcsize("<I")
        body = data[at : at + size]
        variable, name, text = body[:width], body[width : 2 * width], body[2 * width :]
        found[_text(variable), _text(name)] = _text(text)
        at += size + len(b"</ch>")
    return found


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="backslashreplace")
