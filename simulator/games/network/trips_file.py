"""Reading a TNTP trips file."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from simulator.games.network.graph import Network
from simulator.games.network.tntp import TntpFile, quoted
from simulator.games.network.trips import Trips

MAX_PAIRS = 1_000_000
_ORIGIN = re.compile(r"origin\s*([^\s:;]*):?(.*)", re.IGNORECASE)
_ROUNDED_ENTRIES = 1e-6


def read_trips(data: bytes, name: str, network: Network) -> Trips:
    """Read a network's demand from a TNTP `_trips` file.

    Parameters
    ----------
    data
        The file's contents, as bytes.
    name
        What error messages call the file.
    network
        The network that the file belongs to, from `read_net`.

    Returns
    -------
    Trips
        The pairs that have trips, and their demands.

    Raises
    ------
    InputError
        If the file is broken or at odds with its header or the network, or a pair has no path.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from simulator.games import network as tntp
    >>> folder = files("simulator.examples")
    >>> network = tntp.read_net((folder / "grid_net.tntp").read_bytes(), "grid_net.tntp")
    >>> data = (folder / "grid_trips.tntp").read_bytes()
    >>> trips = tntp.read_trips(data, "grid_trips.tntp", network)
    >>> float(trips.demands.sum())
    4000.0
    """
    file = TntpFile(data, name)
    file.read_header("TOTAL OD FLOW", "NUMBER OF ZONES")
    _check_header(file, network)
    positions = {node: position for position, node in enumerate(network.nodes.tolist())}
    pairs: dict[int, tuple[float, int]] = {}
    within: dict[int, tuple[float, int]] = {}
    for origin, destination, demand in _entries(file, network.zones):
        if origin == destination:
            table, key = within, origin
        elif origin in positions and destination in positions:
            table, key = pairs, positions[origin] * len(positions) + positions[destination]
        else:
            cause = f"zone {destination if origin in positions else origin} has trips but no link"
            raise file.error(cause, "connect it, or remove its trips")
        if key in table:
            cause = f"the trips from {origin} to {destination} are also on line {table[key][1]}"
            raise file.error(cause, "keep one entry")
        table[key] = demand, file.line
        if len(pairs) + len(within) > MAX_PAIRS:
            raise file.error(f"over {MAX_PAIRS:,} pairs have trips", "merge zones")
    within_zones = math.fsum(demand for demand, _ in within.values())
    keys = np.sort(np.fromiter(pairs, np.int64))
    demands = np.array([pairs[key][0] for key in keys.tolist()])
    _check_total(file, math.fsum(demands) + within_zones, not data[-1:].strip(b"; \t\r\n"))
    if not pairs:
        raise file.error("there are no trips between two zones", "add some")
    origins, destinations = np.divmod(keys, len(positions))
    trips = Trips(network, origins, destinations, demands, within_zones)
    for of_origin, tree in trips.trees(np.zeros(len(network.tails))):
        if (distances := tree.distances[trips.destinations[of_origin]]).any():
            pair = of_origin.start + int(distances.argmax())
            fix = "add a link, check <FIRST THRU NODE> in the network, or remove these trips"
            line = pairs[int(keys[pair])][1]
            raise file.error(f"no path leads from {trips.pair_name(pair)}", fix, line)
    return trips


def _check_header(file: TntpFile, network: Network) -> None:
    if network.zones not in (None, zones := file.count("NUMBER OF ZONES")):
        cause = f"there are {zones:,} zones here, and {network.zones:,} in the network"
        fix = "use this network's own trips, or correct <NUMBER OF ZONES>"
        raise file.error(cause, fix, file.tags["NUMBER OF ZONES"].line)
    for name in ("TOLL FACTOR", "DISTANCE FACTOR"):
        if file.amount(name):
            fix = "move it to the network file's header"
            raise file.error(f"<{name}> cannot differ by trips file", fix, file.tags[name].line)


def _entries(file: TntpFile, zones: int | None) -> Iterator[tuple[int, int, float]]:
    """Origin, destination and demand, wherever that is above 0."""
    known: dict[str, int] = {}

    def zone(text: str) -> int:
        if text not in known:
            known[text] = file.whole(text, "the zone")
            if zones is not None and known[text] > zones:
                cause = f"there is no zone {known[text]} among the header's {zones:,}"
                raise file.error(cause, "correct the zone or <NUMBER OF ZONES>")
        return known[text]

    origin = None
    for text in file:
        if match := _ORIGIN.match(text):
            origin, text = zone(match[1]), match[2]
        for entry in filter(str.strip, text.split(";")):
            number, colon, amount = entry.partition(":")
            if origin is None or not colon or ":" in amount or not amount.strip():
                fix = "write a line `Origin 1`, then entries like `2 : 100.0;`"
                raise file.error(f"{quoted(entry)} is cut short or out of place", fix)
            destination = zone(number)
            if demand := file.number(amount, "the demand"):
                yield origin, destination, demand


def _check_total(file: TntpFile, total: float, is_terminated: bool) -> None:
    """Published totals are rounded, some to six digits. A file that ends in a digit may be cut."""
    stated, tag = file.amount("TOTAL OD FLOW"), file.tags["TOTAL OD FLOW"]
    last_digit = 10.0 ** min(int(Decimal(tag.text).as_tuple().exponent), 30)
    rounding = min(last_digit / 2, 1e-3 * stated) + _ROUNDED_ENTRIES * stated
    if abs(total - stated) > (rounding if is_terminated else 1e-12 * stated):
        cause = f"the trips sum to {total:.12g}, but line {tag.line} states {stated:.12g}"
        raise file.error(cause, "get the whole file, or correct <TOTAL OD FLOW>")
