"""Reading the TNTP files that no simulation needs: node coordinates and known flows."""

from collections.abc import Iterator

import numpy as np

from simulator.compiled.jit import Floats
from simulator.games.network.graph import Network
from simulator.games.network.tntp import TntpFile


def read_nodes(data: bytes, name: str, network: Network) -> Floats:
    """Read the nodes' coordinates, for maps, from a TNTP `_node` file.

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
    numpy.ndarray
        A row of x and y for each of `network.nodes`. Other nodes in the file are ignored.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from simulator.games import network as tntp
    >>> folder = files("simulator.examples")
    >>> network = tntp.read_net((folder / "grid_net.tntp").read_bytes(), "grid_net.tntp")
    >>> data = (folder / "grid_node.tntp").read_bytes()
    >>> tntp.read_nodes(data, "grid_node.tntp", network)[:2]
    array([[0., 3.],
           [1., 3.]])
    """
    file = TntpFile(data, name)
    places = dict.fromkeys(network.nodes.tolist(), tuple[float, ...]())
    for values in _rows(file, 3, "node, x and y"):
        node = file.whole(values[0], "the node")
        place = tuple(file.number(value, "the coordinate", signed=True) for value in values[1:3])
        if places.get(node) not in (None, (), place):
            raise file.error(f"node {node} has two places", "keep one")
        if node in places:
            places[node] = place
    for node, place in places.items():
        if not place:
            fix = "get the whole file, or add the node"
            raise file.error(f"the file ends without a place for node {node}", fix)
    return np.array(list(places.values()))


def read_flows(data: bytes, name: str, network: Network) -> Floats:
    """Read published link flows, to check a result against, from a TNTP `_flow` file.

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
    numpy.ndarray
        Each link's load, in the network's order. Parallel links are taken in the file's order.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from simulator.games import network as tntp
    >>> folder = files("simulator.examples")
    >>> network = tntp.read_net((folder / "grid_net.tntp").read_bytes(), "grid_net.tntp")
    >>> rows = [link.name.replace("-", " ") + " 250" for link in network.resources]
    >>> rows[0]
    '1 2 250'
    >>> data = "\\n".join(rows).encode()
    >>> tntp.read_flows(data, "grid_flow.tntp", network)[:3]
    array([250., 250., 250.])
    """
    file, loads = TntpFile(data, name), np.full(len(network.tails), np.nan)
    unread: dict[tuple[int, ...], list[int]] = {}
    ends = network.nodes[np.column_stack([network.tails, network.heads])].tolist()
    for link in reversed(range(len(ends))):
        unread.setdefault(tuple(ends[link]), []).append(link)
    for values in _rows(file, 3, "from, to and volume"):
        tail, head = (file.whole(value, "the node") for value in values[:2])
        if not unread.get((tail, head)):
            cause = f"link {tail}-{head} is repeated, or not in the network"
            raise file.error(cause, "use this network's own flows")
        loads[unread[tail, head].pop()] = file.number(values[2], "the volume")
    if np.isnan(loads).any():
        missing = network.resources[np.isnan(loads).argmax()].name
        raise file.error(f"the file ends without link {missing}", "get the whole file")
    return loads


def _rows(file: TntpFile, least: int, columns: str) -> Iterator[list[str]]:
    """The rows after any tags and headings."""
    shape = None
    for text in file:
        if shape is None and not text[0].isdigit():
            continue
        values = file.fields(text.replace(":", " "), least, columns)
        shape = shape or (len(values), ";" in text)
        if len(values) != shape[0] or (shape[1] and ";" not in text):
            raise file.error("this row is cut short or unlike the first", "complete it")
        yield values
