"""Diagrams of the sEWA map. Their axes are in the parameters' own units, ready for overlays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, TwoSlopeNorm
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from numpy.typing import NDArray

from simulator.theory.sewa import (
    SEWAMap,
    late_orbits,
    predictable_band,
    regime_grid,
    scan,
    to_share,
)
from simulator.theory.sewa.parameters import checked_count
from simulator.views.diagram_axes import SHARE_LABEL, ParameterGrid, ValueOrRange, title
from simulator.views.style import (
    BLUE,
    GREEN,
    GUIDE,
    INDIGO,
    LIMIT,
    PINK,
    RED,
    SKY,
    THEORY,
    WINE,
    YELLOW,
    axes_or_new,
    house_style,
)

PERIOD_COLOURS = {
    **{
        f"period {period}": colour
        for period, colour in enumerate(
            [YELLOW, RED, BLUE, GREEN, WINE, SKY, INDIGO, PINK], start=1
        )
    },
    "longer period": "#BBBBBB",
    "chaos": "white",
    "unsettled": "black",
}
_REGIME_COLOURS = {
    "fixed point": YELLOW,
    "cycle, zero entropy": RED,
    "cycle, positive entropy": SKY,
    "observable chaos": INDIGO,
    "unsettled": "#BBBBBB",
}
_MOST_COBWEB_STEPS = 10_000


@house_style()
def plot_bifurcation(
    a: ValueOrRange = (2.0, 54.0),
    b: ValueOrRange = 0.4,
    sigma: ValueOrRange = 0.25,
    *,
    ax: Axes | None = None,
    start: Any = "both",
    resolution: int = 1500,
    color: str = LIMIT,
    **options: Any,
) -> Axes:
    """Draw the sEWA map's long-run shares against one parameter.

    Parameters
    ----------
    a, b, sigma
        The parameters of `SEWAMap`. One is a range (low, high), and the others are numbers.
    ax
        The Matplotlib axes to draw on. By default, those of a figure of their own.
    start
        A share, the `left` or `right` critical point, or `both` to miss no stable cycle.
    resolution
        The number of points along each range.
    color
        The colour of the points.
    **options
        `transient`, `keep` and `threads`, as for `late_orbits`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from simulator.views.diagrams import plot_bifurcation
    >>> plot_bifurcation(a=(2, 54), b=0.4, sigma=0.25, resolution=100).get_xlabel()
    'intensity of choice, $a$'
    """
    grid = ParameterGrid(a, b, sigma, 1, resolution)
    starts: tuple[Any, ...] = ("left", "right") if start == "both" else (start,)
    orbits = np.hstack([late_orbits(*grid.parameters, start=each, **options) for each in starts])
    across = grid.values[next(iter(grid.ranges))]
    # Points that coincide on the page are drawn once, and the darker the more they are.
    heights = np.sort(to_share(orbits).round(4), axis=1)
    is_new = np.diff(heights, axis=1, prepend=-1) > 0
    columns, kept = np.nonzero(is_new)
    visits = np.diff(np.flatnonzero(is_new), append=is_new.size)
    opacity = np.clip(80 * visits / heights.shape[1], 0.02, 1)
    ax = axes_or_new(ax)
    style: dict[str, Any] = {"s": 0.5, "linewidths": 0, "rasterized": True, "zorder": 1}
    ax.scatter(across[columns], heights[columns, kept], color=color, alpha=opacity, **style)
    ax.set(ylim=(-0.02, 1.02), ylabel=SHARE_LABEL)
    grid.label(ax)
    return ax


@house_style()
def plot_periods(
    a: ValueOrRange = (4.0, 54.0),
    b: ValueOrRange = (0.0, 1.0),
    sigma: ValueOrRange = 0.25,
    *,
    ax: Axes | None = None,
    resolution: int = 500,
    legend: bool = True,
    **options: Any,
) -> Axes:
    """Colour a plane of two parameters by the period reached, as the paper's Figure 4 does.

    Parameters
    ----------
    a, b, sigma
        The parameters of `SEWAMap`. Two are ranges (low, high), and the third is a number.
    ax
        The Matplotlib axes to draw on. By default, those of a figure of their own.
    resolution
        The number of points along each range.
    legend
        Whether to put a legend beside the axes.
    **options
        `start`, `transient`, `steps` and `threads`, as for `scan`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from simulator.views.diagrams import plot_periods
    >>> ax = plot_periods(a=(4, 54), b=(0, 1), sigma=0.75, resolution=20)
    >>> ax.get_ylabel(), ax.images[0].get_array().shape
    ('Nash equilibrium, $b$', (20, 20))
    """
    grid = ParameterGrid(a, b, sigma, 2, resolution)
    found = scan(*grid.parameters, **options)
    kinds = np.select([found.chaotic, found.unsettled], [9, 10], np.minimum(found.period, 9) - 1)
    return plot_kinds(kinds, PERIOD_COLOURS, grid, axes_or_new(ax), legend)


@house_style()
def plot_regimes(
    a: ValueOrRange = (4.0, 54.0),
    b: ValueOrRange = (0.0, 1.0),
    sigma: ValueOrRange = 0.25,
    *,
    ax: Axes | None = None,
    resolution: int = 400,
    legend: bool = True,
    **options: Any,
) -> Axes:
    """Colour a plane of two parameters by the regimes of `regime_grid`.

    Parameters
    ----------
    a, b, sigma
        The parameters of `SEWAMap`. Two are ranges (low, high), and the third is a number.
    ax
        The Matplotlib axes to draw on. By default, those of a figure of their own.
    resolution
        The number of points along each range.
    legend
        Whether to put a legend beside the axes.
    **options
        `transient`, `steps` and `threads`, as for `scan`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from simulator.views.diagrams import plot_regimes
    >>> ax = plot_regimes(a=(4, 54), b=(0, 1), sigma=0.25, resolution=10)
    >>> [text.get_text() for text in ax.get_legend().get_texts()][:2]
    ['fixed point', 'cycle, zero entropy']
    """
    grid = ParameterGrid(a, b, sigma, 2, resolution)
    kinds = regime_grid(*grid.parameters, **options)
    return plot_kinds(kinds, _REGIME_COLOURS, grid, axes_or_new(ax), legend)


@house_style()
def plot_lyapunov(
    a: ValueOrRange = (4.0, 54.0),
    b: ValueOrRange = (0.0, 1.0),
    sigma: ValueOrRange = 0.25,
    *,
    ax: Axes | None = None,
    resolution: int = 500,
    **options: Any,
) -> Axes:
    """Draw the Lyapunov exponent, as a curve along one parameter or a colour map over two.

    Parameters
    ----------
    a, b, sigma
        The parameters of `SEWAMap`. One or two are ranges (low, high), and the rest numbers.
    ax
        The Matplotlib axes to draw on. By default, those of a figure of their own.
    resolution
        The number of points along each range.
    **options
        `start`, `transient`, `steps` and `threads`, as for `scan`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from simulator.views.diagrams import plot_lyapunov
    >>> ax = plot_lyapunov(a=(2, 54), b=0.4, sigma=0, resolution=50)
    >>> bool(ax.lines[-1].get_ydata().max() > 0)  # there is chaos in this range
    True
    """
    is_curve = sum(np.ndim(given) for given in (a, b, sigma)) == 1
    grid = ParameterGrid(a, b, sigma, 1 if is_curve else 2, resolution)
    exponents = scan(*grid.parameters, **options).lyapunov
    ax, label = axes_or_new(ax), r"Lyapunov exponent, $\Lambda$"
    if is_curve:
        ax.axhline(0, color=GUIDE, linewidth=0.8)
        ax.plot(grid.values[next(iter(grid.ranges))], exponents, color=LIMIT, linewidth=0.8)
        ax.set_ylabel(label)
        grid.label(ax)
        return ax
    scale = TwoSlopeNorm(0, vmin=-1.5, vmax=max(exponents.max(), 0.1))
    # An exponent of minus infinity would be left blank, and read as 0.
    image = _paint(np.maximum(exponents, -1e9), grid, ax, cmap=colormaps["RdBu_r"], norm=scale)
    ax.figure.colorbar(image, ax=ax, label=label, extend="min").ax.set_yscale("linear")
    return ax


@house_style()
def plot_map(sewa: SEWAMap, *, ax: Axes | None = None) -> Axes:
    """Draw the graph of the sEWA map, with the diagonal and the fixed point.

    Parameters
    ----------
    sewa
        The `SEWAMap` to draw.
    ax
        The Matplotlib axes to draw on. By default, those of a figure of their own.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from simulator import SEWAMap
    >>> from simulator.views.diagrams import plot_map
    >>> plot_map(SEWAMap(a=12, b=0.4, sigma=0.5)).get_legend_handles_labels()[1]
    ['$f$', 'fixed point']
    """
    ax = axes_or_new(ax)
    # At large a the graph turns within a hair of 0, b and 1.
    steep = np.linspace(-40, 40, 801)
    x = np.concatenate([np.linspace(0, 1, 801), to_share(steep), sewa.b + steep / sewa.a])
    x = np.unique(x.clip(0, 1))
    ax.plot([0, 1], [0, 1], color=GUIDE, linewidth=0.8)
    ax.plot(x, sewa(x), color=LIMIT, label="$f$")
    ax.plot(sewa.fixed_point, sewa.fixed_point, "o", color=GREEN, zorder=4, label="fixed point")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=SHARE_LABEL, ylabel="next share, $f(x)$")
    ax.set_title(title(a=sewa.a, b=sewa.b, sigma=sewa.sigma))
    return ax


@house_style()
def plot_cobweb(
    sewa: SEWAMap,
    start: float = 0.2,
    steps: int = 60,
    *,
    transient: int = 0,
    ax: Axes | None = None,
    color: str = THEORY,
    legend: bool = True,
) -> Axes:
    """Draw one orbit as a path between the graph of the sEWA map and the diagonal.

    Parameters
    ----------
    sewa
        The `SEWAMap` to iterate.
    start
        The share on route 1 at step 0.
    steps
        The number of steps to draw, up to 10,000.
    transient
        The number of steps to discard first.
    ax
        The Matplotlib axes to draw on. By default, those of a figure of their own.
    color
        The colour of the orbit.
    legend
        Whether to put a legend beside the axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from simulator import SEWAMap
    >>> from simulator.views.diagrams import plot_cobweb
    >>> ax = plot_cobweb(SEWAMap(a=17, b=0.35, sigma=0), start=0.2, steps=30)
    >>> ax.get_legend_handles_labels()[1]
    ['$f$', 'fixed point', 'orbit', 'start']
    """
    steps = checked_count("steps", steps, 1, _MOST_COBWEB_STEPS)
    corners = np.repeat(sewa.orbit(start, steps, transient), 2)
    ax = plot_map(sewa, ax=ax)
    ax.plot(corners[:-1], corners[1:], color=color, linewidth=0.7, alpha=0.8, label="orbit")
    ax.plot(corners[0], corners[0], "s", color=color, markersize=4, label="start")
    if legend:
        _legend_beside(ax, ax.get_legend_handles_labels()[0])
    return ax


def plot_kinds(
    kinds: NDArray[Any], colours: dict[str, str], grid: ParameterGrid, ax: Axes, legend: bool
) -> Axes:
    palette = ListedColormap(list(colours.values()))
    _paint(kinds, grid, ax, cmap=palette, vmin=-0.5, vmax=len(colours) - 0.5)
    if legend:
        patches = [Patch(fc=fill, ec=GUIDE, lw=0.5, label=name) for name, fill in colours.items()]
        _legend_beside(ax, [*patches, *ax.get_legend_handles_labels()[0]])
    return ax


def _paint(values: NDArray[Any], grid: ParameterGrid, ax: Axes, **colouring: Any) -> AxesImage:
    (across, (left, right)), (up, (bottom, top)) = grid.ranges.items()
    extent = (left, right, bottom, top)
    image = ax.imshow(
        values, origin="lower", extent=extent, aspect="auto", interpolation="none", **colouring
    )
    if up == "b":
        x = grid.values[across].ravel()
        sigma = np.resize(grid.values["sigma"], len(x))
        for edge, label in zip(predictable_band(sigma), ["predictable band", None], strict=True):
            ax.plot(x, edge, "--", color="black", linewidth=0.9, label=label)
    grid.label(ax)
    return image


def _legend_beside(ax: Axes, handles: Sequence[Any]) -> None:
    ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0)
