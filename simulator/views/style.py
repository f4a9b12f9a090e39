"""One colour-blind-safe look for every figure, applied without touching global settings."""

import base64
import contextlib
import io
import math
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simulator.errors import InputError
from simulator.files import replacing

# Okabe and Ito's palette, then two of Paul Tol's muted colours.
PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#F0E442",
    "#332288",
    "#882255",
)
BLUE, RED, GREEN, PINK, ORANGE, SKY, YELLOW, INDIGO, WINE = PALETTE
POPULATION, THEORY, LIMIT, GUIDE = BLUE, RED, "#222222", "#999999"
SEWA = GREEN  # where it stands beside another limit
LIMIT_BAND = "#DADADA"
_LONGEST_Y_LABEL = 34
_LETTER_INCHES, _HANDLE_LETTERS, _MARGIN_INCHES = 0.066, 5, 0.6  # of a legend

_SETTINGS: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", font_scale=1.1),
    "axes.prop_cycle": mpl.cycler(color=PALETTE),  # type: ignore[attr-defined]
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "font.sans-serif": ["DejaVu Sans"],  # ships with Matplotlib and has the Greek letters
    "image.cmap": "viridis",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """Give Matplotlib ewasim's colour-blind-safe style for a while.

    Use it as a `with` block, or as the decorator `@house_style()`. Afterwards, Matplotlib's
    settings are as they were.

    Yields
    ------
    None
        Nothing. The style holds within the block.

    Examples
    --------
    >>> import matplotlib
    >>> from simulator.views.style import house_style
    >>> with house_style():
    ...     matplotlib.rcParams["axes.spines.top"]
    False
    """
    with mpl.rc_context(_SETTINGS):
        yield


@house_style()
def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = (4.8, 3.2), **options: Any
) -> tuple[Figure, list[Axes]]:
    """Make a figure in the house style, with a grid of axes. It needs no screen.

    Parameters
    ----------
    rows, columns
        The size of the grid.
    panel
        The width and height of each plot, in inches.
    **options
        Passed to Matplotlib's `Figure.subplots`, such as `sharex=True`.

    Returns
    -------
    tuple of (Figure, list of Axes)
        The figure, and its axes row by row.

    Examples
    --------
    >>> from simulator.views.style import new_figure
    >>> figure, axes = new_figure(2, 3)
    >>> len(axes)
    6
    """
    figure = Figure(figsize=(panel[0] * columns, panel[1] * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def axes_or_new(ax: Axes | None) -> Axes:
    """The caller's axes, or new ones that a notebook or `plt.show()` displays."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(6.0, 3.8), layout="constrained")[1]


def literal(text: str) -> str:
    """A user's text, kept from being read as mathematics or as a hidden legend entry."""
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")


def shortened(text: str, most: int = 24) -> str:
    """One line of at most so many characters. It keeps both ends, where names tend to differ."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def finish(ax: Axes, title: str, x: str, y: str) -> Axes:
    """Label the axes, with the legend between them and the title, where it hides nothing."""
    ax.set(xlabel=literal(x), ylabel=literal(textwrap.fill(y, _LONGEST_Y_LABEL)))
    labels = ax.get_legend_handles_labels()[1]
    columns = _legend_columns(ax, labels)
    ax.set_title(title, pad=7 + 13 * math.ceil(len(labels) / columns))
    if labels:
        ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            borderaxespad=0,
            columnspacing=1,
            handlelength=1.4,
            handletextpad=0.5,
            fontsize="small",
        )
    return ax


def _legend_columns(ax: Axes, labels: Sequence[str]) -> int:
    """How many columns of a legend fit above the axes, up to three."""
    place = ax.get_subplotspec()
    part = len(place.colspan) / place.get_gridspec().ncols if place else ax.get_position().width
    room = (part * ax.figure.bbox.width / ax.figure.dpi - _MARGIN_INCHES) / _LETTER_INCHES
    for columns in (3, 2):
        parts = np.array_split([len(label) + _HANDLE_LETTERS for label in labels], columns)
        if sum(part.max(initial=0) for part in parts) <= room:
            return columns
    return 1


@house_style()
def data_url(figure: Figure, dpi: int, **options: Any) -> str:
    """The figure as a PNG that a page can hold. Its size is bounded, whatever it shows."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=dpi, **options)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


@house_style()
def save_figure(figure: Figure, path: str | Path, dpi: int = 200) -> Path:
    """Save a figure as PNG, PDF or SVG.

    Parameters
    ----------
    figure
        The figure to save.
    path
        The file, whose ending picks the format. Missing folders are made. If saving fails, an
        earlier file of that name stays as it was.
    dpi
        The dots per inch of a PNG, and of any parts of a PDF or SVG that are drawn as pixels.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> from simulator.views.style import new_figure, save_figure
    >>> figure, (ax,) = new_figure()
    >>> lines = ax.plot([0, 1], [0, 1])
    >>> save_figure(figure, "line.pdf").read_bytes()[:4]
    b'%PDF'
    """
    path = Path(path)
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"cannot draw to '{path.name}'", "end the name in .png, .pdf or .svg")
    path.parent.mkdir(parents=True, exist_ok=True)
    image = io.BytesIO()  # the PDF writer would bury a full disk's error under one of its own
    figure.savefig(image, format=path.suffix[1:].lower(), dpi=dpi)
    with replacing(path) as file:
        file.write(image.getbuffer())
    return path
