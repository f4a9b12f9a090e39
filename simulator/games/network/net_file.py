"""Reading a TNTP network file."""

import collections
import re

import numpy as np

from simulator.errors import InputError
from simulator.games.game import MAX_POWER, Cost, Resource
from simulator.games.network.graph import Network
from simulator.games.network.tntp import TntpFile

MAX_LINKS = 200_000
_COLUMNS = "from, to, capacity, length, free-flow time, b, power, speed, toll and type"
_AMOUNTS = ("the capacity", "the length", "the free-flow time", "b", "the power")
_HEADINGS = ("capac", "length", "free.?flow.?t|fft", "power|beta", "speed", "toll")
_NEEDED, _TOLL = 7, 8


def read_net(
    data: bytes,
    name: str,
    toll_factor: float | None = None,
    distance_factor: float | None = None,
    *,
    check_tags: bool = True,
) -> Network:
    """Read a road network from a TNTP `_net` file.

    A link costs free_flow_time·(1 + b·(load/capacity)^power) + distance_factor·length, and has
    the toll toll_factor·toll.

    Parameters
    ----------
    data
        The file's contents, as bytes.
    name
        What error messages call the file.
    toll_factor, distance_factor
        The cost of one unit of toll and of length. By default the header's <TOLL FACTOR> and
        <DISTANCE FACTOR>, or else 0.
    check_tags
        Whether to refuse an unknown tag that looks like a misspelling of an optional one.

    Returns
    -------
    Network
        The links and their nodes.

    Raises
    ------
    InputError
        If the file is broken, cut short or at odds with its header. It names the line.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from simulator.games import network as tntp
    >>> folder = files("simulator.examples")
    >>> network = tntp.read_net((folder / "grid_net.tntp").read_bytes(), "grid_net.tntp")
    >>> len(network.nodes), len(network.resources)
    (16, 48)
    """
    file = TntpFile(data, name)
    file.read_header("NUMBER OF LINKS", "NUMBER OF NODES", "NUMBER OF ZONES")
    if check_tags:
        file.check_spelling("TOLL FACTOR", "DISTANCE FACTOR", "FIRST THRU NODE")
    rows = _rows(file)
    per_toll = _factor(file, "TOLL FACTOR", toll_factor)
    per_length = _factor(file, "DISTANCE FACTOR", distance_factor)
    resources, ends, tolled, repeats = [], [], 0, collections.Counter[tuple[int, int]]()
    for line, values, has_toll in rows:
        file.line = line  # errors then name this row
        if per_toll and not has_toll:
            raise file.error("this file has no column of tolls", "leave out the toll factor")
        tail, head = (file.whole(value, "the node") for value in values[:2])
        toll = file.number(values[_TOLL], "the toll", signed=True) if has_toll else 0.0
        cost, closed = _cost(file, values, per_length)
        repeats[tail, head] += 1
        suffix = f"_{repeats[tail, head]}" if repeats[tail, head] > 1 else ""
        resources.append(Resource(f"{tail}-{head}{suffix}", cost, per_toll * toll, closed=closed))
        ends.append((tail, head))
        tolled += toll != 0
    nodes, positions = np.unique(np.ravel(ends), return_inverse=True)
    zones = _zones(file, ends, [line for line, _, _ in rows])
    notes = []
    if tolled and toll_factor is None and "TOLL FACTOR" not in file.tags:
        notes.append(f"The tolls on {tolled:,} of the links count only with a toll factor.")
    if unusable := sum(resource.closed for resource in resources):
        notes.append(f"With neither capacity nor time, {unusable:,} of the links count as closed.")
    tails, heads = positions[::2].copy(), positions[1::2].copy()
    through = _first_through_node(file, int(nodes[-1]))
    return Network(tuple(resources), nodes, tails, heads, through, zones, tuple(notes))


def _factor(file: TntpFile, tag: str, given: float | None) -> float:
    if given is not None and not 0 <= given <= 1e30:
        raise InputError(f"the {tag.lower()} is {given:g}", "use a finite one of 0 or more")
    return file.amount(tag) if given is None else given


