"""Which strategy each row's choice names."""

import collections
import difflib
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from simulator.compiled.jit import Integers
from simulator.errors import InputError
from simulator.estimation.panel.choice_log import ChoiceLog
from simulator.estimation.panel.name_matching import EXACT, NEAR, loose, number, positions
from simulator.estimation.panel.option_pairs import pairs_option
from simulator.estimation.panel.table import PanelTable
from simulator.readers.option_text import option
from simulator.readers.spreadsheet_text import unescaped
from simulator.readers.user_table import BLANKS, UserTable

_MOST_PAIRED = 20  # values in a message's `choices`


def read_choices(
    log: ChoiceLog, strategies: Sequence[str], kind: str = ""
) -> tuple[ChoiceLog, Integers]:
    """The log without any skipped rows, and each row's choice as a position among `strategies`.

    `kind` is `payoff` or `cost` if the strategies come from such columns, and empty if from a game.
    """
    table, column = log.table, log.table.required("choice")[0]
    codes, texts = table.texts(column)
    meant = _meanings(table, table, texts, strategies, kind)
    choice = np.array([*meant, -1])[codes]
    if table.codes is not None and (choice < 0).all():
        choice = _by_stata_codes(table, column, strategies)
    if not (bad := choice < 0).any():
        return log, choice
    unknown = [texts[code] for code in pd.unique(codes[bad]) if code >= 0]
    if table.options.get("unknown") == "skip" and not bad.all():
        shown = f" ({', '.join(map(repr, unknown[:5]))})" if unknown else ""
        note = f"{bad.sum():,} row(s) with no known choice{shown} were left out, and teach nothing."
        return log.take(~bad, note), choice[~bad]
    skip = f"to leave out such rows, as for a timeout, use {option('unknown', 'skip')}"
    # A name comes before a blank: skipping the blanks would take its rows along.
    if not (named := [text for text in unknown if text.strip().casefold() not in BLANKS]):
        fix = "fill in the choices" if bad.all() else skip
        raise table.error("the choice is blank", fix, column, bad.argmax())
    pairs = _likely_pairs(table, codes, choice, texts, named, strategies, kind)
    stated = {str(key): str(name) for key, name in (table.options.get("choices") or {}).items()}
    mapped = pairs_option("choices", stated | (pairs or {named[0]: "STRATEGY"}))
    if pairs:
        reading = " and ".join(f"'{text}' means {name}" for text, name in pairs.items())
        fixes = [f"if {reading}, use {mapped}, or else pair them as they are meant"]
        if len({*choice[~bad]}) == len(strategies):
            fixes.append(skip)
    else:
        fixes = [] if bad.all() else [skip]
        fixes.append(f"if it means a strategy, say which with {mapped}")
    lack = f"has no {kind} column" if kind else "is no strategy of the game"
    cause = f"the choice {named[0]!r} {lack}; the strategies are {', '.join(strategies)[:200]}"
    at = (codes == texts.index(named[0])).argmax()
    raise table.error(cause, "; ".join(fixes), column, at)


def _meanings(
    table: PanelTable, cells: UserTable, texts: list[str], strategies: Sequence[str], kind: str = ""
) -> list[int]:
    """Each text's position among the strategies, or -1."""
    stated = {str(key): str(name) for key, name in (table.options.get("choices") or {}).items()}
    keys, labels = list(stated), [cells.shared_labels.get(text, text) for text in texts]
    given = {}
    for text, label, *places in zip(
        texts, labels, positions(texts, keys), positions(labels, keys), strict=True
    ):
        key = keys[next(p for p in places if p >= 0)] if max(places) >= 0 else None
        is_twin = key != text and key in texts and label in strategies  # like A beside a
        if key is not None and not is_twin:
            given[text] = stated[key]
    own = [label for text, label in zip(texts, labels, strict=True) if text not in given]
    spelt = iter(_without_escapes(cells, own, strategies))
    names = [given[text] if text in given else next(spelt) for text in texts]
    found = _match(names, strategies, {*given.values()})
    left_out = {*table.columns_of_kind(kind)} - {*strategies} if kind else set()
    # A column of numbers has lost whatever told the strategies 1 and 01 apart.
    is_numeric = pd.api.types.is_numeric_dtype(cells.frame[table.required("choice")[0]])
    values = collections.Counter(map(number, strategies if is_numeric else ()))
    for index, (text, name) in enumerate(zip(texts, names, strict=True)):
        is_lost = text not in given and number(name) is not None and values[number(name)] > 1
        if is_lost or name in left_out:
            found[index] = -1
    return found


def _without_escapes(table: UserTable, texts: list[str], strategies: Sequence[str]) -> list[str]:
    """The texts without the apostrophe that a CSV export puts before a choice like =a.

    It stays if it is part of a strategy's name.
    """
    readings = [[*map(unescaped, texts)], [unescaped(t, only_first=True) for t in texts], texts]
    found = [positions(reading, strategies, EXACT) for reading in readings]
    counts = [len({*places} - {-1}) for places in found]
    best = [index for index, count in enumerate(counts) if count == max(counts)]
    if found[best[0]] == found[best[-1]]:
        return readings[best[0]]
    if not table.separator:
        return readings[best[-1]]
    pairs = zip(readings[best[0]], texts, strict=True)
    bare, text = next((bare, text) for bare, text in pairs if bare != text)
    fix = " or ".join(pairs_option("choices", {text: name}) for name in (bare, text))
    cause = f"the choice {text} may be that strategy, or {bare} as an export writes it"
    raise table.error(cause, f"say which, with {fix}")


