"""Keeping a name as text in a CSV file, where a spreadsheet would run it as a formula."""

import re

# Spreadsheets in many countries also begin a cell after a semicolon. Looking past apostrophes
# keeps the names =a and '=a apart.
_CELL_START, _FORMULA = r"(?:^|(?<=[;\t\r\n]))", r"""(?=['"\s]*[=+\-@＝＋－＠])"""


def escaped(text: str) -> str:
    """The text with an apostrophe before anything that a spreadsheet would run as a formula."""
    return re.sub(_CELL_START + _FORMULA, "'", text)


def unescaped(text: str, only_first: bool = False) -> str:
    """The text without the apostrophes of `escaped`, or without one that begins it."""
    return re.sub(("^" if only_first else _CELL_START) + "'" + _FORMULA, "", text)
