"""What all TNTP files share: a header of tags, `~` comments, and numbers."""

import io
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from simulator.errors import InputError, resembles

MAX_BYTES = 200_000_000
_LARGEST = 1e30
_LARGEST_NODE = 10**15
_TAG = re.compile(r"<([^<>]*)>(.*)")


class HeaderTag(NamedTuple):
    """The value of a header line like `<NUMBER OF LINKS> 76`, as written, and its line number."""

    text: str
    line: int


class TntpFile:
    """A TNTP file that is being read, with errors that name the line.

    Iterating gives the lines that hold data, without comments. `line` is the number of the last one
    given, and `comment` the last comment that had a line to itself.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.name, self.line, self.comment = name, 0, ""
        self.tags: dict[str, HeaderTag] = {}
        if len(data) > MAX_BYTES:
            raise self.error(f"it is over {MAX_BYTES // 10**6} MB", "use a smaller network")
        self._lines = enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace"), 1)

    def __iter__(self) -> Iterator[str]:
        for line, whole in self._lines:
            text, _, comment = whole.partition("~")
            if "\0" in text:
                raise self.error("this is not UTF-8 text", "save it as UTF-8, unpacked", line)
            if text := text.strip():
                self.line = line
                yield text
            elif comment.strip():
                self.comment = comment

    def error(self, cause: str, fix: str, line: int | None = None) -> InputError:
        """An error at the given line, or else the latest."""
        return InputError(cause, fix, file=self.name, line=line or self.line or 1)

    def read_header(self, *required: str) -> None:
        """Read the tags up to <END OF METADATA>."""
        for text in self:
            if not (match := _TAG.match(text)):
                fix = "end the header with <END OF METADATA>, and start comments with ~"
                raise self.error(f"expected a tag like <{required[0]}>, not {quoted(text)}", fix)
            name, tag = " ".join(match[1].upper().split()), HeaderTag(match[2].strip(), self.line)
            if name == "END OF METADATA":
                break
            if self.tags.setdefault(name, tag).text != tag.text:
                raise self.error(f"<{name}> is given twice", "keep one")
        else:
            raise self.error("the file ends before <END OF METADATA>", "get the whole file")
        for name in required:
            if name not in self.tags:
                fix = "add it, or check that this is the right kind of TNTP file"
                raise self.error(f"the header has no <{name}>", fix)

    def check_spelling(self, *optional: str) -> None:
        """Refuse a misspelling of one of these tags, which would otherwise be passed over."""
        for name in (name for name in optional if name not in self.tags):
            for typed, tag in self.tags.items():
                meant = typed[:60].replace("WEIGHT", "FACTOR").replace("LENGTH", "DISTANCE")
                if resembles(meant, name):
                    raise self.error(f"unknown tag <{typed[:60]}>", f"write <{name}>", tag.line)

    def count(self, name: str) -> int:
        """A tag's whole number."""
        return self.whole(self.tags[name].text, f"<{name}>", self.tags[name].line)

    def amount(self, name: str) -> float:
        """A tag's number, or 0 without the tag."""
        tag = self.tags.get(name, HeaderTag("0", 0))
        return self.number(tag.text, f"<{name}>", line=tag.line)

    def number(self, text: str, what: str, signed: bool = False, line: int | None = None) -> float:
        """A finite number, of 0 or more unless `signed`."""
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not abs(value) <= _LARGEST:
            fix = "write it like 1250.5, with a decimal point and no thousands separator"
            raise self.error(f"{what} is {quoted(text)}, not a number within ±1e30", fix, line)
        if value < 0 and not signed:
            raise self.error(f"{what} is {value:g}", "make it 0 or more", line)
        return value

    def whole(self, text: str, what: str, line: int | None = None) -> int:
        """A node's number, or a count."""
        value = self.number(text, what, line=line)
        if not value.is_integer() or value > _LARGEST_NODE:
            raise self.error(f"{what} is {quoted(text)}", "use a whole number up to 1e15", line)
        return int(value)

    def fields(self, text: str, least: int, columns: str) -> list[str]:
        """A row's values, without the `;` that may end it."""
        row, _, rest = text.partition(";")
        values = row.split()
        if len(values) < least or rest.strip("; \t"):
            fix = f"give one row a line, with spaces or tabs between {columns}"
            raise self.error(f"the row {quoted(text)} is cut short or malformed", fix)
        return values


def quoted(text: str) -> str:
    """The start of a user's text, for a message."""
    text = " ".join(text[:200].split())
    return repr(text if len(text) <= 50 else text[:47] + "...")