def _match(texts: list[str], strategies: Sequence[str], stated: set[str]) -> list[int]:
    """Each text's strategy or -1: by name, or by the number ending a name, or without accents."""
    found, exact = positions(texts, strategies), positions(texts, strategies, EXACT)
    near = {form(name) for name in strategies for form in NEAR} - {None, ""}
    by_number = positions(texts, strategies, [_last_number])
    by_letters = positions(texts, strategies, [_letters])
    taken = {*found}
    for index, text in enumerate(texts):
        if found[index] >= 0 or any(form(text) in near for form in NEAR):
            continue  # settled, or as near to one strategy as to another
        place = by_number[index]
        if place >= 0 and (number(text) is not None or loose(strategies[place]).isdigit()):
            found[index] = place
        elif by_letters[index] not in taken and number(text) is None and "-" not in text[:1]:
            found[index] = by_letters[index]
    # Programs rename the second of two like columns, so payoff_A_2 may be the one for A.
    unchosen = {*strategies} - {strategies[place] for place in found if place >= 0}
    twins = {loose(m[1]) for name in unchosen if (m := re.fullmatch(r"(.+)[_.]\d", name, re.S))}
    return [
        -1 if place > same and text not in stated and loose(strategies[place]) in twins else place
        for text, place, same in zip(texts, found, exact, strict=True)
    ]


def _last_number(name: str) -> int | None:
    """2 for route2 and for 2.0, but nothing for -2, which often marks a timeout."""
    if (value := number(name)) is not None:
        return int(value) if value >= 0 and value == int(value) else None
    match = re.fullmatch(r"(?![-−])\D+(\d{1,18})", name.strip())
    return int(match[1]) if match else None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


def _by_stata_codes(table: PanelTable, column: str, strategies: Sequence[str]) -> Integers:
    """Each row's strategy by the number under its Stata label, for when no label names one."""
    assert table.codes is not None
    numbers = UserTable(table.codes)
    (codes, texts), (rows, labels) = numbers.texts(column), table.texts(column)
    choice = np.array([*_meanings(table, numbers, texts, strategies), -1])[codes]
    # Unless the user pairs them, the code 1 under a label "Weg 2" need not mean route1.
    pairs = {*zip(rows[rows >= 0].tolist(), codes[rows >= 0].tolist(), strict=True)}
    agree = all(_last_number(labels[row]) in (None, number(texts[code])) for row, code in pairs)
    return choice if agree or table.options.get("choices") else np.full_like(choice, -1)


def _likely_pairs(
    table: PanelTable,
    codes: Integers,
    choice: Integers,
    texts: list[str],
    unknown: list[str],
    strategies: Sequence[str],
    kind: str,
) -> dict[str, str]:
    """For a message: the strategy that each unknown value probably means, if anything tells."""
    values = [text for text in texts if text.strip().casefold() not in BLANKS]
    if len(values) > _MOST_PAIRED:
        return {}
    paid = _by_own_outcome(table, codes, texts, strategies, kind)
    if len({*choice[choice >= 0]}) == len(strategies):  # so these are slips, or no choices at all
        close = {t: difflib.get_close_matches(t, strategies, 1, 0.7) for t in unknown}
        return {t: names[0] for t, names in close.items() if names and number(t) is None}
    # All the values are paired anew: among the codes 0 and 1, the 1 does not mean route1.
    if {*values} <= {*paid}:
        return {text: paid[text] for text in values}
    if len(values) != len(strategies):
        return {}
    is_labelled = table.frame[table.required("choice")[0]].dtype == "category"
    if None not in map(number, values) and not is_labelled:
        return dict(zip(sorted(values, key=lambda t: number(t) or 0), strategies, strict=True))
    free = [name for place, name in enumerate(strategies) if place not in choice]
    left = [text for text in values if text in unknown]
    by_initial = positions(left, free, [lambda name: loose(name)[:1]])
    if sorted(by_initial) == list(range(len(free))):
        free = [free[place] for place in by_initial]
    return dict(zip(left, free, strict=False))


def _by_own_outcome(
    table: PanelTable, codes: Integers, texts: list[str], strategies: Sequence[str], kind: str
) -> dict[str, str]:
    """The values in whose rows the subject's own payoff is always that of just one strategy."""
    if not kind or not (own := table.outcome(kind)):
        return {}
    columns = table.columns_of_kind(kind)
    try:
        paid, *values = (
            table.numbers(column, allow_blank=True)
            for column in (own, *(columns[name] for name in strategies))
        )
    except InputError:
        return {}
    same = np.isclose(np.column_stack(values), paid[:, None], rtol=1e-3)
    always = {text: same[codes == code].all(axis=0) for code, text in enumerate(texts)}
    return {text: strategies[fits.argmax()] for text, fits in always.items() if fits.sum() == 1}