def _rows(file: TntpFile) -> list[tuple[int, list[str], bool]]:
    """Each link's line and values, and whether a toll is among them."""
    stated, stated_at = file.count("NUMBER OF LINKS"), file.tags["NUMBER OF LINKS"].line
    if not 0 < stated <= MAX_LINKS:
        raise file.error(f"there are {stated:,} links", f"use 1 to {MAX_LINKS:,}", stated_at)
    rows: list[tuple[int, list[str], bool]] = []
    for text in file:
        values = file.fields(text, _NEEDED, _COLUMNS)
        if not rows:
            width, ends_rows = len(values), ";" in text
            has_toll = _allows_tolls(file) and width > _TOLL
        # A last value that counts, with no `;` after it, may have lost digits.
        if len(values) != width or (ends_rows and ";" not in text and width <= _TOLL + 1):
            cause = f"this row is cut short or unlike the first, which has {width} values"
            raise file.error(cause, f"give every link its {_COLUMNS}, then ;")
        if len(rows) == stated:
            cause = f"this link is one more than the {stated:,} that line {stated_at} states"
            raise file.error(cause, "correct <NUMBER OF LINKS>, or remove a link")
        rows.append((file.line, values, has_toll))
    if len(rows) < stated:
        cause = f"the file ends after {len(rows):,} links, but line {stated_at} states {stated:,}"
        raise file.error(cause, "get the whole file, or correct <NUMBER OF LINKS>")
    return rows


def _allows_tolls(file: TntpFile) -> bool:
    """Check the columns' headings, if any. Sydney's ninth column is a speed, not a toll."""
    matches = [re.search(heading, file.comment, re.IGNORECASE) for heading in _HEADINGS]
    places = [match.start() for match in matches if match]
    if len(places) < 4:
        return True
    if places != sorted(places):
        cause = "the comment above this row names the columns in an unusual order"
        raise file.error(cause, f"order them as {_COLUMNS}")
    return matches[-1] is not None


def _cost(file: TntpFile, values: list[str], per_length: float) -> tuple[Cost, bool]:
    """The link's cost, and whether it is the unusable direction of a one-way street."""
    capacity, length, time, b, power = map(file.number, values[2:_NEEDED], _AMOUNTS)
    if power > MAX_POWER:
        fix = f"keep it to {MAX_POWER} at most, and order the columns as {_COLUMNS}"
        raise file.error(f"the power is {power:g}", fix)
    blocked = capacity == 0 and b > 0 and power > 0
    if blocked and time > 0:
        raise file.error("a capacity of 0 makes the cost infinite", "raise it, or remove the link")
    return Cost.bpr(time, capacity or 1.0, b, power, per_length * length), blocked


def _zones(file: TntpFile, ends: list[tuple[int, int]], lines: list[int]) -> int | None:
    """Check the nodes against the header. Most files number them from 1; Munich labels them."""
    stated, zones = file.count("NUMBER OF NODES"), file.count("NUMBER OF ZONES")
    if zones > stated:
        cause = f"there are {zones:,} zones among {stated:,} nodes"
        raise file.error(cause, "correct one of the two", file.tags["NUMBER OF ZONES"].line)
    nodes = np.unique(ends)
    labelled, seen = np.mean(nodes > stated) > 0.5, set[int]()
    for line, link in zip(lines, ends, strict=True):
        seen.update(link)
        if len(seen) > stated or (max(link) > stated and not labelled):
            cause = f"link {link[0]}-{link[1]} goes beyond the header's {stated:,} nodes"
            raise file.error(cause, "correct the link or <NUMBER OF NODES>", line)
    return None if labelled else zones


def _first_through_node(file: TntpFile, last_node: int) -> int:
    if "FIRST THRU NODE" not in file.tags:
        if file.count("NUMBER OF ZONES") == file.count("NUMBER OF NODES"):
            return 0
        fix = "add it: 1 if paths may pass through zones, else the number after the last zone"
        raise file.error("the header has no <FIRST THRU NODE>", fix, 1)
    if (first := file.count("FIRST THRU NODE")) > last_node + 1:
        cause = f"<FIRST THRU NODE> is {first}, but the last node is {last_node}"
        raise file.error(cause, "correct it", file.tags["FIRST THRU NODE"].line)
    return first if first > 1 else 0  # 1 bars no node, even where they are numbered from 0
