"""A user's table: finding its columns by name, and reading its cells as numbers or labels."""

# `pandas.read_csv` parses numbers only if it is told the decimal mark. It would read 1.200 as 1.2
# in a file that means 1200, and the names 1 and 01 as one. So cells stay text until they are used.

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simulator.compiled.jit import Floats, Integers
from simulator.errors import InputError
from simulator.readers.numbers import LARGEST, parse_number
from simulator.readers.option_text import option

BLANKS = ("", ".", "na", "n/a", "#n/a", "nan", "null", "none", "<na>")

_ONE_GROUP = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 and 1.234 each have two readings
_DECIMAL = {
    ",": r"[-+−]?(?:\d*|\d{1,3}(?:[. ]\d{3})+),\d+(?:[eE][-+]?\d+)?",
    ".": r"[-+−]?(?:\d*|\d{1,3}(?:[, ]\d{3})+)\.\d+(?:[eE][-+]?\d+)?",
}
_MARKS = re.compile(r"[\s_.\-\ufeff\u200b]+")


@functools.lru_cache(maxsize=4096, typed=True)
def plain(name: Any) -> str:
    """A name without its case and punctuation: 'Payoff Route-1' is payoff_route_1."""
    return _MARKS.sub("_", unicodedata.normalize("NFKC", str(name)).casefold()).strip("_")


def composed(text: str) -> str:
    """A label without the spaces around it, and with each accent in one piece with its letter."""
    return unicodedata.normalize("NFC", text).strip()


