"""Which of some known names a text means: the very same one, or the only one spelt nearly so."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal

from simulator.readers.user_table import plain

Normaliser = Callable[[str], Hashable]
_NUMERAL = re.compile(r"[-+]?(?:\d{1,30}[.,]?\d{0,30}|[.,]\d{1,30})", re.ASCII)


def number(text: str) -> Decimal | None:
    """The value of a numeral: 1, +1, 01, 1.0 and 1,0 are the same."""
    text = text.strip().replace("−", "-")
    return Decimal(text.replace(",", ".")) if _NUMERAL.fullmatch(text) else None


def caseless(text: str) -> str:
    """The text whatever its letter case, and however its accents are encoded."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def loose(text: str) -> str:
    """The text without letter case, spaces or punctuation, but for a minus or a decimal point."""
    text = text.strip() if (value := number(text)) is None else f"{value.normalize():f}"
    core = re.sub(r"(?<!\d)_|_(?!\d)", "", plain(text))
    before = "-" if text.startswith("-") else ""
    after = "-" if text.endswith("-") else ""
    return before + core + after if core else ""


EXACT: tuple[Normaliser, ...] = (str, str.strip)
NEAR: tuple[Normaliser, ...] = (*EXACT, number, caseless, loose)


def positions(
    texts: Sequence[str], names: Sequence[str], forms: Sequence[Normaliser] = NEAR
) -> list[int]:
    """Each text's position among the names, or -1.

    The first form in which a text equals any name decides. If it then equals two, it means neither.
    """
    found: dict[str, int] = {}
    for form in forms:
        places: dict[Hashable, int] = {}
        for place, key in enumerate(map(form, names)):
            places[key] = -1 if key in places else place
        for text in texts:
            if text not in found and (key := form(text)) not in (None, "") and key in places:
                found[text] = places[key]
    return [found.get(text, -1) for text in texts]


def paired(names: Sequence[str], columns: dict[str, str]) -> dict[str, str]:
    """The column of each name that has one. The keys of `columns` are the columns' endings."""
    endings = list(columns)
    exact = positions(endings, names, EXACT)
    taken = {*exact}
    near = [-1 if place in taken else place for place in positions(endings, names)]
    return {
        names[place]: columns[ending]
        for ending, place in zip(endings, map(max, exact, near), strict=True)
        if place >= 0
    }
