"""Text that can be printed where there are no Greek letters, as in a redirected Windows console."""

import io
import re
import sys
import unicodedata
from typing import SupportsIndex, TextIO

_SYMBOLS = {
    **{"±": "+/-", "−": "-", "–": "-", "—": "--", "×": "x", "·": "*", "÷": "/", "√": "sqrt"},
    **{"≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "→": "->", "∞": "infinity", "…": "..."},
    **{"′": "'", "‘": "'", "’": "'", "“": '"', "”": '"', "\N{COMBINING MACRON}": "_bar"},
}
_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "₀₁₂₃₄₅₆₇₈₉"
_DIGITS = str.maketrans(_RAISED + _LOWERED, "0123456789+-0123456789")
_NOT_ASCII = re.compile(f"[{_RAISED}]+|[{_LOWERED}]+|[^\0-\x7f]")


def printable(text: str, stream: TextIO | None = None) -> str:
    """The text, with whatever the stream (standard output unless given) lacks spelled out."""
    encoding = getattr(stream or sys.stdout, "encoding", None) or "utf-8"

    def fitted(found: re.Match[str]) -> str:
        try:
            found[0].encode(encoding)
        except UnicodeEncodeError:
            return _spelled(found[0])
        return found[0]

    return _NOT_ASCII.sub(fitted, str.__str__(text))


class Text(str):
    """A string that `print` shows on any standard output. Its value keeps every symbol."""

    def __str__(self) -> str:
        return printable(self)

    # So that it can also be printed under a heading, or line by line.
    def __add__(self, other: str) -> "Text":
        return Text(super().__add__(other))

    def __radd__(self, other: str) -> "Text":
        return Text(str.__add__(other, self)) if isinstance(other, str) else NotImplemented

    def split(self, sep: str | None = None, maxsplit: SupportsIndex = -1) -> list[str]:
        return [Text(part) for part in super().split(sep, maxsplit)]

    def splitlines(self, keepends: bool = False) -> list[str]:
        return [Text(line) for line in super().splitlines(keepends)]


def print_in_utf8() -> None:
    """Make standard output UTF-8, since a command's output may be saved or read as JSON."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # paths need not be text


def _spelled(symbols: str) -> str:
    if symbols[0] in _RAISED + _LOWERED:
        return ("^" if symbols[0] in _RAISED else "_") + symbols.translate(_DIGITS)
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(symbols, "")):
        name = greek[2].replace("LAMDA", "LAMBDA")
        return name.lower() if greek[1] == "SMALL" else name.title()
    return _SYMBOLS.get(symbols) or symbols.encode("ascii", "backslashreplace").decode()


def in_bytes(size: float) -> str:
    """A size such as 1.8 GB."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} PB"


def in_time(seconds: float) -> str:
    """A duration such as 3.5 minutes."""
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{max(seconds, 0.1):.1f} s"