@dataclasses.dataclass(frozen=True, eq=False)
class UserTable:
    """A table from a user's file or frame. Its methods take the column names of `frame`.

    Attributes
    ----------
    frame
        The cells, indexed by the rows' numbers in the file.
    name
        What messages call the file. It is empty for a frame.
    codes
        For a Stata file, the numbers behind the value labels in `frame`.
    decimal
        The decimal mark, "." or ",", if the user has stated it.
    separator
        For a text file, what stands between its cells.
    shared_labels
        Where several Stata codes share a label, `frame` shows each as `label (code)`. This gives
        the label for each such text.
    has_options
        Whether the user can state the decimal mark, so that a message may say to.
    padded
        The columns whose cells had spaces around them, as they were written.
    """

    frame: pd.DataFrame
    name: str = ""
    codes: pd.DataFrame | None = None
    decimal: str | None = None
    separator: str = ""
    shared_labels: Mapping[str, str] = dataclasses.field(default_factory=dict)
    has_options: bool = False
    padded: Mapping[str, pd.Series] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str = "") -> "UserTable":
        """A frame as a table, with named index levels as columns and rows counted from 1."""
        levels = [each for each in frame.index.names if each and each not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        return cls(frame.set_axis([str(column) for column in frame.columns], axis=1), name)

    def take(self, kept: Any) -> "UserTable":
        """The rows at these positions, or where this mask holds."""
        codes = None if self.codes is None else self.codes.iloc[kept]
        return dataclasses.replace(self, frame=self.frame.iloc[kept], codes=codes)

    @functools.cached_property
    def _by_plain_name(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for column in self.frame.columns.tolist():
            columns.setdefault(plain(column), []).append(column)
        return columns

    def find(self, name: str) -> str | None:
        """The column with this name, or else with this `plain` name. Two are an error."""
        alike = self._by_plain_name.get(plain(name), [])
        found = [column for column in alike if column == name] or alike
        if len(found) > 1:
            raise self.error(f"{len(found)} columns have this name", "keep one of them", name)
        return found[0] if found else None

    def error(self, cause: str, fix: str, column: str = "", at: Any = None) -> InputError:
        """An error that names the file, the column, and the row at position `at`."""
        if at is None:
            return InputError(cause, fix, column, self.name)
        row = int(self.frame.index[at])
        if self.name:
            return InputError(cause, fix, column, self.name, row)
        return InputError(cause, fix, ", ".join(filter(None, [f"row {row}", column])))

    def numbers(self, column: str, allow_blank: bool = False) -> Floats:
        """A column as finite floats, with NaN for a blank where that is allowed."""
        cells = self._checked(column, self.frame if self.codes is None else self.codes)
        if pd.api.types.is_numeric_dtype(cells):
            values = cells.to_numpy(np.float64, na_value=np.nan)
        else:
            values = self._parse(column, cells.astype("string[pyarrow]").fillna("").str.strip())
        if (bad := np.abs(values) > LARGEST).any():
            cause = f"{values[bad.argmax()]} is not a finite number within ±{LARGEST:g}"
            raise self.error(cause, "correct it", column, bad.argmax())
        if not allow_blank and (bad := np.isnan(values)).any():
            raise self.error("the cell is blank", "fill it in", column, bad.argmax())
        return values

    def labels(self, column: str) -> tuple[Integers, list[Any]]:
        """Each row's position among a column's sorted values, or -1 for a blank, and the values.

        They are integers if all are whole numbers, however written, and otherwise text.
        """
        codes, distinct = pd.factorize(self._checked(column, self.frame))
        values = distinct.tolist()
        if not pd.api.types.is_numeric_dtype(distinct) or pd.api.types.is_bool_dtype(distinct):
            values = [composed(str(value)) or None for value in values]
        whole = [_whole(value) for value in values]
        if whole.count(None) == values.count(None):  # only the blanks are not whole numbers
            values = whole
        names = sorted({value for value in values if value is not None})
        return _positions(codes, values, names), names

    def texts(self, column: str) -> tuple[Integers, list[str]]:
        """Like `labels`, but just as they are written, so that +1, 01 and 1 stay three names."""
        cells = self._checked(column, self.frame)
        cells = self.padded[column].loc[cells.index] if column in self.padded else cells
        codes, distinct = pd.factorize(cells, sort=cells.dtype != object)
        written = [
            f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value)
            for value in distinct.tolist()
        ]
        names = [text for text in dict.fromkeys(written) if text.strip()]
        return _positions(codes, written, names), names

    def _checked(self, column: str, frame: pd.DataFrame) -> pd.Series:
        """A column, unless it holds what only a frame can: lists, say, or complex numbers."""
        cells = frame[column]
        try:
            if pd.api.types.is_complex_dtype(cells):
                raise TypeError("complex numbers")
            if cells.dtype == object:
                "".join(map(str, {*cells.tolist()})).encode()
        except (TypeError, UnicodeError) as error:
            cause = f"it holds something other than text and real numbers ({error})"
            raise self.error(cause, "correct it", column) from None
        return cells

    def _parse(self, column: str, texts: pd.Series) -> Floats:
        """Arrow reads a column of plain numbers at once. `parse_number` reads other spellings."""
        original, decimal = texts, self._decimal(column, texts)
        if decimal == ",":
            grouped = texts.str.fullmatch(r"[-+−]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
            texts = texts.mask(grouped, texts.str.replace(".", "")).str.replace(",", ".")
        elif decimal == ".":
            texts = texts.mask(texts.str.fullmatch(_ONE_GROUP), texts.str.replace(",", ""))
        texts = texts.mask(texts.str.lower().isin(BLANKS), "nan")
        try:
            return np.array(pa.array(texts).cast(pa.float64()))
        except pa.ArrowInvalid:
            codes, distinct = pd.factorize(texts)
        values = np.empty(len(distinct))
        for index, text in enumerate(distinct):
            try:
                values[index] = np.nan if text == "nan" else parse_number(text)
            except InputError as error:
                at = (codes == index).argmax()
                cause = error.cause.replace(repr(text), repr(original.iloc[at]))
                raise self.error(cause, error.fix, column, at) from None
        return values[codes]

    def _decimal(self, column: str, texts: pd.Series) -> str | None:
        """The column's decimal mark, or None if it makes no difference or the cells have both.

        A cell like 1,234 has two readings. It is settled by a cell like 0,5 in the same column, or
        else in another column. If none settles it, the user is asked.
        """
        has_commas = self.separator == ";" or texts.str.contains(",", regex=False).any()
        if self.decimal or (not has_commas and self.separator in ("", ",")):
            return self.decimal
        doubtful = texts.str.fullmatch(_ONE_GROUP).to_numpy(bool)
        if not has_commas and not doubtful.any():
            return None
        marks = _marks_in(texts)
        if doubtful.any() and not marks:
            marks = marks.union(*(_marks_in(cells) for _, cells in self.frame.items()))
        if has_commas and doubtful.any() and len(marks) != 1:
            text = texts.iloc[doubtful.argmax()]
            cause = f"'{text}' could mean {re.sub('[.,]', '', text)} or {text.replace(',', '.')}"
            fix = "save it with decimal points and no thousands separators"
            if self.has_options:
                point, comma = option("decimal", "."), option("decimal", ",")
                fix = f"if the decimal mark is a point, use {point}; if a comma, {comma}"
            raise self.error(cause, fix, column, doubtful.argmax())
        return marks.pop() if len(marks) == 1 else None


def _positions(codes: Integers, values: list[Any], names: list[Any]) -> Integers:
    """Turn positions among `values` into positions among `names`. A blank is -1 in both."""
    position = {name: index for index, name in enumerate(names)}
    return np.array([position.get(value, -1) for value in values] + [-1])[codes]


def _marks_in(cells: pd.Series) -> set[str]:
    """The decimal marks of those cells that can be read in only one way."""
    if pd.api.types.is_numeric_dtype(cells):
        return set()
    texts = cells.astype("string[pyarrow]").fillna("")
    texts = texts[~texts.str.fullmatch(_ONE_GROUP)]
    return {mark for mark, pattern in _DECIMAL.items() if texts.str.fullmatch(pattern).any()}


def _whole(value: Any) -> int | None:
    """The integer that a value stands for, if any. 7.0 is one; 7.000 may mean 7000."""
    if isinstance(value, str):
        match = re.fullmatch(r"([-+]?\d{1,18})(?:[.,]0{1,2}|[.,]0{4,})?", value, re.ASCII)
        return int(match[1]) if match else None
    return int(value) if value is not None and float(value).is_integer() else None
