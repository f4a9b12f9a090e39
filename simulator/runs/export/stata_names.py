"""Names that Stata accepts, and that stay distinct."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator

from simulator.runs.export.codebook import ColumnDescription

_LONGEST = 32
_LONGEST_STRATEGY = _LONGEST - len("probability_")
# Stata's other reserved words begin with an underscore.
_NOT_A_NAME = re.compile(r"[\d_]|(byte|double|float|if|in|int|long|str\d+|strL|using|with)$")


def variable_names(
    descriptions: dict[str, ColumnDescription], strategies: Iterable[str]
) -> dict[str, str]:
    """Each column's variable. A strategy is spelt alike in all its columns, as `reshape` needs."""
    strategies = (
        *strategies,
        *(description.strategy for description in descriptions.values() if description.strategy),
    )
    endings = _distinct({name: _plain(name) for name in strategies}, _LONGEST_STRATEGY)
    wishes = {}
    for name, description in descriptions.items():
        strategy = description.strategy
        wish = name.removesuffix(strategy) + endings[strategy] if strategy else _plain(name)
        wishes[name] = f"v_{wish}" if _NOT_A_NAME.match(wish) else wish
    return _distinct(wishes, _LONGEST)


def _plain(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"\W+", "_", "".join(letters), flags=re.ASCII) or "_"


def _distinct(wishes: dict[str, str], longest: int) -> dict[str, str]:
    """Each name's wished-for spelling, cut and numbered until all differ in more than case."""
    owners: dict[str, str] = {}
    # A name that needs no change comes first, so that it never stands for another's column.
    for name in sorted(wishes, key=lambda name: wishes[name][:longest] != name):
        owners.setdefault(wishes[name][:longest].lower(), name)
    granted = {}
    numbers = collections.defaultdict[str, Iterator[int]](lambda: itertools.count(2))
    for name in wishes:
        offer = wish = wishes[name][:longest]
        while owners.setdefault(offer.lower(), name) != name:
            ending = f"_{next(numbers[wish.lower()])}"
            offer = wish[: longest - len(ending)] + ending
        granted[name] = offer
    return granted
