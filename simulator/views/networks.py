"""A value for each link, drawn on a map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.games.network import Network
from simulator.views.style import GUIDE, LIMIT, axes_or_new, house_style, literal

_MOST_NUMBERED_NODES = 60
_THINNEST, _GAP = 0.15, 0.06  # of the widest band


@house_style()
def plot_link_map(
    network: Network,
    coordinates: ArrayLike,
    values: ArrayLike,
    ax: Axes | None = None,
    *,
    label: str = "load",
    vmax: float | None = None,
) -> Axes:
    """Draw a value for each link on a map of the network.

    Each link is a band to the right of its direction of travel, pointed at its end. Width shows the
    size of the value, and colour the value. Values of both signs, such as changes in load, get a
    diverging scale. A link whose value is NaN is thin and grey.

    Parameters
    ----------
    network
        The network, from `read_net`.
    coordinates
        x and y for each of `network.nodes`, as `read_nodes` gives them.
    values
        One for each link, in the network's order.
    ax
        The Matplotlib axes to draw on. By default, those of a figure of their own.
    label
        What the values are, for the colour bar.
    vmax
        The size at which the scale ends, so that maps can share one. By default the largest.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from simulator.views.networks import plot_link_map
    >>> from importlib.resources import files
    >>> from simulator.games import network as tntp
    >>> folder = files("simulator.examples")
    >>> network = tntp.read_net((folder / "grid_net.tntp").read_bytes(), "grid_net.tntp")
    >>> data = (folder / "grid_node.tntp").read_bytes()
    >>> places = tntp.read_nodes(data, "grid_node.tntp", network)
    >>> times = [link.cost.highest(0) for link in network.resources]
    >>> ax = plot_link_map(network, places, times, label="free-flow time")
    >>> len(ax.collections[0].get_paths())
    48
    """
    places, values = np.asarray(coordinates, np.float64), np.asarray(values, np.float64)
    if places.shape != (len(network.nodes), 2) or values.shape != network.tails.shape:
        fix = f"give {len(network.nodes):,} rows of x and y, and {len(network.tails):,} values"
        raise InputError("the coordinates or the values do not fit the network", fix)
    if vmax is not None and not 0 < vmax < np.inf:
        raise InputError(f"the scale cannot end at {vmax:g}", "give a vmax above 0")
    sizes = np.where(np.isfinite(values), np.abs(values), 0)
    top, is_signed = vmax or sizes.max() or 1.0, bool((values < 0).any())
    bands = PolyCollection(
        list(_bands(network, places, np.minimum(sizes / top, 1))),
        array=np.ma.masked_invalid(values),
        cmap="coolwarm" if is_signed else "crest",
        norm=Normalize(-top if is_signed else 0, top),
        linewidths=0,
    )
    bands.set_cmap(bands.get_cmap().with_extremes(bad=GUIDE))
    ax = axes_or_new(ax)
    ax.add_collection(bands)
    if len(places) <= _MOST_NUMBERED_NODES:
        disc = {"boxstyle": "circle,pad=0.15", "fc": "white", "ec": LIMIT, "lw": 0.5}
        for node, (x, y) in zip(network.nodes, places, strict=True):
            ax.text(x, y, str(node), ha="center", va="center", size=6, bbox=disc)
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_axis_off()
    extend = "neither"
    if sizes.max() > top:
        extend = "both" if is_signed else "max"
    ax.figure.colorbar(bands, ax=ax, label=literal(label), shrink=0.7, extend=extend)
    return ax


def _bands(network: Network, places: Floats, sizes: Floats) -> Floats:
    """Each link's four corners. Parallel links lie side by side."""
    starts, ends = places[network.tails], places[network.heads]
    lengths = np.linalg.norm(ends - starts, axis=1, keepdims=True)
    ahead = np.divide(ends - starts, lengths, np.zeros_like(starts), where=lengths > 0)
    right = ahead[:, ::-1] * [1, -1]
    typical = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    widest = min(0.2 * typical, 0.03 * np.ptp(places, axis=0).max())
    widths = widest * (_THINNEST + (1 - _THINNEST) * sizes[:, None])
    inner, taken = np.empty_like(widths), dict[tuple[int, int], float]()
    for link, road in enumerate(zip(network.tails.tolist(), network.heads.tolist(), strict=True)):
        inner[link] = taken.get(road, 0.0) + _GAP * widest
        taken[road] = inner[link, 0] + widths[link, 0]
    starts, ends = starts + inner * right, ends + inner * right
    shoulders = ends - np.minimum(3 * widest, lengths / 2) * ahead
    return np.stack([starts, ends, shoulders + widths * right, starts + widths * right], axis=1)
