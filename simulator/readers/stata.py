"""Reading a Stata file, with its value labels and the strategies' own names."""

import collections
import dataclasses
import io
import re
import struct
from collections.abc import Iterator
from typing import Any

import pandas as pd

from simulator.readers.user_table import UserTable

# Stata cannot spell every strategy's name in a variable's. So an export gives such a variable two
# characteristics, which are texts that Stata keeps with it: its name in ewasim, and in the file.
COLUMN, VARIABLE = "ewasim_column", "ewasim_variable"
_HEADER = re.compile(rb"<stata_dta><header><release>(\d+)</release><byteorder>(LSF|MSF)")


def read_stata(data: bytes, name: str) -> UserTable:
    """The table with labels in `frame`, and the numbers behind them in `codes`."""
    # pandas refuses to apply labels if two numbers share one, which Stata allows. It tells which
    # set of labels a variable has only in a private list.
    with pd.read_stata(io.BytesIO(data), convert_categoricals=False, iterator=True) as reader:
        numbers, label_sets = reader.read(), reader.value_labels()
        labels = [label_sets.get(each) for each in reader._lbllist]
    codes = UserTable.of(numbers, name).frame
    frame, shared = codes.copy(deep=False), dict[str, str]()
    for column, own in zip(codes, labels, strict=True):
        if own and pd.api.types.is_numeric_dtype(codes[column]):
            frame[column] = _labelled(codes[column], own, shared)
    found = {(variable, key): text for variable, key, text in _characteristics(data)}
    # A variable that was renamed or copied in Stata goes by its new name.
    names = [found.get((v, COLUMN), v) if found.get((v, VARIABLE)) == v else v for v in codes]
    table = UserTable(frame.set_axis(names, axis=1), name)
    return dataclasses.replace(table, codes=codes.set_axis(names, axis=1), shared_labels=shared)


def _labelled(numbers: pd.Series, labels: dict[Any, str], shared: dict[str, str]) -> pd.Categorical:
    """Numbers that share a label stay distinct, as `label (number)`. These join `shared`."""
    positions, distinct = pd.factorize(numbers, sort=True)
    texts = [labels.get(number, "").strip() and labels[number] for number in distinct]
    texts = [text or f"{number:.17g}" for text, number in zip(texts, distinct, strict=True)]
    counts = collections.Counter(texts)
    for index, text in enumerate(texts):
        if counts[text] > 1:
            texts[index] = f"{text} ({distinct[index]:.17g})"
            shared[texts[index]] = text
    return pd.Categorical.from_codes(positions, texts, ordered=True)


def _characteristics(data: bytes) -> Iterator[tuple[str, ...]]:
    """Each one's variable, name and text, in the formats from 117 on. `help dta` has the layout."""
    if not (header := _HEADER.match(data)):
        return
    order, width = "<" if header[2] == b"LSF" else ">", 33 if header[1] == b"117" else 129
    places = struct.unpack_from(f"{order}14Q", data, data.index(b"</header><map>") + 14)
    at = places[8] + len(b"<characteristics>")
    while data.startswith(b"<ch>", at):
        (size,) = struct.unpack_from(f"{order}I", data, at + 4)
        body = data[at + 8 : at + 8 + size]
        parts = body[:width], body[width : 2 * width], body[2 * width :]
        yield tuple(part.partition(b"\0")[0].decode(errors="backslashreplace") for part in parts)
        at += 8 + size + len(b"</ch>")
