"""What a report is made of."""

from collections.abc import Callable
from typing import NamedTuple

from matplotlib.axes import Axes


class ReportFigure(NamedTuple):
    """A figure, and how to read it. `draw` raises InputError if the run cannot support it."""

    name: str
    draw: Callable[[Axes], object]
    caption: str
    inches: tuple[float, float] = (4.4, 3.2)


class ReportSection(NamedTuple):
    """A heading, any opening text, and the figures under them."""

    heading: str
    figures: list[ReportFigure]
    text: str = ""
