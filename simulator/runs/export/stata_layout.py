"""The bytes around the rows of a Stata file, in format 118 (Stata 14 and later).

A file is a series of tagged sections, and a map says where each one starts. Stata's `help dta`
specifies them. `stata_file` says why no library writes them.
"""

import itertools
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

DOUBLE, LONG = np.dtype("<f8"), np.dtype("<i4")
_TYPE_CODES = {DOUBLE: 65_526, LONG: 65_528}  # a string's code is its width
_NAME_BYTES, _FORMAT_BYTES, _LABEL_BYTES = 129, 57, 321
_MAP = struct.Struct("<14Q")


class StataVariable(NamedTuple):
    """A column of a Stata file.

    `value_labels` are the texts of the codes 1, 2 and so on. `characteristics` are named texts
    that Stata keeps with the variable.
    """

    name: str
    label: str
    dtype: np.dtype
    display_format: str
    value_labels: Sequence[bytes]
    characteristics: Mapping[str, str]


def around_rows(variables: Sequence[StataVariable], rows: int) -> tuple[bytes, bytes]:
    """The bytes before the rows, whose length does not depend on `rows`, and those after them."""
    opening = b"<stata_dta>" + _header(len(variables), rows)
    descriptions = _descriptions(variables)
    value_labels = b"".join(_value_labels(each) for each in variables if each.value_labels)
    closing = [_tagged("strls", b""), _tagged("value_labels", value_labels), b"</stata_dta>"]
    sizes = [
        len(opening),
        len(b"<map></map>") + _MAP.size,
        *map(len, descriptions),
        len(b"<data></data>") + rows * sum(each.dtype.itemsize for each in variables),
        *map(len, closing),
    ]
    section_map = _tagged("map", _MAP.pack(0, *itertools.accumulate(sizes)))
    before = b"".join([opening, section_map, *descriptions, b"<data>"])
    return before, b"".join([b"</data>", *closing])


def _header(columns: int, rows: int) -> bytes:
    fields = [
        _tagged("release", b"118"),
        _tagged("byteorder", b"LSF"),
        _tagged("K", struct.pack("<H", columns)),
        _tagged("N", struct.pack("<Q", rows)),
        _tagged("label", bytes(2)),
        _tagged("timestamp", bytes(1)),
    ]
    return _tagged("header", b"".join(fields))


def _descriptions(variables: Sequence[StataVariable]) -> list[bytes]:
    """The sections that describe the variables."""
    types = [_TYPE_CODES.get(each.dtype, each.dtype.itemsize) for each in variables]
    label_sets = [each.name if each.value_labels else "" for each in variables]
    return [
        _tagged("variable_types", struct.pack(f"<{len(types)}H", *types)),
        _tagged("varnames", _padded((each.name for each in variables), _NAME_BYTES)),
        _tagged("sortlist", bytes(2 * len(variables) + 2)),
        _tagged("formats", _padded((each.display_format for each in variables), _FORMAT_BYTES)),
        _tagged("value_label_names", _padded(label_sets, _NAME_BYTES)),
        _tagged("variable_labels", _padded((each.label for each in variables), _LABEL_BYTES)),
        _tagged("characteristics", b"".join(map(_characteristics, variables))),
    ]


def _characteristics(variable: StataVariable) -> bytes:
    records = []
    for name, text in variable.characteristics.items():
        body = _padded([variable.name, name], _NAME_BYTES) + text.encode() + b"\0"
        records.append(_tagged("ch", struct.pack("<I", len(body)) + body))
    return b"".join(records)


def _value_labels(variable: StataVariable) -> bytes:
    texts = [text + b"\0" for text in variable.value_labels]
    *starts, size = itertools.accumulate(map(len, texts), initial=0)
    codes = range(1, len(texts) + 1)
    table = np.array([len(texts), size, *starts, *codes], LONG).tobytes() + b"".join(texts)
    name = _padded([variable.name], _NAME_BYTES) + bytes(3)
    return _tagged("lbl", struct.pack("<i", len(table)) + name + table)


def _tagged(tag: str, content: bytes) -> bytes:
    return f"<{tag}>".encode() + content + f"</{tag}>".encode()


def _padded(texts: Iterable[str], width: int) -> bytes:
    return b"".join(text.encode().ljust(width, b"\0") for text in texts)
